"""Families, terms and `auto` on real tables: how each fit ends, and its held-out loss over that of a constant.

python benchmarks/held_out.py [--first 0] [--tables 100] [WORD ...]    # only the models whose names hold a word
"""

import argparse
import itertools
import warnings
from collections import Counter, defaultdict
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from real_tables import cases

import lissom as ls

FAR_WORSE = 2
OVERSHOT = "predicted far beyond the fitted responses"
MOST_COLUMNS = 20  # for `auto`
VERDICTS = ["converged", "separated", "warned", "refused", "fault", "overshot", "far worse, told", "far worse, silent"]
TERMS = {
    "bases": [*(f"s(x0, bs='{basis}')" for basis in ("bs", "gp", "ds")), "s(x0, bs='ad', k=15, m=3)"],
    "joint terms": ["t2(x0, x1, k=4)", "s(x0, k=6, id=1) + s(x1, k=6, id=1)", "ridge(x0, x1, g)"],
    "shapes": [f"s(x0, shape='{shape}') + s(x1)" for shape in ("increasing", "decreasing", "convex", "concave")],
    "groups": ["s(x0) + (1 | g)", "x0 + (1 + x0 | g)", "x0 + (1 + x0 || g)", "s(x0) + s(g, x0, bs='sz', k=5)"],
}


class Trial(NamedTuple):
    name: str
    model: Any
    constant: ls.GAM | None  # Cox's would have no coefficient
    data: pd.DataFrame
    metric: str = "rmse"


def trials(case, rng):
    """`auto`, and one model at random of each kind that suits the response."""
    data = case.data.assign(g=groups(case))
    y, smooths = data["y"], " + ".join(f"s({x})" for x in case.covariates[:3])

    def of_family(name, family, data, metric="rmse", response="y", later=()):
        constant = None if family == "cox" else ls.GAM(f"{response} ~ 1", family)
        return Trial(name, ls.GAM([f"{response} ~ {smooths}", *later], family), constant, data, metric)

    yield Trial("auto", ls.Auto("y"), ls.GAM("y ~ 1"), case.others.iloc[:, :MOST_COLUMNS].assign(y=y))
    for name, choices in TERMS.items() if "x1" in data else ():
        yield Trial(name, ls.GAM(f"y ~ {rng.choice(choices)}", case.family), ls.GAM("y ~ 1", case.family), data)
    if case.family == "binomial":
        return
    if (classes := pd.qcut(y, 4, labels=False, duplicates="drop")).nunique() > 2:
        yield of_family("classes", rng.choice(["ordinal", "multinomial"]), data.assign(y=classes), "brier")
    yield of_family("quantiles", ls.Quantile(rng.choice([0.1, 0.5, 0.9])), data, "pinball")
    if case.family in ("poisson", "negative_binomial"):
        family = rng.choice(["hurdle_poisson", "zero_inflated_poisson", "zero_inflated_negative_binomial"])
        yield of_family("excess zeros", family, data, later=["~ s(x0)"])
        return
    yield of_family("spread", rng.choice(["gaulss", "gev", "shash"]), data, "crps", later=["~ s(x0, k=5)"])
    ends = rng.permutation(y.clip(lower=y.median()))
    family = rng.choice(["cnorm", "clog"] + ["weibull", "cox"] * int(y.min() > 0))
    censored, metric = data.assign(t=np.minimum(y, ends), event=y <= ends), "concordance" if family == "cox" else "rmse"
    yield of_family("censored", family, censored, metric, "Surv(t, event)")


def groups(case):
    """The first column of three or more values with ten rows each, or else bands of the last covariate."""
    counts = ((column, column.value_counts(dropna=False)) for _, column in case.others.items())
    suited = (column for column, rows in counts if len(rows) >= 3 and rows.min() >= 10)
    return next(suited, pd.qcut(case.data.iloc[:, -1], 5, labels=False, duplicates="drop")).map(str)


def held_out_loss(model, trial):
    """On two folds, with covariates held to their fitted range. Means are judged by the uncensored response."""
    options = {} if isinstance(model, ls.Auto) else {"extrapolate": "flat"}
    metric = None if trial.metric == "rmse" else trial.metric
    result = ls.cross_validate(model, trial.data, n_folds=2, metric=metric, seed=0, **options)
    if metric is None:
        return np.sqrt(np.nanmean((result.predictions - trial.data["y"].to_numpy()) ** 2))
    return 1 - result.cv_score if result.greater_is_better else result.cv_score


def attempt(trial):
    """How the fits ended, the ratio of losses, and what was said."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warnings.filterwarnings("ignore", f"(?!.*{OVERSHOT})", ls.DataWarning)
        try:
            loss = held_out_loss(trial.model, trial)
            with warnings.catch_warnings(action="ignore"):
                ratio = np.divide(loss, held_out_loss(trial.constant, trial) if trial.constant else 0.5)
        except Exception as error:
            return ["refused" if isinstance(error, ls.LissomError) else "fault"], np.nan, repr(error)
    if foreign := [each for each in caught if not issubclass(each.category, ls.LissomWarning)]:
        return ["fault"], ratio, f"{foreign[0].filename}:{foreign[0].lineno} {foreign[0].message}"
    said = [str(each.message) for each in caught]
    trouble = next((message for message in said if OVERSHOT not in message), "")
    outcomes = ["separated" if trouble.startswith("Separation") else "warned" if trouble else "converged"]
    outcomes += ["overshot"] * any(OVERSHOT in message for message in said)
    if ratio > FAR_WORSE:  # only these two warnings name a term
        outcomes.append("far worse, told" if {"separated", "overshot"} & set(outcomes) else "far worse, silent")
    return outcomes, ratio, " ".join(message[:200] for message in said)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--first", type=int, default=0, help="how many tables to skip")
    parser.add_argument("--tables", type=int, default=100)
    options, counts, ratios = parser.parse_args(), defaultdict(Counter), defaultdict(list)
    for number, case in itertools.islice(enumerate(cases(options.first + options.tables)), options.first, None):
        for trial in trials(case, np.random.default_rng(number)):
            if any(word in trial.name for word in options.words):
                outcomes, ratio, said = attempt(trial)
                counts[trial.name].update(outcomes)
                ratios[trial.name].append(ratio)
                family = trial.model.family.name if isinstance(trial.model, ls.GAM) else ""
                print(number, case.name, trial.name, family, *outcomes, f"{ratio:.3g}", said, sep=" | ", flush=True)
    print("\n| Models |", " | ".join(VERDICTS), "| median ratio |\n" + "| --- " * (len(VERDICTS) + 2) + "|")
    for name, count in counts.items():
        print(f"| {name} |", *(f"{count[verdict]} |" for verdict in VERDICTS), f"{np.nanmedian(ratios[name]):.2f} |")


if __name__ == "__main__":
    main()
