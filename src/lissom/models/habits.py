"""Pointers for arguments that a method does not take, such as those that mgcv's users write."""

from collections.abc import Callable
from functools import wraps
from inspect import isfunction, signature
from typing import Any, ParamSpec, TypeVar

from lissom.errors import InputError, unknown_name

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Class = TypeVar("Class", bound=type)

_POINTERS = {
    "family": "The family goes with the formula: GAM(formula, family).fit(data).",
    "knots": "Knots go with the formula: GAM(formula, knots=...).fit(data).",
    "data": "The data go to fit: GAM(formula, family).fit(data).",
    "method": "It goes to fit: GAM(formula).fit(data, method=...).",
    "type": "Use scale='link' or 'response', predict_terms() for 'terms', design_matrix() for 'lpmatrix', "
    "and kind= for residuals.",
    "se_fit": "interval() gives standard errors.",
    "newdata": "Pass the rows first, as in predict(new).",
    "terms": "Use exclude= to leave terms out, or predict_terms() for each one alone.",
    "pages": "All terms share one figure; columns= sets its width.",
    "select": "To fit, it goes to fit(); to plot, name the terms, as in plot('s(x)').",
    "full": "Use pairwise=True.",
}


def pointing(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """The function, with an InputError for a keyword that it does not take."""

    @wraps(function)
    def wrapper(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        try:
            return function(*arguments, **keywords)
        except TypeError:
            parameters = signature(function).parameters
            takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
            if takes_any or not (unknown := [name for name in keywords if name not in parameters]):
                raise
        name, known = unknown[0], [name for name in parameters if name not in ("self", "fit", "rows")]
        subject = "GAM" if function.__name__ == "__init__" else function.__name__
        advice = _POINTERS.get(name.replace(".", "_")) or unknown_name("option", name, known)
        raise InputError(f"{subject}() does not take {name}=. {advice}")

    return wrapper


def with_pointers(cls: Class) -> Class:
    """Applies `pointing` to the public methods that a class defines."""
    member: Any
    for name, member in vars(cls).items():
        if isfunction(member) and (name == "__init__" or not name.startswith("_")):
            setattr(cls, name, pointing(member))
    return cls
