"""The figures hold the model's numbers, and can be drawn."""

import io

import numpy as np
import pandas as pd
import pytest
from local.definitions import wave
from matplotlib import pyplot

import lissom as ls

NOT_MATHEMATICS = r"cost $\nonsense{$"


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def drawn(figure):
    figure.savefig(io.BytesIO(), format="png", dpi=40)
    return figure.axes[0]


def test_the_curve_is_the_prediction_and_names_stay_text():
    x, y = wave(100)
    model = ls.LocalPolynomial(span=0.4).fit(pd.Series(x, name=NOT_MATHEMATICS), y)
    ax = drawn(model.plot())
    grid, curve = ax.lines[1].get_data()
    np.testing.assert_allclose(curve, model.predict(grid))
    assert ax.get_xlabel() == NOT_MATHEMATICS


def test_many_dated_rows_become_a_density_over_dates():
    x, y = wave(30_000)
    dates = np.datetime64("2011-01-01") + (3000 * x).astype("timedelta64[D]")
    ax = drawn(ls.LocalPolynomial(bandwidth=90).fit(dates, y).plot())
    assert ax.collections[0].get_array().sum() == 30_000
    assert "2014" in [label.get_text() for label in ax.get_xticklabels()]


@pytest.mark.parametrize(("dimension", "panels"), [(2, 1), (3, 3)])
def test_surfaces(dimension, panels):
    x = np.random.default_rng(0).normal(size=(80, dimension))
    figure = ls.LocalPolynomial(span=0.5).fit(x, pd.Series(x.sum(axis=1), name=NOT_MATHEMATICS)).plot()
    assert drawn(figure).get_ylabel() == "x2"
    assert [ax.get_ylabel() for ax in figure.axes[panels:]] == [NOT_MATHEMATICS]


def test_the_scores_mark_the_best_and_can_go_into_given_axes():
    result = ls.select_bandwidth(*wave(100), [0.5, 0.001, 0.1, 0.2])
    figure, ax = pyplot.subplots()
    assert result.plot(ax) is figure
    np.testing.assert_allclose(drawn(figure).lines[1].get_xydata(), [[result.bandwidth, result.cv_score]])
    assert drawn(ls.LocalPolynomial(span="cv").fit(*wave(50)).plot_cv()).get_xlabel() == "span"


def test_the_selectors_side_by_side():
    x, y = wave(100)
    chosen = [ls.LocalPolynomial(bandwidth=way).fit(x, y).bandwidth for way in ("cv", "aicc", "plugin")]
    legend = drawn(ls.LocalPolynomial(bandwidth=0.2).fit(x, y).plot_cv(compare=True)).get_legend()
    names = ["leave-one-out", "AICc", "plug-in"]
    assert [text.get_text() for text in legend.texts] == [f"{n}, {h:.4g}" for n, h in zip(names, chosen, strict=True)]
    ax = drawn(ls.LocalPolynomial(family="gamma").fit(x, np.exp(y), gap=0.01).plot_cv())
    assert ax.get_ylabel() == "leave-gap-out mean deviance"


def test_each_covariate_has_its_own_curve_of_scores():
    (a, y), b = wave(80), wave(80, 1)[0]
    model = ls.LocalPolynomial(bandwidth="each").fit({"a": a, "b": b}, y)
    axes = model.plot_cv().axes
    assert [ax.get_xlabel() for ax in axes] == ["bandwidth of a", "bandwidth of b"]
    for ax, bandwidth in zip(axes, model.bandwidth, strict=True):
        np.testing.assert_allclose(ax.lines[1].get_xydata(), [[bandwidth, model.cv_score]])
