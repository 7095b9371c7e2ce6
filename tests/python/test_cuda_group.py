"""group_by, distinct and top_k on a GPU, against `reference`."""

import decimal
import random

import pyarrow as pa
import pytest

import keyseat
from scan_support import file_of

pytestmark = pytest.mark.usefixtures("cuda")

N = 700
WORDS = ["", "a", "twelve bytes", "thirteen bytes", "x" * 200, "x" * 200 + "y", "é"]


def drawn(seed, values, type=None):
    rng = random.Random(seed)
    return pa.array([None if rng.random() < 0.1 else rng.choice(values) for _ in range(N)], type)


def prices(scale):
    return [decimal.Decimal(n * scale).scaleb(-2) for n in range(-40, 60)]


COLUMNS = {
    "row": pa.array(range(N)),
    "n": drawn(1, range(-20, 20)),
    "flag": drawn(2, [True, False]),
    "text": drawn(3, WORDS),
    "view": drawn(4, WORDS, pa.string_view()),
    "code": drawn(5, WORDS).dictionary_encode(),
    "real": drawn(6, [n / 4 for n in range(1, 30)]),
    "price": drawn(7, prices(1), pa.decimal128(15, 2)),
    "huge": drawn(8, prices(10**24), pa.decimal256(60, 2)),
    "pair": drawn(9, [{"a": a, "b": b} for a in (1, 2, None) for b in ("p", None)]),
}
TABLE = pa.Table.from_batches(pa.table(COLUMNS).to_batches(257))
AGGREGATES = {
    "rows": "count(*)",
    "codes": "count(code)",
    "total": "sum(price * n)",
    "wide": "sum(huge)",
    "reals": "sum(real)",
    "mean": "avg(price)",
    "least": "min(real)",
    "dearest": "max(huge)",
    "spread": "stddev_samp(n)",
}
COMPOSED = {
    "kinds": "count(distinct n)",
    "words": "count(distinct text)",
    "first": "min(text)",
    "last": "max(view)",
    "coded": "max(code)",
}


def unordered(table, keys):
    rows = pa.table(table).to_pylist()
    return sorted(rows, key=lambda row: repr([row[key] for key in keys]))


def check_groups(on_device, on_host, by, aggregates):
    with keyseat.profile() as profile:
        result = keyseat.group_by(on_device, by, aggregates, device="cuda")
    expected = keyseat.group_by(on_host, by, aggregates, plugin="reference")
    assert result.device == "cuda"
    assert pa.table(result).schema == pa.table(expected).schema
    for row, other in zip(unordered(result, by), unordered(expected, by), strict=True):
        close = {name: pytest.approx(v) for name, v in other.items() if isinstance(v, float)}
        assert row == other | close
    return profile


@pytest.mark.parametrize(
    "by", [[], ["n"], ["row"], ["flag", "real"], ["view"], ["code"], ["pair", "text"]], ids=str
)
def test_every_function_runs_on_the_gpu(by):
    profile = check_groups(TABLE, TABLE, by, AGGREGATES)
    plugins = {e.plugin for e in profile.entries if e.operation in ("group", "aggregate")}
    assert plugins == {"cuda_group"}


@pytest.mark.parametrize("by", [[], ["n"], ["text"]], ids=str)
def test_functions_that_the_library_composes_run_on_the_gpu(by):
    profile = check_groups(TABLE, TABLE, by, COMPOSED)
    assert not {e.plugin for e in profile.entries if e.plugin.startswith(("cpu_", "reference"))}


@pytest.mark.parametrize("by", [[], ["n"]], ids=str)
@pytest.mark.parametrize("rows", [(0, 0), (5, 1), (250, 33)], ids=str)
def test_empty_and_sliced_tables(by, rows):
    table = TABLE.slice(*rows)
    check_groups(table, table, by, AGGREGATES | COMPOSED)


def test_any_value_is_one_of_the_group():
    names = ["n", "price", "text", "pair"]
    aggregates = {name: f"any_value({name})" for name in names}
    result = pa.table(keyseat.group_by(TABLE, "real", aggregates, device="cuda"))
    rows = TABLE.to_pylist()
    for group in result.to_pylist():
        for name in names:
            values = [r[name] for r in rows if r["real"] == group["real"] and r[name] is not None]
            assert group[name] in values


def test_count_sees_the_nulls_inside_runs_and_unions():
    runs = pa.RunEndEncodedArray.from_arrays([2, 5, 6], ["a", None, "b"])
    members = [pa.array([1, None, 3, 4, 5, None]), pa.array([None, "b", "c", None, "e", "f"])]
    union = pa.UnionArray.from_sparse(pa.array([0, 0, 1, 1, 0, 1], pa.int8()), members)
    table = pa.table({"k": [0, 1, 0, 1, 0, 1], "r": runs, "u": union})
    result = keyseat.group_by(table, "k", {"r": "count(r)", "u": "count(u)"}, device="cuda")
    assert unordered(result, ["k"]) == [{"k": 0, "r": 1, "u": 3}, {"k": 1, "r": 2, "u": 1}]


def test_a_sum_that_does_not_fit_names_its_column():
    table = pa.table({"k": [1, 2, 1], "x": [2**63 - 1, 5, 1]})
    with pytest.raises(keyseat.Error, match=r'"total".*overflow'):
        keyseat.group_by(table, "k", {"total": "sum(x)"}, device="cuda")


def test_a_list_is_refused_as_a_key():
    with pytest.raises(keyseat.Error, match="a list is not a key on a GPU"):
        keyseat.distinct(pa.table({"k": [[1], [1]]}), device="cuda")


@pytest.fixture(scope="module")
def scans():
    """One on the device, and the same on the host."""
    table = TABLE.select(["row", "n", "text", "real", "price"])
    file = file_of(table, row_group_size=200)
    return [
        keyseat.scan_parquet(file, batch_rows=150, device=device).filter("row % 7 != 0")
        for device in ("cuda", "cpu")
    ]


@pytest.mark.parametrize("by", [[], ["text"], ["n", "text"]], ids=str)
def test_group_by_of_a_scan(scans, by):
    aggregates = {
        "total": "sum(price * n)",
        "spread": "var_samp(real)",
        "kinds": "count(distinct real)",
        "last": "max(text)",
    }
    check_groups(*scans, by, aggregates)


def test_distinct_keeps_whole_rows(scans):
    for on_device, on_host in [scans, (TABLE, TABLE)]:
        result = keyseat.distinct(on_device, ["text", "n"], device="cuda")
        expected = keyseat.distinct(on_host, ["text", "n"], plugin="reference", threads=1)
        assert result.device == "cuda"
        assert unordered(result, ["row"]) == unordered(expected, ["row"])


@pytest.mark.parametrize("k", [0, 5, 200, 1000])
def test_top_k_of_a_scan(scans, k):
    result = keyseat.top_k(scans[0], ["text", "n"], k, descending=True, device="cuda")
    assert result.device == "cuda"
    expected = keyseat.top_k(scans[1].read(), ["text", "n"], k, descending=True)
    assert pa.table(result).to_pylist() == pa.table(expected).to_pylist()
