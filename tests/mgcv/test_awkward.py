"""A sample of benchmarks/stress.py, which also stores mgcv's results for it."""

import json
from collections import Counter
from pathlib import Path

from awkward import outcome, random_model


def test_awkward_models_reach_a_criterion_as_good_as_mgcv():
    stored = json.loads(Path(__file__).with_name("awkward.json").read_text())
    verdicts = {seed: outcome(*random_model(seed), theirs) for seed, theirs in enumerate(stored[:100])}
    assert [seed for seed, verdict in verdicts.items() if verdict in ("worse", "refused")] == []
    counts = Counter(verdicts.values())
    assert counts["non-convergence reported"] == 0
    assert counts["equal"] >= 80
