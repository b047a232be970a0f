"""Seeded small models that cross families, terms and options, each asked everything that a model answers.

python benchmarks/combinations.py [--first 0] [--models 500] [--refusals]
"""

import argparse
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from crossings import is_fault, outcomes, random_case

import lissom as ls


def verdict(outcome):
    if is_fault(outcome):
        return "fault"
    return "answered" if outcome is None else "refused" if isinstance(outcome, ls.LissomError) else "warned"


def describe(outcome):
    frames = [frame for frame in traceback.extract_tb(outcome.__traceback__) if "site-packages" not in frame.filename]
    places = [f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames[-3:]]
    return " ".join([type(outcome).__name__, *str(outcome).split()[:50], *places, *getattr(outcome, "__notes__", [])])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--models", type=int, default=500)
    parser.add_argument("--refusals", action="store_true", help="also print each refusal and warning")
    options, counts = parser.parse_args(), Counter()
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(options.first, options.first + options.models):
            print(f"seed {seed}: {random_case(seed)}", flush=True)
            for name, outcome in outcomes(seed, Path(folder)):
                counts["fits" if name == "fit" else "questions", verdict(outcome)] += 1
                if is_fault(outcome) or (outcome and options.refusals):
                    print(f"  {verdict(outcome)} {seed} {name}: {describe(outcome)}", flush=True)
    for (kind, result), count in sorted(counts.items()):
        print(f"| {kind} | {result} | {count:,} |")


if __name__ == "__main__":
    main()
