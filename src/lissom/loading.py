"""Models from their files."""

import os
from typing import TYPE_CHECKING

import numpy as np

from lissom.models.fitted import Fitted
from lissom.models.gam import GAM
from lissom.models.local_polynomial import LocalPolynomial
from lissom.storage import open_model, read_local

if TYPE_CHECKING:
    from lissom.crossval import Conformal


@np.errstate(all="ignore")
def load(path: str | os.PathLike[str]) -> "GAM | LocalPolynomial | Conformal":
    """The model that `save` wrote at `path`. Nothing in the file is run as code, and a damaged one raises InputError.

    Example:
        ls.load("model.lissom").predict(new)
    """
    with open_model(path) as document:
        kind = document["kind"].text(["gam", "local_polynomial", "conformal"])
        if kind == "gam":
            return GAM.from_state(Fitted.read(document))
        if kind == "conformal":
            from lissom.crossval.conformal import Conformal

            return Conformal.read(document)
        arguments, state = read_local(document)
        return LocalPolynomial.from_state(state, arguments)
