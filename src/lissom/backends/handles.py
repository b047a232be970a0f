"""A model's hold on its lazy source, which never stops the model from being pickled or unpickled."""

import pickle
from contextlib import suppress
from typing import Any, Self

from lissom.errors import InputError


class Handle:
    """A source that cannot be pickled is left behind. One that can is opened again only when rows are wanted."""

    def __init__(self, source: Any, name: str, pickled: bytes | None = None) -> None:
        self._source, self.name, self._pickled = source, name, pickled

    @property
    def source(self) -> Any:
        if self._source is None:
            if self._pickled is None:
                raise InputError(
                    f"Results for each row need {self.name}, which could not be pickled with the model. "
                    "Call predict(data), or fit again."
                )
            self._source = pickle.loads(self._pickled)
        return self._source

    def __reduce__(self) -> tuple[Any, ...]:
        pickled = self._pickled
        if self._source is not None:
            with suppress(Exception):  # each library refuses with an error of its own
                pickled = pickle.dumps(self._source)
        return Handle, (None, self.name, pickled)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self
