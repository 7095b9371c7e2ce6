"""TPC-H query 3 at a tiny scale: the demo, and the example in C++."""

import re
import runpy
import subprocess
import sys

import duckdb
import pytest

import keyseat


@pytest.fixture(scope="module")
def demo(repository):
    return repository / "hosts" / "examples" / "demo.py"


def test_generates_once_runs_the_query_and_agrees_with_duckdb(demo, tmp_path):
    command = [sys.executable, demo, "--scale=0.001", f"--data={tmp_path}"]
    first, second = (subprocess.check_output(command, text=True) for _ in range(2))
    for expected in ("cpu_decode", "inner join on", "aggregate", "164224.9253", "DuckDB agrees"):
        assert expected in first
        assert expected in second
    assert re.search(r"Keyseat +[\d.,]+ ms\n +DuckDB +[\d.,]+ ms", first)
    assert "Generating" in first
    assert "Generating" not in second
    assert [path.name for path in tmp_path.iterdir()] == ["scale-0.001"]


def test_notices_a_wrong_answer(demo, tmp_path, monkeypatch, capsys):
    top_k = keyseat.top_k
    monkeypatch.setattr(keyseat, "top_k", lambda data, by, k, **_: top_k(data, by, k))
    monkeypatch.setattr(sys, "argv", ["demo.py", "--scale=0.001", f"--data={tmp_path}"])
    assert runpy.run_path(str(demo))["main"]() == 1
    assert capsys.readouterr().err.startswith("The answer DIFFERS from DuckDB's")


def test_the_query_in_cpp_agrees_with_duckdb(demo, build_folder, tmp_path):
    names = runpy.run_path(str(demo))
    folder = names["generate"](tmp_path, 0.01, names["QUERY_TABLES"])
    database = duckdb.connect()
    for path in folder.iterdir():
        database.read_parquet(str(path)).create_view(path.stem)
    expected = [" ".join(map(str, row)) for row in database.sql(names["SQL"]).fetchall()]
    assert len(expected) == 10

    program = build_folder / "hosts" / "examples" / "tpch_query"
    assert subprocess.check_output([program, folder], text=True).splitlines() == expected
    failed = subprocess.run([program, tmp_path], capture_output=True, text=True, check=False)
    assert failed.returncode == 1
    assert "customer.parquet" in failed.stderr
