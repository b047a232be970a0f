"""What each term adds to a prediction, measured from its average over the rows that were fitted."""

from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from lissom.arrays import Floats
from lissom.backends import DataShard, DataShards, Partitions
from lissom.design import Observations
from lissom.design.labels import distinct_labels
from lissom.families.responses import recorded
from lissom.fitting import Fit, Selection
from lissom.inference.effects import raw_by_term, term_contributions


class Profile(NamedTuple):
    """All that explanations and comparisons need of the fitted rows. Rows count equally, whatever their weights."""

    term_means: Floats  # for each of the design's terms
    term_sds: Floats
    offset_means: Floats  # for each predictor
    response_moments: Floats  # its mean and its mean square, by which models of other rows are told apart


def profile_rows(fit: Fit, rows: Partitions[Observations]) -> Profile:
    terms = raw_by_term(fit, fit.design.terms)
    counts, means, variances, offsets, moments = (
        np.array(each) for each in zip(*DataShards(rows, fit.design.layout).map(_shard_profile, terms), strict=True)
    )
    shares = counts / counts.sum()
    variance = shares @ (variances + (means - shares @ means) ** 2)
    return Profile(shares @ means, np.sqrt(variance), shares @ offsets, shares @ moments)


def _shard_profile(shard: DataShard, terms: list[tuple[Floats, int]]) -> tuple[Any, ...]:
    contributions = (shard.matrix.times(coefficients)[predictor] for coefficients, predictor in terms)
    means, variances = np.transpose([(values.mean(), values.var()) for values in contributions])
    y, offsets = recorded(shard.response), [0.0 if offset is None else offset.mean() for offset in shard.offsets]
    return len(y), means, variances, offsets, (y.mean(), y @ y / len(y))


def explanations(selection: Selection, rows: Observations, profile: Profile) -> dict[str, Floats]:
    """Each predictor's `baseline`, and then its terms and its offset."""
    terms = selection.fit.design.terms
    contributions = term_contributions(selection.fit, list(terms), rows)
    labels, columns = [], []
    for predictor, (offset, offset_mean) in enumerate(zip_longest(rows.offsets, profile.offset_means)):
        own, suffix = [j for j, t in enumerate(terms) if t.predictor == predictor], f".{predictor}" * bool(predictor)
        shown = [j for j in own if terms[j].variables]
        baseline, *of_offset = distinct_labels([f"baseline{suffix}", f"offset{suffix}"], (t.label for t in terms))
        labels += [baseline, *(terms[j].label for j in shown)]
        columns += [np.full(len(rows), profile.term_means[own].sum() + offset_mean)]
        columns += [contributions[j] - profile.term_means[j] for j in shown]
        if offset is not None:
            labels, columns = labels + of_offset, [*columns, offset - offset_mean]
    return {label: rows.aligned(values) for label, values in zip(labels, columns, strict=True)}


def importance_table(fit: Fit, profile: Profile) -> dict[str, Any]:
    terms = fit.design.terms
    order = [j for j in np.argsort(-profile.term_sds, kind="stable") if terms[j].variables]
    return {"term": np.array([terms[j].label for j in order], object), "importance": profile.term_sds[order]}
