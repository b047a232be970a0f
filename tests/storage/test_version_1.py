"""Files of release 0.1.0 keep the meaning that they were fitted with, where a default has changed since."""

import json

import numpy as np
import pytest
from storage.examples import VERSION_1

import lissom as ls


@pytest.mark.parametrize("name", ["ordered_by", "letter_case", "tweedie_estimated", "tweedie_fixed"])
def test_former_defaults_hold_through_another_save(name, tmp_path):
    path = VERSION_1 / "former_defaults" / f"{name}.lissom"
    expected, opened = json.loads(path.with_suffix(".json").read_text()), ls.load(path)
    opened.save(tmp_path / "again")
    for model in opened, ls.load(tmp_path / "again"):
        assert (model.coefficient_names, model.method) == (expected["coefficient_names"], expected["method"])
        assert (model.aic, model.scale) == pytest.approx((expected["aic"], expected["scale"]))
        for kind in "confidence", "prediction":
            band = model.interval(expected["rows"], kind=kind)
            for column, values in expected[kind].items():
                np.testing.assert_allclose(band[column], values, rtol=1e-6, atol=1e-9, err_msg=f"{kind} {column}")
