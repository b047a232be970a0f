"""The less usual smooths against mgcv 1.9-4. Running this file as a script stores mgcv's results anew."""

import json
from pathlib import Path

import numpy as np
import pytest
from mgcv_runner import fit_lissom, fit_mgcv
from simulated import sample

STORED = Path(__file__).with_name("smooths.json")
DATA = sample(300)
DATA |= {
    "lat": 80 * DATA["v"],
    "lon": 360 * DATA["x"] - 180,
    "h": np.where(DATA["w"] > 1.5, "high", "low"),
    "bump": DATA["y"] / 2 + 3 * np.exp(-((20 * DATA["x"] - 12) ** 2)),
}
SHORE = "bnd=list(list(x=c(-0.1, 1.1, 1.1, -0.1, -0.1), v=c(-1.1, -1.1, 1.1, 1.1, -1.1){})), nmax=60"
POSTS = {"x": [0.2, 0.5, 0.8] * 4, "v": np.repeat([-0.7, -0.2, 0.2, 0.7], 3).tolist()}

SAME = [
    "y ~ s(x, bs='bs') + s(z, bs='bs', k=7, m=c(2, 1))",
    "y ~ s(x, bs='bs', m=c(4, 3, 0)) + s(z, bs='bs', m=c(3, 2, 1))",
    "y ~ te(x, z, bs=rep('bs', 2), k=5:6)",
    "y ~ x + s(x, m=c(2, 0)) + s(z, v, m=c(2, 0), k=12)",
    *(f"bump ~ s(x, bs='ad', k=25{more})" for more in ("", ", m=2", ", m=3, xt=list(bs='cr')")),
    "bump ~ s(x, v, bs='ad', k=7, m=1)",
    "bump ~ s(x, v, bs='ad', k=7)",
    *(f"y ~ s(x, bs='gp', m={m}) + s(z)" for m in ("NA", "c(1, 0.5)", "c(-2, 0.4, 1.5)", "c(4, 0.3)", "c(5, 0.2)")),
    "y ~ s(x, v, bs='gp')",
    *(f"y ~ s(x, v, bs='ds', m={m})" for m in ("NA", "c(1, 0.5)", "c(2, -0.5)", "c(2, 0.5)")),
    "y ~ s(x, bs='ds', m=c(1, 0)) + s(z, bs='ds')",
    "y ~ te(x, v, z, d=c(2, 1), bs=c('ds', 'cr'), m=list(c(1, 0.5), NA), k=c(12, 3))",
    *(f"y ~ s(lat, lon, bs='sos', k=20, m={m})" for m in range(-2, 5)),
    "y ~ te(lat, lon, z, d=c(2, 1), bs=c('sos', 'cr'), k=c(12, 3))",
    "y ~ t2(x, v)",
    "y ~ t2(x, v, bs='tp', full=TRUE)",
    "y ~ t2(x, v, bs=c('cc', 'ps'), k=c(6, 5))",
    "y ~ t2(x, z, v, k=3)",
    "y ~ t2(x, v, ord=c(1, 2))",
    "y ~ s(x) + t2(x, site, bs=c('tp', 're'), k=c(4, 12), full=TRUE)",
    "y ~ te(x, g, bs=c('cr', 're'))",
    "y ~ s(x) + ti(x, g, bs=c('cr', 're'))",
    "y ~ te(x, v, bs='ps', np=FALSE)",
    "y ~ s(v) + ti(x, v, mc=c(1, 0))",
    "y ~ s(x, pc=0.3) + s(z, bs='cs', fx=TRUE, k=4, pc=0)",
    "y ~ 0 + te(x, v, pc=list(v=0, x=0.5))",
    "y ~ s(x, by=g, pc=0.5) + s(x, by=v, pc=0)",
    "y ~ g + s(x, by=g, id=1)",
    "y ~ s(x, id='a', k=12) + s(v, id='a') + s(z)",
    "y ~ te(x, z, id=1, bs='ps') + te(v, w, id=1)",
    "y ~ s(x) + s(g, x, bs='sz', k=5)",
    "y ~ s(x) + s(x, site, bs='sz', k=4, id=1)",
    "y ~ s(x) + s(g, h, x, bs='sz', k=5, xt=list(bs='cc'), id=1)",
    "y ~ s(x, site, bs='fs', k=6, xt=list(bs='cc'))",
    "y ~ s(x, site, bs='fs', k=5, xt='cr')",
    "y ~ s(x) + s(x, site, bs='fs', k=5, m=1)",
    "y ~ s(x, bs='cc') + s(x, bs='cr', k=3)",
    "y ~ te(x, z, v, bs='cs', k=3)",
]
# A soap film is solved on a grid, and the two grids differ.
NEAR = [
    f"y ~ s(x, v, bs='so', k=8, xt=list({SHORE.format('')}))",
    f"y ~ 0 + s(x, v, bs='so', xt=list({SHORE.format(', f=c(0, 0, 0, 0, 0)')}))",
    f"y ~ s(x, v, bs='sf', k=8, xt=list({SHORE.format('')})) + s(x, v, bs='sw', xt=list({SHORE.format('')}))",
]
CASES = [
    {"formula": formula, "family": "gaussian()", "method": "REML"} | ({"knots": POSTS} if "bnd" in formula else {})
    for formula in SAME + NEAR
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["formula"])
def test_fit_matches_mgcv(case):
    expected, model = json.loads(STORED.read_text())[case["formula"]], fit_lissom(case, DATA)
    band = model.interval({name: column[:12] for name, column in DATA.items()}, scale="link")
    tolerance = 0.3 if case["formula"] in NEAR else 0.01
    assert model.converged
    assert len(model.smoothing_parameters) == len(expected["sp"])
    assert np.max(np.abs(band["fit"] - expected["link"]) / expected["se"]) < tolerance
    assert model.edf == pytest.approx(expected["edf"], abs=3 * tolerance)
    np.testing.assert_allclose(band["se"], expected["se"], rtol=tolerance / 2)


if __name__ == "__main__":
    results = fit_mgcv((case, DATA) for case in CASES)
    lines = [f"{json.dumps(c['formula'])}: {json.dumps(result)}" for c, result in zip(CASES, results, strict=True)]
    STORED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
