"""Tables on a GPU, from Python and from the command."""

import os

import pyarrow as pa
import pytest

import keyseat
from arrow_samples import LENGTH, SAMPLES, type_name
from cli_support import parse_csv, run, write_parquet

pytestmark = pytest.mark.usefixtures("cuda")

N = 700
WHOLE = pa.table(
    {
        "k": [None if i % 11 == 0 else i * 7 % 50 for i in range(N)],
        "s": pa.array([None if i % 7 == 0 else "text " * (i % 6) for i in range(N)], "string_view"),
        "d": pa.array([f"d{i % 9}" for i in range(N)]).dictionary_encode(),
        "x": [i / 3 for i in range(N)],
    }
)
TABLE = pa.concat_tables([WHOLE[:3], WHOLE[3:301], WHOLE[301:]])
ROWS = pa.chunked_array([[5, None, 699], list(range(0, N, 3))], pa.int16())[1:]
MASK = pa.array([None if i % 13 == 0 else i % 3 == 0 for i in range(N)])
MAP = pa.array([i * i % 5 for i in range(N)])

CALLS = {
    "hash": lambda **how: keyseat.hash(TABLE, **how),
    "iceberg": lambda **how: keyseat.hash(TABLE["k"], "iceberg_murmur3", **how),
    "equal": lambda **how: keyseat.equal(TABLE[30:], WHOLE[:-30], nulls_equal=True, **how),
    "take": lambda **how: keyseat.take(TABLE, ROWS, **how),
    "take nothing": lambda **how: keyseat.take(TABLE[:0], pa.array([None], pa.int8()), **how),
    "filter": lambda **how: keyseat.filter(TABLE, MASK, **how),
    "scatter": lambda **how: keyseat.scatter(TABLE, ROWS, WHOLE[: len(ROWS)], **how),
    "concatenate": lambda **how: keyseat.concatenate([TABLE, WHOLE[9:20]], **how),
    "detach": lambda **how: keyseat.detach(TABLE[200:400], **how),
    "partition": lambda **how: keyseat.partition(TABLE, ["k", "s"], 4, **how),
    "partition_by_map": lambda **how: keyseat.partition_by_map(TABLE, MAP, 5, **how),
    "partition_numbers": lambda **how: keyseat.partition_numbers(TABLE, 7, **how),
    "sort": lambda **how: keyseat.sort_indices(TABLE, ["d", "k"], descending=True, **how),
    "search": lambda **how: keyseat.search_sorted(TABLE["x"], ROWS.cast(pa.float64()), **how),
}


def values(result, device):
    if isinstance(result, list):
        return [values(part, device) for part in result]
    assert result.device == device
    table = pa.table(result.to_table() if isinstance(result, keyseat.Column) else result)
    table.validate(full=True)
    return table.schema, table.to_pydict()


@pytest.mark.parametrize("array", SAMPLES, ids=type_name)
def test_every_type_goes_up_and_comes_down(array):
    table = pa.table({"a": pa.chunked_array([array[3:], array[:0], array[9:10], array])})
    uploaded = keyseat.upload(table.replace_schema_metadata({"key": "value"}))
    assert (uploaded.device, uploaded.to_host().device) == ("cuda", "cpu")
    assert pa.table(uploaded).schema.metadata == {b"key": b"value"}
    for first, length in ((0, len(table)), (5, LENGTH + 9), (18, 1), (4, 0)):
        part, expected = uploaded.slice(first, length), table.slice(first, length)
        shared, compact = pa.table(part.share_text()), pa.table(part)
        for result in (shared, compact):
            result.validate(full=True)
        assert shared.equals(expected)
        assert compact.to_pylist() == expected.to_pylist()  # its dictionaries are pruned


def test_a_buffer_too_large_to_pack_travels_alone():
    table = pa.table({"large": pa.array(range(100_000)), "small": pa.array([True] * 100_000)})[1:]
    assert pa.table(keyseat.upload(table)) == table


@pytest.mark.parametrize("name", CALLS)
def test_a_call_agrees_with_the_reference(name):
    expected = values(CALLS[name](plugin="reference"), "cpu")
    assert values(CALLS[name](device="cuda"), "cuda") == expected


def test_counts_nulls():
    assert keyseat.null_count(TABLE, device="cuda") == [column.null_count for column in TABLE]


def moves(profile):
    return {
        entry.operation: entry.calls
        for entry in profile.entries
        if entry.operation in ("upload", "download")
    }


def test_chained_calls_move_nothing():
    with keyseat.profile() as profile:
        table = keyseat.upload(TABLE)
        order = keyseat.sort_indices(table, "x", descending=True, device="cuda")
        hashes = keyseat.hash(keyseat.take(table, order, device="cuda"), device="cuda")
        assert moves(profile) == {"upload": 1}
        assert all(entry.plugin.startswith("cuda") for entry in profile.entries)
        result = pa.chunked_array(hashes)
    assert moves(profile) == {"upload": 1, "download": 1}
    assert result.to_pylist() == pa.chunked_array(keyseat.hash(TABLE)).to_pylist()[::-1]
    assert "700 rows on cuda" in repr(hashes)
    assert repr(hashes).replace(" on cuda", "") == repr(hashes.to_host())


class Foreign:
    """Another library's data on the GPU."""

    def __init__(self, data):
        self.__arrow_c_device_stream__ = data.__arrow_c_device_stream__


def test_a_column_is_exported_on_the_device_as_itself():
    taken = keyseat.table(Foreign(keyseat.upload(TABLE).column("s")))
    assert taken.device == "cuda"
    assert pa.table(taken) == TABLE.select(["s"])


@pytest.mark.parametrize("make", [Foreign, keyseat.table])
def test_device_data_is_used_in_place_or_downloaded(make):
    expected = values(keyseat.hash(TABLE), "cpu")
    data = make(keyseat.upload(TABLE))
    for device, moved in (("cuda", {}), ("cpu", {"download": 1})):
        with keyseat.profile() as profile:
            hashes = keyseat.hash(data, device=device)
        assert moves(profile) == moved
        assert values(hashes, device) == expected


def test_the_memory_limit_covers_uploads_and_results_together():
    column = pa.array(range(10_000))
    assert len(keyseat.hash(column, device="cuda", memory_limit=170_000)) == len(column)
    for limit in (70_000, 150_000):
        with pytest.raises(keyseat.Error, match="out of device memory") as raised:
            keyseat.hash(column, device="cuda", memory_limit=limit)
        assert raised.value.code == "out of memory"


def test_a_pinned_plugin_must_be_for_the_device():
    assert keyseat.hash(TABLE, device="cuda", plugin="cuda_hash").device == "cuda"
    assert keyseat.join_count(TABLE, TABLE, "x", device="cuda", plugin="cuda_join") == N
    with pytest.raises(keyseat.Error, match="cpu_hash"):
        keyseat.hash(TABLE, device="cuda", plugin="cpu_hash")


def test_explain_moves_nothing():
    with keyseat.profile() as profile:
        assert "cuda_hash" in keyseat.explain("hash", TABLE, device="cuda")
    assert moves(profile) == {}
    assert "cuda_copy" in [plugin.name for plugin in keyseat.plugins(device="cuda")]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    left = {"k": WHOLE["k"], "s": WHOLE["s"].cast(pa.string()), "x": WHOLE["x"]}
    write_parquet(folder / "left.parquet", left, row_group_size=300)
    write_parquet(folder / "right.parquet", {"k": [7, 7, 14, 99], "y": [9.0, 99.0, 50.0, 1.0]})
    return folder


def test_a_scan_yields_device_batches_and_streams_host_ones(files):
    scan = keyseat.scan_parquet(files / "left.parquet", device="cuda")
    assert {batch.device for batch in scan} == {"cuda"}
    assert pa.table(scan) == pa.table(keyseat.read_parquet(files / "left.parquet"))


@pytest.mark.parametrize(
    "line",
    [
        "scan left.parquet",
        "scan left.parquet --columns k --statistics",
        "hash left.parquet --with-keys",
        "join left.parquet right.parquet --on k",
        "join left.parquet right.parquet --on k --how full --where left.x>right.y",
        "join left.parquet right.parquet --on k --how mark",
        "group left.parquet --by s --agg count(*),max(k) --where k>3",
    ],
)
def test_the_command_writes_the_same_rows(keyseat_command, cuda, files, line):
    def rows(*flags):
        done = run(keyseat_command, *line.split(), "-o", "-", *flags, cwd=files)
        return sorted(parse_csv(done.stdout))

    assert rows(*cuda) == rows()


def test_the_command_counts_previews_and_profiles(keyseat_command, cuda, files):
    join = [keyseat_command, "join", files / "left.parquet", files / "right.parquet", "--on", "k"]
    count = run(*join, "--count").stdout
    assert run(*join, "--count", *cuda).stdout == count
    preview = run(*join, "--profile", *cuda)
    assert f"{count.strip()} rows (10 shown)" in preview.stdout
    assert "cuda_join" in preview.stderr
    assert "download" in preview.stderr
    assert "cpu_join" not in preview.stderr


@pytest.mark.skipif(os.environ.get("KEYSEAT_TEST_GPU") == "1", reason="this machine has a driver")
def test_without_a_driver_the_command_describes_but_does_not_run(keyseat_command, cuda, files):
    def cli(*words, status=0):
        environment = os.environ | {"KEYSEAT_EMULATOR_MACHINE": "no_driver"}
        return run(keyseat_command, *words, *cuda, status=status, env=environment)

    assert "cuda_join" in cli("plugins").stdout
    assert "cuda_hash" in cli("explain", "hash", files / "left.parquet").stdout
    failed = cli("hash", files / "left.parquet", status=1)
    assert "no CUDA driver" in failed.stderr
    assert failed.stdout == ""
