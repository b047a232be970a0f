"""All that a `GAM` gains by a fit. A refit replaces it whole, so nothing computed from an earlier fit can linger."""

from collections.abc import Callable, Iterable, Mapping
from copy import copy
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, Self

from lissom.arrays import Floats
from lissom.backends import InMemory, Partitions, open_partitions
from lissom.blas import single_threaded_blas
from lissom.cached import cached_property
from lissom.data import Column, Columns, TableKind, column_names, concatenate, make_table
from lissom.design import Observations
from lissom.engine.likelihood.row_sums import linear_predictors
from lissom.errors import InputError, check_choice
from lissom.fitting import Fit, Inputs, Selection, evaluate
from lissom.inference.contributions import Profile, profile_rows
from lissom.inference.hazards import with_risk_means
from lissom.inference.labels import as_shown
from lissom.inference.posterior import unconditional_fit
from lissom.inference.sampling import sample_rows
from lissom.inference.statistics import Statistics, information_criteria, measure
from lissom.inference.steps import Step
from lissom.models.prediction import Prediction, as_table, suggesting_exclude
from lissom.models.row_weights import RowWeights

if TYPE_CHECKING:
    from lissom.storage.record import Record

Labels = str | Iterable[str]


@dataclass(eq=False)
class Fitted:
    """A loaded model has no `rows`, and brings the statistics that were `measured` on them."""

    fit: Fit
    rows: Partitions[Observations] | None
    weights: Any  # a column's name, an array or None
    table_kind: TableKind
    measured: Statistics | None = None
    inputs: Inputs | None = None  # the columns that `rows` come from
    steps: tuple[Step, ...] = ()  # by which its formula was chosen

    def __post_init__(self) -> None:
        self.whole = self._latest = Selection.excluding(self.fit)

    def __getstate__(self) -> dict[str, Any]:
        """Rows in memory travel with a copy. A connection to a lazy source cannot, so its statistics do."""
        if isinstance(self.rows, InMemory):
            return vars(self)
        return vars(self) | {"rows": None, "inputs": None, "measured": self.all_statistics}

    @classmethod
    def read(cls, document: "Record") -> Self:
        """From what `document` gave."""
        from lissom.storage import read_gam

        fit, statistics, table_kind, weights_column, steps = read_gam(document)
        return cls(fit, None, weights_column, table_kind, statistics, steps=steps)

    def document(self) -> dict[str, Any]:
        """What a model file holds of it."""
        from lissom.storage import write_gam

        return write_gam(self._complete_fit, self.all_statistics, self.table_kind, self.weights, self.steps)

    @property
    def statistics(self) -> Statistics:
        if self.measured is None:
            self.measured = measure(self.fit, self.rows_for("deviance"))
        return self.measured

    @cached_property
    @single_threaded_blas()
    def aic_and_bic(self) -> tuple[float, float]:
        return information_criteria(self.fit, self.statistics)

    @property
    def all_statistics(self) -> Statistics:
        """With the profile of the rows, unless those are gone."""
        if self.statistics.profile is None and self.rows is not None:
            self.measured = replace(self.statistics, profile=profile_rows(self.fit, self.rows))
        return self.statistics

    @property
    def profile(self) -> Profile:
        if (profile := self.all_statistics.profile) is None:
            raise InputError("This file is too old to hold the terms' averages. Fit and save the model again.")
        return profile

    def fit_for(self, *, unconditional: bool) -> Fit:
        """The fit whose covariance a band is to use."""
        return self._unconditional if unconditional else self.fit

    @cached_property
    @single_threaded_blas()
    def _unconditional(self) -> Fit:
        return unconditional_fit(self.fit)

    @cached_property
    @single_threaded_blas()
    def _complete_fit(self) -> Fit:
        return self.fit if self.rows is None else with_risk_means(self.fit, self.rows)

    def without(self, labels: Labels | None, *, unconditional: bool = False, unknown: str = "error") -> Selection:
        """The latest selection is kept, as a loop of small predictions would otherwise expand it each time."""
        check_choice("unknown", unknown, ("error", "average"))
        averages_new = unknown == "average"
        if not (unconditional or averages_new) and (labels is None or (isinstance(labels, tuple) and not labels)):
            return self.whole
        fit, latest = self.fit_for(unconditional=unconditional), self._latest
        selection = Selection.excluding(fit, () if labels is None else labels, averages_new=averages_new)
        if all(getattr(selection, each.name) == getattr(latest, each.name) for each in fields(Selection)):
            return latest
        self._latest = selection
        return selection

    def predict(
        self,
        function: Callable[[Selection, Observations], Any],
        data: Any,
        selection: Selection | None = None,
        *,
        weights: Any = None,
        is_weighted: bool = False,
        at_once: bool = False,
    ) -> Any:
        """`function` of the rows of `data`, or of those that were fitted. Unless `at_once`, it goes batch by batch.

        If it `is_weighted`, the rows take `weights`, or else those that they hold in the fit's own columns.
        """
        selection = selection or self.whole
        if data is None:
            return self._predict_fitted_rows(function, selection, weights if is_weighted else None)
        data = as_table(data)
        prediction = Prediction(
            selection.for_new_rows, function, self.weights_in(data, weights) if is_weighted else None
        )
        with suggesting_exclude(selection, data):
            return prediction(data) if at_once else prediction.by_batch(data)

    def _predict_fitted_rows(self, function: Callable[..., Any], selection: Selection, weights: Any) -> Any:
        """The result has a place for each input row, like `fitted_values`."""
        inputs = self.inputs_for("A prediction without data")
        if weights is not None:
            raise InputError("The rows that were fitted keep their own weights. Pass data as well as weights=.")
        rows = sample_rows(self.rows_for("A prediction"), self.fit.n_obs)
        offsets = rows.offsets
        if selection.offsets != self.whole.offsets:
            offsets = selection.read(concatenate(list(inputs.usable().map(copy)))).offsets
        result = function(selection, replace(rows, offsets=offsets, kept=inputs.kept()))
        return make_table(result, self.table_kind) if isinstance(result, dict) else result

    def predictors(self, columns: Columns) -> list[Floats]:
        """For a scorer, which cannot take NaN. So a row in an empty cell is predicted too, with a warning."""
        selection = self.whole.for_new_rows
        selection = replace(selection, fills_gaps=True) if selection.fit.design.gaps else selection
        return evaluate(selection.fit, selection.observe(columns), linear_predictors, selection.raw_coefficients)

    def observed(self, data: Any) -> Partitions[Observations]:
        """New rows for a pass, with the weights in the fit's own column if they have it."""
        weights = self.weights if isinstance(self.weights, str) and self.weights in column_names(data) else None
        names = list(dict.fromkeys([*self.whole.columns, *filter(None, [weights])]))
        return open_partitions(data, names, {}).derive(self.whole.observe, weights)

    def for_curves(self, labels: Labels | None, *, unconditional: bool = False) -> Selection:
        """As `without`, but it also reads the strata, on which a survival curve depends."""
        selection = self.without(labels, unconditional=unconditional)
        return replace(selection, with_strata=True) if self.fit.model.formulas[0].strata else selection

    def for_bands_of_curves(self, labels: Labels | None, *, unconditional: bool) -> Selection:
        """As `for_curves`, with what the errors of a baseline hazard depend on."""
        selection = self.for_curves(labels, unconditional=unconditional)
        if (baseline := self._complete_fit.baseline) is selection.fit.baseline:
            return selection
        return replace(selection, fit=replace(selection.fit, baseline=baseline))

    def rows_for(self, member: str) -> Partitions[Observations]:
        if self.rows is None:
            raise _no_rows(member)
        return self.rows

    def inputs_for(self, member: str) -> Inputs:
        if self.inputs is None:
            raise _no_rows(member)
        return self.inputs

    def weights_in(self, data: Any, given: Any = None) -> Any:
        """The weights of new rows: those given, or else those that `data` holds in the fit's own columns."""
        return RowWeights.found_in(data, self.fit.model, self.weights) if given is None else given

    def table(self, columns: Mapping[str, Column]) -> Any:
        return make_table(as_shown(self.fit, columns), self.table_kind)


def _no_rows(member: str) -> InputError:
    return InputError(
        f"{member} needs the rows that were fitted, which a loaded model does not hold. "
        "Pass data where the method takes them, or fit the model again."
    )
