"""A model to be cross-validated, with the options that it is fitted by."""

from dataclasses import dataclass, fields
from typing import Any, Self

from lissom.design import Specification
from lissom.errors import InputError, unknown_name
from lissom.families import resolve_family
from lissom.fitting import Options
from lissom.models.gam import GAM

OF_THE_MODEL = ("family", "knots", "objects")
_OPTIONS = (*OF_THE_MODEL, "weights", *(field.name for field in fields(Options)))


@dataclass(frozen=True, eq=False)
class Candidate:
    model: Specification
    options: Options
    weights: Any  # a column's name, an array or None

    @classmethod
    def of(cls, source: Any, **given: Any) -> Self:
        """From a formula or a GAM. Options that are not None override those that a GAM was fitted with."""
        for name in given:
            if name not in _OPTIONS:
                raise InputError(unknown_name("option", name, (*_OPTIONS, "n_folds", "folds", "groups", "seed")))
        given = {name: value for name, value in given.items() if value is not None}
        family, knots, objects = (given.pop(name, None) for name in OF_THE_MODEL)
        if isinstance(source, GAM):
            model, inherited = source.specification, source.fit_options
            if knots or objects or (family is not None and resolve_family(family) != model.family):
                raise InputError("A GAM brings its own family, knots and objects. Leave those out, or pass a formula.")
            if str(given.get("method", "NCV")).upper() != "NCV":
                inherited.pop("neighbours", None)
            given = inherited | given
        else:
            model = Specification.of(source, family, knots, objects)
        weights = given.pop("weights", None)
        return cls(model, Options.of(model.family, **given), weights)
