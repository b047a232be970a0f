"""Models from their files."""

import os

import numpy as np

from lissom.models.fitted import Fitted
from lissom.models.gam import GAM
from lissom.models.local_polynomial import LocalPolynomial
from lissom.storage import open_model, read_gam, read_local


@np.errstate(all="ignore")
def load(path: str | os.PathLike[str]) -> GAM | LocalPolynomial:
    """The model that `save` wrote. Nothing in the file is run as code, and a damaged file raises InputError."""
    with open_model(path) as document:
        if document["kind"].text(["gam", "local_polynomial"]) == "gam":
            fit, statistics, table_kind, weights_column = read_gam(document)
            return GAM._holding(Fitted(fit, None, weights_column, table_kind, statistics))
        arguments, state = read_local(document)
        return LocalPolynomial(**vars(arguments))._holding(state)
