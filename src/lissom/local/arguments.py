"""Users' options, checked and turned into plain values."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal, Self

import numpy as np

from lissom.arrays import LARGEST_VALUE, Floats
from lissom.errors import InputError, unknown_name
from lissom.local.kernels import KERNELS
from lissom.local.likelihoods import LOSSES
from lissom.local.line.equations import HIGHEST_DEGREE
from lissom.local.sample import MOST_COVARIATES, read_length, read_vector
from lissom.local.smoother import Setting

BANDWIDTH_KERNEL = "epanechnikov"
SPAN_KERNEL = "tricube"
SELECTORS = ("cv", "aicc", "plugin", "each")


@dataclass(frozen=True)
class Arguments:
    """Those of `LocalPolynomial`."""

    degree: int | Literal["cv"]
    kernel: str | None
    bandwidth: float | tuple[float, ...] | str | None
    span: float | Literal["cv"] | None
    robust: bool
    family: str

    @classmethod
    def read(cls, degree: Any, kernel: Any, bandwidth: Any, span: Any, robust: Any, family: Any) -> Self:
        if bandwidth is not None and span is not None:
            raise InputError(f"Both bandwidth ({bandwidth!r}) and span ({span!r}) are set; give only one of them.")
        robust, family = read_flag("robust", robust), _read_family(family)
        if robust and family != "gaussian":
            raise InputError(f"robust=True is for the Gaussian family, not the {family}; leave one of them out.")
        return cls(
            _read_degree(degree), _read_kernel(kernel), _read_bandwidth(bandwidth), _read_span(span), robust, family
        )

    @property
    def chooses_window(self) -> bool:
        return self.span == "cv" or (self.span is None and isinstance(self.bandwidth, str | None))

    @property
    def noun(self) -> str:
        return "bandwidth" if self.span is None else "span"

    def setting(self, degree: int) -> Setting:
        """Without the window, if that is to be chosen."""
        kernel = self.kernel or (BANDWIDTH_KERNEL if self.span is None else SPAN_KERNEL)
        bandwidth = None if isinstance(self.bandwidth, str) else self.bandwidth
        return Setting(degree, kernel, bandwidth, None if self.span == "cv" else self.span)


def read_flag(name: str, flag: Any) -> bool:
    if not isinstance(flag, bool | np.bool_):
        raise InputError(f"{name} is {flag!r}; give True or False.")
    return bool(flag)


def read_candidates(candidates: Any) -> Floats:
    values = np.array(read_vector(candidates, "candidates"))
    unusable = values[~((values > 0) & (values <= LARGEST_VALUE))]
    if len(unusable) or not len(values):
        found = f"include {unusable[0]:g}" if len(unusable) else "are empty"
        raise InputError(f"The candidates {found}; give positive, finite bandwidths.")
    return values


def read_derivative(derivative: Any, dimension: int, degree: int) -> tuple[int, ...]:
    """An order for each covariate, or nothing for the fit itself."""
    if _is_order(derivative) and derivative == 0:
        return ()
    orders = tuple(derivative) if isinstance(derivative, tuple | list) else (derivative,)
    if len(orders) != dimension or not all(map(_is_order, orders)):
        example = f"one for each column of x, such as {(1, 0, 0)[:dimension]}" if dimension > 1 else "such as 1"
        raise InputError(f"derivative is {derivative!r}; give a whole-number order, {example}.")
    if sum(orders) > degree:
        raise InputError(f"A fit of degree {degree} has no derivative of order {sum(orders)}; fit a higher degree.")
    return tuple(map(int, orders)) if any(orders) else ()


def _read_bandwidth(bandwidth: Any) -> float | tuple[float, ...] | str | None:
    if bandwidth is None or (isinstance(bandwidth, str) and bandwidth in SELECTORS):
        return bandwidth
    is_list = isinstance(bandwidth, list | tuple) or np.ndim(bandwidth) == 1
    lengths = tuple(map(read_length, bandwidth if is_list else [bandwidth]))
    if 0 < len(lengths) <= MOST_COVARIATES and all(length > 0 for length in lengths):
        return lengths if is_list else lengths[0]
    raise InputError(
        f"bandwidth is {bandwidth!r}; give a positive number, one for each column of x, or a way to choose it: "
        f"{', '.join(map(repr, SELECTORS))}."
    )


def _read_span(span: Any) -> float | Literal["cv"] | None:
    if span is None or _is_cv(span):
        return span
    if not isinstance(span, Real) or isinstance(span, bool) or not 0 < float(span) <= 1:
        raise InputError(f"span is {span!r}; give a share of the rows, above 0 and at most 1, or 'cv' to choose it.")
    return float(span)


def _read_degree(degree: Any) -> int | Literal["cv"]:
    if _is_cv(degree):
        return "cv"
    if not _is_order(degree) or degree > HIGHEST_DEGREE:
        raise InputError(f"degree is {degree!r}; give a whole number from 0 to {HIGHEST_DEGREE}, or 'cv' to choose it.")
    return int(degree)


def _read_kernel(kernel: Any) -> str | None:
    if kernel is None:
        return None
    if not isinstance(kernel, str) or kernel.lower() not in KERNELS:
        raise InputError(unknown_name("kernel", kernel, KERNELS))
    return kernel.lower()


def _read_family(family: Any) -> str:
    if family is None or (isinstance(family, str) and family in LOSSES):
        return family or "gaussian"
    from lissom.families import resolve_family

    given = resolve_family(family)
    if given.name not in LOSSES or given != resolve_family(given.name):
        raise InputError(
            f"Local regression takes the families {', '.join(LOSSES)}, each with its default link, not {given!r}. "
            "For others, use a GAM."
        )
    return given.name


def _is_cv(value: Any) -> bool:
    return isinstance(value, str) and value == "cv"


def _is_order(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 0
