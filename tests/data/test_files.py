import bz2
import gzip
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

from lissom.data import column_names, concatenate, open_file, open_source, read_batches, read_columns
from lissom.data.identifiers import Identifier
from lissom.data.text import reader
from lissom.errors import DataWarning, InputError

pytestmark = pytest.mark.filterwarnings("ignore:.*taken to be Windows-1252")

CLEAN = "x,site,day\n1234.5,Köln,2024-01-31\nNA,São Paulo,2024-02-01\n-0.25,Köln,2024-03-15\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
ALIGNED = "".join("{:>8} {:<12} {}\n".format(*row.split(",")) for row in CLEAN.splitlines())
ALIGNED = ALIGNED.replace("São Paulo", '"São Paulo"')
HEADER, *ROWS = CLEAN.splitlines()


def with_dates(*dates):
    return "\n".join([HEADER, *(row[:-10] + date for row, date in zip(ROWS, dates, strict=True))])


SAME_TABLE = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1234", "1.234"),
    "thousands spaces": EUROPEAN.replace("1234", "1\u00a0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "typographic minus": CLEAN.replace("-0.", "\u22120."),
    "exponents": CLEAN.replace("1234.5", "1.2345E+03"),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "spaces and quotes": "".join('"' + line.replace(",", '" , "') + '"\n' for line in CLEAN.splitlines()),
    **{f"missing as {word!r}": CLEAN.replace("NA", word) for word in ("", "n/a", "#N/A", "NaN", ".", "NULL")},
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r", 1).replace("\n", "\r\n", 1),
    "title": "Survey, 2024\n\n" + CLEAN,
    "comments with many commas": "# Köln, Bonn, Ulm, Trier\n" + CLEAN,
    "padded titles": "Survey;;\nExported;;\n;;\n" + EUROPEAN,
    "a line break in a title": '"Survey\nof\n2024",,\n' + CLEAN,
    "a line break in a heading": "\n".join([HEADER + ',"weight\n(kg)"', *(row + ",1" for row in ROWS)]),
    "an inch mark in a title": 'Pipes of 5"\n' + CLEAN,
    "capitals": CLEAN.replace(HEADER, "X,Site,DAY"),
    "aligned": "Survey of 2024 by site\n\n" + ALIGNED,
    "aligned with decimal commas": ALIGNED.replace(".", ","),
    "aligned with row names": "".join(f"{i or ''} {line}\n" for i, line in enumerate(ALIGNED.splitlines())),
    "aligned by NumPy": "# " + ALIGNED,
    "group names": "Measures,Place,\n" + CLEAN,
    "separator hint": "sep=;\n" + EUROPEAN,
    "empty rows": CLEAN.replace("\nNA", "\n\n  \n,,\nNA") + ",,\n\n",
    "empty last column": CLEAN.replace("\n", ",\n"),
    "trailing tabs below the header": "\n".join([HEADER, *(row + "," for row in ROWS)]).replace(",", "\t"),
    "write.csv": "\n".join(['"",' + HEADER, *(f'"{i}",{row}' for i, row in enumerate(ROWS))]),
    "write.table": "\n".join([HEADER, *(f'"{i}",{row}' for i, row in enumerate(ROWS))]),
    "day first": with_dates("31/01/2024", "01/02/2024", "15/03/2024"),
    "month first": with_dates("1/31/2024", "2/1/2024", "3/15/2024 12:00 AM"),
    "dotted dates": with_dates("31.01.2024", "1.2.2024 00:00", "15.03.2024"),
    "month names": with_dates("31 Jan 2024", "01-Feb-2024", '"March 15, 2024"'),
    "time zones": with_dates("2024-01-31T02:00:00+02:00", "2024-02-01T00:00:00Z", "2024/03/15 00:00"),
    "combining accents": CLEAN.replace("ö", "o\u0308", 1),
    **{code: CLEAN.encode(code) for code in ("utf-8-sig", "utf-16", "utf-32", "cp1252")},
}


@pytest.fixture
def save(tmp_path):
    def save(content, name="data.csv"):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def assert_is_the_clean_table(path):
    columns = read_columns(path, ["x", "site", "day"])
    assert_array_equal(columns["x"], [1234.5, nan, -0.25])
    assert_array_equal(columns["day"], [19753, 19754, 19797])
    assert (columns["site"].levels, columns["site"].codes.tolist()) == (("Köln", "São Paulo"), [0, 1, 0])
    assert (columns.n_rows, columns.dates) == (3, {"day"})


@pytest.mark.parametrize("content", SAME_TABLE.values(), ids=SAME_TABLE)
def test_files_as_people_save_them(save, content):
    assert_is_the_clean_table(save(content))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("label", ["é", "µg/m³ °C", "Besançon 5 €", "£", "Œuvre “x”", "Ålesund", "°"])
@pytest.mark.parametrize("n_rows", [1, 20])
def test_encodings(save, label, encoding, n_rows):
    content = f"{label},x\n" + "".join(f"{label},{i}\n" for i in range(n_rows))
    assert read_columns(save(content.encode(encoding)), [label])[label].levels == (label,)


def test_a_long_utf_16_file(save):
    path = save(("x,g\n" + "1,東京👍\n" * 80_000).encode("utf-16"))
    assert read_columns(path, ["g"])["g"].levels == ("東京👍",)


@pytest.mark.parametrize(
    ("label", "encoding"), [("São Paulo", "cp1252"), ("Łódź", "cp1250"), ("Москва", "cp1251"), ("はい", "shift_jis")]
)
def test_a_code_page_is_never_assumed_in_silence(save, label, encoding):
    shown = label.encode(encoding).decode("cp1252")
    with pytest.warns(DataWarning, match=f"Windows-1252, which gives '{shown}'.*UTF-8"):
        columns = read_columns(save(f"x,g\n1,{label}\n2,Bonn\n3,{label}\n".encode(encoding)), ["x", "g"])
    assert (columns["x"].tolist(), columns["g"].codes.tolist()) == ([1, 2, 3], [1, 0, 1])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_unicode_needs_no_warning(save, encoding):
    labels = ("Łódź", "Москва")
    assert read_columns(save("\n".join(["g", *labels]).encode(encoding)), ["g"])["g"].levels == labels


@pytest.mark.parametrize("library", ["pandas", "enum", "categorical"])
def test_parquet_categoricals_have_the_order_of_their_frame(tmp_path, library):
    values, levels, path = ["mid", "high", None, "low"] * 3, ["low", "unused", "mid", "high"], tmp_path / "d.parquet"
    if library == "pandas":
        (frame := pd.DataFrame({"g": pd.Categorical(values, levels), "h": values})).to_parquet(path, row_group_size=2)
    else:
        dtype = pl.Enum(levels) if library == "enum" else pl.Categorical
        (frame := pl.DataFrame({"g": pl.Series(values, dtype=dtype), "h": values})).write_parquet(path)
    for name in "gh":
        found, expected = concatenate(list(read_batches(path, [name], 2)))[name], read_columns(frame, [name])[name]
        assert (found.levels, found.codes.tolist()) == (expected.levels, expected.codes.tolist())


@pytest.mark.parametrize("text", ["x,y\n1,***\n-99.990,2\n", "x;y\n1;***\n-99,99;2\n", "x y\n1 ***\n-99.99 2\n"])
def test_codes_for_missing_values(save, text):
    columns = read_columns(pickle.loads(pickle.dumps(open_file(save(text), ["***", -99.99]))), ["x", "y"])
    assert_array_equal([columns["x"], columns["y"]], [[1, nan], [nan, 2]])
    assert_array_equal(read_columns(open_file(save(text), {"Y": "***"}), ["x"])["x"], [1, -99.99])
    with pytest.raises(InputError, match="'z'"):
        open_file(save(text), {"z": 0})


def test_letter_case_is_ignored_only_where_that_is_unambiguous(save):
    for text, names in [("Age,AGE\n1,2\n", ["age"]), ("N,y\n1,2\n", ["n", "N"])]:
        with pytest.raises(InputError, match="Unknown column"):
            read_columns(save(text), names)


def test_long_identifiers_keep_their_digits(save):
    column = read_columns(save(f"id\n{10**18}\n{10**18 + 1}\n"), [Identifier("id")])["id"]
    assert column.levels == (str(10**18), str(10**18 + 1))


@pytest.mark.parametrize(("zone", "found"), [(None, ""), ("UTC", "UTC"), ("Asia/Kolkata", "+05:30"), ("CET", "?")])
def test_times_as_pandas_writes_them(save, zone, found):
    frame = pd.DataFrame({"t": pd.date_range("2024-03-01", periods=9, freq="200h", tz=zone)})
    frame["wait"] = frame["t"] - frame["t"][2]
    columns, expected = (read_columns(data, ["t", "wait"]) for data in (save(frame.to_csv(index=False)), frame))
    assert_allclose(list(columns.values.values()), list(expected.values.values()), rtol=1e-15)
    assert (columns.types["t"].zone, columns.types["wait"].kind) == (found, "durations")


@pytest.mark.parametrize(("library", "suffix"), [(gzip, "gz"), (bz2, "bz2")])
def test_compressed(save, library, suffix):
    assert_is_the_clean_table(save(content := library.compress(CLEAN.encode()), f"data.csv.{suffix}"))
    with pytest.raises(InputError, match="Cannot read"):
        read_columns(save(content[:-12], f"cut.csv.{suffix}"), ["x"])


def test_names_and_paths_stay_text(save):
    save("x\n9\n", "it's a/b.csv")
    path = save('"a""); DROP --",x,X\n1,2,3\n', "it's [a]/b.csv")
    assert [column[0] for column in read_columns(path, column_names(path)).values.values()] == [1, 2, 3]


def test_air_quality_is_read_as_pandas_reads_it():
    path = Path(__file__).parents[2] / "examples" / "airquality.csv"
    expected = pd.read_csv(path)
    assert_array_equal(np.column_stack(list(read_columns(path, expected).values.values())), expected)
    assert read_columns(path, []).n_rows == 153


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x;y\n1.234;0,5\n2.500;1,5\n", [1234, 2500]),
        ("x;y\n1.234;0.5\n2.500;1.5\n", [1.234, 2.5]),
        ("x;y\n1,234;0,5\n2,500;1,5\n", [1.234, 2.5]),
        ('x,y\n"1,234",0.5\n7,1.5\n', [1234, 7]),
        ("x\n1.234\n\n2.500\n", [1.234, nan, 2.5]),
        ("x\n1,5\n2,25\n", [1.5, 2.25]),
        ("x,y\n06:00,1\n12:00:00,2\n", [0.25, 0.5]),
        ("x,y\ninf,1\n,2\n", [np.inf, nan]),
        ("x,2023,2024\n1,2,3\n", [1]),
        ("x,y\n", []),
        ("x,g\n1,a\0b\n2,c\n", [1, 2]),
        ('x  place\n1  "Ulm, Donau"\n2  "Halle, Saale"\n', [1, 2]),
        ("sex,x\nMale,1\nTotal,2\nMale,3\nTotal,4\n", [1, 2, 3, 4]),
    ],
)
def test_numbers(save, content, expected):
    assert_array_equal(read_columns(save(content), ["x"])["x"], expected)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("cells", "levels", "codes"),
    [
        (["True", "FALSE", "NA"], ("FALSE", "TRUE"), [1, 0, -1]),
        (["None", "Some", ""], ("None", "Some"), [0, 1, -1]),
        (["<25", "25-35", ">35"], ("25-35", "<25", ">35"), [1, 0, 2]),
        (["1_2", "12_1"], ("12_1", "1_2"), [1, 0]),
        (['"a\nb"', '"c,""d"""'], ("a\nb", 'c,"d"'), [0, 1]),
    ],
)
def test_factors(save, cells, levels, codes):
    factor = read_columns(save("g,y\n" + "".join(f"{cell},1\n" for cell in cells)), ["g"])["g"]
    assert (factor.levels, factor.codes.tolist()) == (levels, codes)


def test_codes_with_a_common_word_are_a_factor_with_a_warning(save):
    with pytest.warns(DataWarning, match=r"'3\+'.*factor"):
        assert read_columns(save("g\n" + "1\n2\n3+\n" * 5), ["g"])["g"].levels == ("1", "2", "3+")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,y\n1,1\nabout 2,1\n3,1\n", "'x'.*row 2 holds 'about 2'"),
        ("x,y\n" + "0,1\n1,1\n" * 100 + "yes,1\n" * 2, "row 201 holds 'yes'"),
        ("x,y\n" + "".join(f"{i}%,1\n" for i in range(20)), "looks like numbers"),
        ("x,y\n2024-01-01,1\n2024-02-30,1\n2024-03-01,1\n", "looks like dates.*2024-02-30"),
        ("x,y\n01/02/2024,1\n03/04/2024,2\n", "'01/02/2024' can be read day first or month first"),
        ("x;y\n1.234;1\n2.500;2\n", "'1.234' can be read with a decimal point or with a decimal comma"),
        ("x,y\n1,2,5\n2,3,5\n", "Line 2 .* has 3 cells, not 2"),
        ('x,y\n1,a\n2,"b\n3,c\n', "Line 3 .* quote that is not closed"),
        ('x,y\n1,"a\n2,b\n3,"c"\n', "Line 2 .* quote that is not closed"),
        ("x,y\n1,2\n3\n4,5\n", "Line 3 .*Correct or delete that line"),
        ("x,y\n" + "".join(f"1/{day}/24,1\n" for day in range(1, 20)), "dates that lack their century"),
        ("x,g\n1,大阪\n".encode("shift_jis"), "another encoding"),
        pytest.param(("x,g\n" + "1,Köln\n" * 200_000).encode() + b"2,K\xf6ln\n", "another encoding", id="mixed"),
        ("g,x\na,1\nb,2\nTotal,3\n", "summary"),
        ("t                 x\n2020-01-01 10:00  3\n2020-01-02 11:00  4\n", "Line 2 .* has 3 cells, not 2"),
        ("x,x\n1,2\n", "2 columns called 'x'"),
        ("1.5,2.5\n3,4\n", "no header"),
        ("\n", "empty"),
        (b"PK\x03\x04...", "workbook"),
        (b"PAR1 and no more", "Cannot read"),
        (np.arange(500.0).tobytes(), "neither text nor Parquet"),
        ("x,y\n1,2\n".encode("utf-16-le"), "UTF-8"),
    ],
    ids=lambda value: repr(value[:24]),
)
def test_bad_files_name_their_cause(save, content, message):
    with pytest.raises(InputError, match=message):
        read_columns(save(content), ["x"])


@pytest.mark.parametrize(("path", "message"), [("absent.csv", "No file"), ("", "No file"), ("a\0/*", "No file")])
def test_bad_paths(path, message):
    with pytest.raises(InputError, match=message):
        read_columns(path, ["x"])


def test_the_end_of_a_large_file_counts_as_much_as_its_start(save):
    rows = "".join(f"{i},Bonn\n" for i in range(150_000))
    source = open_source(save(f"x,g\n{rows}0.5,Köln\n".encode("cp1252")))
    for _ in range(2):
        batches = list(read_batches(source, ["x", "g"], 40_000))
        assert max(batch.n_rows for batch in batches) <= 40_000
        assert_array_equal(np.concatenate([batch["x"] for batch in batches]), [*range(150_000), 0.5])
    assert read_columns(source, ["g"])["g"].levels == ("Bonn", "Köln")
    assert read_columns(source, []).n_rows == 150_001


def test_blocks_may_end_anywhere(save, monkeypatch):
    notes = ['5" pipe', "a\nb", 'c,"d"\ne', "f"] * 30
    frame = pd.DataFrame({"x": [*range(119), 0.5], "note": notes, "day": pd.date_range("2024-01-01", periods=120)})
    text = frame.to_csv(index=False, date_format="%d/%m/%Y").replace('"5"" pipe"', '5" pipe')
    for size in range(60, 80):
        monkeypatch.setattr(reader, "_BLOCK", size)
        found, expected = (read_columns(data, list(frame)) for data in (save(text), frame))
        assert_array_equal([found["x"], found["day"]], [expected["x"], expected["day"]])
        assert [found["note"].levels[code] for code in found["note"].codes] == notes
    with pytest.raises(InputError, match="row 120 holds 'half'"):
        read_columns(save(text.replace("\n0.5", "\nhalf")), ["x"])


@pytest.mark.parametrize("text", [CLEAN.replace("\n", "\n-,,-\n", 1), ALIGNED.replace("\n", "\n--- ---- ---\n", 1)])
def test_dashes_under_the_header_are_no_row(save, text):
    with pytest.warns(DataWarning, match="Line 2 .* only dashes"):
        assert_is_the_clean_table(save(text))


@pytest.mark.filterwarnings("error")
def test_serial_numbers_under_a_heading_for_dates_are_pointed_out(save):
    path = save("OrderDate,updates,day\n45306,45306,1\n24654,45400,2\n")
    with pytest.warns(DataWarning, match="'OrderDate'.*24654 is a spreadsheet's date"):
        assert_array_equal(read_columns(path, ["OrderDate"])["OrderDate"], [45306, 24654])
    read_columns(path, ["updates", "day"])


def test_files_of_a_pattern_may_differ_in_layout(save, tmp_path):
    save("x,g\n1,\n", "part-2.csv")
    save("g;x\na;2,5\n", "part-10.csv")
    columns = read_columns(tmp_path / "*.csv", ["x", "g"])
    assert (columns["x"].tolist(), columns["g"].levels, columns["g"].codes.tolist()) == ([1, 2.5], ("a",), [-1, 0])
