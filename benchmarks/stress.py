"""Seeded random models on awkward data, each fitted by lissom and by mgcv. It needs R, and about ten minutes.

python benchmarks/stress.py [--first 0] [--models 1500] [--cache FOLDER] [--store]
"""

import argparse
import json
import sys
from collections import Counter
from pathlib import Path

TESTS = Path(__file__).parent.parent / "tests"
sys.path.insert(0, str(TESTS))

from awkward import SAMPLE, outcome, random_model  # noqa: E402
from mgcv_runner import fit_mgcv  # noqa: E402

BATCH = 500
NOTED = ("worse", "refused", "non-convergence reported")


def from_mgcv(models, path=None):
    if path and path.exists():
        return json.loads(path.read_text())
    results = [result and {key: result[key] for key in ("criterion", "sp")} for result in fit_mgcv(models)]
    if path:
        path.write_text(json.dumps(results))
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--models", type=int, default=1500)
    parser.add_argument("--cache", type=Path, help="a folder that keeps mgcv's results, which take most of the time")
    parser.add_argument("--store", action="store_true", help="only store mgcv's results for the tests' sample")
    options, counts = parser.parse_args(), Counter()
    if options.store:
        lines = ",\n".join(map(json.dumps, from_mgcv(map(random_model, SAMPLE))))
        (TESTS / "mgcv" / "awkward.json").write_text(f"[\n{lines}\n]\n")
        return
    for first in range(options.first, stop := options.first + options.models, BATCH):
        seeds = range(first, min(first + BATCH, stop))
        models = list(map(random_model, seeds))
        results = from_mgcv(models, options.cache and options.cache / f"{seeds.start}-{seeds.stop}.json")
        for seed, (case, data), theirs in zip(seeds, models, results, strict=True):
            counts[verdict := outcome(case, data, theirs)] += 1
            if verdict in NOTED:
                print(f"seed {seed}: {verdict}: {case}", flush=True)
    for verdict, count in counts.most_common():
        print(f"| {verdict} | {count:,} |")


if __name__ == "__main__":
    main()
