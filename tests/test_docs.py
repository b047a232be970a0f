"""The examples in the README and the manual run, and the manual's links lead somewhere."""

import ast
import inspect
import re
import shutil
import textwrap
from functools import cached_property
from pathlib import Path

import pytest

import lissom as ls
import lissom.sklearn

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
REFERENCE = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.filterwarnings("ignore::lissom.DataWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for example in examples(page):
        exec(compile(example, page.name, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or anchor in anchors(path), f"{target}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    paths = [page.relative_to(ROOT).as_posix() for page in PAGES if page.parent != ROOT]
    assert [path for path in paths if path not in readme] == []


def test_the_reference_lists_every_public_name():
    members = [name for model in (ls.GAM, ls.LocalPolynomial) for name in dir(model) if not name.startswith("_")]
    assert [name for name in [*ls.__all__, *members] if f"`{name}" not in REFERENCE] == []


def test_type_checkers_see_every_public_name():
    stub = Path(ls.__file__).with_suffix(".pyi").read_text(encoding="utf-8")
    assert sorted(re.findall(r" as (\w+)", stub)) == ls.__all__


def public_callables():
    """Functions, classes and methods, apart from errors and from what scikit-learn brings."""
    found = {name: getattr(module, name) for module in (ls, lissom.sklearn) for name in module.__all__}
    for owner, value in list(found.items()):
        if inspect.isclass(value) and not issubclass(value, (ls.Family, ls.AR1, ls.Auto)):
            methods = inspect.getmembers(value, inspect.isfunction)
            found |= {f"{owner}.{name}": method for name, method in methods if not name.startswith("_")}
    return {
        name: value
        for name, value in found.items()
        if value.__module__.startswith("lissom") and not (inspect.isclass(value) and issubclass(value, Exception))
    }


def test_every_docstring_names_its_arguments_and_has_an_example():
    faults = []
    for name, value in public_callables().items():
        text, _, example = (inspect.getdoc(value) or "").partition("Example:\n")
        for parameter in inspect.signature(value).parameters.values():
            is_public = not parameter.name.startswith(("self", "_")) and parameter.kind != parameter.VAR_KEYWORD
            if is_public and not re.search(rf"\b{parameter.name}\b", text):
                faults.append(f"{name} does not explain {parameter.name}")
        if not ast.parse(textwrap.dedent(example)).body:
            faults.append(f"{name} has no example")
    assert faults == []


def test_errors_and_properties_have_docstrings():
    found = {name: getattr(ls, name) for name in ls.__all__}
    for owner in (ls.GAM, ls.LocalPolynomial, ls.CVResult, ls.Conformal, ls.BandwidthResult):
        properties = inspect.getmembers(owner, lambda member: isinstance(member, property | cached_property))
        found |= {f"{owner.__name__}.{name}": member for name, member in properties if not name.startswith("_")}
    assert [name for name, value in found.items() if not value.__doc__] == []
