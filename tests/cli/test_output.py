"""Figures, reports, messages and endings."""

import base64
import os
import shlex
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

import lissom as ls


class Report(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.text += text


def test_a_report_is_whole_and_keeps_names_as_text(lissom, frame):
    name, level = "<script>$x_$", "<video src=a>&amp;"
    frame = frame.assign(g=np.where(frame["z"] > 0.5, level, "0"), **{name: frame["x"]})
    frame.to_parquet("<audio>.parquet")
    formula = f"y ~ s(`{name}`, by=g) + g"
    score = lissom("fit", "<audio>.parquet", formula, "--report", "r.html", "--json").json["cv"]["cv_score"]
    assert score == pytest.approx(ls.cross_validate(formula, frame, seed=0).cv_score)
    report = Report("r.html")
    assert not report.tags & {"script", "video", "audio", "link"}
    for text in (formula, level, "Advice", "Importance", "Summary", "Effects", "Diagnostics", f"{score:.5g}"):
        assert text in report.text
    images = [base64.b64decode(link.removeprefix("data:image/png;base64,"), validate=True) for link in report.links]
    assert [image[:4] for image in images] == [b"\x89PNG"] * 7


@pytest.mark.parametrize(
    ("words", "image", "signature", "n_figures"),
    [
        ("cv d.csv y~1 y~x --folds 3", "p.pdf", b"%PDF", 4),
        ("cv d.csv y~1 --folds 3", "p.PNG", b"\x89PNG", 2),
        ("smooth d.csv -x day -y n", "p.svg", b"<?xml", 2),
    ],
)
def test_other_plots_and_reports(lissom, words, image, signature, n_figures):
    assert lissom(*words.split(), "--plot", image, "--report", "r.html").status == 0
    assert Path(image).read_bytes().startswith(signature)
    assert len(Report("r.html").links) == n_figures


def test_names_are_neither_markup_nor_terminal_codes(lissom, frame):
    name = "[/bold]:smile:\x1b[2J"
    frame.assign(**{name: frame["x"]}).to_parquet("d.parquet")
    for words in (["cv", f"y ~ `{name}`", "y ~ z"], ["fit", f"y ~ `{name}`"], ["smooth", "-x", name, "-y", "y"]):
        out = lissom(words[0], "d.parquet", *words[1:]).out
        assert "[/bold]:smile:" in out
        assert "\x1b" not in out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("fit air.csv 'Ozone ~ s(Wnd)'", "Did you mean 'Wind'"),
        ("fit absent.csv y~x", "No file matches"),
        ("fit d.csv 'y ~ s(x'", "^"),
        ("fit d.csv y~x --family poison", "'poisson'"),
        ("fit d.csv y~x --parameter theta=2", "no parameters"),
        ("fit d.csv n~x --family tweedie --parameter p=high", "needs a number"),
        ("fit d.csv n~x --family tweedie --parameter q=1", "Unknown tweedie parameter"),
        ("fit d.csv y~x --scale-formula ~x", "takes one formula"),
        ("fit d.csv y~s(x) --knots 0,1", "month=0.5,12.5"),
        ("fit d.csv y~s(x) --knots x=0,one", "'one'"),
        ("fit d.csv y~x --level 95", "--level is 95"),
        ("fit d.csv y~x --gamma much", "--gamma"),
        ("cv d.csv y~x y~x", "twice"),
        ("cv d.csv y~x --folds 1", "n_folds"),
        ("cv d.csv y~x --folds 3 --n-folds 4", "--n-folds"),
        ("smooth d.csv -x x -y g", "'g' holds text"),
        ("smooth d.csv -x x -y y --span wide", "--span"),
        ("predict d.csv d.csv", "d.csv"),
        ("predict absent d.csv", "absent"),
        ("predict absent d.csv -o out.xlsx", "format of out.xlsx"),
        # An output is checked before the input is even opened.
        ("fit absent.csv y~x --save nowhere/m", "Cannot write nowhere"),
        ("fit absent.csv y~x --report d.csv/r.html", "Cannot write d.csv"),
        ("fit absent.csv y~x --report .", "folder"),
        ("fit absent.csv y~x --plot p.doc", "image format"),
        ("fit absent.csv y~x --save a --report ./a", "two outputs"),
        ("fit d.csv y~x --save d.csv", "is an input"),
    ],
)
def test_bad_input_gets_one_message(lissom, words, message):
    assert message in lissom(*shlex.split(words)).error


@pytest.mark.parametrize("command", ["fit", "cv", "smooth", "predict"])
def test_help_has_examples(lissom, command):
    run = lissom(command, "--help")
    assert run.status == 0
    assert f"lissom {command} air." in run.out


@pytest.mark.parametrize("in_a_kernel", [False, True])
def test_ctrl_c_ends_quietly(lissom, monkeypatch, in_a_kernel):
    def interrupt(*_, **__):
        if in_a_kernel:
            raise SystemError from KeyboardInterrupt()  # as Numba does
        raise KeyboardInterrupt

    monkeypatch.setattr(ls.GAM, "fit", interrupt)
    assert lissom("fit", "d.csv", "y ~ x") == (130, "", "")


def test_a_closed_pipe_ends_quietly(lissom):
    lissom("fit", "d.csv", "y ~ x", "--save", "m")
    reader, writer = os.pipe()
    os.close(reader)
    words = [sys.executable, "-m", "lissom", "predict", "m", "d.csv"]
    run = subprocess.run(words, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (run.returncode, run.stderr) == (1, b"")


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [
        ("--version", "numpy rich.console"),
        ("predict m d.csv --keep t", "pandas duckdb"),
        ("cv d.csv y~x y~s(x)", "matplotlib pandas duckdb dask scipy.stats"),
    ],
)
def test_a_subcommand_imports_only_what_it_needs(lissom, words, unwanted):
    lissom("fit", "d.csv", "y ~ x + g + day", "--save", "m")
    script = "import sys, lissom.cli; assert lissom.cli.main() == 0; print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", script, *words.split()], capture_output=True, text=True, check=True)
    assert not set(unwanted.split()) & set(run.stdout.split())
