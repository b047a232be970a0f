"""All that a `GAM` gains by a fit. A refit replaces it whole, so nothing computed from an earlier fit can linger."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from lissom.backends import InMemory, Partitions
from lissom.blas import single_threaded_blas
from lissom.data import Column, TableKind, make_table
from lissom.design import Observations
from lissom.errors import InputError
from lissom.fitting import Fit, Selection
from lissom.inference.labels import as_shown
from lissom.inference.statistics import Statistics, information_criteria, measure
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

    def __post_init__(self) -> None:
        self.whole = self._latest = Selection.excluding(self.fit)

    def __getstate__(self) -> dict[str, Any]:
        """Rows in memory travel with a copy. A connection to a lazy source cannot, so its statistics do."""
        if isinstance(self.rows, InMemory):
            return vars(self)
        return vars(self) | {"rows": None, "measured": self.statistics}

    @classmethod
    def read(cls, document: "Record") -> Self:
        """From what `document` gave."""
        from lissom.storage import read_gam

        fit, statistics, table_kind, weights_column = read_gam(document)
        return cls(fit, None, weights_column, table_kind, statistics)

    def document(self) -> dict[str, Any]:
        """What a model file holds of it."""
        from lissom.storage import write_gam

        return write_gam(self.fit, self.statistics, self.table_kind, self.weights)

    @property
    def statistics(self) -> Statistics:
        if self.measured is None:
            self.measured = measure(self.fit, self.rows_for("deviance"))
        return self.measured

    @cached_property
    @single_threaded_blas()
    def aic_and_bic(self) -> tuple[float, float]:
        return information_criteria(self.fit, self.statistics)

    def without(self, labels: Labels | None) -> Selection:
        """The latest selection is kept, as a loop of small predictions would otherwise expand it each time."""
        if labels is None or (isinstance(labels, tuple) and not labels):
            return self.whole
        selection, latest = Selection.excluding(self.fit, labels), self._latest
        if (selection.terms, selection.offsets) == (latest.terms, latest.offsets):
            return latest
        self._latest = selection
        return selection

    def rows_for(self, member: str) -> Partitions[Observations]:
        if self.rows is None:
            raise InputError(
                f"{member} needs the rows that were fitted, which a loaded model does not hold. "
                "Fit the model again, or use predict(data)."
            )
        return self.rows

    def weights_in(self, data: Any, given: Any = None) -> Any:
        """The weights of new rows: those given, or else those that `data` holds in the fit's own columns."""
        return RowWeights.found_in(data, self.fit.model, self.weights) if given is None else given

    def table(self, columns: Mapping[str, Column]) -> Any:
        return make_table(as_shown(self.fit, columns), self.table_kind)
