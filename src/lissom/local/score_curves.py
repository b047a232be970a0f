"""The curves of scores that `plot_cv` draws."""

from collections.abc import Sequence
from typing import NamedTuple

from lissom.errors import InputError
from lissom.local.arguments import Arguments
from lissom.local.choice import why_not
from lissom.local.plug_in import plug_in_bandwidth
from lissom.local.results import LocalFit
from lissom.local.rows import Rows
from lissom.local.search import Curve, Search, corrected_aic


class Panel(NamedTuple):
    """Named curves, and named bandwidths that have no curve."""

    x_name: str
    y_name: str
    curves: Sequence[tuple[str, Curve]]
    marks: Sequence[tuple[str, float]] = ()


def name_score(criterion: str, family: str) -> str:
    return f"{criterion} mean {'squared error' if family == 'gaussian' else 'deviance'}"


def score_panels(fit: LocalFit, asked: Arguments, *, compare: bool) -> list[Panel]:
    setting, deletion = fit.setting, fit.sample.deletion
    if fit.curve and not compare:
        noun = "span" if setting.span else "bandwidth"
        name = name_score("AICc's estimate of the" if asked.bandwidth == "aicc" else deletion, fit.family)
        return [Panel(noun, name, [(f"best {noun}", fit.curve)])]
    rows = Rows(fit.sample, fit.family)
    search = Search(rows, setting.degree, setting.kernel)
    if isinstance(setting.bandwidth, tuple) and not compare:
        score = name_score(deletion, fit.family)
        return [
            Panel(f"bandwidth of {name}", score, [("chosen", search.profile(setting.bandwidth, axis))])
            for axis, name in enumerate(fit.sample.x_names)
        ]
    if isinstance(setting.bandwidth, tuple) and rows.dimension > 1:
        raise InputError("The selectors choose one bandwidth, but this model has one for each covariate.")
    curves, marks = [(deletion, search.best_span() if setting.span else search.best_bandwidth())], []
    if not why_not("aicc", rows, setting.degree):
        search = Search(rows, setting.degree, setting.kernel, criterion=corrected_aic)
        curves.append(("AICc", search.best_span() if setting.span else search.best_bandwidth()))
    if not (setting.span or why_not("plugin", rows, setting.degree)):
        marks.append(("plug-in", plug_in_bandwidth(rows, setting.kernel)))
    return [Panel("span" if setting.span else "bandwidth", name_score("estimated", fit.family), curves, marks)]
