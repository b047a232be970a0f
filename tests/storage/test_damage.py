"""A changed file is refused with an InputError, or else it is a model that is safe to use."""

import contextlib
import functools
import io
import json
import operator
import random
import struct
import warnings
import zipfile

import numpy as np
import pytest
from storage.examples import NAMES, VERSION_1, answers, fitted, table

import lissom as ls
from lissom.backends import DataShard

VALUES = [None, True, False, 0, 1, 2, 3, 7, -1, 10**9, 10**400, 0.5, 1e308, float("nan"), "nan", "", "x", "g", [], {}]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """The path of an example, as it is written today."""

    @functools.cache
    def path_of(name):
        fitted(name).save(path := tmp_path_factory.mktemp(name) / "model")
        return path

    return path_of


def members_of(source):
    with zipfile.ZipFile(source) as archive:
        return {member: archive.read(member) for member in archive.namelist()}


def write(path, members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for member, content in members.items():
            archive.writestr(member, content)
    return path


def encoded(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def slots(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


def change_bytes(source, rng, path):
    content = bytearray(source.read_bytes())
    at = rng.randrange(rng.choice([0, len(content) - 1000]) % len(content), len(content))
    content[at : at + rng.choice([0, 1, 1, 1, 4, 10**6])] = rng.randbytes(rng.choice([0, 1, 1, 1, 4]))
    path.write_bytes(content)


def change_value(source, rng, path):
    members = members_of(source)
    every = list(slots(document := json.loads(members["model.json"])))
    (holder, key), (other, other_key) = rng.choice(every), rng.choice(every)
    namesakes = [each[key] for each, its_key in every if its_key == key]
    match rng.randrange(6):
        case 0:
            del holder[key]
        case 1 if isinstance(holder[key], list):
            holder[key] = rng.choice([holder[key] * 2, holder[key][::-1], holder[key][1:]])
        case 2:
            holder[key] = json.loads(json.dumps(rng.choice([other[other_key], *namesakes])))
        case 3 if isinstance(holder[key], int):
            holder[key] = not holder[key] if isinstance(holder[key], bool) else holder[key] + rng.choice([-1, 1])
        case _:
            holder[key] = rng.choice(VALUES)
    write(path, members | {"model.json": json.dumps(document)})


def change_array(source, rng, path):
    members = members_of(source)
    member = rng.choice([member for member in members if member.endswith(".npy")])
    array = np.load(io.BytesIO(members[member]))
    axis, spiked = rng.randrange(array.ndim), array.copy()
    if array.size:
        extremes = [np.nan, np.inf, 1e300, -1e300] if array.dtype == float else [2**31, 2**62]
        spiked.flat[rng.randrange(array.size)] = rng.choice([0, 1, -1, 5, *extremes])
    shorter, longer = (np.delete(array, part, axis) for part in (slice(1), slice(None))), np.repeat(array, 2, axis)
    changes = [*shorter, longer, array[None], array.T, array[::-1], array * 0, array + 1, array.astype("f4")]
    write(path, members | {member: encoded(rng.choice(changes + [spiked] * 5))})


def assert_runs_stay_inside(model):
    """The kernels would not notice."""
    layout = model._fit.design.layout
    matrix = DataShard(model.state.whole.observe(table()), layout).matrix
    for runs in [*matrix.cores, *(group.runs for group in matrix.groups)]:
        assert 0 <= runs.starts.min() <= runs.starts.max() <= runs.n_columns - 4


def try_a_change(change, source, seed, path):
    """Whether the changed file was accepted."""
    change(source, random.Random(seed), path)
    try:
        model = ls.load(path)
    except ls.InputError:
        return False
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(ls.InputError):  # its numbers may be wild
        if isinstance(model, ls.GAM):
            assert_runs_stay_inside(model)
        found = answers(model)
        if change is change_bytes:  # checksums leave only changes that mean nothing
            np.testing.assert_equal(found, answers(ls.load(source)))
    return True


@pytest.mark.parametrize("change", [change_bytes, change_value, change_array])
@pytest.mark.parametrize("name", NAMES)
def test_random_changes_are_refused_or_harmless(change, name, saved, tmp_path):
    for source in saved(name), *VERSION_1.glob(f"{name}.lissom"):
        assert not all([try_a_change(change, source, seed, tmp_path / "model") for seed in range(15)])  # noqa: C419


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("change", [change_value, change_array])
def test_changed_conformal_intervals_are_refused_or_harmless(change, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.uniform(size=200)
    data, refusals = {"x": x, "g": rng.choice(["a", "b"], 200), "y": x * rng.normal(size=200)}, 0
    ls.conformal("y ~ s(x, bs='cr', k=4) + g", data, n_folds=2, seed=0).save(tmp_path / "band")
    for seed in range(40):
        change(tmp_path / "band", random.Random(seed), tmp_path / "changed")
        try:
            ls.load(tmp_path / "changed").interval(data)
        except ls.InputError:
            refusals += 1
    assert refusals


@pytest.mark.parametrize(
    ("key", "change", "message"),
    [
        ("breaks", lambda array: array[::-1], "breaks must be ascending"),
        ("breaks", lambda array: array * 1e-320, "breaks must be ascending"),
        ("first_function", lambda array: array + 1, "first_function must be an array of values from 0"),
        ("first_function", lambda array: array - 1, "first_function must be an array of values from 0"),
        ("polynomials", lambda array: array[:, :0], "polynomials must be"),
        ("polynomials", lambda array: array[1:], "has the shape"),
        ("polynomials", lambda array: array.astype(object), "array of <f8"),
    ],
)
def test_tables_that_would_misdirect_a_kernel_are_refused(key, change, message, saved, tmp_path):
    members = members_of(saved("bases"))
    smooth = json.loads(members["model.json"])["columns"]["predictors"][0]["smooths"][1]
    member = smooth["margins"][0]["functions"][key]
    members[member] = encoded(change(np.load(io.BytesIO(members[member]))))
    with pytest.raises(ls.InputError, match=message):
        ls.load(write(tmp_path / "model", members))


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ('{"format": "lissom-model", "version": 3}', "version 3 .* Upgrade lissom"),
        ('{"format": "other", "version": 1}', "not a lissom model file"),
        ("[" * 100_000, "not a lissom model file"),
        (b"\xff\xfe\xfd", "not a lissom model file"),
    ],
    ids=["newer", "foreign", "nested", "binary"],
)
def test_other_documents_are_refused(document, message, tmp_path):
    with pytest.raises(ls.InputError, match=message):
        ls.load(write(tmp_path / "model", {"model.json": document}))


@pytest.mark.parametrize(
    ("member", "size", "message"),
    [(0, 2**27, "over the limit"), (1, 2**32 - 2, "over the limit"), (1, 2**31, "more than it can hold")],
)
def test_declared_sizes_are_refused_before_reading(member, size, message, tmp_path):
    content = bytearray(write(tmp_path / "model", {"model.json": "null", "0.npy": ""}).read_bytes())
    entry = (content.find, content.rfind)[member](b"PK\x01\x02")
    struct.pack_into("<I", content, entry + 24, size)
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(ls.InputError, match=message):
        ls.load(tmp_path / "model")


def with_changed_array(source, keys, change, path):
    members = members_of(source)
    member = functools.reduce(operator.getitem, keys, json.loads(members["model.json"]))
    return write(path, members | {member: encoded(change(np.load(io.BytesIO(members[member]))))})


@pytest.mark.parametrize("change", [np.negative, np.zeros_like, lambda v: v + 1e6 * (1 - np.eye(len(v)))])
def test_impossible_information_is_refused(change, saved, tmp_path):
    path = with_changed_array(saved("surfaces"), ["solution", "information", "values"], change, tmp_path / "model")
    with pytest.raises(ls.InputError, match="information must be"):
        ls.load(path)


@pytest.mark.parametrize(("keys", "change"), [(["precision", "values"], np.negative), (["root"], lambda v: v[1:])])
def test_an_impossible_covariance_is_refused(keys, change, saved, tmp_path):
    with pytest.raises(ls.InputError, match=rf"dependent_covariance\.{keys[0]} "):
        ls.load(with_changed_array(saved("grouped"), ["dependent_covariance", *keys], change, tmp_path / "model"))


def test_only_deflate_is_read(tmp_path):
    with pytest.raises(ls.InputError, match="other than deflate"):
        ls.load(write(tmp_path / "model", members_of(VERSION_1 / "random.lissom"), zipfile.ZIP_BZIP2))
