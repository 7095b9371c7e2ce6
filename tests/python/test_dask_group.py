"""keyseat.dask.group_by without a cluster: its results, plans and refusals."""

import random
from decimal import Decimal
from functools import partial

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from dask.callbacks import Callback

import keyseat
from dask_support import computed, frame, partitions, rows, spoil, steps, write
from keyseat import _arguments
from keyseat.dask import _shuffle, group_by, merge

COUNT = {"n": "count(*)"}
EXACT = {
    "rows": "count(*)",
    "values": "count(x)",
    "distinct": "count(distinct x)",
    "words": "count(distinct s)",
    "total": "sum(x * 2)",
    "money": "sum(d)",
    "mean": "avg(x)",
    "least": "min(s)",
    "most": "max(d)",
    "any": "any_value(case when x is null then 1 else 1 end)",
}
BOTH_PLANS = pytest.mark.parametrize("npartitions", [1, 3], ids=["tree", "shuffle"])


@pytest.fixture(autouse=True)
def _in_this_thread():
    with dask.config.set(scheduler="sync"):
        yield


def a_task_for_each_row_group():
    return dask.config.set({"keyseat.partition-bytes": 1})


def of(columns, npartitions=2):
    return dd.from_pandas(pd.DataFrame(columns), npartitions=npartitions)


def by_key(grouped):
    return dict(zip(*computed(grouped).to_pydict().values(), strict=True))


def random_table(rng, n_rows):
    def column(values, type_):
        return pa.array(rng.choices([*values, *[None] * rng.choice([0, 2])], k=n_rows), type_)

    return pa.table(
        {
            "k": column(range(rng.choice([2, 90])), pa.int32()),
            "f": column([0.5, 1.0, float("inf")], pa.float64()),
            "p": column([{"a": [1]}, {"a": []}, {"a": None}], None if n_rows else pa.int8()),
            "x": column(range(-9, 9), pa.int64()),
            "d": column([Decimal(n) / 4 for n in range(9)], pa.decimal128(9, 2)),
            "s": column(["a", "b", "longer than twelve bytes"], pa.string()),
        }
    )


@pytest.mark.parametrize("seed", range(30))
def test_random_groupings_agree_with_one_process(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(_shuffle, "FAN_OUT", 3)
    table = random_table(rng, rng.choice([0, 3, 200, 200, 200]))
    form = ["frame", "files", "folders"][seed % 3]
    if form == "frame":
        source = frame(table, rng.choice([1, 4, 17]))
        source = source.persist() if seed % 2 else source
    elif form == "files" or not table["s"].drop_null():
        source = write(tmp_path / "files", table, rng.randint(1, 4), rng.randint(1, 3))
    else:
        pq.write_to_dataset(table, source := tmp_path, partition_cols=["s"])
    by = rng.sample(["k", "f", "p", "s"], rng.choice([0, 1, 1, 2, 4]))
    aggregates = dict(rng.sample(sorted(EXACT.items()), rng.choice([0, 3, 10] if by else [1, 10])))
    where = rng.choice([None, None, "x > 0 or s = 'a'", "k < 0"])
    with dask.config.set({"keyseat.partition-bytes": rng.choice([400, 10**6])}):
        grouped = group_by(source, by, aggregates, where, npartitions=rng.choice([None, 1, 2, 5]))
    expected = keyseat.group_by(keyseat.filter(table, where) if where else table, by, aggregates)
    result = computed(grouped)
    assert result.column_names == [*by, *aggregates]
    assert sorted(map(repr, result.to_pylist())) == sorted(
        map(repr, expected.to_arrow().to_pylist())
    )


@BOTH_PLANS
def test_only_the_whole_total_must_fit(npartitions):
    def total(*values):
        source = of({"k": 0, "x": values}, len(values))
        return by_key(group_by(source, "k", {"total": "sum(x)"}, npartitions=npartitions))

    most = 2**63 - 1
    assert total(most, most, -most, -4) == {0: most - 4}
    with pytest.raises(keyseat.Error, match="total"):
        total(most, 1)


@BOTH_PLANS
def test_variances_merge_without_losing_digits(npartitions):
    source = of({"k": [0, 0, 0, 1], "x": [10**9 + 1, 10**9 + 2, 10**9 + 3, 5]}, 4)
    assert by_key(group_by(source, "k", {"v": "var_samp(x)"}, npartitions=npartitions)) == {
        0: 1,
        1: None,
    }


def test_equal_floats_meet_in_one_partition(tmp_path):
    nans = np.array([0x7FF8 << 48, 0xFFF8 << 48 | 1], np.uint64).view(np.float64)
    table = pa.table({"k": pa.array([0.0, nans[0], None, -0.0, nans[1], None])})
    with a_task_for_each_row_group():
        grouped = group_by(write(tmp_path / "f", table, 2), "k", COUNT, npartitions=16)
    assert computed(grouped)["n"].to_pylist() == [2, 2, 2]


@BOTH_PLANS
def test_categories_that_differ_by_partition_group_by_value(npartitions):
    source = of({"s": ["a", "b", None, "c", "b", "b", None, "a"], "n": [7, 8] * 4}, 3)
    coded = source.astype("category")
    counts = by_key(group_by(coded, "s", COUNT, npartitions=npartitions))
    assert counts == {"a": 2, "b": 3, "c": 1, None: 2}
    aggregates = {"most": "max(s)", "kinds": "count(distinct s)", "total": "sum(n)"}
    result = computed(group_by(coded, "n", aggregates, npartitions=npartitions))
    assert rows(result) == {(7, "b", 2, 28): 1, (8, "c", 3, 32): 1}


@BOTH_PLANS
@pytest.mark.parametrize("form", ["frame", "files"])
def test_ordered_categories_keep_their_order(tmp_path, npartitions, form):
    levels = ["low", "mid", "high"]
    data = pd.DataFrame({"k": [1, 2] * 2, "g": pd.Categorical([*levels, "low"], levels, True)})
    data.to_parquet(tmp_path / "f", row_group_size=1)
    source = of(data, 4) if form == "frame" else tmp_path
    with a_task_for_each_row_group():
        grouped = group_by(source, "k", {"g": "max(g)"}, npartitions=npartitions)
        passing = group_by(source, "g", COUNT, "g > 'low'", npartitions=npartitions)
    assert by_key(grouped) == {1: "high", 2: "mid"}
    assert by_key(passing) == {"mid": 1, "high": 1}


@pytest.mark.parametrize("partition_bytes", [1, 10**6])
def test_orders_that_conflict_are_refused(tmp_path, partition_bytes):
    for name, levels in (("a", ["low", "high"]), ("b", ["high", "low"])):
        columns = {"k": [1, 1], "g": pd.Categorical(levels, levels, ordered=True)}
        pd.DataFrame(columns).to_parquet(tmp_path / name)
    with dask.config.set({"keyseat.partition-bytes": partition_bytes}):
        grouped = group_by(tmp_path, "k", {"g": "max(g)"}, npartitions=1)
        counted = group_by(tmp_path, "g", COUNT, npartitions=1).compute()
    with pytest.raises(keyseat.Error, match=r"order|comes first"):
        grouped.compute()
    assert dict(zip(counted.g, counted.n, strict=True)) == {"low": 2, "high": 2}


@BOTH_PLANS
def test_files_may_differ_in_nullability_and_width(tmp_path, npartitions):
    required = pa.schema([pa.field("k", pa.int64(), False), pa.field("x", pa.int32(), False)])
    pq.write_table(pa.table([[1, 2], [5, 6]], schema=required), tmp_path / "a")
    pq.write_table(pa.table({"x": pa.array([None, 7], pa.int32()), "k": [1, None]}), tmp_path / "b")
    pq.write_table(pa.table({"k": pa.array([2], pa.int8())}), tmp_path / "c")
    texts = ["sum(x)", "min(x)", "count(distinct x)", "any_value(k)", "count(*)"]
    aggregates = dict(zip("abcde", texts, strict=True))
    with a_task_for_each_row_group():
        grouped = group_by(tmp_path, "k", aggregates, npartitions=npartitions, union_by_name=True)
    assert set(rows(computed(grouped))) == {
        (1, 5, 5, 1, 1, 2),
        (2, 6, 6, 1, 2, 2),
        (None, 7, 7, 1, None, 1),
    }


@pytest.mark.parametrize("npartitions", [None, 1, 3])
def test_empty_partitions_and_empty_input(tmp_path, npartitions):
    source = of({"k": range(20), "x": 1}, 20)
    group = partial(group_by, aggregates={"total": "sum(x)"}, npartitions=npartitions)
    assert by_key(group(source[source.k == 7], "k")) == {7: 1}
    pq.ParquetWriter(tmp_path / "f", pa.schema({"k": pa.int8(), "x": pa.int8()})).close()
    for empty in (source[source.k < 0], tmp_path):
        assert len(computed(group(empty, "k"))) == 0
        assert computed(group(empty, [])).to_pylist() == [{"total": None}]


def test_counting_rows_needs_no_column(tmp_path):
    source = of({0: [1j] * 5, "k": range(5)})
    source[["k"]].to_parquet(tmp_path / "year=2024")
    frames = source, source[[]], source.persist(), dd.read_parquet(tmp_path / "year=2024")
    for each in (*frames, tmp_path, tmp_path / "year=2024" / "*"):
        assert computed(group_by(each, [], COUNT)).to_pylist() == [{"n": 5}]


def test_an_index_counts_only_by_name(tmp_path):
    data = pd.DataFrame({"k": [1, 1, 2]}, pd.RangeIndex(5, 8, name="id"))
    data.to_parquet(tmp_path / "f", row_group_size=1)
    with a_task_for_each_row_group():
        for source in (of(data), tmp_path):
            assert by_key(group_by(source, "k", {"s": "sum(id)"})) == {1: 11, 2: 7}
            assert by_key(group_by(source, "k", COUNT, "id > 5")) == {1: 1, 2: 1}
            assert by_key(group_by(source, "k", COUNT)) == {1: 2, 2: 1}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_nan_in_a_numpy_column_is_null(dtype):
    source = of({"k": np.array([np.inf, -np.inf, 1, np.nan, 1, np.nan], dtype)}, 3)
    counts = by_key(group_by(source, "k", {"n": "count(k)"}))
    assert counts == {np.inf: 1, -np.inf: 1, 1: 2, None: 0}


def test_groups_a_merge_and_is_merged():
    left, right = of({"k": range(12), "x": 1}, 3), of({"k": range(12), "g": [0, 1, 2] * 4})
    grouped = group_by(merge(left, right, "k"), "g", {"total": "sum(x)"})
    named = merge(grouped, of({"g": [2], "name": ["two"]}), "g", columns=["name", "total"])
    assert by_key(named) == {"two": 4}
    assert grouped.sort_values("g").compute().g.tolist() == [0, 1, 2]


def sized_source(tmp_path, form, keys):
    table = pa.table({"k": keys, "id": np.arange(len(keys))})
    return frame(table, 32) if form == "frame" else write(tmp_path / "f", table, 4, 8)


@pytest.mark.parametrize("form", ["frame", "files"])
def test_few_groups_are_merged_in_a_tree(tmp_path, form):
    source = sized_source(tmp_path, form, np.arange(64_000) % 10)
    with dask.config.set({"keyseat.partition-bytes": "32kB"}):
        grouped = group_by(source, "k", COUNT)
    assert (grouped.npartitions, steps(grouped)["partition"]) == (1, 0)
    assert max(len(task.dependencies) for task in grouped.dask.values()) == _shuffle.FAN_OUT
    assert by_key(grouped) == dict.fromkeys(range(10), 6400)


@pytest.mark.parametrize("form", ["frame", "files"])
@pytest.mark.parametrize(
    ("keys", "aggregate"),
    [
        (np.arange(64_000), "count(*)"),
        (np.arange(64_000) // 4, "count(*)"),
        (np.arange(64_000) % 2000, "count(*)"),
        (np.arange(64_000) % 200, "count(distinct id)"),
    ],
    ids=["distinct", "sorted", "in every partition", "large states"],
)
def test_large_states_are_shuffled(tmp_path, form, keys, aggregate):
    with dask.config.set({"keyseat.partition-bytes": "50kB"}):
        grouped = group_by(sized_source(tmp_path, form, keys), "k", {"n": aggregate})
    parts, n_groups = partitions(grouped), len(set(keys))
    assert max(map(len, parts)) < n_groups / 3
    assert rows(pa.concat_tables(parts)) == {(k, 64_000 // n_groups): 1 for k in range(n_groups)}


def test_files_are_divided_by_the_size_of_their_states(tmp_path):
    source = sized_source(tmp_path, "files", np.arange(64_000))
    with dask.config.set({"keyseat.partition-bytes": "500kB"}):
        grouped = group_by(source, "k", {f"s{n}": f"sum(k + {n})" for n in range(6)})
    assert steps(grouped)["partition"] == grouped.npartitions > 10


def test_a_frame_that_is_not_sampled_is_shuffled():
    source = of({"k": np.arange(640) % 2}, 32)
    tasks = []
    with Callback(pretask=lambda key, *_: tasks.append(key)):
        for costly in (source.shuffle("k"), of({"k": [1] * 9}, 4).map_partitions(abs)):
            assert group_by(costly, "k", COUNT).npartitions > 1
        assert group_by(source, "k", COUNT, npartitions=2).npartitions == 2
    assert tasks == []
    assert group_by(source, "k", COUNT, "k < 0").npartitions > 1


def test_the_call_reads_no_row_and_a_sample_few(tmp_path):
    made = []

    def part(number):
        made.append(number)
        return pd.DataFrame({"k": [1]})

    grouped = group_by(dd.from_map(part, range(32), meta={"k": "int64"}), "k", COUNT)
    assert made == []
    assert grouped.compute().n.tolist() == grouped.compute().n.tolist() == [32]
    assert len(made) == 4 + 2 * 32
    folder = write(tmp_path / "f", pa.table({"k": range(99)}))
    with keyseat.profile() as profile, a_task_for_each_row_group():
        group_by(folder, "k", COUNT)
    assert sum(entry.rows for entry in profile.entries) == 0


def test_needless_columns_and_row_groups_are_not_read(tmp_path):
    pq.write_table(pa.table(dict.fromkeys("kvwx", range(75))), tmp_path / "f", row_group_size=25)
    spoil(tmp_path / "f", "x", range(3))
    for column in "kvw":
        spoil(tmp_path / "f", column, [0])
    with a_task_for_each_row_group():
        grouped = group_by(tmp_path, "k", {"s": "sum(v)"}, "w in (30, 60)", npartitions=1)
    assert (by_key(grouped), steps(grouped)["states"]) == ({30: 30, 60: 60}, 2)


def test_a_frame_is_asked_only_for_the_columns_that_are_needed():
    asked = []

    def part(number, columns=None):
        asked.append(sorted(columns))
        return pd.DataFrame(dict.fromkeys(columns, number), [0])

    source = dd.from_map(part, range(2), meta=dict.fromkeys("kvwx", "int64"))
    assert by_key(group_by(source, "k", {"s": "sum(v)"}, "w > 0")) == {1: 1}
    assert asked == [["k", "v", "w"]] * 2


def test_files_are_streamed(tmp_path, monkeypatch):
    pq.write_table(pa.table({"k": np.arange(3_000_000) % 3}), tmp_path / "f", row_group_size=50_000)
    with dask.config.set({"keyseat.partition-bytes": "1GB"}):
        grouped = group_by(tmp_path, "k", COUNT)
    settings = _arguments.settings
    monkeypatch.setattr(
        _arguments, "settings", lambda *_, **__: settings(threads=1, memory_limit=8 << 20)
    )
    assert by_key(grouped) == dict.fromkeys(range(3), 1_000_000)


def test_groupings_that_differ_share_no_task(tmp_path):
    table = pa.table({"a": [1, 1, 2], "b": [3, 4, 4]})
    variants = [
        ("a", {"x": "sum(b)"}, None),
        ("a", {"y": "sum(b)"}, None),
        ("a", {"x": "max(b)"}, None),
        ("a", {"x": "sum(b)"}, "b > 3"),
        (["a", "b"], {"x": "sum(b)"}, None),
    ]
    for source in (frame(table, 2), write(tmp_path / "f", table)):
        names = {group_by(source, *variant).__dask_keys__()[0] for variant in variants * 2}
        assert len(names) == len(variants)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"by": "absent"}, "absent.*text"),
        ({"by": 1}, "by must be"),
        ({"aggregates": {"x": "sum(absent)"}}, "absent"),
        ({"aggregates": {"x": "sum(text)"}}, "sum"),
        ({"aggregates": {"x": "mode(k)"}}, "mode"),
        ({"aggregates": {"k": "count(*)"}}, '"k"'),
        ({"aggregates": ["count(*)"]}, "aggregates"),
        ({"where": "absent > 1"}, "absent"),
        ({"where": "k >"}, "expression"),
        ({"where": ""}, "where is empty"),
        ({"npartitions": 0}, "npartitions"),
        ({"source": pd.DataFrame({"k": [1]})}, "source must be .* not pandas.DataFrame"),
    ],
)
def test_bad_arguments_fail_at_once(tmp_path, arguments, message):
    table = pa.table({"k": [1, 2], "text": ["a", "b"]})
    for source in (frame(table, 2), write(tmp_path / "f", table)):
        with pytest.raises(keyseat.Error, match=message):
            group_by(**{"source": source, "by": "k", "aggregates": COUNT} | arguments)
