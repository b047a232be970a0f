import json
from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture(scope="session")
def r_fits():
    """What r_fits.R stored."""
    return json.loads(Path(__file__).with_name("r_fits.json").read_text())


@pytest.fixture(scope="session")
def rows(r_fits):
    """Simulated, with a response for each family."""
    return pd.DataFrame(r_fits["data"]).astype(float)
