"""The comparisons with other engines: that they run and report, not how fast."""

import os
import re
import runpy
import subprocess
import sys

import pytest


@pytest.fixture
def peers(repository, monkeypatch):
    folder = repository / "bench" / "peers"
    monkeypatch.syspath_prepend(folder)
    return folder


def test_prints_a_table_for_each_suite(peers):
    cases = "int64 scrambled nulls 1kx1k|hash strings 100k|gather .* 100k"
    command = [sys.executable, peers, "--threads=2", "--repeats=1", f"--filter={cases}"]
    output = subprocess.check_output(command, text=True)
    assert output.startswith("## 2 threads")
    rows = re.findall(r"^\| (\w+) .* \| [\d.]+x \|$", output, re.MULTILINE)
    assert rows == ["inner", "hash", "gather"]
    assert output.count("geometric mean") == 3


@pytest.mark.parametrize("threads", [1, 2])
def test_the_tpch_queries_agree_with_duckdb(peers, repository, tmp_path, threads):
    import queries

    demo = runpy.run_path(str(repository / "hosts" / "examples" / "demo.py"))
    folder = demo["generate"](tmp_path, 0.01, queries.TABLES)
    for number in queries.QUERIES:
        comparison = queries.comparison(number, folder, threads)
        answer = comparison.keyseat()
        assert len(answer) != 0
        for _, peer in comparison.peers:
            assert comparison.agree(comparison.digest(answer), comparison.digest(peer())), number


def test_does_not_time_results_that_differ(peers):
    from harness import Case, Comparison, run_case

    comparison = Comparison(lambda: 1, [("DuckDB", lambda: 1), ("Polars", lambda: 2)], int.__eq__)
    outcome = run_case(Case("suite", "case", lambda _: comparison), threads=1, repeats=1)
    assert (outcome.failed, outcome.timings) == (True, {})
    assert outcome.note == "the result differs from Polars"


@pytest.mark.parametrize(("peer_seconds", "verdict"), [(4.1, "met"), (3.9, "MISSED")])
def test_holds_the_bar_against_the_fastest_peer(peers, capsys, peer_seconds, verdict):
    import joins
    import report
    import tables
    from harness import Outcome, Timing

    (case,) = (case for case in joins.cases() if case.name == "inner int64 scrambled 10Mx100k")
    seconds = {"Keyseat": 1, "DuckDB": 9, "Polars": peer_seconds}
    outcome = Outcome(case, {name: Timing(median, 0) for name, median in seconds.items()})
    assert report.show([outcome], tables.BARS, 1, 1)
    text = capsys.readouterr().out
    assert f"is **{verdict}** in the 1 timed here: mean {peer_seconds:.2f}x" in text


def test_an_optional_peer_has_its_own_ratio_and_is_never_the_fastest(peers, capsys, monkeypatch):
    import joins
    import report
    import tables
    from harness import Outcome, Timing

    monkeypatch.setattr(report, "version", lambda package: "1.0")
    (case,) = (case for case in joins.cases() if case.name == "matching urls 2Mx400k")
    seconds = {"Keyseat": 1, "DuckDB": 4, "Hyper": 1.5}
    outcome = Outcome(case, {name: Timing(median, 0) for name, median in seconds.items()})
    assert report.show([outcome], tables.BARS, 1, 1)
    usual, optional = capsys.readouterr().out.split("Against the optional peers")
    assert "| case | Keyseat | DuckDB | ratio |" in usual
    assert "| 1,000 ±0% | 1,500 ±0% | 1.50x |" in optional
    assert "is **met** in the 1 timed here: mean 4.00x" in optional


def test_names_the_optional_peers_that_there_are(peers):
    run = subprocess.run([sys.executable, peers, "--also=hyper,x"], capture_output=True, text=True)
    assert run.returncode == 2
    assert "'x' is not one of hyper, datafusion" in run.stderr


def test_resets_after_each_run_and_holds_only_digests(peers):
    from harness import Case, Comparison, run_case

    held = []

    def run():
        assert held == []
        held.append("result")
        return held

    comparison = Comparison(run, [("Dask", run)], digest=tuple, reset=held.clear)
    outcome = run_case(Case("suite", "case", lambda _: comparison), threads=1, repeats=3)
    assert set(outcome.timings) == {"Keyseat", "Dask"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("group", "cases", "count"),
    [("levels", "max 3 batch 1024 repeats 7", 4), ("to_sparse", "float32 .* int16", 12)],
)
def test_the_peers_in_cpp_agree(peers, build_folder, group, cases, count):
    if not (build_folder / "bench").is_dir():
        pytest.skip("this build has no benchmarks")
    subprocess.run(["ninja", "-C", build_folder, "cpp_peers"], check=True)
    path = os.pathsep.join(str(build_folder / folder) for folder in ("hosts/python", "bench"))
    command = [sys.executable, peers, group, "--repeats=1", f"--filter={cases}"]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": path}, text=True)
    assert len(re.findall(r"^\| \w.* \| [\d.]+x \|$", output, re.MULTILINE)) == count
