import gzip

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadpulse.replay.tables import read_batches, read_table
from roadpulse.telemetry.errors import RoadpulseError

CLEAN = "id,cost,zone\n1,12.5,north\n2,,south\n3,-0.25,north\n"
ROWS = [(1, 12.5, "north"), (2, None, "south"), (3, -0.25, "north")]
SAVED = {
    "clean": CLEAN,
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("12.5", '"12,5"').replace("-0.25", '"-0,25"'),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "blank rows": "\n" + CLEAN.replace("\n2", "\n  \n,,\n2") + "\n\n",
    "title": "Claims, by zone\nExported,2024\n\n" + CLEAN,
    "padded title": "Claims,,\n,,\n" + CLEAN,
    "padding": CLEAN.replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "NA": CLEAN.replace(",,", ",NA,"),
    "minus sign": CLEAN.replace("-", "\N{MINUS SIGN}"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(write, form):
    table = read_table(write("t.csv", SAVED[form]))
    assert table.schema == {"id": pl.Int64, "cost": pl.Float64, "zone": pl.String}
    assert table.rows() == ROWS


def test_gzip_and_parquet_read_like_csv(write, tmp_path):
    zipped = read_table(write("t [1].csv.gz", gzip.compress(CLEAN.encode())))
    zipped.write_parquet(tmp_path / "t [1].parquet")
    assert zipped.rows() == read_table(tmp_path / "t [1].parquet").rows() == ROWS


def test_nested_json_is_flattened(write):
    table = read_table(write("t.jsonl", '{"a":1,"events":{}}\n\n{"a":2.5,"events":{"brake":{"n":2}}}\n'))
    assert table.to_dicts() == [{"a": 1, "events_brake_n": None}, {"a": 2.5, "events_brake_n": 2}]


def test_nan_in_json_lines_is_missing(write, messages):
    path = write("t.jsonl", '{"vehicle_id": "\\" NaN", "ts_ms": 1, "lat": NaN}\n')
    assert messages(path) == read_table(path).to_dicts() == [{"vehicle_id": '" NaN', "ts_ms": 1, "lat": None}]


def test_codes_and_classes_stay_text(write):
    table = read_table(write("t.csv", "code,children,ok\n007,0,TRUE\n12,3+,false\n13,1,true\n"))
    assert table.rows() == [("007", "0", True), ("12", "3+", False), ("13", "1", True)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('a,b\n1,"1,234"\n2,5\n', "row 2: '1,234' in column 'b' may hold a thousands"),
        ("a;b\n1,5;1.234\n", "row 2: '1.234' in column 'b' may hold a thousands"),
        ("a,b\n1,2.5\n\n2,oops\n3,1.5\n", "row 4: 'oops' in column 'b' is not a number"),
        ("a,b,c\n1,2,3\n4,5\n", "row 3: '4,5' has 2 fields"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8,9\n", "row 3: '4,5' has 2 fields"),
        ('a,b\n1,"x\n2,y\n', "row 2: a quote is left open"),
        ("a,b\nx,1\nTotal,1\n", "row 3: 'Total'"),
        ("a,a\n1,2\n", "row 1: two columns are named 'a'"),
        ("1,2,3\n4,5,6\n", "no row of column names"),
        ("", "the file is empty"),
        ('{"a":1}\n{"a":\n', "row 2: .* is not one JSON object"),
        ("a,b\n1,café\n".encode("latin-1"), "not UTF-8"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_row_and_cause(write, content, cause):
    with pytest.raises(RoadpulseError, match=rf"t\.csv.*{cause}"):
        read_table(write("t.csv", content))


def test_a_large_table_comes_in_batches_that_keep_quoted_line_breaks(write):
    path = write("t.csv", "n,note\n" + "".join(f'{n},"{"x" * 50}\n{"y" * 50}"\n' for n in range(45_000)))
    batches = list(read_batches(path))
    assert len(batches) > 2
    assert pl.concat(batch.numbers("n") for batch in batches).to_list() == list(range(45_000))
    assert batches[-1].rows[-1] == 90_000
    assert sum(batch.share for batch in batches) == pytest.approx(1)


@given(st.lists(st.tuples(st.integers(-999, 999), st.floats(-1e6, 1e6)), min_size=1), st.sampled_from(",;\t"))
def test_numbers_survive_any_separator(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "numbers.csv"
    table = pl.DataFrame(rows, ["a", "b"], orient="row")
    table.write_csv(path, separator=separator, decimal_comma=separator == ";")
    assert read_table(path).rows() == rows


def test_real_tables_keep_their_size(datasets):
    assert read_table(datasets / "insurance/beMTPL97.csv.gz").shape == (163_212, 15)
    assert read_table(datasets / "ratings/Contraception.csv")["livch"].n_unique() == 4
