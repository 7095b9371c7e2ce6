"""Scans with steps, against DuckDB and against the same calls on whole tables."""

import ctypes
import threading

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import keyseat
from arrow_samples import LENGTH, SAMPLES, type_name
from scan_support import KINDS, bag_of, check_chain, file_of, rows_of

LEFT = pa.table({"k": [1, 2, 3, None], "v": [10, 20, 30, 40], "t": ["a", "b", "c", "d"]})
RIGHT = pa.table({"k": [3, 1, 1, 5], "v": [7, 8, 9, 6], "w": ["w", "x", "y", "z"]})


def reader_of(n_batches, on_batch=lambda number: None):
    schema = pa.schema([("k", pa.int64())])

    def batches():
        for number in range(n_batches):
            on_batch(number)
            yield pa.record_batch([[number] * 10], schema)

    return pa.RecordBatchReader.from_batches(schema, batches())


@pytest.mark.parametrize("seed", range(200))
def test_a_random_chain_equals_duckdb(seed):
    check_chain(seed, threads=1 + seed % 3)


@pytest.mark.parametrize("how", KINDS)
@pytest.mark.parametrize("n_left", [2, 4])  # so that either side is built
def test_tables_and_scans_name_and_choose_columns_alike(how, n_left):
    left = LEFT[:n_left]
    whole = keyseat.join(left, RIGHT, "k", how, suffix="_2")
    if how in ("inner", "left", "right"):
        assert whole.column_names == ["k", "v", "t", "v_2", "w"]
    chosen = whole.column_names[:0:-1]
    scan = keyseat.scan(left).join(RIGHT, "k", how, columns=chosen, suffix="_2")
    for result in (scan.read(), keyseat.join(left, RIGHT, "k", how, columns=chosen, suffix="_2")):
        assert result.schema == whole.select(chosen).schema
        assert bag_of(result) == bag_of(whole.select(chosen))
    assert len(keyseat.join(left, RIGHT, "k", how, columns=[])) == len(whole)


@pytest.mark.parametrize("column", SAMPLES, ids=type_name)
def test_any_type_goes_through_two_joins_and_a_filter(column):
    numbers = np.arange(LENGTH)
    left = pa.table({"a": numbers, "x": column})
    right = pa.table({"b": numbers + 5, "y": column})
    twice = pa.table({"c": np.repeat(numbers, 2)})
    scan = keyseat.scan(left).join(right, {"a": "b"}, "full").filter("coalesce(a, b) <> 7")
    result = pa.table(scan.join(twice, {"a": "c"}, "left"))
    result.validate(full=True)
    values = column.to_pylist()
    expected = [
        (a, values[a], a if a >= 5 else None, values[a - 5] if a >= 5 else None, a)
        for a in range(LENGTH)
        for _ in range(2 * (a != 7))
    ] + [(None, None, b, values[b - 5], None) for b in range(LENGTH, LENGTH + 5)]
    assert sorted(map(repr, rows_of(result))) == sorted(map(repr, expected))


def test_bad_arguments_are_refused_when_the_step_is_added():
    scan = keyseat.scan(LEFT)
    for add, message in [
        (lambda: scan.filter("nothing > 1"), "nothing"),
        (lambda: scan.filter("k + 1"), "bool"),
        (lambda: scan.project({"x": "t + 1"}), r"\+"),
        (lambda: scan.project({}), "at least one"),
        (lambda: scan.join(RIGHT, "w"), 'left key.*"w"'),
        (lambda: scan.join(keyseat.scan(RIGHT), "t", "semi"), 'right key.*"t".*w'),
        (lambda: scan.join(RIGHT, {"t": "k"}), "utf8"),
        (lambda: scan.join(RIGHT, "k", columns=["v_left"]), "v_left.*v_right"),
        (lambda: scan.join(RIGHT, "k", suffix=""), '"v" is taken'),
        (lambda: scan.join(RIGHT, "k", where="v > 1"), "both"),
        (lambda: scan.filter("k > 1", threads=0), "threads"),
    ]:
        with pytest.raises(keyseat.Error, match=message):
            add()
    assert scan.count() == len(LEFT)


def test_nothing_runs_until_it_is_read():
    with keyseat.profile() as profile:
        right = keyseat.scan_parquet(file_of(RIGHT))
        scan = keyseat.scan_parquet(file_of(LEFT)).filter("v / (k - 2) > 0").join(right, "k")
        assert scan.column_names == pa.schema(scan).names == ["k", "v", "t", "v_right", "w"]
        source, condition, join = scan.explain().splitlines()
    assert not profile.entries
    assert source.startswith("Parquet")
    assert condition == "filter v / (k - 2) > 0"
    assert join.startswith("inner join on k = k")
    assert "kernel cpu_join/" in join
    with pytest.raises(keyseat.Error, match="division by zero"):
        keyseat.scan(LEFT).filter("v / (k - 2) > 0").read()


@pytest.mark.parametrize("threads", [1, 3])
def test_rows_keep_the_order_of_the_source(threads, tmp_path):
    table = pa.table({"k": np.arange(6000)})
    for first in range(0, 6000, 1000):
        pq.write_table(table[first : first + 1000], tmp_path / f"{first}.parquet", 100)
    right = pa.table({"k": np.repeat(np.arange(0, 6000, 2), 3)})
    for source in (
        keyseat.scan_parquet(tmp_path, threads=threads, batch_rows=64),
        keyseat.scan(pa.Table.from_batches(table.to_batches(70)), threads=threads),
    ):
        scan = source.join(right, "k")
        assert pa.table(scan.read())["k"] == pa.table(scan)["k"] == right["k"]


def test_batches_stay_short_when_a_join_multiplies_rows():
    hot = pa.table({"k": np.zeros(3000, np.int64)})
    scan = keyseat.scan_parquet(file_of(hot), memory_limit=32 << 20, threads=2).join(hot, "k")
    assert sum(map(len, scan)) == scan.count() == 9_000_000
    with pytest.raises(keyseat.Error) as refusal:
        scan.read()
    assert refusal.value.code == "out of memory"
    short = keyseat.scan_parquet(file_of(hot[:10]), batch_rows=100).join(hot, "k")
    assert max(map(len, short)) == 100


def test_a_count_writes_no_pair():
    hot = pa.table({"k": np.full(46_341, 7)})
    assert keyseat.scan(hot).join(hot, "k").count() == 2_147_488_281
    assert keyseat.join_count(keyseat.scan(hot), hot, "k") == 2_147_488_281


@pytest.mark.parametrize("how", ["inner", "left", "semi", "mark"])
def test_rows_that_come_once_and_in_order_are_not_copied(how):
    texts = pa.array([f"the long text of row {row}" for row in range(5000)], pa.string_view())
    left = pa.table({"k": np.arange(5000) % 100, "t": texts})
    right = pa.table({"k": np.arange(100 if how in ("inner", "semi") else 60)[::-1]})
    for result in (
        keyseat.join(left, right, "k", how),
        keyseat.scan(left).join(right, "k", how).read(),
    ):
        for name in left.column_names:
            ours, theirs = (table[name].chunk(0).buffers() for table in (pa.table(result), left))
            assert [b.address for b in ours[1:]] == [b.address for b in theirs[1:]]


def test_a_chain_of_probes_copies_each_column_once():
    rng = np.random.default_rng(0)
    table = pa.table({"k": rng.integers(0, 50, 1000), "t": [f"text {i}" for i in range(1000)]})
    scan = keyseat.scan(table)
    for step in range(3):
        right = pa.table({"k": np.repeat(np.arange(40 - step), 2), "u": ["x"] * (80 - 2 * step)})
        scan = scan.join(right, "k")
    with keyseat.profile() as profile:
        n_rows = len(scan.read())
    copies = [entry for entry in profile.entries if entry.operation in ("gather", "filter")]
    assert sum(entry.rows for entry in copies if "bytes" in entry.kernel) == 4 * n_rows


def test_an_export_holds_no_text_of_dropped_batches():
    table = pa.table(
        {"k": np.arange(100), "t": [f"a secret of row {row:03}" for row in range(100)]}
    )
    source = keyseat.scan_parquet(file_of(table), batch_rows=10)
    first = pa.table({"k": np.arange(10)})
    views = keyseat.scan(keyseat.table(source))
    for scan in (views.filter("k < 10"), views.join(first, "k"), source.join(first, "k")):
        for result in (pa.table(scan), pa.table(scan.read())):
            buffers = [b.to_pybytes() for chunk in result["t"].chunks for b in chunk.buffers()[1:]]
            assert b"row 009" in b"".join(buffers)
            assert b"row 010" not in b"".join(buffers)
    head = pa.table(views.join(table.select(["k"]), "k").read().head(10))
    assert all(b"row 010" not in b.to_pybytes() for b in head["t"].chunk(0).buffers()[1:])


def test_only_needed_columns_are_decoded():
    file = file_of(pa.table({name: np.arange(100) for name in "abcde"}), use_dictionary=False)
    right = keyseat.scan_parquet(file)

    def n_decoded(run):
        with keyseat.profile() as profile:
            run()
        return sum(e.rows for e in profile.entries if e.operation == "decode_values") // 100

    scan = keyseat.scan_parquet(file)
    assert n_decoded(scan.read) == 5
    assert n_decoded(scan.count) == 0
    assert n_decoded(scan.filter("a + 0 >= 0").project({"x": "b + 1", "y": "c"}).read) == 3
    assert n_decoded(scan.project({"x": "b + 1", "y": "c + 1"}).project({"y": "y"}).read) == 1
    assert n_decoded(lambda: keyseat.project(scan, {"x": "b"})) == 1
    assert n_decoded(lambda: keyseat.join(scan, right, "a", columns=["b", "c_right"])) == 4
    assert n_decoded(lambda: keyseat.join_count(scan, right, "a")) == 2
    assert n_decoded(lambda: keyseat.join_count(scan, right, "a", where="left.b <= right.c")) == 4
    joined = scan.join(right, "a")
    assert n_decoded(joined.count) == 2
    assert n_decoded(joined.filter("b_right >= 0").project({"x": "c"}).read) == 4
    assert n_decoded(lambda: keyseat.group_by(joined, "b_right", {"n": "count(*)"})) == 3
    assert n_decoded(scan.join(joined, "a", "semi").count) == 3


@pytest.mark.parametrize("suffixes", [("_right", "_right"), ("_right", "_2"), ("_2", "_right")])
def test_right_sides_without_their_unread_columns_keep_all_names(suffixes):
    left, first, second = (
        pa.table({name: [1 if name == "k" else side + name] for name in names.split()})
        for side, names in (
            ("a", "k x y y_right"),
            ("b", "x_right y k x y_right z z_2 u"),
            ("c", "z k x_right x_2 y v u_right"),
        )
    )
    joined = keyseat.scan(left)
    for right, suffix in zip((first, second), suffixes, strict=True):
        joined = joined.join(keyseat.scan(right), "k", suffix=suffix, where="left.k = right.k")
    whole = joined.read().to_arrow()
    for name in whole.column_names:
        assert joined.project({name: name}).read().to_arrow() == whole.select([name])
        assert keyseat.group_by(joined, name, {}).to_arrow() == whole.select([name])
    with pytest.raises(keyseat.Error, match=r"absent.*\bv\b"):
        keyseat.group_by(joined, "absent", {})


def test_a_scan_on_the_right_names_each_column_as_among_all():
    left, right = (
        pa.table({name: [1 if name == "k" else side + name] for name in names.split()})
        for side, names in (("l", "k x y y_right"), ("r", "x_right y k x y_right z"))
    )
    whole = keyseat.join(left, right, "k").to_arrow()
    for name in whole.column_names:
        chosen = keyseat.scan(left).join(keyseat.scan(right), "k", columns=name)
        assert chosen.read().to_arrow() == whole.select([name])
    with pytest.raises(keyseat.Error, match=r"absent.*\bz\b"):
        keyseat.scan(left).join(keyseat.scan(right), "k", columns="absent")


def test_a_stream_is_read_a_few_batches_ahead_on_the_calling_thread():
    seen = []
    reader = reader_of(50, lambda _: seen.append(threading.get_ident()))
    scan = keyseat.scan(reader, threads=2).filter("k >= 0")
    assert scan.explain() == "Arrow stream\nfilter k >= 0\n"
    assert not seen
    for number, batch in enumerate(scan):
        assert rows_of(batch) == [(number,)] * 10
        assert len(seen) <= number + 2
    with pytest.raises(keyseat.Error, match="has been read"):
        scan.count()
    reader = reader_of(50, lambda _: seen.append(threading.get_ident()))
    assert keyseat.scan(reader, threads=3).filter("k < 5").count() == 50
    assert seen == [threading.get_ident()] * 100


def test_the_batches_before_a_failure_come_out():
    def fail_at_five(number):
        if number == 5:
            raise ValueError("the producer broke")

    for scan, message in [
        (keyseat.scan(reader_of(9, fail_at_five), threads=3).filter("k >= 0"), "producer broke"),
        (keyseat.scan(reader_of(9), threads=3).project({"q": "1 / (5 - k)"}), "division by zero"),
    ]:
        batches = []
        with pytest.raises(keyseat.Error, match=message):
            batches.extend(scan)
        assert len(batches) == 5


def test_a_stream_may_have_nulls_in_a_later_dictionary():
    chunks = [pa.DictionaryArray.from_arrays([0], pa.array([v], pa.string())) for v in ("a", None)]
    scan = keyseat.scan(pa.table({"d": pa.chunked_array(chunks)}))
    assert rows_of(scan.filter("d is null")) == [(None,)]
    assert rows_of(keyseat.scan(pl.Series("x", [1, None])).filter("x is null")) == [(None,)]


@pytest.mark.parametrize("index", [None, pd.RangeIndex(5, 9, name="id"), [9, 7, 8, 6]])
def test_pandas_metadata_is_as_for_whole_tables(index, tmp_path):
    frame = pd.DataFrame(
        {"k": [1, 2, 3, 4], "n": pd.array([1, None, 2**60 + 1, 4], "Int64")}, index
    )
    frame.to_parquet(tmp_path / "frame.parquet")
    right = pd.DataFrame({"k": [3, 2], "m": [2**60 + 1, 5], "s": pd.array(["a", None], "string")})
    for scan in (keyseat.scan(frame), keyseat.scan_parquet(tmp_path / "frame.parquet")):
        for ours, theirs in [
            (scan.filter("k > 1"), keyseat.filter(frame, "k > 1")),
            (scan.project({"x": "n"}), keyseat.project(frame, {"x": "n"})),
            (scan.join(right, "k", "left"), keyseat.join(frame, right, "k", "left")),
            (
                scan.join(right, "k", "left", columns=["s", "m"]),
                keyseat.join(frame, right, "k", "left").select(["s", "m"]),
            ),
        ]:
            pd.testing.assert_frame_equal(ours.read().to_pandas(), theirs.to_pandas())


def test_an_export_holds_no_text_that_an_input_slice_left_out():
    texts = [f"a secret of row {row:03}" for row in range(100)]
    views = pa.array(texts, pa.string_view())
    keys = pa.table({"k": range(10)})
    for column in (views, pa.array(texts).dictionary_encode()):
        part = pa.table({"k": range(100), "t": column})[:10]
        renamed = keyseat.project(part, {"k": "k", "t": "t"})
        for result in (
            keyseat.join(part, keys, "k"),
            keyseat.join(renamed, keys, "k"),
            keyseat.scan(part).join(keys, "k", "left"),
        ):
            (chunk,) = pa.table(result)["t"].chunks
            buffers = getattr(chunk, "dictionary", chunk).buffers()[1:]
            assert chunk.to_pylist() == texts[:10]
            assert all(b"row 010" not in buffer.to_pybytes() for buffer in buffers)


def test_a_built_ordered_dictionary_is_ranked_once():
    def n_sorted(batch_rows):
        left = pa.Table.from_batches(pa.table({"k": range(100)}).to_batches(batch_rows))
        order = pa.DictionaryArray.from_arrays(
            range(100), [f"v{i}" for i in range(100)], ordered=True
        )
        with keyseat.profile() as profile:
            scan = keyseat.scan(left).join(
                pa.table({"k": range(100), "o": order}), "k", where="o > 'v89'"
            )
            assert scan.count() == 10
        return sum(entry.rows for entry in profile.entries)

    assert n_sorted(2) < 2 * n_sorted(100)


def test_rows_without_a_partner_get_the_sources_dictionary():
    sizes = pa.DictionaryArray.from_arrays([0, 2, 1], ["low", "mid", "high"], ordered=True)
    scan = keyseat.scan(pa.table({"k": [1, 2, 3], "size": sizes})).join(
        RIGHT.select(["k"]), "k", "full"
    )
    assert bag_of(scan.filter("size > 'low'")) == {"(2, 'high', None)": 1, "(3, 'mid', 3)": 1}
    assert all(chunk.dictionary == sizes.dictionary for chunk in pa.table(scan)["size"].chunks)


def test_the_schema_shows_codes_that_the_built_side_widens():
    def chunk(first):
        entries = [str(number) for number in range(first, first + 100)]
        return pa.DictionaryArray.from_arrays(pa.array([0, 99], pa.int8()), entries, ordered=True)

    right = pa.table({"k": [1, 2, 3, 4], "o": pa.chunked_array([chunk(0), chunk(99)])})
    for side in (right, keyseat.scan(right)):
        scan = keyseat.scan(LEFT).join(side, "k")
        assert pa.schema(scan) == pa.table(scan.read()).schema
        assert sorted(pa.table(scan)["o"].to_pylist()) == ["0", "99", "99"]


def test_an_export_keeps_integers_exact_that_a_join_makes_null():
    right = pd.DataFrame({"k": [1], "m": [2**60 + 1]})
    scan = keyseat.scan(pd.DataFrame({"k": [1, 2]})).join(right, "k", "left")
    assert pd.DataFrame.from_arrow(scan)["m"].dropna().tolist() == [2**60 + 1]


def test_two_relations_of_one_connection_join():
    database = duckdb.connect()
    left, right = (database.sql(f"SELECT range AS k FROM range({n})") for n in (5000, 7))
    assert keyseat.scan(left).join(keyseat.scan(right), "k").count() == 7
    assert keyseat.scan(left).join(right, "k").count() == 7


def test_a_few_row_groups_are_built_rather_than_a_large_right_side():
    file = file_of(pa.table({"k": np.arange(600_000) * 7919}), row_group_size=1000)
    right = pa.table({"k": np.arange(1_000_000) * 7919})
    for left in (
        keyseat.scan_parquet(file, row_groups=[0]),
        keyseat.scan_parquet(file, where="k < 7919000"),
    ):
        assert keyseat.join_count(left, right, "k", memory_limit=4 << 20, threads=1) == 1000


def test_a_consumer_that_holds_the_gil_lets_workers_free_python_batches():
    def batches():
        for number in range(200):
            yield pa.record_batch({"k": np.full(5000, number)})

    reader = pa.RecordBatchReader.from_batches(pa.schema({"k": pa.int64()}), batches())
    capsule = keyseat.scan(reader, threads=3).filter("k < 0").__arrow_c_stream__()
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    stream = pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"arrow_array_stream")
    get_next = (ctypes.c_void_p * 2).from_address(stream)[1]
    array = (ctypes.c_void_p * 10)()
    assert ctypes.PYFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 2)(get_next)(stream, array) == 0
    assert array[8] is None  # its release, so the stream has ended
