"""What every lazy source offers: passes over named columns, a batch at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace

from lissom.data.columns import Columns, Factor, missing_in
from lissom.data.frames import select_names
from lissom.errors import InputError

BATCH_ROWS = 2**19


class Source(ABC):
    """Opened data, which remember what they have learned between passes. `n_rows` is None if it takes a scan."""

    name: str
    names: list[str]
    n_rows: int | None = None
    table_kind = "dict"

    @abstractmethod
    def _read(self, names: list[str], batch_rows: int) -> Iterator[Columns]:
        """At least one part, in the source's order. Parts may be empty, or larger than asked."""

    def select(self, names: Iterable[str]) -> list[str]:
        """The names without repeats and absent optional ones. Any other that is absent or ambiguous is an error."""
        return select_names(names, self.names)

    def heading(self, name: str) -> str:
        """The one of `names` that this name stands for."""
        return name

    def batches(self, names: Iterable[str], batch_rows: int) -> Iterator[Columns]:
        """Batches of 1 to `batch_rows` rows; for a source without rows, one empty batch."""
        first_row = 0
        for part in self._read(self.select(names), batch_rows):
            count = -(-part.n_rows // batch_rows)
            for index in range(count):
                batch = part.take(slice(part.n_rows * index // count, part.n_rows * (index + 1) // count))
                yield replace(batch, first_row=first_row)
                first_row += batch.n_rows
        if not first_row:
            yield part


def of_one_type(parts: Iterable[tuple[object, Columns]]) -> Iterator[Columns]:
    """Each part, which comes with the name of its place. A column without values goes with any type."""
    firsts: dict[str, tuple[str, object]] = {}
    for place, part in parts:
        for name, column in part.values.items():
            kind = "Booleans" if isinstance(column, Factor) and column.is_boolean else part.type_of(name).kind
            if (name not in firsts or firsts[name][0] != kind) and not missing_in(column).all():
                first, where = firsts.setdefault(name, (kind, place))
                if first != kind:
                    raise InputError(f"Column {name!r} holds {kind} in {place} but {first} in {where}. Use one type.")
        yield part
