"""The summary of all rows, at little cost in traffic."""

from functools import partial

from lissom.backends import Partitions
from lissom.design import Observations, Specification, Summary, summarise


def summarise_all(rows: Partitions[Observations], model: Specification) -> tuple[Summary, int]:
    """The summary, and the passes that it took.

    A remote part would send all its distinct values, though the whole keeps few of them. So a sketch comes first, and
    tells the parts how far to thin. If the sum has to thin further, they dropped nothing that it would have kept.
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
