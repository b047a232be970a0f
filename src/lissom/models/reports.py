"""A `GAM`'s summary, tests and checks."""

from typing import TYPE_CHECKING, Any

from lissom.blas import single_threaded_blas
from lissom.data import make_table
from lissom.models.estimates import Estimates
from lissom.models.habits import with_pointers

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from lissom.inference.check import Check
    from lissom.inference.concurvity import Concurvity
    from lissom.inference.summary import Summary


@with_pointers
class Reports(Estimates):
    """A base of `GAM`."""

    @single_threaded_blas()
    def summary(self, exponentiate: bool = False, *, level: float = 0.95) -> "Summary":
        """Estimates, tests and measures of fit. It prints as text, and shows as HTML in a notebook.

        With `exponentiate`, parametric estimates and their limits at `level` are odds, rate or hazard ratios.

        Example:
            model.summary(exponentiate=True).parametric
        """
        from lissom.inference.summary import summarise_fit

        state = self.state
        return summarise_fit(state.fit, state.statistics, state.table_kind, exponentiate=exponentiate, level=level)

    @single_threaded_blas()
    def check(self, seed: Any = None) -> "Check":
        """Whether the fit converged, whether to raise any k, and whether the residuals suit the model.

        `seed` picks the sample of rows, where there are too many to check them all.

        Example:
            model.check().advice
        """
        from lissom.inference.check import check_fit

        state = self.state
        return check_fit(state.fit, state.rows_for("check()"), state.statistics, seed, state.table_kind)

    @single_threaded_blas()
    def concurvity(self, *, pairwise: bool = False) -> "Concurvity":
        """How much of each term the others could mimic, from 0 to 1: all together, or `pairwise`.

        Example:
            print(model.concurvity(pairwise=True))
        """
        from lissom.inference.concurvity import concurvity_of

        return concurvity_of(self._fit, self.state.rows_for("concurvity()"), self.state.table_kind, pairwise=pairwise)

    def plot_diagnostics(self, seed: int = 0) -> "Figure":
        """A figure of the residuals. `seed` randomises those of counts, and picks the sample where rows are many.

        Example:
            model.plot_diagnostics().savefig("residuals.png")
        """
        from lissom.plot.diagnostics import plot_diagnostics

        return plot_diagnostics(self._fit, self.state.rows_for("plot_diagnostics()"), seed)

    @single_threaded_blas()
    def anova(self) -> Any:
        """A table of `term`, `df`, `statistic` and `p_value`, with one row for each term, and so for a whole factor.

        Each term is tested with all the others in the model. The statistics are of the kind that `summary` names.

        Example:
            model.anova()["p_value"]
        """
        from lissom.inference.anova import term_table

        return make_table(term_table(self._fit), self.state.table_kind)
