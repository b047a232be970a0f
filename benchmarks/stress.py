"""Seeded random models on awkward data, each fitted by lissom and by mgcv. It needs R, and about half an hour.

python benchmarks/stress.py [--models 5000] [--store]
"""

import argparse
import json
import sys
from collections import Counter
from pathlib import Path

TESTS = Path(__file__).parent.parent / "tests"
sys.path.insert(0, str(TESTS))

from awkward import outcome, random_model  # noqa: E402
from mgcv_runner import fit_mgcv  # noqa: E402

BATCH = 250


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=5000)
    parser.add_argument("--store", action="store_true", help="keep mgcv's first 250 results as the tests' sample")
    options, counts = parser.parse_args(), Counter()
    for first in range(0, options.models, BATCH):
        models = [random_model(seed) for seed in range(first, min(first + BATCH, options.models))]
        results = [result and {key: result[key] for key in ("criterion", "sp")} for result in fit_mgcv(models)]
        if options.store and not first:
            (TESTS / "mgcv" / "awkward.json").write_text("[\n" + ",\n".join(map(json.dumps, results)) + "\n]\n")
        for seed, ((case, data), theirs) in enumerate(zip(models, results, strict=True), first):
            counts[verdict := outcome(case, data, theirs)] += 1
            if verdict in ("worse", "refused", "non-convergence reported"):
                print(f"seed {seed}: {verdict}: {case}", flush=True)
    for verdict, count in counts.most_common():
        print(f"| {verdict} | {count:,} |")


if __name__ == "__main__":
    main()
