"""Every basis, family and criterion against mgcv 1.9-4. Running this file as a script stores mgcv's results anew."""

import json
from pathlib import Path

import numpy as np
import pytest
from mgcv_runner import fit_lissom, fit_mgcv
from simulated import sample

STORED = Path(__file__).with_name("catalogue.json")
DATA = sample(400)
TERMS = [
    *(f"s(x, bs='{basis}') + s(z, bs='{basis}', k=7)" for basis in ("tp", "cr", "ps", "cc", "cp", "ts")),
    "s(x, m=1) + s(z, m=3, k=8)",
    "s(x, bs='ps', m=c(1, 1)) + s(z, bs='ps', m=c(3, 2))",
    "s(x, k=6, fx=TRUE) + s(z)",
    "s(x, sp=0.05) + s(z) + s(v, bs='ps', sp=2) + s(site, bs='re', sp=4)",
    "s(x, z)",
    "s(x, z, v, k=40)",
    "te(x, z)",
    "te(x, z, bs=c('tp', 'ps'), k=c(6, 5))",
    "te(x, z, bs=c('cc', 'cr'))",
    "te(x, z, v, k=3)",
    "te(x, z, v, d=c(2, 1), k=c(12, 3))",
    "ti(x) + ti(v) + ti(x, v)",
    "s(x) + s(v) + ti(x, v, bs='tp')",
    "g + s(x, by=g)",
    "g + te(x, z, by=g, k=4)",
    "s(x) + s(x, by=v)",
    "s(x) + s(site, bs='re') + s(site, v, bs='re')",
    "s(x) + s(plot, bs='re') + s(plot, z, bs='re') + s(site, bs='re')",
    "s(x) + s(site, g, bs='re')",
    "te(x, g, bs=c('cr', 're'))",
    "s(x) + g * z * v",
    "s(x) + g / z + poly(v, 3) + I(z > 0)",
    "0 + g + g:z + s(x) + offset(v / 2)",
]
# The same function space as mgcv's, under a penalty or constraint that differs a little
NEAR = [
    "s(x, bs='cs') + s(z, bs='cs')",
    "s(x) + s(x, site, bs='fs', k=5)",
    "s(x, plot, bs='fs', k=3) + s(z)",
]
NESTED = ["s(x) + s(v) + te(x, v)", "x + s(x)"]
RESPONSES = {
    "amount": ["gaussian('log')", "Gamma('log')", "Gamma('inverse')", "Gamma('identity')", "inverse.gaussian('log')"],
    "count": ["poisson()", "poisson('sqrt')"],
    "spread": ["quasipoisson()", "negbin(3)", "nb()"],
    "hit": ["binomial()", "binomial('probit')", "binomial('cloglog')"],
    "cbind(wins, trials - wins)": ["binomial()", "quasibinomial()"],
    "claim": ["Tweedie(1.4, 'log')", "tw()"],
    "share": ["betar()"],
    "heavy": ["scat()"],
}
REML_ONLY = ("nb()", "tw()", "betar()", "scat()")


def case(formula, family="gaussian()", method="REML", **options):
    return {"formula": formula, "family": family, "method": method, **options}


CASES = [
    *(case(f"y ~ {terms}") for terms in TERMS + NEAR + NESTED),
    *(case(f"y ~ {TERMS[i]}", method=method) for i in (0, 1, 2, 12, 19, 23) for method in ("GCV", "ML")),
    *(case(f"y ~ {terms} + s(v) + s(w)", select=True) for terms in ("s(x)", "s(x, bs='ps')", "te(x, z)", "s(x, z)")),
    *(case("y ~ s(x) + s(z)", method=method, gamma=1.5, weights="w") for method in ("GCV", "REML", "ML")),
    case("y ~ s(x, bs='cr', k=5) + s(v, bs='cc')", knots={"x": [0, 0.2, 0.5, 0.9, 1], "v": [-1.5, 1.5]}),
    case("y ~ s(x, k=5) + s(v, bs='ps')", knots={"x": [0, 0.1, 0.3, 0.4, 0.6, 0.8, 1], "v": [-1.5, 1.5]}),
    *(
        case(f"{response} ~ s(x, bs='cr') + z + s(site, bs='re') + g", family, method)
        for response, families in RESPONSES.items()
        for family in families
        for method in ("REML", "ML", "GCV")
        if method != "GCV" or family not in REML_ONLY
    ),
    case("count ~ s(x) + s(plot, bs='re')", "poisson()"),
    case("amount ~ s(x) + s(z)", "Gamma('log')", weights="w", gamma=1.4),
    case(["uneven ~ s(x) + s(z)", "~ s(x)"], "gaulss(b = 0)"),
    case(["uneven ~ s(x) + s(plot, bs='re')", "~ x + g"], "gaulss(b = 0)"),
    case(["amount ~ s(x) + s(z)", "~ 1"], "gammals(b = -30)"),
    case("y ~ s(x, bs='cr') + s(z, bs='cr')", method="NCV"),
    case("count ~ s(x, bs='cr') + s(z, bs='cr')", "poisson()", method="NCV"),
]


def name_of(case):
    return " | ".join(map(str, case.values()))


@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_fit_matches_mgcv(case):
    expected, model = json.loads(STORED.read_text())[name_of(case)], fit_lissom(case, DATA)
    terms = str(case["formula"]).partition(" ~ ")[2]
    band = model.interval({name: column[:12] for name, column in DATA.items()}, scale="link")
    tolerance = 0.3 if terms in NEAR else 0.01
    assert model.converged
    assert np.max(np.abs(band["fit"] - expected["link"]) / expected["se"]) < tolerance
    assert model.edf == pytest.approx(expected["edf"], abs=3 * tolerance)
    if case["method"] != "NCV":  # mgcv uses a jackknife covariance there
        np.testing.assert_allclose(band["se"], expected["se"], rtol=tolerance / 2)
    if terms not in NEAR + NESTED and "gammals" not in case["family"] and "quasi" not in case["family"]:
        assert model.criterion == pytest.approx(expected["criterion"], rel=2e-6, abs=1e-6)


@pytest.mark.parametrize("terms", TERMS[-3:])
def test_parametric_coefficients_are_those_of_r(terms):
    expected = json.loads(STORED.read_text())[name_of(case(f"y ~ {terms}"))]
    model = fit_lissom(case(f"y ~ {terms}"), DATA)
    assert list(model.coefficient_names[: len(expected["names"])]) == expected["names"]
    np.testing.assert_allclose(model.coefficients[: len(expected["names"])], expected["parametric"], atol=1e-5)


@pytest.mark.parametrize("terms", [*TERMS[:5], TERMS[10], TERMS[22]])
def test_smoothing_parameters_are_on_the_scale_of_mgcv(terms):
    expected = json.loads(STORED.read_text())[name_of(case(f"y ~ {terms}"))]
    ours = fit_lissom(case(f"y ~ {terms}"), DATA).smoothing_parameters
    np.testing.assert_allclose(ours, expected["sp"], rtol=0.02)


if __name__ == "__main__":
    results = fit_mgcv((case, DATA) for case in CASES)
    lines = [f"{json.dumps(name_of(case))}: {json.dumps(result)}" for case, result in zip(CASES, results, strict=True)]
    STORED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
