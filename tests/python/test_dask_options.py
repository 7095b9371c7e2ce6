"""A merge's predicate, null equality and chosen columns, and the plans that stream."""

import random
from functools import partial

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import keyseat
from dask_support import (
    KINDS,
    computed,
    frame,
    no_broadcast,
    partitions,
    rows,
    side,
    spoil,
    steps,
    write,
)
from keyseat.dask import _shuffle, merge

LEFT, RIGHT = side(0, 400, "int32"), side(1, 300)


@pytest.fixture(autouse=True)
def _in_this_thread():
    with dask.config.set(scheduler="sync"):
        yield


def random_table(rng, n_rows, key_type):
    def column(values, type_=None):
        choices = [*values, *[None] * rng.choice([0, 1, 4])]
        return pa.array(rng.choices(choices, k=n_rows), type_)

    return pa.table(
        {
            "v": column(range(9), pa.int64()),
            "k": column(range(rng.choice([3, 12])), key_type),
            "v_right": column(range(100), pa.int16()),
            "j": column("abc", pa.string()),
            "mark": pa.array(range(n_rows), pa.int32()),
        }
    )


def random_source(rng, table, folder, is_small):
    """The table as a frame, as files, or as files whose column "j" is in their folders' names."""
    form = rng.choice(["frame", "files", "files", "folders"])
    if form == "frame":
        return frame(table, 1 if is_small else rng.randint(2, 4)), table
    if form == "files" or not table["j"].drop_null():
        return write(folder, table, rng.randint(1, 3), rng.randint(1, 3)), table
    pq.write_to_dataset(table, folder, partition_cols=["j"])
    return folder, pa.table(keyseat.read_parquet(folder, strings="offsets"))


@pytest.mark.parametrize("how", KINDS)
@pytest.mark.parametrize("seed", range(12))
def test_random_merges_agree_with_join(tmp_path, monkeypatch, how, seed):
    rng = random.Random(f"{how} {seed}")
    monkeypatch.setattr(_shuffle, "FAN_OUT", 3)
    on = rng.choice([["k"], ["k"], ["k", "j"], {"k": "v"}, {"k": "k", "v": "k"}])
    options = {
        "where": rng.choice([None, "left.v > right.v", "left.mark % 3 = 0 or right.j = 'a'"]),
        "nulls_equal": [rng.random() < 0.5 for _ in on],
        "suffix": rng.choice(["_right", "_2"]),
    }
    needs_whole_right = how in ("not_in", "mark") and not all(options["nulls_equal"])
    needs_whole_right &= len(on) > 1 or options["where"] is not None
    small = "right" if needs_whole_right else rng.choice(["left", "right", None])
    (left, left_table), (right, right_table) = (
        random_source(
            rng,
            random_table(rng, rng.choice([0, 5, 5, 30] if name == small else [0, *[90] * 5]), key),
            tmp_path / name,
            name == small,
        )
        for name, key in (("left", pa.int32()), ("right", rng.choice([pa.int8(), pa.float64()])))
    )
    whole = pa.table(keyseat.join(left_table, right_table, on, how, **options))
    columns = rng.choice([None, *(rng.sample(whole.column_names, n) for n in (1, 2, 4))])
    npartitions, sort = rng.choice([None, 1, 2, 5]), rng.random() < 0.4
    with dask.config.set({"keyseat.broadcast-bytes": 10**6 if small else 0}):
        merged = merge(left, right, on, how, npartitions, sort, columns=columns, **options)
    result = computed(merged)
    assert result.column_names == (columns or whole.column_names)
    assert rows(result) == rows(whole.select(result.column_names))


@pytest.mark.parametrize("how", KINDS)
@pytest.mark.parametrize("npartitions", [1, 4])
def test_sorts_by_keys_that_are_not_returned(how, npartitions):
    left, right = (table.append_column("copy", table["k"]) for table in (LEFT, RIGHT))
    columns = {"right": ["copy_right"], "full": ["copy_right", "copy"]}.get(how, ["copy"])
    sources = frame(left, 3), frame(right, 2)
    result = computed(merge(*sources, "k", how, npartitions, True, columns=columns))
    assert rows(result) == rows(pa.table(keyseat.join(left, right, "k", how)).select(columns))
    keys = pc.coalesce(*(column.cast("int64") for column in result.columns))
    assert keys == keys.sort()


@pytest.mark.parametrize("sort", [False, True])
def test_no_columns_still_give_the_rows(sort):
    merged = merge(frame(LEFT, 3), frame(RIGHT, 2), "k", "full", sort=sort, columns=[])
    assert merged.compute().shape == (keyseat.join_count(LEFT, RIGHT, "k", "full"), 0)


@pytest.mark.parametrize("how", ["not_in", "mark"])
@pytest.mark.parametrize("options", [{"on": ["k", "id"]}, {"on": "k", "where": "right.id < 3"}])
def test_not_in_needs_all_of_the_right_side(tmp_path, how, options):
    left = write(tmp_path / "left", LEFT, files=1, groups=2)
    right = write(tmp_path / "right", RIGHT)
    expected = rows(pa.table(keyseat.join(LEFT, RIGHT, how=how, **options)))
    for npartitions in (2, 5):  # The second is more than the left side has row groups.
        merged = merge(left, right, how=how, npartitions=npartitions, **options)
        assert (merged.npartitions, steps(merged)["broadcast"]) == (npartitions, 1)
        assert rows(computed(merged)) == expected
    with no_broadcast():
        assert rows(computed(merge(left, right, how=how, npartitions=1, **options))) == expected
        with pytest.raises(keyseat.Error, match="must broadcast its right side"):
            merge(left, right, how=how, **options)
        merged = merge(left, right, how=how, npartitions=3, nulls_equal=True, **options)
    assert steps(merged)["broadcast"] == steps(merged)["witness"] == 0
    joined = keyseat.join(LEFT, RIGHT, how=how, nulls_equal=True, **options)
    assert rows(computed(merged)) == rows(pa.table(joined))


def test_only_null_keys_that_match_nothing_are_spread():
    table = pa.table({"a": pa.nulls(800, pa.int8()), "b": [None, 1] * 400, "id": range(800)})
    merged = merge(
        frame(table, 2), frame(table[:2], 2), ["a", "b"], "left", 4, nulls_equal=[True, False]
    )
    parts = partitions(merged)
    assert all(part["b"].null_count > 50 for part in parts)
    assert sorted(len(part["id_right"].drop_null()) for part in parts) == [0, 0, 0, 400]


def test_merges_that_differ_in_one_option_share_no_task(tmp_path):
    sources = write(tmp_path / "left", LEFT), write(tmp_path / "right", RIGHT)
    variants = [
        {},
        {"where": "left.id > right.id"},
        {"where": "left.id < right.id"},
        {"nulls_equal": True},
        {"suffix": "_2"},
        {"columns": ["k", "id"]},
        {"columns": ["id", "k"]},
        {"columns": ["id_right"]},
        {"columns": ["id_2"], "suffix": "_2"},
    ]
    results = dask.compute(*(merge(*sources, "k", **options) for options in variants))
    for options, result in zip(variants, results, strict=True):
        joined = keyseat.join(LEFT, RIGHT, "k", **options)
        assert list(result.columns) == joined.column_names
        assert rows(pa.Table.from_pandas(result, preserve_index=False)) == rows(pa.table(joined))


@pytest.mark.parametrize("broadcast_bytes", [0, 10**6])
def test_needless_columns_are_not_read(tmp_path, broadcast_bytes):
    table = pa.table(dict.fromkeys("kvwx", range(50)))
    for name, needless in (("left", "wx"), ("right", "v")):
        pq.write_table(table, tmp_path / name, row_group_size=25)
        for column in needless:
            spoil(tmp_path / name, column, range(2))
    sources = tmp_path / "left", tmp_path / "right", "k"
    with dask.config.set({"keyseat.broadcast-bytes": broadcast_bytes}):
        merged = merge(*sources, npartitions=2, where="left.v + right.w < 5", columns="x_right")
        with pytest.raises(keyseat.Error):
            merge(*sources, columns="x").compute()
    assert sorted(merged.compute().x_right) == [0, 1, 2]


def test_a_frame_is_asked_only_for_the_columns_that_are_needed():
    asked = []

    def part(number, columns=None):
        asked.append(columns)
        return pd.DataFrame(dict.fromkeys(columns or "kvw", number), [0])

    left = dd.from_map(part, range(2), meta=dict.fromkeys("kvw", "int64"))
    assert sorted(merge(left, frame(RIGHT, 1), "k", "left", columns="w").compute().w) == [0, 1]
    assert asked == [["k", "w"]] * 2


@pytest.mark.parametrize("folder", ["plain", "year=2024"])
@pytest.mark.parametrize(
    ("how", "is_left"), [("inner", True), ("semi", True), ("inner", False)], ids=str
)
def test_the_broadcast_keys_skip_row_groups(tmp_path, folder, how, is_left):
    (tmp_path / folder).mkdir()
    for number in range(2):
        keys = np.arange(400) + 400 * number
        path = tmp_path / folder / str(number)
        pq.write_table(pa.table({"k": keys, "v": -keys}), path, row_group_size=100)
        for column in "kv":
            spoil(path, column, [0, 2, 3] if number else [0, 1, 3])
    sources = tmp_path, frame(pa.table({"k": [250, 510]}), 1)
    merged = merge(*(sources if is_left else sources[::-1]), "k", how, npartitions=1)
    assert sorted(merged.compute().v) == [-510, -250]


def test_a_streamed_side_is_never_whole_in_memory(tmp_path, monkeypatch):
    path = tmp_path / "left"
    pq.write_table(pa.table({"k": np.arange(3_000_000) % 1000}), path, row_group_size=50_000)
    merged = merge(path, frame(pa.table({"k": range(1, 1000)}), 1), "k", "anti", npartitions=1)
    for name in ("join", "scan_parquet"):
        monkeypatch.setattr(keyseat, name, partial(getattr(keyseat, name), memory_limit=8 << 20))
    assert len(merged.compute()) == 3000


def test_a_streamed_file_that_has_changed_is_noticed(tmp_path):
    folder = write(tmp_path / "left", LEFT)
    merged = merge(folder, frame(RIGHT, 1), "k")
    pq.write_table(LEFT[:9], folder / "1.parquet")
    with pytest.raises(keyseat.Error, match=r"1\.parquet has changed"):
        merged.compute()


@pytest.mark.parametrize("broadcast_bytes", [0, 10**6])
def test_a_predicate_on_ordered_categories(tmp_path, broadcast_bytes):
    levels = pd.Categorical(["low", "mid", "high"] * 2, ["low", "mid", "high"], ordered=True)
    pd.DataFrame({"k": range(6), "g": levels}).to_parquet(tmp_path / "a", row_group_size=2)
    right = frame(pa.table({"k": range(6)}), 1)
    with dask.config.set({"keyseat.broadcast-bytes": broadcast_bytes}):
        merged = merge(tmp_path, right, "k", npartitions=3, where="g > 'low'")
    assert sorted(merged.compute().k) == [1, 2, 4, 5]


@pytest.mark.parametrize("broadcast_bytes", [0, 10**6])
def test_a_predicate_refuses_orders_that_conflict(tmp_path, broadcast_bytes):
    for name, levels in (("a", ["low", "high"]), ("b", ["high", "low"])):
        columns = {"k": [1, 1], "g": pd.Categorical(levels, levels, ordered=True)}
        pd.DataFrame(columns).to_parquet(tmp_path / name)
    left = frame(pa.table({"k": [1, 1]}), 2)
    with dask.config.set({"keyseat.broadcast-bytes": broadcast_bytes}):
        merged = merge(left, tmp_path, "k", "left", 2, where="g > 'low'")
    with pytest.raises(keyseat.Error, match=r"order|comes first"):
        merged.compute()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "absent > 1"}, "absent"),
        ({"where": "id > 1"}, "id"),
        ({"where": "left.id >"}, "expression"),
        ({"where": "text0 > left.id"}, "do not compare"),
        ({"where": 1}, "where must be a string"),
        ({"nulls_equal": [True, True]}, "nulls_equal"),
        ({"columns": ["absent"]}, "absent"),
        ({"columns": ["text1"], "how": "semi"}, "text1"),
        ({"columns": ["id", "id"]}, "twice"),
        ({"suffix": ""}, "suffix"),
    ],
)
def test_bad_options_fail_at_once(options, message):
    with pytest.raises(keyseat.Error, match=message):
        merge(frame(LEFT, 2), frame(RIGHT, 2), "k", **options)
