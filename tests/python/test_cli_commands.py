"""The commands of `keyseat`: their usage, and their results beside DuckDB's."""

import random
import re
import shutil
from functools import partial

import duckdb
import numpy as np
import pyarrow as pa
import pytest

from cli_support import parse_csv, run, write_parquet

COMMANDS = ["plugins", "explain", "scan", "join", "group", "hash", "config"]


@pytest.fixture
def cli(keyseat_command, tmp_path):
    return partial(run, keyseat_command, cwd=tmp_path)


@pytest.fixture
def sides(tmp_path):
    """Two files with repeated and null keys of different widths, and a name in common."""
    rng = random.Random(1)

    def side(name, n, key, key_type):
        columns = {
            key: pa.array([rng.choice([None, *range(50)]) for _ in range(n)], key_type),
            "tag": [rng.choice([None, "a", "b", "longer than twelve bytes"]) for _ in range(n)],
            "row": range(n),
        }
        return write_parquet(tmp_path / name, columns, row_group_size=n // 3)

    return side("left.parquet", 9000, "k", pa.int32()), side("right.parquet", 500, "id", pa.int64())


def query(sql, *paths):
    rows = duckdb.execute(sql, [str(path) for path in paths]).fetchall()
    return sorted(["" if value is None else str(value) for value in row] for row in rows)


@pytest.mark.parametrize("command", COMMANDS)
def test_help(cli, command):
    assert re.search(rf"^  {command} ", cli("--help").stdout, re.MULTILINE)
    text = cli(command, "--help").stdout
    assert text.startswith(f"Usage: keyseat {command} ")
    assert f"Examples:\n  keyseat {command}" in text
    assert cli("help", command).stdout == cli("-h", command).stdout == text


def test_version(cli):
    assert re.fullmatch(r"keyseat \d+\.\d+\.\d+\n", cli("--version").stdout)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "Usage: keyseat COMMAND"),
        ("--profile", "no command"),
        ("merge", 'unknown command "merge"'),
        ("scan", "needs FILE"),
        ("join left.parquet right.parquet more", 'unexpected "more"'),
        ("scan left.parquet --col k", "did you mean --columns"),
        ("scan left.parquet --on k", "--on does not apply to scan"),
        ("scan left.parquet --limit", "--limit: 1 required N"),
        ("scan left.parquet --output= right.parquet", "--output needs a value"),
        ("scan left.parquet -o --count", "--output needs a value"),
        ("scan left.parquet --limit -1", "a whole number"),
        ("scan left.parquet --limit 1 --limit 2", "received 2"),
        ("scan left.parquet --count=yes", "count was given a disallowed"),
        ("--colour scan left.parquet", "unknown flag --colour"),
        ("config", "--plugin-flags"),
        ("config --plugin-flags --host-flags", "excludes"),
        ("config more", 'unexpected "more"'),
        ("scan left.parquet --count -o out.csv", "excludes"),
        ("scan left.parquet --columns k,,row", "commas"),
        ("scan left.parquet --columns k,k", "twice"),
        ("scan left.parquet --threads many", "0 to 1024"),
        ("scan left.parquet --memory-limit 5X", "a size"),
        ("scan left.parquet --device tpu", "cpu, cuda"),
        ("scan left.parquet --option simd", "KEY=VALUE"),
        ("scan left.parquet --escape-formulas", "requires --output"),
        ("join left.parquet right.parquet", "--on"),
        ("join left.parquet right.parquet --on k=", "LEFT=RIGHT"),
        ("join left.parquet right.parquet --on k=id --how sideways", "sideways"),
        ("explain hash (int65)", "int65"),
        ("explain hash (int64) --columns k", "no file"),
    ],
)
@pytest.mark.usefixtures("sides")
def test_usage_errors(cli, line, cause):
    done = cli(*line.split(), status=2)
    assert cause in done.stderr
    assert "--help" in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("scan absent.parquet", "absent.parquet"),
        ("scan left.parquet --columns absent", "absent"),
        ("scan left.parquet --device cuda", "cuda"),
        ("scan left.parquet --memory-limit 1K -o -", "--memory-limit is 1K"),
        ("scan left.parquet --option colour=red", "colour"),
        ("scan left.parquet --plugin absent", "cpu_join"),
        ("plugins --plugin-path absent.so", "absent.so"),
        ("plugins --plugin-path left.parquet", "left.parquet"),
        ("hash left.parquet --algorithm absent", "absent"),
        ("join left.parquet right.parquet --on absent=id", "absent"),
        ("join left.parquet right.parquet --on k=id --columns absent", "absent"),
        ("join left.parquet right.parquet --on k=tag --count", "int32.*utf8"),
        ("join left.parquet right.parquet --on k=id --how semi --columns id", "id"),
        ("join left.parquet right.parquet --on k=id --plugin cpu_hash", "cpu_hash"),
    ],
)
@pytest.mark.usefixtures("sides")
def test_failures_name_their_cause(cli, line, cause, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    done = cli(*line.split(), status=1)
    assert re.match(f"keyseat: .*{cause}", done.stderr, re.DOTALL | re.IGNORECASE), done.stderr
    assert done.stdout == ""


def test_flags_come_anywhere(cli, sides, tmp_path):
    expected = cli("scan", sides[0], "--columns", "row,k", "--limit", 3).stdout
    shutil.copy(sides[0], tmp_path / "-odd")
    words = ["--limit=3", "--columns", "row", "scan", "--columns=k", "--", "-odd"]
    assert cli(*words).stdout == expected


@pytest.mark.parametrize("name", ["[l]eft.parque[t]", "check", "help", "++", "a=", "--"])
def test_an_operand_is_taken_as_it_is(cli, sides, tmp_path, name):
    if "[" not in name:
        shutil.copy(sides[0], tmp_path / name)
    words = ["--", name] if name == "--" else [name]
    assert cli("scan", "--count", *words).stdout == "9000\n"


def test_a_short_flag_takes_its_value_after_an_equals_sign(cli, sides, tmp_path):
    cli("scan", sides[0], "-o=out.csv")
    assert (tmp_path / "out.csv").exists()


def test_names_may_hold_separators(cli, tmp_path):
    path = write_parquet(tmp_path / "f.parquet", {"a,b": [1], "c=d": [1], "e\\": [2]})
    words = ["--on", r"a\,b=c\=d", "--columns", r"e\\,a\,b", "-o", "-"]
    assert parse_csv(cli("join", path, path, *words).stdout) == [["e\\", "a,b"], ["2", "1"]]


def test_plugins(cli, build_folder):
    names = {line.split()[0] for line in cli("plugins").stdout.splitlines()[2:]}
    assert names >= {"reference", "cpu_hash", "cpu_equal", "cpu_join", "cpu_decode", "cpu_copy"}
    kernels = cli("plugins", "cpu_join", "--plugin-path", build_folder / "plugins/cpu_join.so")
    assert re.search(r"cpu_join\.so\n.* join +cpu +\(", kernels.stdout, re.DOTALL)
    assert kernels.stdout in cli("plugins", "--kernels").stdout


def test_explain(cli, sides):
    text = cli("explain", "join", "(int32?)", "(int64?)").stdout
    assert "cpu_join" in text
    assert "reference" in text
    from_files = cli("explain", "join", *sides, "--on", "k=id").stdout
    assert from_files.splitlines()[1:] == text.splitlines()[1:]
    assert cli("explain", "join", "(int32?)", "(int64?)", "--plugin", "reference").stdout != text
    assert "colour" in cli("explain", "hash", "(int64)", "--option", "colour=red").stdout
    assert "utf8_view?" in cli("explain", "equal", sides[0], "--columns", "tag").stdout


def test_scan(cli, sides):
    assert cli("scan", sides[0], "--count").stdout == "9000\n"
    schema = [line.split() for line in cli("scan", sides[0], "--schema").stdout.splitlines()[2:]]
    assert schema == [["k", "int32?"], ["tag", "utf8_view?"], ["row", "int64?"]]
    rows = parse_csv(cli("scan", sides[0], "--columns", "row", "--limit", 4000, "-o", "-").stdout)
    assert rows == [["row"]] + [[str(row)] for row in range(4000)]


@pytest.mark.parametrize(
    "flags",
    ["--threads 1", "--threads 3 --strings offsets", "--strings dictionary", "--plugin reference"],
)
def test_join_agrees_with_duckdb(cli, sides, flags):
    source = "from read_parquet(?) l join read_parquet(?) r on k = id and l.tag = r.tag"
    expected = query(f"select l.*, id, r.row {source}", *sides)
    words = ["join", *sides, "--on", "k=id", "--on", "tag", *flags.split()]
    header, *rows = parse_csv(cli(*words, "-o", "-").stdout)
    assert header == ["k", "tag", "row", "id", "row_right"]
    assert sorted(rows) == expected
    assert cli(*words, "--count").stdout == f"{len(expected)}\n"
    assert cli(*words).stdout.endswith(f"{len(expected):,} rows (10 shown), 5 columns\n")


@pytest.mark.parametrize(
    ("how", "header", "sql"),
    [
        ("left", "k,v,v_right", "select l.*, r.v from l left join r using (k)"),
        ("right", "k,v,v_right", "select r.k, l.v, r.v from l right join r using (k)"),
        ("full", "k,v,k_right,v_right", "select l.*, r.* from l full join r on l.k = r.k"),
        ("semi", "k,v", "select * from l semi join r using (k)"),
        ("anti", "k,v", "select * from l anti join r using (k)"),
        ("not_in", "k,v", "select * from l where k not in (select k from r)"),
        ("mark", "k,v,mark", "select *, (k in (select k from r))::text from l"),
    ],
)
def test_kinds_agree_with_duckdb(cli, tmp_path, how, header, sql):
    left = {"k": [None, *range(40)], "v": [f"left row number {i}" for i in range(41)]}
    right = {"k": [*range(20, 60), 25], "v": [f"right row number {i}" for i in range(41)]}
    paths = [
        write_parquet(tmp_path / name, columns, row_group_size=16)
        for name, columns in (("l.parquet", left), ("r.parquet", right))
    ]
    tables = "with l as (from read_parquet(?)), r as (from read_parquet(?)) "
    expected = query(tables + sql, *paths)
    words = ["join", *paths, "--on", "k", "--how", how]
    for flags in ([], ["--columns", header]):
        names, *rows = parse_csv(cli(*words, *flags, "-o", "-").stdout)
        assert (",".join(names), sorted(rows)) == (header, expected)
    assert cli(*words, "--count").stdout == f"{len(expected)}\n"
    assert f"\n{len(expected)} rows (10 shown)" in cli(*words).stdout


def test_join_chooses_columns(cli, sides):
    source = "from read_parquet(?) l join read_parquet(?) r on k = id"
    words = ["join", *sides, "--on", "k=id", "--columns", "tag_right,row,id", "-o", "-"]
    header, *rows = parse_csv(cli(*words).stdout)
    assert header == ["tag_right", "row", "id"]
    assert sorted(rows) == query(f"select r.tag, l.row, id {source}", *sides)


@pytest.mark.parametrize("how", ["inner", "right", "full", "mark"])
def test_join_names_each_column_as_among_all(cli, tmp_path, how):
    names = [["k", "x", "mark", "x_right", "y"], ["x_right", "y", "k", "x", "mark_right", "z"]]
    paths = [
        write_parquet(
            tmp_path / side, {name: [1 if name == "k" else f"{side}.{name}"] for name in own}
        )
        for side, own in zip("lr", names, strict=True)
    ]
    words = ["join", *paths, "--on", "k", "--how", how, "-o", "-"]
    header, row = parse_csv(cli(*words).stdout)
    whole = dict(zip(header, row, strict=True))
    assert len(whole) == len(header)
    for chosen in [header, header[::-1], *([name] for name in header)]:
        output = cli(*words, "--columns", ",".join(chosen)).stdout
        assert parse_csv(output) == [chosen, [whole[name] for name in chosen]]
    for absent in {"z_right", "k_right", "y_right_right"} - set(header):
        assert absent in cli(*words, "--columns", absent, status=1).stderr


def test_join_passes_over_columns_that_it_does_not_need(cli, tmp_path):
    path = write_parquet(tmp_path / "f.parquet", {"k": [1, 2], "nested": [[1], [2]]})
    assert cli("join", path, path, "--on", "k", "--count").stdout == "2\n"
    assert "2 rows" in cli("join", path, path, "--on", "k", "--columns", "k").stdout
    assert "nested_right" in cli("join", path, path, "--on", "k").stdout


def test_join_needs_no_type_for_a_column_that_it_passes_over(cli, tmp_path):
    (tmp_path / "left").mkdir()
    for key, value in enumerate([1, "text"]):
        write_parquet(tmp_path / "left" / str(key), {"k": [key], "v": [value], "w": [key]})
    write_parquet(tmp_path / "right", {"k": [0, 1], "v": [5, 6]})
    words = ["join", "left", "right", "--on", "k", "--where", "w > 0"]
    assert '"v"' in cli(*words, status=1).stderr
    assert cli(*words, "--count").stdout == "1\n"
    assert cli(*words, "--columns", "v_right", "-o", "-").stdout == "v_right\r\n6\r\n"


@pytest.mark.parametrize("flags", ["--count", "--limit 1", "-o -"])
def test_join_streams_its_left_file(cli, tmp_path, flags):
    keys = np.arange(3_000_000) % 1000
    write_parquet(tmp_path / "left", {"k": keys}, row_group_size=50_000)
    write_parquet(tmp_path / "right", {"k": range(1, 1000)})
    words = ["join", "left", "right", "--on=k", "--how=anti", "--threads=2", "--memory-limit=8M"]
    text = cli(*words, *flags.split()).stdout
    assert text == "3000\n" or "3,000 rows" in text or text == "k\r\n" + "0\r\n" * 3000


def test_the_right_keys_filter_the_left_file(cli, tmp_path):
    write_parquet(tmp_path / "left", {"k": range(1000)}, row_group_size=100)
    write_parquet(tmp_path / "right", {"k": [510, 520]})
    done = cli("join", "left", "right", "--on=k", "-o", "-", "--profile")
    assert done.stdout == "k\r\n510\r\n520\r\n"
    assert re.search(r" 900 +skip +statistics", done.stderr), done.stderr


def test_preview_of_a_huge_join_needs_little_memory(cli, tmp_path):
    path = write_parquet(tmp_path / "f.parquet", {"k": [7] * 46_341})
    text = cli("join", path, path, "--on", "k", "--memory-limit", "32M").stdout
    assert "2,147,488,281 rows (10 shown)" in text


def test_empty_results_keep_their_header(cli, sides, tmp_path):
    path = write_parquet(tmp_path / "empty.parquet", {"k": pa.array([], pa.int8())})
    assert cli("scan", path, "-o", "-").stdout == "k\r\n"
    assert cli("hash", path, "-o", "-").stdout == "hash\r\n"
    assert cli("join", path, sides[0], "--on", "k", "-o", "-").stdout == "k,tag,row\r\n"
    assert cli("join", sides[0], path, "--on", "k").stdout.endswith("\n0 rows, 3 columns\n")


def test_lineitem_self_join(cli, shared_data):
    path = shared_data / "real" / "lineitem-top10000.gzip.parquet"
    sql = "select count(*) from read_parquet(?) l join read_parquet(?) r"
    [[expected]] = query(sql + " on l.l_partkey = r.l_suppkey", path, path)
    words = ["join", path, path, "--on", "l_partkey=l_suppkey", "--count", "--profile"]
    tuned = cli(*words)
    assert tuned.stdout == f"{expected}\n"
    assert "cpu_decode" in tuned.stderr
    assert "cpu_join" in tuned.stderr
    plain = cli(*words, "--plugin", "reference")
    assert plain.stdout == tuned.stdout
    assert "reference" in plain.stderr
    assert "cpu_" not in plain.stderr.replace("cpu_codecs", "")  # reference has no codecs


def test_hash_follows_the_keys(cli, sides):
    def hashes(path, key, *flags):
        words = ["hash", path, "--columns", f"{key},tag", "--with-keys", "-o", "-", *flags]
        header, *rows = parse_csv(cli(*words).stdout)
        assert header == [key, "tag", "hash"]
        return rows

    left = hashes(sides[0], "k")
    assert len(left) == 9000
    assert hashes(sides[0], "k", "--plugin", "reference", "--algorithm", "keyseat1") == left
    rows = {tuple(row) for row in left + hashes(sides[1], "id", "--strings", "dictionary")}
    assert len(rows) == len({row[:2] for row in rows}) == len({row[2] for row in rows})
