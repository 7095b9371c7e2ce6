"""group_by and distinct, against DuckDB and against plain Python."""

import math
from collections import Counter, defaultdict
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import keyseat
from arrow_samples import LENGTH, SAMPLES, type_name
from scan_support import bag_of, file_of, random_source, rows_of

MAX = 2**63 - 1
PLUGINS = ["reference", None]


def one_group(aggregate, values, type_=None, **keywords):
    table = pa.table({"x": pa.array(values, type_)})
    [(result,)] = rows_of(keyseat.group_by(table, [], {"r": aggregate}, **keywords))
    return result


def assert_same_groups(found, expected, n_keys):
    found, expected = ({repr(r[:n_keys]): r[n_keys:] for r in rows} for rows in (found, expected))
    assert found.keys() == expected.keys()
    for key, row in expected.items():
        close = [pytest.approx(v, rel=1e-9, abs=1e-9) if isinstance(v, float) else v for v in row]
        assert list(found[key]) == close, key


@pytest.mark.parametrize("plugin", PLUGINS)
class TestKnownCases:
    def test_a_total_that_does_not_fit_is_an_error(self, plugin):
        with pytest.raises(keyseat.Error, match=r'column "r".*(fit|overflow)'):
            one_group("sum(x)", [MAX, 1], plugin=plugin)
        with pytest.raises(keyseat.Error, match=r'column "r".*(fit|overflow)'):
            one_group("sum(x)", [9 * 10**37] * 2, pa.decimal128(38, 0), plugin=plugin)

    @pytest.mark.parametrize("values", [[MAX, 1, -5], [1, MAX, -5], [-5, 1, MAX]])
    def test_a_partial_sum_need_not_fit(self, plugin, values):
        batches = pa.table({"x": values}).to_batches(max_chunksize=1)
        table = pa.Table.from_batches(batches)
        result = keyseat.group_by(table, [], {"r": "sum(x)"}, plugin=plugin, threads=3)
        assert rows_of(result) == [(MAX - 4,)]

    def test_sums_widen(self, plugin):
        assert one_group("sum(x)", [2**31 - 1, 1], pa.int32(), plugin=plugin) == 2**31
        assert one_group("sum(x)", [2**24, 1, 1], pa.float32(), plugin=plugin) == 2**24 + 2
        assert one_group("sum(x)", [2**63, 1], pa.uint64(), plugin=plugin) == 2**63 + 1
        assert one_group("avg(x)", [MAX, MAX], plugin=plugin) == float(MAX)

    @pytest.mark.parametrize("type_", [pa.int64(), pa.null()])
    @pytest.mark.parametrize("values", [[], [None, None]])
    def test_no_values(self, plugin, values, type_):
        def result(aggregate):
            return one_group(aggregate, values, type_, plugin=plugin)

        for function in ("sum", "avg", "min", "max", "any_value", "var_samp", "stddev_samp"):
            assert result(f"{function}(x)") is None
        assert result("count(x)") == result("count(distinct x)") == 0
        assert result("count(*)") == len(values)

    @pytest.mark.parametrize("values", [[1.0, math.nan], [math.nan, 1.0]])
    def test_nan_is_the_greatest(self, plugin, values):
        assert math.isnan(one_group("max(x)", values, plugin=plugin))
        assert one_group("min(x)", values, plugin=plugin) == 1

    def test_the_variance_is_stable(self, plugin):
        assert one_group("var_samp(x)", [10**9 + i for i in (1, 2, 3)], plugin=plugin) == 1
        assert one_group("var_samp(x)", [5], plugin=plugin) is None

    def test_zeros_nans_and_nulls_are_three_groups(self, plugin):
        bits = np.array([0, 2**63, 0x7FF8 << 48, (0xFFF8 << 48) + 1, 0], np.uint64)
        keys = pa.array(bits.view(np.float64), mask=np.arange(5) == 4)
        result = keyseat.group_by(pa.table({"k": keys}), "k", {"n": "count(*)"}, plugin=plugin)
        assert bag_of(result) == Counter(["(0.0, 2)", "(nan, 2)", "(None, 1)"])

    def test_columns_do_not_run_together(self, plugin):
        table = pa.table({"a": ["a", "ab", None, "1"], "b": ["bc", "c", "1", None]})
        assert len(keyseat.distinct(table, plugin=plugin)) == 4

    def test_a_dictionary_is_grouped_by_value(self, plugin):
        chunks = [
            pa.DictionaryArray.from_arrays([0, 1, 2, None], ["a", "b", "a"]),
            pa.DictionaryArray.from_arrays([0, 1, 2], ["b", None, "c"]),
        ]
        table = pa.table({"k": pa.chunked_array(chunks)})
        result = keyseat.group_by(table, "k", {"n": "count(*)"}, plugin=plugin)
        assert dict(rows_of(result)) == {"a": 2, "b": 2, "c": 1, None: 2}


def texts(numbers, pattern):
    return np.array([pattern.format(number) for number in numbers], str)


KEYS = {
    "dense": lambda ids: pa.array(ids.astype(np.int32)),
    "scattered": lambda ids: pa.array(ids * 0x1234_5678_9ABD),
    "double": lambda ids: pa.array(ids / 8),
    "flag": lambda ids: pa.array(ids % 2 == 0),
    "date": lambda ids: pa.array(ids.astype(np.int32)).cast(pa.date32()),
    "decimal": lambda ids: pa.array(ids).cast(pa.decimal128(25, 2)),
    "short": lambda ids: pa.array(texts(ids, "{}")),
    "long": lambda ids: pa.array(texts(ids, "https://example.com/items/{:09}"), pa.large_string()),
    "coded": lambda ids: pa.array(texts(ids, "entry {}")).dictionary_encode(),
    "pair": lambda ids: pa.StructArray.from_arrays([ids % 7, texts(ids // 7, "{}")], ["a", "b"]),
    "list": lambda ids: pa.array([[i % 5] * (i % 3) + [i // 3] for i in ids.tolist()]),
}
AGGREGATES = [
    "count(*)",
    "count(t)",
    "count(distinct t)",
    "count(distinct i % 3)",
    "sum(i)",
    "sum(d * (1 - d))",
    "sum(case when i > 0 then 1 else 0 end)",
    "sum(f)",
    "avg(i)",
    "avg(d)",
    "avg(f + i)",
    "min(i)",
    "max(f)",
    "min(d)",
    "min(t)",
    "max(substring(t from 2))",
    "var_samp(f)",
    "stddev_samp(i)",
]


def with_nulls(rng, array):
    rows = np.arange(len(array))
    return array.take(pa.array(rows, mask=rng.random(len(rows)) < rng.choice([0, 0.1, 0.9])))


def duckdb_groups(table, by, aggregates):
    query = f"select {', '.join([*by, *aggregates])} from rows group by ({', '.join(by)})"
    with duckdb.connect() as connection:
        return connection.register("rows", table).sql(query).fetchall()


@pytest.mark.parametrize("seed", range(66))
def test_random_groupings_match_duckdb(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.choice([1, 50, 3000]))
    by = list({list(KEYS)[seed % len(KEYS)], *map(str, rng.choice(list(KEYS), seed % 3))})
    by = sorted(by) if seed % 13 else []
    columns = {name: KEYS[name](rng.integers(0, rng.choice([2, 30, n]), n)) for name in by}
    columns |= {
        "i": pa.array(rng.integers(-1000, 1000, n)),
        "f": pa.array(rng.normal(size=n)),
        "d": pa.array([Decimal(v).scaleb(-2) for v in rng.integers(-999, 999, n).tolist()]),
        "t": pa.array(texts(rng.integers(0, 20, n), "some longer text {}")),
    }
    table = pa.table({name: with_nulls(rng, array) for name, array in columns.items()})
    chosen = [str(text) for text in rng.choice(AGGREGATES, 5, replace=False)]
    expected = duckdb_groups(table, by, chosen)
    for plugin in PLUGINS:
        keywords = {"threads": int(rng.choice([1, 2, 5])), "plugin": plugin}
        data = random_source(rng, table) if rng.random() < 0.7 else table
        result = keyseat.group_by(data, by, {text: text for text in chosen}, **keywords)
        assert result.column_names == [*by, *chosen]
        assert len(result) == len(expected)
        assert_same_groups(rows_of(result), expected, len(by))


@pytest.mark.parametrize("threads", [1, 2, 9])
@pytest.mark.parametrize(
    "shape", ["all distinct", "one hot key", "sorted runs", "repeats late", "hot key late"]
)
def test_many_groups(shape, threads):
    n = 1_500_000
    rng = np.random.default_rng(1)
    ids = {
        "all distinct": lambda: rng.permutation(n),
        "one hot key": lambda: np.where(rng.random(n) < 0.5, 7, np.arange(n)),
        "hot key late": lambda: np.where(
            rng.random(n) * n + n // 2 < np.arange(n), 7, np.arange(n)
        ),
        "sorted runs": lambda: np.arange(n) // 4,
        "repeats late": lambda: np.arange(n) % (n // 2),
    }[shape]()
    values = np.arange(n) % 1000
    table = pa.table({"k": ids * 1_000_003, "v": values})
    aggregates = {"n": "count(*)", "s": "sum(v + 1)", "d": "count(distinct v % 1)", "m": "max(v)"}
    found = pa.table(keyseat.group_by(table, "k", aggregates, threads=threads)).sort_by("k")
    keys, inverse, counts = np.unique(ids, return_inverse=True, return_counts=True)
    most = np.zeros(len(keys), np.int64)
    np.maximum.at(most, inverse, values)
    expected = [keys * 1_000_003, counts, np.bincount(inverse, values + 1), counts > 0, most]
    for column, wanted in zip(found.columns, expected, strict=True):
        assert np.array_equal(column.to_numpy(), wanted)

    rows = pa.table(
        keyseat.distinct(table.append_column("row", [np.arange(n)]), "k", threads=threads)
    )
    assert np.array_equal(np.sort(rows["k"]), keys * 1_000_003)
    assert rows.select(["k", "v"]).equals(table.take(rows["row"]))


@pytest.mark.parametrize("n_spread", [0, 700_000, 1_000_000])
def test_many_groups_of_several_keys(n_spread):
    """Rows are partitioned by `b` alone if it is spread at first, even if it then stops being."""
    ids = np.arange(1_500_000) % 1_000_000
    b = pa.array(ids // 2, mask=ids >= n_spread)
    table = pa.table({"a": ids % 2, "b": b, "t": pa.array(ids // 2).cast(pa.string()), "v": ids})
    found = keyseat.group_by(table, ["a", "b", "t"], {"v": "min(v)", "n": "count(*)"}, threads=2)
    expected = table[:1_000_000].append_column("n", [np.repeat([2, 1], 500_000)])
    assert pa.table(found).sort_by("v").columns == expected.columns


def is_key(array):
    return not any(word in str(array.type) for word in ("map", "union", "run_end", "tensor"))


def in_batches(**columns):
    return pa.Table.from_batches(pa.table(columns).to_batches(max_chunksize=5))


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("array", SAMPLES, ids=type_name)
def test_every_type(array, streams):
    table = in_batches(x=array, g=np.arange(LENGTH) % 4, row=np.arange(LENGTH))
    values = array.to_pylist()
    by_group = defaultdict(list)
    for row, value in enumerate(values):
        by_group[row % 4] += [] if value is None else [value]

    def data():
        return keyseat.scan(table) if streams else table

    result = keyseat.group_by(data(), "g", {"any": "any_value(x)", "n": "count(x)"}, threads=3)
    assert pa.table(result).schema.field("any").type == array.type
    for group, value, n in rows_of(result):
        assert n == len(by_group[group])
        assert value in (by_group[group] or [None])
    whole = rows_of(keyseat.distinct(data(), "g", threads=3))
    assert sorted(group for _, group, _ in whole) == [0, 1, 2, 3]
    assert all(value == values[row] for value, _, row in whole)

    if not is_key(array):
        with pytest.raises(keyseat.Error, match=r"key|extension"):
            keyseat.group_by(data(), "x", {})
        return
    counts = keyseat.group_by(data(), "x", {"n": "count(*)"}, threads=3)
    assert pa.table(counts).schema.field("x").type == array.type
    assert {repr(key): n for key, n in rows_of(counts)} == Counter(map(repr, values))
    found = rows_of(keyseat.group_by(data(), "g", {"n": "count(distinct x)"}, threads=3))
    assert dict(found) == {group: len(set(map(repr, kept))) for group, kept in by_group.items()}

    if pa.types.is_interval(array.type):
        return
    order = [values[row] for row in pa.chunked_array(keyseat.sort_indices(array)).to_pylist()]
    extremes = keyseat.group_by(data(), "g", {"least": "min(x)", "most": "max(x)"}, threads=3)
    for group, least, most in rows_of(extremes):
        ranked = [value for value in order if value in by_group[group]] or [None]
        assert (least, most) == (ranked[0], ranked[-1])


def test_ordered_dictionaries_that_conflict_have_no_least_value():
    chunks = [
        pa.DictionaryArray.from_arrays([0, 1], entries, ordered=True)
        for entries in (["low", "high"], ["high", "low"])
    ]
    table = pa.table({"x": pa.chunked_array(chunks)})
    with pytest.raises(keyseat.Error, match="different orders"):
        keyseat.group_by(table, [], {"least": "min(x)"})
    assert dict(rows_of(keyseat.group_by(table, "x", {"n": "count(x)"}))) == {"low": 2, "high": 2}


def test_a_dictionary_of_numbers_is_added_up_by_value():
    table = pa.table({"x": pa.array([5, 7, 5, None]).dictionary_encode()})
    assert rows_of(keyseat.group_by(table, [], {"s": "sum(x)", "m": "max(x)"})) == [(17, 7)]


def test_more_keys_than_their_codes_can_hold():
    def chunk(first):
        names = [f"name {i}" for i in range(first, first + 100)]
        return pa.DictionaryArray.from_arrays(pa.array(range(100), pa.int8()), names)

    table = pa.table({"k": pa.chunked_array([chunk(50 * i) for i in range(40)])})
    for data in (table, keyseat.scan(table)):
        assert len(set(rows_of(keyseat.distinct(data, threads=2)))) == 2050
        result = keyseat.group_by(data, [], {"n": "count(distinct k)"}, threads=2)
        assert rows_of(result) == [(2050,)]


def test_no_rows():
    table = pa.table({"k": pa.array([], pa.string()), "v": pa.array([], pa.int8())})
    result = pa.table(keyseat.group_by(table, "k", {"s": "sum(v)"}))
    assert (len(result), result.schema.types) == (0, [pa.string(), pa.int64()])
    assert pa.table(keyseat.distinct(table)).equals(table)


def test_a_scan_reads_only_what_the_grouping_needs():
    table = pa.table({"k": [1, 2, 1, 2], "v": [1, 2, 3, 4], "zero": [0] * 4})
    names = pa.table({"k": [1, 2, 3], "name": ["one", "two", "three"]})
    scan = (
        keyseat.scan_parquet(file_of(table))
        .filter("v > 1")
        .project({"k": "k", "v": "v", "fails": "v / zero"})
        .join(names, "k", "right")
    )
    result = keyseat.group_by(scan, "name", {"total": "sum(v)", "rows": "count(*)"})
    assert sorted(rows_of(result)) == [("one", 3, 1), ("three", None, 1), ("two", 6, 2)]


@pytest.mark.parametrize("threads", [1, 3])
def test_memory_follows_the_groups(threads):
    numbers = np.arange(100_000)
    batch = pa.record_batch({"k": numbers % 50, "t": texts(numbers % 999, "a long enough text {}")})

    def stream():
        return keyseat.scan(pa.RecordBatchReader.from_batches(batch.schema, [batch] * 100))

    keywords = {"threads": threads, "memory_limit": 40 << 20}
    aggregates = {"n": "count(*)", "last": "max(t)", "kinds": "count(distinct t)"}
    assert (
        sum(row[1] for row in rows_of(keyseat.group_by(stream(), "k", aggregates, **keywords)))
        == 10**7
    )
    assert len(keyseat.distinct(stream(), "t", **keywords)) == 999
    assert len(keyseat.top_k(stream(), "t", 1000, **keywords)) == 1000
    with pytest.raises(keyseat.Error, match="out of memory"):
        keyseat.distinct(pa.table({"k": np.arange(10**6) * 999}), memory_limit=1 << 20)


def test_pandas_dtypes_stay():
    frame = pd.DataFrame(
        {
            "k": pd.Categorical(["b", "a", "b"], categories=["c", "b", "a"], ordered=True),
            "n": pd.array([2**60 + 1, None, 1], "Int64"),
        },
        index=pd.Index([7, 8, 9], name="id"),
    )
    result = keyseat.group_by(frame, "k", {"total": "sum(n)", "most": "max(n)"}).to_pandas()
    expected = frame.groupby("k", observed=True, sort=False)["n"]
    expected = pd.DataFrame({"total": expected.sum(min_count=1), "most": expected.max()})
    pd.testing.assert_frame_equal(result.set_index("k").sort_index(), expected.sort_index())
    twice = pd.concat([frame, frame.set_axis(frame.index + 3)])
    found = keyseat.distinct(twice, threads=1).to_pandas()
    pd.testing.assert_frame_equal(found.sort_index(), frame)


@pytest.mark.parametrize(
    ("by", "aggregates", "message"),
    [
        ("absent", {}, 'no column is named "absent"'),
        ([], {}, "needs a key or an aggregate"),
        (["k", "k"], {}, 'two columns are named "k"'),
        ("k", {"k": "count(*)"}, 'two columns are named "k"'),
        ("k", ["sum(v)"], "aggregates must map names to expressions"),
        ("k", {"r": "v"}, 'column "r".*expected an aggregate function'),
        ("k", {"r": "sum(absent)"}, "absent"),
        ("k", {"r": "sum(v) / 2"}, "project the result"),
        ("k", {"r": "sum(distinct v)"}, "only count takes distinct"),
        ("k", {"r": "sum(*)"}, "expected a column"),
        ("k", {"r": "sum(v, v)"}, "sum takes one argument, not 2"),
        ("k", {"r": "sum(k)"}, 'column "r".*sum takes numbers'),
        ("k", {"r": "median(v)"}, '"median" is not count, sum'),
        ("k", {"r": "sum(1 / (v - 1))"}, "division by zero"),
    ],
)
def test_bad_arguments(by, aggregates, message):
    with pytest.raises(keyseat.Error, match=message):
        keyseat.group_by(pa.table({"k": ["a"], "v": [1]}), by, aggregates)


def test_a_pinned_plugin_must_do_some_of_the_work():
    with pytest.raises(keyseat.Error, match="cpu_join has no kernel"):
        keyseat.group_by(pa.table({"k": [1]}), "k", {"n": "count(*)"}, plugin="cpu_join")
