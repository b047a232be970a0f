"""The summary of all rows, at little cost in traffic."""

from functools import partial

from lissom.backends import Partitions
from lissom.design import DataSummary, Observations, Specification, summarise
from lissom.fitting.learning import learn_functions


def summarise_all(rows: Partitions[Observations], model: Specification) -> tuple[DataSummary, int]:
    """The summary, and the passes that it took."""
    if not any(variable.learns or variable.spline for variable in model.variables):
        return _summarise(rows, model.taught({}))
    model, first_passes = learn_functions(rows, model)
    summary, passes = _summarise(rows, model)
    return summary, first_passes + passes


def _summarise(rows: Partitions[Observations], model: Specification) -> tuple[DataSummary, int]:
    """A remote part would send all its distinct values, though the whole keeps few of them. So a sketch comes first,
    and tells the parts how far to thin. If the sum has to thin further, they dropped nothing that it would have kept.
    """
    if not rows.is_remote:
        return rows.sum(summarise, model), 1
    sketch = rows.sum(partial(summarise, is_sketch=True), model)
    if not any(distinct.thinning for distinct in sketch.margins.values()):
        return sketch, 1
    thinning, passes = {names: distinct.safe_thinning for names, distinct in sketch.margins.items()}, 1
    while True:
        summary, passes = rows.sum(summarise, model, thinning), passes + 1
        doubtful = {
            names: level - 1 for names, level in thinning.items() if 0 < level == summary.margins[names].thinning
        }
        if not doubtful:
            return summary, passes
        thinning |= doubtful
