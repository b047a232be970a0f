"""A `GAM`'s terms one at a time: their effects, slopes and differences."""

from functools import partial
from typing import TYPE_CHECKING, Any

from lissom.blas import single_threaded_blas
from lissom.inference import effects
from lissom.inference.grids import origin_of
from lissom.inference.intervals import Coverage
from lissom.models.estimates import Estimates
from lissom.models.habits import with_pointers

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@with_pointers
class Terms(Estimates):
    """A base of `GAM`."""

    @single_threaded_blas()
    def effect(
        self,
        label: str,
        at: Any = None,
        *,
        kind: str = "confidence",
        level: float = 0.95,
        seed: Any = None,
        n: int | None = None,
        unconditional: bool = False,
        reference: Any = None,
        summed: bool = False,
    ) -> Any:
        """A table of a term's variables with `fit`, `se`, `lower` and `upper`, on the scale of its predictor.

        Args:
            label: One of `terms`. "s(x):g" stands for all levels of g.
            at: Points in place of the grid: an array for the first variable, in the data's own units, or a table.
                Variables that it lacks stay on the grid.
            kind: "confidence" for a pointwise band, or "simultaneous".
            level, seed, unconditional: As for `interval`.
            n: The grid's points along each numeric variable.
            reference: A value of the first variable, or a dict of values, to measure the effect from.
            summed: For a smooth of matrices, whether to give the effect of a value at all lags, not lag by lag.

        Example:
            model.effect("s(x)", at=[0.2, 0.8], reference=0.5)
        """
        fit, terms = self.state.fit_for(unconditional=unconditional), self._fit.design.terms_labelled(label)
        effect = partial(effects.effect_table, fit, at=at, kind=kind, level=level, seed=seed, n=n, summed=summed)
        return self.state.table(effects.stacked(effect(t, origin=origin_of(fit, t, reference)) for t in terms))

    @single_threaded_blas()
    def random_effects(self, label: str | None = None, *, level: float = 0.95) -> Any:
        """A table of each level's random intercepts and slopes: `term`, `level`, `effect`, `fit`, `se` and limits.

        Args:
            label: One term, such as "(1 + x | g)". By default, all of them.
            level: The coverage of `lower` and `upper`.

        Example:
            ls.GAM("y ~ x + (1 + x | g)").fit(data).random_effects()
        """
        from lissom.inference.random_effects import level_effects, random_terms

        terms = random_terms(self._fit) if label is None else self._fit.design.terms_labelled(label)
        return self.state.table(level_effects(self._fit, terms, level))

    @single_threaded_blas()
    def derivative(
        self,
        label: str,
        at: Any = None,
        *,
        kind: str = "simultaneous",
        level: float = 0.95,
        seed: Any = None,
        n: int | None = None,
        unconditional: bool = False,
        variable: str | None = None,
    ) -> Any:
        """As `effect`, for the term's slope. For dates it is per day.

        Args:
            label, at, kind, level, seed, n, unconditional: As for `effect`, but the band is simultaneous by default.
            variable: The one that the slope is in. By default, the term's first.

        Example:
            model.derivative("s(x)")["lower"] > 0  # where it surely rises
        """
        terms, coverage = self._fit.design.terms_labelled(label), Coverage(kind, level, seed)
        fit = self.state.fit_for(unconditional=unconditional)
        tables = (effects.derivative_table(fit, term, at, coverage, n, variable) for term in terms)
        return self.state.table(effects.stacked(tables))

    @single_threaded_blas()
    def difference(
        self,
        label_a: str,
        label_b: str,
        at: Any = None,
        *,
        kind: str = "simultaneous",
        level: float = 0.95,
        seed: Any = None,
        n: int | None = None,
        unconditional: bool = False,
        group_means: bool = False,
    ) -> Any:
        """As `effect`, for the term `label_a` less the term `label_b`.

        Args:
            at, kind, level, seed, n, unconditional: As for `effect`, but the band is simultaneous by default.
            group_means: Whether to add the main effect of the terms' `by` factor.

        Example:
            model.difference("s(z):gb", "s(z):ga", group_means=True)
        """
        first, second = self._fit.design.term(label_a), self._fit.design.term(label_b)
        fit, coverage = self.state.fit_for(unconditional=unconditional), Coverage(kind, level, seed)
        return self.state.table(effects.difference_table(fit, first, second, at, coverage, n, group_means=group_means))

    def plot_derivative(
        self,
        label: str,
        *,
        kind: str = "simultaneous",
        level: float = 0.95,
        seed: Any = None,
        n: int | None = None,
        unconditional: bool = False,
        ax: "Axes | None" = None,
    ) -> "Figure":
        """A figure of a curve's `derivative`, which marks where its band excludes zero: the periods of change.

        `label`, `kind`, `level`, `seed`, `n` and `unconditional` are as for `derivative`. `ax` is your own axes.

        Example:
            model.plot_derivative("s(year)")
        """
        from lissom.plot.slopes import plot_slopes

        fit = self.state.fit_for(unconditional=unconditional)
        return plot_slopes(fit, fit.design.terms_labelled(label), Coverage(kind, level, seed), n, ax)
