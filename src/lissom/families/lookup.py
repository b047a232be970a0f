"""Families from names and from saved models."""

from collections.abc import Iterator, Mapping
from typing import Any

from lissom.errors import InputError, unknown_name
from lissom.families.base import Family
from lissom.families.gaussian import Gaussian


def resolve_family(family: Family | type[Family] | str | None) -> Family:
    """The family that a `family=` argument stands for. None is Gaussian."""
    if family is None:
        return Gaussian()
    if isinstance(family, Family):
        return family
    if isinstance(family, str):
        name, is_call, arguments = family.partition("(")
        named = _family_named(name).from_name(_plain(name))
        return _with_arguments(named, family, arguments) if is_call else named
    if isinstance(family, type) and family in _families():
        return family()
    raise InputError(f"family is {family!r}; give a name such as 'poisson', or a family such as lissom.Poisson().")


def family_from_dict(saved: Mapping[str, Any]) -> Family:
    """The inverse of `Family.to_dict`."""
    try:
        kind = _family_named(saved["name"])
        family = kind(link=saved["link"], **saved["parameters"])
        if absent := family.to_dict()["parameters"].keys() - saved["parameters"].keys():
            raise ValueError(f"it lacks {min(absent)}")
        if saved["shape"] is None:
            return family
        for value, (low, high) in zip(saved["shape"], family.shape_bounds, strict=True):
            if not low - 1.0 <= value <= high + 1.0:  # the margin admits an estimate that was rounded past its bound
                raise ValueError(f"the estimate {value} is out of range")
        return family.with_shape(saved["shape"])
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        raise InputError(f"The saved family cannot be read ({error}). Fit and save the model again.") from error


def _with_arguments(family: Family, text: str, arguments: str) -> Family:
    """As R writes them: "Gamma(link=log)", "binomial('probit')" or "negbin(theta=3)"."""
    stated = family.to_dict()
    given: dict[str, Any] = {}
    for argument in filter(None, map(str.strip, arguments.rstrip().removesuffix(")").split(","))):
        key, _, value = (part.strip(" '\"") for part in argument.rpartition("="))
        is_number = value.lstrip("+-")[:1] in set("0123456789.")
        key = key or (next(iter(stated["parameters"]), "link") if is_number else "link")
        if key not in (known := ["link", *stated["parameters"]]):
            raise InputError(f"In the family {text!r}: {unknown_name('argument', key, known)}")
        try:
            given[key] = float(value) if is_number else {"NULL": None, "TRUE": True, "FALSE": False}.get(value, value)
        except ValueError:
            raise InputError(f"In the family {text!r}, {value!r} is neither a number nor a link's name.") from None
    return type(family)(**stated["parameters"] | given)


def _family_named(name: str) -> type[Family]:
    for family in _families():
        if _plain(name) in map(_plain, (family.name, *family.aliases)):
            return family
    raise InputError(unknown_name("family", name, sorted({family.name for family in _families()})))


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def _families(parent: type[Any] = Family) -> Iterator[type[Family]]:
    """Every subclass that gives itself a name, so that a new family needs no entry here."""
    for family in parent.__subclasses__():
        if "name" in vars(family):
            yield family
        yield from _families(family)
