"""The one way that row loops are compiled, and their cache on disk.

Numba's own cache notices a change only in a kernel's own file, and trusts whatever it finds. Here an entry carries a
digest of its bytes and of all the code that went into it, so one that is stale or damaged is simply compiled again.
"""

import inspect
import pickle
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.core.sigutils import normalize_signature
from numba.extending import register_jitable

from lissom import __version__
from lissom.cached import cached_property
from lissom.errors import InputError
from lissom.paths import replacing

Function = TypeVar("Function", bound=Callable[..., Any])

# No kernel is called from C, and a wrapper for that would only take time to compile and to load.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True}
_ADDRESS = re.compile(r" at 0x\w+")


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk. Kernels release the GIL and divide by zero as NumPy does."""
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # a read-only install with no writable cache folder compiles in each process
        compiled._cache = _Cache(function)
    return compiled


def subroutine(function: Function) -> Function:
    """For a part of a kernel that makes no arrays. It compiles sooner, and counts no references to those it is given.

    Python runs it as it is written.
    """
    return register_jitable(**_OPTIONS, _nrt=False)(function)


class _Cache(FunctionCache):
    """A kernel's compiled forms, one a file. A file that cannot be read or written costs only time."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)  # all that compiled code needs, without the compiler's slow imports
        with suppress(OSError):
            content = self._path(sig, target_context.codegen()).read_bytes()
            if content == self._sealed(payload := content[sha256().digest_size :]):
                return self._impl.rebuild(target_context, pickle.loads(payload))
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        if self._impl.check_cachable(data):
            with suppress(InputError), replacing(self._path(sig, data.codegen)) as scratch:
                scratch.write_bytes(self._sealed(dumps(self._impl.reduce(data))))

    def _path(self, sig: Any, codegen: Any) -> Path:
        """One for each processor and each set of argument types. The type of a named tuple omits its fields' names."""
        function, fields = self._py_func, [getattr(each, "fields", None) for each in normalize_signature(sig)[0]]
        variant = repr((function.__module__, self._index_key(sig, codegen), fields, sys.implementation.cache_tag))
        return Path(self.cache_path, f"{function.__name__.strip('<>')}-{sha256(variant.encode()).hexdigest()[:16]}.nbc")

    def _sealed(self, payload: bytes) -> bytes:
        return sha256(self._origin + payload).digest() + payload

    @cached_property
    def _origin(self) -> bytes:
        """It is found at the first call, when all that the kernel names has been defined."""
        settings = (__version__, numba.__version__, np.__version__, _OPTIONS)
        package = self._py_func.__module__.partition(".")[0]
        return repr((settings, *_describe(self._py_func, package, seen=set()))).encode()


def _describe(value: Any, package: str, seen: set[Any]) -> Iterator[Any]:
    """All that decides what `value` compiles to: its code and, in turn, each function and constant that it names."""
    value = inspect.unwrap(value)
    if isinstance(value, FunctionType) and value.__module__.partition(".")[0] == package:
        if value not in seen:
            seen.add(value)
            names, cells = list(_names(value.__code__)), [cell.cell_contents for cell in value.__closure__ or ()]
            named = [value.__globals__[name] for name in names if name in value.__globals__]
            modules = [vars(m) for m in named if isinstance(m, ModuleType) and m.__name__.partition(".")[0] == package]
            named += [module[name] for module in modules for name in names if name in module]
            yield from _describe((value.__code__, value.__defaults__, *cells, *named), package, seen)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names, value.co_varnames
        yield from _describe(value.co_consts, package, seen)
    elif isinstance(value, tuple | frozenset):
        for entry in value if isinstance(value, tuple) else sorted(value, key=repr):
            yield from _describe(entry, package, seen)
    elif isinstance(value, np.ndarray):
        yield value.dtype.str, value.shape, sha256(value.tobytes()).digest()
    elif isinstance(value, ModuleType):
        yield value.__name__
    else:
        yield _ADDRESS.sub("", repr(value)), getattr(value, "_fields", None)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)
