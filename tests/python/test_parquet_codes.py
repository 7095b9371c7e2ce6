"""Groupings straight from Parquet: keys as dictionary codes, and decimals in 64 bits."""

from decimal import Decimal
from itertools import product

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import keyseat

ROWS = 6000
WORDS = [None, "", "a", "twelve bytes", "thirteen byte", "é" * 40, *(f"w{i}" for i in range(20))]
AGGREGATES = {"n": "count(*)", "total": "sum(number)"}
CONDITIONS = [
    None,
    "number % 7 = 0",
    "number between 1500 and 1510",
    "number < 0",
    "key in ('a', 'thirteen byte', 'w3')",
    "key is null or key > 'w'",
    "key < other and number % 2 = 0",
]


def words(seed, n_rows=ROWS, choices=WORDS):
    rng = np.random.default_rng(seed)
    key, other = (pa.array(choices).take(rng.integers(0, len(choices), n_rows)) for _ in range(2))
    return pa.table({"key": key, "other": other, "number": np.arange(n_rows)})


def profiled(run):
    """The result as a pyarrow table, and the rows that each kernel was given."""
    with keyseat.profile() as profile:
        result = pa.table(run())
    result.validate(full=True)
    rows = {}
    for entry in profile.entries:
        rows[entry.kernel] = rows.get(entry.kernel, 0) + entry.rows
    return result, rows


def sorted_rows(table):
    return sorted(zip(*(column.to_pylist() for column in table.columns), strict=True), key=repr)


def check(path, where=None, by="key", threads=1, batch_rows=100_000, **options):
    """Compares with DuckDB on the rows of a plain read, and returns the rows of each kernel."""
    scan = keyseat.scan_parquet(path, where=where, batch_rows=batch_rows, **options)
    result, kernels = profiled(lambda: keyseat.group_by(scan, by, AGGREGATES, threads=threads))
    whole = pa.table(keyseat.read_parquet(path, **options))
    keys = by if isinstance(by, str) else ", ".join(by)
    rows = duckdb.from_arrow(whole).filter(where or "true")
    expected = rows.aggregate(f"{keys}, count(*), sum(number)::bigint").to_arrow_table()
    assert sorted_rows(result) == sorted_rows(expected)
    for field in list(result.schema)[: -len(AGGREGATES)]:
        assert field.type == whole.schema.field(field.name).type
    return kernels


@pytest.fixture(scope="module")
def coded(tmp_path_factory):
    path = tmp_path_factory.mktemp("codes") / "coded.parquet"
    pq.write_table(words(1), path, row_group_size=700, write_batch_size=100, data_page_size=50)
    return path


@pytest.mark.parametrize("where", CONDITIONS)
@pytest.mark.parametrize("threads", [1, 2])
def test_keys_stay_codes_under_any_condition(coded, where, threads):
    kernels = check(coded, where, threads=threads)
    assert ("dictionary_codes" in kernels) == (where != "number < 0")
    assert ("dictionary_views" in kernels) == ("other" in (where or ""))


@pytest.mark.parametrize("strings", ["view", "offsets", "dictionary"])
@pytest.mark.parametrize("type_", [pa.string(), pa.large_string(), pa.binary(), pa.large_binary()])
def test_keys_come_back_in_their_own_type(tmp_path, strings, type_):
    table, path = words(2), tmp_path / "typed.parquet"
    pq.write_table(table.set_column(0, "key", table["key"].cast(type_)), path, row_group_size=2500)
    for where in (None, "number % 3 = 0"):
        kernels = check(path, where, ["other", "key"], strings=strings, batch_rows=1000)
        assert "dictionary_codes" in kernels


@pytest.mark.parametrize("strings", ["view", "dictionary"])
def test_a_filter_rebuilds_no_dictionary(coded, strings):
    """That would take a gather for each of the nine row groups."""
    scan = keyseat.scan_parquet(coded, where="key in ('a', 'thirteen byte')", strings=strings)
    with keyseat.profile() as profile:
        keyseat.group_by(scan, "key", {"n": "count(*)"}, threads=1)
    assert sum(entry.calls for entry in profile.entries if entry.operation == "gather") < 9


@pytest.mark.parametrize("where", CONDITIONS)
@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_BYTE_ARRAY"])
def test_files_without_codes_among_files_with_them(tmp_path, where, encoding):
    pq.write_table(words(3), tmp_path / "a.parquet")
    plain = {"use_dictionary": False, "column_encoding": {"key": encoding}}
    pq.write_table(words(4, 2000), tmp_path / "b.parquet", **plain)
    pq.write_table(words(5, 1000).drop_columns("key"), tmp_path / "c.parquet")
    for name, type_ in (("d", pa.null()), ("e", pa.string())):
        nulls = words(6, 500).set_column(0, "key", pa.nulls(500, type_))
        pq.write_table(nulls, tmp_path / f"{name}.parquet")
    kernels = check(tmp_path, where, threads=2, union_by_name=True, batch_rows=1500)
    assert ("dictionary_codes" in kernels) == (where != "number < 0")
    assert "plain_codes" not in kernels


@pytest.mark.parametrize("where", CONDITIONS)
def test_pages_and_row_groups_that_outgrow_their_dictionary(tmp_path, where):
    """The first row group ends with a few PLAIN pages, and the second has hardly any others."""
    rare = [f"a rare word, number {i}" for i in range(3000)]
    table = pa.concat_tables([words(7, ROWS - 300), words(8, 3300, rare)])
    path = tmp_path / "outgrown.parquet"
    pq.write_table(
        table, path, row_group_size=ROWS, dictionary_pagesize_limit=1000, write_batch_size=50
    )
    kernels = check(path, where)
    if where is None:
        assert 0 < kernels["plain_codes"] < 300
        assert kernels["plain_views"] > 2500


def test_a_file_without_codes_is_read_as_strings(tmp_path):
    path = tmp_path / "plain.parquet"
    pq.write_table(words(9), path, use_dictionary=False)
    assert not {"dictionary_codes", "plain_codes"} & set(check(path))


def test_an_empty_first_file_does_not_decide(tmp_path):
    pq.write_table(words(10, 0), tmp_path / "a.parquet")
    pq.write_table(words(11), tmp_path / "b.parquet")
    assert "dictionary_codes" in check(tmp_path)


@pytest.mark.parametrize("where", CONDITIONS)
def test_a_key_from_folders(tmp_path, where):
    for seed, name in enumerate(["a", "thirteen byte", "__HIVE_DEFAULT_PARTITION__", "own"]):
        (tmp_path / f"key={name}").mkdir()
        table = words(seed, 2000)
        part = table if name == "own" else table.drop_columns("key")
        pq.write_table(part, tmp_path / f"key={name}" / "part.parquet")
    check(tmp_path, where, threads=2, union_by_name=True)


def test_a_key_that_is_also_read_for_its_values(coded):
    scan, whole = keyseat.scan_parquet(coded), keyseat.read_parquet(coded)
    wanted = pa.table({"other": ["a", "w1"], "least": ["b", "w"]})
    calls = [
        lambda data: keyseat.group_by(data, "key", {"least": "min(key)", "n": "count(key)"}),
        lambda data: keyseat.distinct(keyseat.project(data, {"a": "key", "b": "other"})),
        lambda data: keyseat.distinct(keyseat.project(data, {"a": "key", "b": "key > 'w'"})),
        lambda data: keyseat.distinct(keyseat.project(data, {"a": "key", "b": "key"})),
        lambda data: keyseat.group_by(keyseat.join(data, wanted, "other"), "other", AGGREGATES),
        lambda data: keyseat.group_by(
            keyseat.join(data, wanted, "other", where="key > least"), "key", AGGREGATES
        ),
    ]
    for call in calls:
        assert sorted_rows(pa.table(call(scan))) == sorted_rows(pa.table(call(whole)))


@pytest.mark.parametrize("how", ["inner", "left", "semi", "anti", "right", "full"])
def test_codes_and_narrow_decimals_pass_through_joins_and_filters(tmp_path, how):
    table, path = words(12), tmp_path / "facts.parquet"
    table = table.append_column(
        "price", table["number"].cast(pa.decimal128(19)).cast(pa.decimal128(9, 2))
    )
    pq.write_table(table, path, row_group_size=2500)
    built = pa.table({"number": [*range(0, ROWS + 50, 3), *range(0, 900, 9)]})

    def run(rows):
        kept = rows.join(built, "number", how).filter("number % 2 = 0 or number is null")
        renamed = kept.project({"name": "key", "cost": "price"})
        return keyseat.group_by(renamed, "name", {"total": "sum(cost)"}, threads=2)

    result, kernels = profiled(lambda: run(keyseat.scan_parquet(path)))
    assert sorted_rows(result) == sorted_rows(pa.table(run(keyseat.scan(table))))
    assert ("dictionary_codes" in kernels) == (how not in ("right", "full"))


STORAGE = {
    "bytes": {},
    "plain bytes": {"use_dictionary": False},
    "split bytes": {"use_dictionary": False, "column_encoding": {"price": "BYTE_STREAM_SPLIT"}},
    "integers": {"store_decimal_as_integer": True},
    "plain integers": {"store_decimal_as_integer": True, "use_dictionary": False},
    "deltas": {
        "store_decimal_as_integer": True,
        "use_dictionary": False,
        "column_encoding": {"price": "DELTA_BINARY_PACKED"},
    },
}


@pytest.mark.parametrize(
    ("storage", "precision"), [*product(STORAGE, [2, 9, 15, 18]), ("bytes", 19)]
)
def test_decimals_that_are_only_tested_or_added_up(tmp_path, storage, precision):
    most = 10**precision - 1
    rng = np.random.default_rng(precision)
    units = sorted([-most, most, *(int(share * most) for share in rng.uniform(-0.9, 0.9, 998))])
    prices = [None if i % 11 == 5 else Decimal(unit).scaleb(-1) for i, unit in enumerate(units)]
    table = pa.table({"price": pa.array(prices, pa.decimal128(precision, 1)), "id": range(1000)})
    path = tmp_path / "prices.parquet"
    pq.write_table(table, path, row_group_size=300, write_page_index=True, **STORAGE[storage])

    sums = {"total": "sum(price)", "twice": "sum(price * 2)", "n": "count(price)"}
    for where in ["id >= 0", f"price = {prices[400]}", f"price > {prices[700]} or price is null"]:
        kept = keyseat.filter(table, where)
        ids = keyseat.read_parquet(path, ["id"], where=where)
        assert pa.table(ids)["id"] == pa.table(kept)["id"]
        for scan in (
            keyseat.scan_parquet(path, where=where),
            keyseat.scan_parquet(path).filter(where),
        ):
            assert scan.count() == len(kept)
            for by, aggregates in [([], sums), ([], sums | {"top": "max(price)"}), ("price", sums)]:
                actual, expected = (
                    pa.table(keyseat.group_by(data, by, aggregates)) for data in (scan, kept)
                )
                assert actual.schema == expected.schema
                assert sorted_rows(actual) == sorted_rows(expected)
