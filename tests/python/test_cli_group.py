"""`keyseat group`, beside DuckDB."""

import random
import re
from functools import partial

import duckdb
import numpy as np
import pyarrow as pa
import pytest

from cli_support import parse_csv, run, write_parquet


@pytest.fixture
def cli(keyseat_command, tmp_path):
    return partial(run, keyseat_command, "group", cwd=tmp_path)


@pytest.fixture
def rows(tmp_path):
    """Also as the files a and b, in row groups of 1,000."""
    rng, n_rows = random.Random(1), 6000
    table = pa.table(
        {
            "k": pa.array(rng.choices([None, *range(20)], k=n_rows), pa.int32()),
            "tag": rng.choices([None, "a", "(b, c)=", "longer than twelve bytes"], k=n_rows),
            "x": rng.choices([None, *range(-50, 50)], k=n_rows),
            "row": range(n_rows),
        }
    )
    for name, half in (("a", table[:3000]), ("b", table[3000:])):
        write_parquet(tmp_path / name, half, row_group_size=1000)
    return table


def query(table, sql):
    with duckdb.connect() as database:
        database.register("t", table)
        found = database.sql(sql).fetchall()
    return sorted(["" if value is None else str(value) for value in row] for row in found)


def result(done):
    header, *lines = parse_csv(done.stdout)
    return header, sorted(lines)


@pytest.mark.parametrize(
    "flags",
    ["--threads 1", "--threads 3 --strings offsets", "--strings dictionary", "--plugin reference"],
)
def test_agrees_with_duckdb(cli, rows, flags):
    texts = ["sum(x * 2)", "count(*)", "count(x)", "count(distinct x)", "min(x)", "max(tag)"]
    words = ["a", "b", "--by", "tag,k", "--where", "row % 7 <> 0", *flags.split()]
    aggregates = [f"--agg=n{number}={text}" for number, text in enumerate(texts)]
    expected = query(
        rows, f"select tag, k, {', '.join(texts)} from t where row % 7 <> 0 group by all"
    )
    header = ["tag", "k", *(f"n{number}" for number in range(len(texts)))]
    assert result(cli(*words, *aggregates, "-o", "-")) == (header, expected)
    assert cli(*words, *aggregates).stdout.endswith(f"{len(expected)} rows (10 shown), 8 columns\n")
    assert cli(*words, "--count").stdout == f"{len(expected)}\n"


def test_keys_alone_give_the_distinct_keys(cli, rows):
    expected = query(rows, "select distinct k, tag from t")
    assert result(cli("a", "b", "--by=k", "--by=tag", "-o", "-")) == (["k", "tag"], expected)
    _, some = result(cli("a", "b", "--by=k,tag", "--limit=3", "-o", "-"))
    assert len(some) == 3
    assert all(line in expected for line in some)


@pytest.mark.usefixtures("rows")
def test_no_keys_give_one_row(cli):
    def line(*words):
        return cli("a", "b", *words, "-o", "-").stdout.splitlines()[1:]

    assert line("--agg", "count(*)") == ["6000"]
    assert line("--agg", "count(*),min(row)", "--row-groups", "2-3") == ["2000,2000"]
    assert line("--agg", "count(*),sum(x)", "--where", "row < 0") == ["0,"]
    assert line("--agg", "count(*)", "--where", "row < 0", "--by", "k") == []


def test_an_expression_may_hold_the_separators(cli, rows):
    texts = [
        "sum(case when k = 1 then x else 0 end)",
        "count(case when tag in ('(b, c)=', ')', '\\') then 1 end)",
        'max(coalesce("x", 0))',
    ]
    expected = query(rows, f"select {', '.join(texts)} from t")
    assert result(cli("a", "b", "--agg", ", ".join(texts), "-o", "-")) == (texts, expected)
    named = f"it's (a, b) = {texts[0]},x\\=\\,y={texts[1]},{texts[2]}"
    names = ["it's (a, b)", "x=,y", texts[2]]
    assert result(cli("a", "b", "--agg", named, "-o", "-")) == (names, expected)


def test_reads_folder_values_and_only_the_columns_that_it_needs(cli, tmp_path):
    for year, value in ((2023, 1), (2024, "text")):
        (folder := tmp_path / "all" / f"year={year}").mkdir(parents=True)
        write_parquet(folder / "part", {"a,b": [1, 1], "mixed": [value] * 2, "v": [year, 1]})
    done = cli("all", "--by", r"year,a\,b", "--agg", "sum(v)", "-o", "-")
    assert result(done)[1] == [["2023", "1", "2024"], ["2024", "1", "2025"]]


def test_memory_follows_the_groups(cli, tmp_path):
    numbers = np.arange(3_000_000)
    write_parquet(tmp_path / "f", {"few": numbers % 3, "many": numbers}, row_group_size=50_000)
    words = ["f", "--agg", "max(many)", "--threads=2", "--memory-limit=12M", "-o", "-"]
    assert result(cli(*words, "--by=few"))[1] == [[str(n), str(2_999_997 + n)] for n in range(3)]
    failed = cli(*words, "--by=many", status=1)
    assert (failed.stdout, "--memory-limit is 12M" in failed.stderr) == ("", True)


def test_writes_groups_of_many_batches(cli, tmp_path):
    write_parquet(tmp_path / "f", {"k": np.arange(600_000) // 2})
    cli("f", "--by", "k", "--agg", "n=count(*)", "-o", "out.csv")
    header, *lines = (tmp_path / "out.csv").read_text().splitlines()
    assert (header, sorted(lines)) == ("k,n", sorted(f"{key},2" for key in range(300_000)))


def test_a_total_that_does_not_fit_leaves_no_file(cli, tmp_path):
    write_parquet(tmp_path / "f", {"x": [2**63 - 1, 1]})
    assert "total" in cli("f", "--agg", "total=sum(x)", "-o", "out.csv", status=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["f"]


@pytest.mark.usefixtures("rows")
def test_the_profile_shows_the_kernels_and_the_skipped_rows(cli):
    words = ["a", "b", "--by=k", "--agg=sum(x)", "--where=row >= 5000", "--profile"]
    profile = cli(*words, "--plugin=reference").stderr
    for entry in (r"group .* reference", r"aggregate .* reference", r"5000 +skip +statistics"):
        assert re.search(entry, profile), profile


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ([], 2, "--by or --agg"),
        (["--by=k,k"], 2, '--by names "k" twice'),
        (["--by=k", "--agg=k=sum(x)"], 2, 'second column the name "k"'),
        (["--agg=sum(x)", "--agg=sum(x)"], 2, r'second column the name "sum\(x\)"'),
        (["--agg==sum(x)"], 2, "NAME=AGGREGATE"),
        (["--agg=a=b=sum(x)"], 2, "NAME=AGGREGATE"),
        (["--agg=sum(x),"], 2, "NAME=AGGREGATE"),
        (["--agg=total=sum(x"], 2, '"total": .* expected'),
        (["--agg=x"], 2, "aggregate"),
        (["--by=k", "--where=x >"], 2, "expression"),
        (["--by=k", "--agg=sum(x)", "--count"], 2, "excludes"),
        (["--by=k", "--columns=k"], 2, "--columns does not apply to group"),
        (["--by=absent"], 1, "absent"),
        (["--agg=sum(absent)"], 1, "absent"),
        (["--agg=mode(x)"], 1, "mode"),
        (["--agg=sum(tag)"], 1, "sum"),
        (["--by=k", "--option=colour=red"], 1, "colour"),
        (["--by=k", "--plugin=cpu_hash"], 1, "cpu_hash"),
    ],
)
@pytest.mark.usefixtures("rows")
def test_errors_name_their_cause(cli, words, status, cause):
    done = cli("a", *words, status=status)
    assert re.search(cause, done.stderr), done.stderr
    assert done.stdout == ""
