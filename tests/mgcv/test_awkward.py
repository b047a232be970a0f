"""A sample of benchmarks/stress.py, which also stores mgcv's results for it."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
from awkward import SAMPLE, outcome, random_model
from mgcv_runner import fit_lissom

STORED = json.loads(Path(__file__).with_name("awkward.json").read_text())


def test_awkward_models_reach_a_criterion_as_good_as_mgcv():
    verdicts = {seed: outcome(*random_model(seed), STORED[seed]) for seed in SAMPLE}
    counts = Counter(verdicts.values())
    assert counts["worse"] == counts["refused"] == counts["non-convergence reported"] == 0
    assert counts["equal"] >= 80


def test_a_lower_score_is_not_bought_by_taking_responses_for_certain():
    case, data = random_model(4864)  # its lowest UBRE has linear predictors in the hundreds
    assert np.abs(fit_lissom(case, data).predict(data, scale="link")[1:]).max() < 6
