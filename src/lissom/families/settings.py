"""A family as an immutable value: its link and its shape parameters, and how they are checked, saved and shown."""

import re
from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any, ClassVar, Self

import numpy as np

from lissom.arrays import Floats
from lissom.data.columns import BOOLEAN_LEVELS
from lissom.errors import InputError, unknown_name
from lissom.families.functions import log
from lissom.families.jets import Real, value_of
from lissom.families.links import LINKS, FlooredLog, Link
from lissom.families.shapes import ShapeParameter

_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")


class FamilySettings:
    """Each shape parameter is an attribute too. A `shape` holds the estimated ones on their working scale."""

    name: ClassVar[str]
    link_names: ClassVar[tuple[str, ...]]  # the default comes first
    shape_parameters: tuple[ShapeParameter, ...] = ()
    flags: ClassVar[Mapping[str, bool]] = {}  # the options that are true or false, with their defaults
    predictor_names: tuple[str, ...] = ("mu",)  # what each linear predictor models
    other_links: tuple[Link, ...] = ()  # of the predictors after the first
    classes: tuple[str, ...] = ()  # of a response that is a class, once the family has seen data

    link: Link
    _estimated: tuple[ShapeParameter, ...]
    _shape: tuple[float, ...] | None

    def __init__(self, link: str | Link | None = None, **fixed: float | None) -> None:
        values = {parameter: fixed.pop(parameter.name) for parameter in self.shape_parameters}
        for name in self.flags:
            if (flag := fixed.pop(name)) not in (True, False):
                raise InputError(f"{name} must be True or False, not {flag!r}.")
            vars(self)[name] = bool(flag)
        if fixed:
            raise TypeError(f"{type(self).__name__} takes no argument {next(iter(fixed))!r}.")
        estimated = tuple(parameter for parameter, value in values.items() if value is None)
        vars(self).update(
            {p.name: None if value is None else p.checked(value) for p, value in values.items()},
            link=self._find_link(link),
            _estimated=estimated,
            _shape=None if estimated else (),
        )

    def _find_link(self, link: str | Link | None) -> Link:
        name = self.link_names[0] if link is None else link.name if isinstance(link, Link) else str(link).lower()
        if name not in LINKS:
            raise InputError(unknown_name("link", link, self.link_names))
        if name not in self.link_names:
            raise InputError(
                f"The {name} link does not suit the {self.name} family. Choose from: {', '.join(self.link_names)}."
            )
        return LINKS[name]

    @property
    def links(self) -> tuple[Link, ...]:
        return (self.link, *self.other_links)

    @property
    def predictor_labels(self) -> list[str]:
        """What each linear predictor is, such as log(sigma)."""
        pairs = zip(self.links, self.predictor_names, strict=True)
        return [name if link.name == "identity" else f"{link.name}({name})" for link, name in pairs]

    @property
    def class_labels(self) -> np.ndarray:
        """The `classes` as the data had them: truth values, whole numbers or text."""
        if self.classes == BOOLEAN_LEVELS:
            return np.array([False, True])
        if all(_WHOLE_NUMBER.fullmatch(level) for level in self.classes):
            return np.array(list(map(int, self.classes)))
        return np.array(self.classes, dtype=object)

    @property
    def n_predictors(self) -> int:
        return 1 + len(self.other_links)

    @property
    def n_shape(self) -> int:
        return len(self._estimated)

    @property
    def shape_bounds(self) -> tuple[tuple[float, float], ...]:
        return tuple(parameter.working_bounds for parameter in self._estimated)

    @property
    def shape(self) -> tuple[float, ...]:
        """The estimates on the working scale."""
        if self._shape is None:
            name = self._estimated[0].name
            raise InputError(
                f"{self!r} has no value for {name} yet. Give one, as in {type(self).__name__}({name}=...), "
                "or use the `family` of a fitted model."
            )
        return self._shape

    def start_shape(self, mean: float, sd: float) -> list[float]:
        values = self._start_values(mean, sd)
        return [float(np.clip(values[p.name], *p.working_bounds)) for p in self._estimated]

    def _start_values(self, mean: float, sd: float) -> dict[str, float]:
        """Starting values of the shape parameters, on the working scale."""
        return {}

    def with_shape(self, shape: Sequence[float] | Floats) -> Self:
        """A copy that holds these estimates. A fit with it estimates them again."""
        working = tuple(map(float, shape))
        estimates = {p.name: float(value_of(p.natural(x))) for p, x in zip(self._estimated, working, strict=True)}
        return self._replace(_shape=working, **estimates)

    def with_floor(self, log_floor: float | None) -> Self:
        """A copy whose second predictor, the logarithm of a spread, counts as no less than `log_floor`."""
        if log_floor is None and self.log_floor is None:
            return self
        link = LINKS["log"] if log_floor is None else FlooredLog(log_floor)
        return self._replace(other_links=(link, *self.other_links[1:]))

    @property
    def log_floor(self) -> float | None:
        return next((link.log_floor for link in self.other_links if isinstance(link, FlooredLog)), None)

    def with_shape_fixed(self) -> Self:
        """A copy whose estimates a fit leaves as they are."""
        return self._replace(_estimated=(), _shape=())

    def _natural(self, name: str, shape: Sequence[Real]) -> Any:
        """A shape parameter, whether it is fixed or estimated."""
        for parameter, working in zip(self._estimated, shape, strict=True):
            if parameter.name == name:
                return parameter.natural(working)
        return getattr(self, name)

    def _logarithm(self, name: str, shape: Sequence[Real]) -> Any:
        """The logarithm of a shape parameter whose working scale is the log scale."""
        names = [parameter.name for parameter in self._estimated]
        return shape[names.index(name)] if name in names else log(getattr(self, name))

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values, which `family_from_dict` reads."""
        arguments = {p.name: None if p in self._estimated else getattr(self, p.name) for p in self.shape_parameters}
        arguments |= {name: getattr(self, name) for name in self.flags}
        shape = None if self._shape is None else list(self._shape)
        return {"name": self.name, "link": self.link.name, "parameters": arguments, "shape": shape}

    def _replace(self, **attributes: Any) -> Self:
        changed = copy(self)
        vars(changed).update(attributes)
        return changed

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A family cannot be changed; make a new {type(self).__name__} instead.")

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((type(self), frozenset(vars(self).items())))

    def __repr__(self) -> str:
        parts = []
        for parameter in self.shape_parameters:
            value = getattr(self, parameter.name)
            note = " (estimated)" if parameter in self._estimated else ""
            parts.append(f"{parameter.name}=None" if value is None else f"{parameter.name}={value:.6g}{note}")
        parts.append(f"link={self.link.name!r}")
        parts += [f"{name}={not default}" for name, default in self.flags.items() if getattr(self, name) != default]
        return f"{type(self).__name__}({', '.join(parts)})"
