"""What users report after a fit: averages on the scale of the response, explanations, tariffs, SQL and figures."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from lissom.arrays import Floats
from lissom.blas import single_threaded_blas
from lissom.data import make_table
from lissom.errors import check_choice
from lissom.inference import averages, contributions
from lissom.inference.intervals import SCALES, Coverage
from lissom.inference.posterior import posterior_means
from lissom.models.estimates import Estimates
from lissom.models.fitted import Labels
from lissom.models.habits import pointing, with_pointers
from lissom.models.questions import answer, ask

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@with_pointers
class Analysis(Estimates):
    """A base of `GAM`."""

    def average_prediction(
        self,
        data: Any = None,
        at: Mapping[str, Any] | None = None,
        *,
        by: str | Iterable[str] = (),
        exclude: Labels = (),
        level: float = 0.95,
        weights: str | None = None,
        population: bool | None = None,
        unconditional: bool = False,
    ) -> Any:
        """The mean of the rows' predictions: a table of its keys, `fit`, `se`, `lower` and `upper`.

        Args:
            data: The rows to average over, in any frame or lazy source. By default, those that were fitted.
            at: Columns to set in every row, each with one or more values. There is a result for each combination.
            by: Columns by which to group the rows.
            exclude: Terms to leave out, by label, or "offset".
            level: The coverage of the limits.
            weights: A column by which to weigh the rows. Without it they count equally.
            population: Whether the levels of random terms stand for their population. If not, the limits are for
                these very levels, and narrower. By default they do, unless `auto` chose the formula.
            unconditional: Whether `se`, too, allows for the uncertainty in the smoothing parameters.

        Example:
            model.average_prediction(at={"age": [30, 50, 70]}, by="sex")
        """
        selection = self.state.without(exclude, unconditional=unconditional).for_new_rows
        question = ask(self.state, selection, data, at=at, by=by, level=level, weights=weights, population=population)
        return answer(self.state, data, averages.average_prediction(question))

    def contrast(
        self,
        a: Mapping[str, Any],
        b: Mapping[str, Any],
        data: Any = None,
        ratio: bool = False,
        *,
        at: Mapping[str, Any] | None = None,
        by: str | Iterable[str] = (),
        exclude: Labels = (),
        level: float = 0.95,
        weights: str | None = None,
        population: bool | None = None,
        unconditional: bool = False,
    ) -> Any:
        """The mean prediction with the columns of `a` set, less that with `b`, or with `ratio` over it.

        An empty dict leaves the rows as they are. `data`, `at`, `by`, `exclude`, `level`, `weights`, `population`,
        `unconditional` and the table are those of `average_prediction`.

        Example:
            model.contrast({"smoker": "yes"}, {"smoker": "no"}, ratio=True)  # a risk ratio
        """
        selection = self.state.without(exclude, unconditional=unconditional).for_new_rows
        first, second = averages.read_sides(selection, a, b)
        always_set = first.values.keys() & second.values.keys()
        question = ask(
            self.state,
            selection,
            data,
            at=at,
            by=by,
            level=level,
            weights=weights,
            population=population,
            also_set=always_set,
        )
        return answer(self.state, data, averages.contrast(question, first, second, ratio=ratio))

    def average_slope(
        self,
        column: str,
        data: Any = None,
        *,
        at: Mapping[str, Any] | None = None,
        by: str | Iterable[str] = (),
        exclude: Labels = (),
        level: float = 0.95,
        weights: str | None = None,
        population: bool | None = None,
        unconditional: bool = False,
    ) -> Any:
        """The mean derivative of the prediction in a numeric column: its average marginal effect. For dates, per day.

        `data`, `at`, `by`, `exclude`, `level`, `weights`, `population`, `unconditional` and the table are those of
        `average_prediction`.

        Example:
            model.average_slope("income", by="region")
        """
        selection = self.state.without(exclude, unconditional=unconditional).for_new_rows
        question = ask(self.state, selection, data, at=at, by=by, level=level, weights=weights, population=population)
        return answer(self.state, data, averages.average_slope(question, column))

    def posterior(
        self, data: Any = None, n: int = 1000, seed: Any = None, *, exclude: Labels = (), unconditional: bool = False
    ) -> Floats:
        """Draws of each row's mean from the posterior of the coefficients: an array of rows by `n`.

        For classes it is rows by classes by `n`. A column is one draw for all rows, so any function of it, such as a
        total or the place of a peak, is a draw of that. `data`, `exclude` and `unconditional` are as for `interval`,
        and `seed` fixes the draws.

        Example:
            np.quantile(model.posterior(grid, 5000, seed=0).max(axis=0), [0.025, 0.975])  # the height of the peak
        """
        selection = self.state.without(exclude, unconditional=unconditional)
        return self.state.predict(partial(posterior_means, n=n, seed=seed), data, selection, at_once=True)

    def explain(self, data: Any = None) -> Any:
        """A table of `baseline`, and of how far each term and the offset move each row from it.

        The baseline is the mean linear predictor of the fitted rows, and a row's columns add up to its own. `data` is
        as for `predict`.

        Example:
            model.explain(applicants).iloc[0].drop("baseline").sort_values()
        """
        return self.state.predict(partial(contributions.explanations, profile=self.state.profile), data)

    def importance(self) -> Any:
        """A table of each `term` and its `importance`, the standard deviation of its contribution; largest first.

        Example:
            model.importance()["term"][:3]
        """
        return make_table(contributions.importance_table(self._fit, self.state.profile), self.state.table_kind)

    @single_threaded_blas()
    def rating_table(self, bands: Any = None, *, data: Any = None, level: float = 0.95, base: bool = False) -> Any:
        """A table of `term`, `level`, `relativity`, `lower`, `upper` and `weight`, against each term's heaviest level.

        Args:
            bands: How many bands each number gets, or a dict from columns to that, or to the values between bands.
                By default there are ten of equal size. Each is rated at the weighted mean of its rows.
            data: The rows that give the weights. By default, those that were fitted.
            level: The coverage of the limits.
            base: Whether to start with the row "(base)": the rate that the relativities multiply.

        Example:
            model.rating_table({"age": [25, 35, 50, 70]}, base=True)
        """
        from lissom.inference.rating import rating_table

        rows = self.state.rows_for("rating_table() without data=") if data is None else self.state.observed(data)
        return make_table(
            rating_table(self._fit, rows, bands, Coverage(level=level), with_base=base), self.state.table_kind
        )

    def to_sql(
        self, table: str | Sequence[str], *, keep: Labels = (), scale: str = "response", exclude: Labels = ()
    ) -> str:
        """A SELECT that gives `prediction` for each row of a table, in SQL that DuckDB and SQLite run.

        Args:
            table: Its name, such as "sales.policies", or a list of the parts of one that holds a dot.
            keep: Columns to pass through, such as an identifier.
            scale: "response", or "link" for the first linear predictor.
            exclude: Terms to leave out, by label, or "offset".

        Example:
            connection.execute(model.to_sql("policies", keep="policy_id"))
        """
        from lissom.sql import model_query

        check_choice("scale", scale, SCALES)
        kept = [keep] if isinstance(keep, str) else keep
        return model_query(self.state.without(exclude), table, kept, on_link_scale=scale == "link")

    def plot(
        self, terms: Labels | None = None, *, scale: str = "link", unconditional: bool = False, **options: Any
    ) -> "Figure":
        """A figure with a panel for each term, or for those in `terms`.

        The options are `kind`, `level`, `seed`, `residuals`, `rug`, `same_scale`, `overlay`, `too_far`, `n`, `columns`
        and `ax`; `lissom.plot.effects.plot_effects` explains them. With `scale="response"`, each of the terms' columns
        has a panel of `plot_predictions`, and the options are `level`, `rug`, `n`, `columns` and `ax`. With
        `unconditional`, bands allow for the uncertainty in the smoothing parameters.

        Example:
            model.plot("s(x)", kind="simultaneous").savefig("effect.png")
        """
        from lissom.plot.effects import plot_effects, response_panels
        from lissom.plot.predictions import plot_predictions

        check_choice("scale", scale, SCALES)
        if scale == "link":
            return pointing(plot_effects)(self.state.fit_for(unconditional=unconditional), self._rows, terms, **options)
        selection = self.state.without((), unconditional=unconditional)
        question = ask(self.state, selection, None, at=None, by=(), level=options.pop("level", 0.95), weights=None)
        return pointing(plot_predictions)(
            question, response_panels(self._fit, terms, with_groups=terms is not None), **options
        )

    def plot_predictions(
        self,
        column: str | Iterable[str],
        by: str | Iterable[str] | None = None,
        *,
        data: Any = None,
        at: Mapping[str, Any] | None = None,
        exclude: Labels = (),
        level: float = 0.95,
        weights: str | None = None,
        population: bool | None = None,
        unconditional: bool = False,
        **options: Any,
    ) -> "Figure":
        """A figure of `average_prediction` along a column, or along each of several, with the groups of `by` overlaid.

        It averages over a sample of at most 5,000 rows. The options are `n`, `rug`, `columns` and `ax`, as for `plot`.
        `data`, `at`, `exclude`, `level`, `weights`, `population` and `unconditional` are as for `average_prediction`.

        Example:
            model.plot_predictions("age", by="sex")
        """
        from lissom.plot.predictions import plot_predictions

        selection = self.state.without(exclude, unconditional=unconditional).for_new_rows
        question = ask(self.state, selection, data, at=at, by=by, level=level, weights=weights, population=population)
        panels = [(name, question.by) for name in ([column] if isinstance(column, str) else column)]
        return pointing(plot_predictions)(question, panels, **options)
