"""The GPU bundle and the resource check, as far as they can be run without a GPU."""

import csv
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import keyseat

TOOLS = Path(__file__).resolve().parents[2] / "bench" / "gpu"
sys.path.insert(0, str(TOOLS))
import resources  # noqa: E402
import time_pylibcudf  # noqa: E402

REPORT = """\
ptxas info    : Compiling entry function 'void keyseat::cuda::{name}<int>(int)' for 'sm_90'
ptxas info    : Function properties for it
    {spilled} bytes stack frame, {spilled} bytes spill stores, 0 bytes spill loads
ptxas info    : Used {registers} registers, used 1 barriers
"""


@pytest.mark.parametrize(
    ("name", "registers", "spilled", "n_faults"),
    [
        ("lean::Probe", 32, 0, 0),
        ("lean::Probe", 33, 0, 1),
        ("Probe", 46, 0, 0),
        ("Probe", 47, 0, 1),
        ("Probe", 20, 8, 1),
    ],
)
def test_the_register_check_holds_each_kernel_to_its_limit(name, registers, spilled, n_faults):
    report = REPORT.format(name="lean::Build", registers=8, spilled=0)
    report += REPORT.format(name=name, registers=registers, spilled=spilled)
    assert len(list(resources.register_faults(list(resources.parse_report(report))))) == n_faults


def test_the_register_check_fails_on_a_report_that_it_cannot_read():
    assert list(resources.register_faults(list(resources.parse_report("something else"))))


def test_the_summary_judges_the_bars(tmp_path):
    # Invented figures, one on each side of each bar.
    (tmp_path / "keyseat.csv").write_text(
        "# Some card\ncase,keys,left,right,rows,ms,spread\ncopy,bytes,1,0,2000000000,1.0,1%\n"
        "inner,int32 dense,10000000,100000,3,0.845,1%\n"
        "inner,int32 scrambled,10000000,100000,3,0.4,1%\n"
        "inner,int64 scrambled,10000000,100000,3,0.5,1%\n"
        "inner,int32 dense,10000000,10000000,3,3.0,1%\n"
        "inner,int32 scrambled,10000000,10000000,3,1.4,1%\n"
        "inner,int64 scrambled,10000000,10000000,3,10.0,1%\n"
        "group,int64,10000000,1024,1024,0.2,1%\ngroup,decimal128,10000000,1024,1024,0.4,1%\n"
        "group,int64,10000000,1025,1025,0.2,1%\ngroup,decimal128,10000000,1025,1025,0.7,1%\n"
    )
    (tmp_path / "peer.csv").write_text(
        "inner,int32 dense,10000000,100000,3,7.25,\ngroup,decimal128,10000000,1025,1025,9.0,\n"
    )
    files = [TOOLS / "published.csv", tmp_path / "keyseat.csv", tmp_path / "peer.csv"]
    summary = subprocess.check_output(["awk", "-f", TOOLS / "summary.awk", *files], text=True)
    words = " ".join(summary.split())
    assert "Some card device-to-device copy: 2000 GB/s" in words
    assert "inner 10M x 100k 0.845 0.400 0.500 7.250 1.690 2.0x" in words
    assert "10M x 100k: 0.500 ms; the bar of 0.5 ms is met" in words
    assert "10M x 10M: 10.000 ms; the bar of 1.5 ms is MISSED" in words
    assert "at least 1.7x; the bar of 2x is MISSED" in words
    assert "1025 keys 0.200 - - - 0.700 9.000" in words
    assert "at most 1.75x the time; the bar of 1.5x is MISSED" in words


@pytest.fixture(scope="module")
def bundle(build_folder, tmp_path_factory):
    if not (build_folder / "bench" / "gpu" / "gpu_bench").exists():
        pytest.skip("it needs nvcc")
    made = tmp_path_factory.mktemp("made") / "bundle"
    subprocess.run([sys.executable, TOOLS / "bundle.py", build_folder, made], check=True)
    return Path(shutil.move(made, made.with_name("moved elsewhere")))


def test_the_bundle_carries_every_library_that_it_needs(bundle):
    (loader,) = (bundle / "lib" / "system").glob("ld-linux*")
    path = f"{bundle}/lib/system:{bundle}/lib"
    for binary in [*(bundle / "bin").iterdir(), *(bundle / "lib" / "keyseat-plugins").iterdir()]:
        listing = subprocess.check_output(
            [loader, "--library-path", path, "--list", binary], text=True
        )
        found = [line for line in listing.splitlines() if "=>" in line]
        assert found
        assert [line for line in found if str(bundle) not in line] == []


@pytest.mark.skipif(os.path.exists("/dev/nvidiactl"), reason="there is a driver")
def test_without_a_driver_the_bundle_says_so_at_once(bundle):
    run = subprocess.run([bundle / "run.sh"], capture_output=True, text=True)
    assert run.returncode == 1
    assert "there is no CUDA driver" in run.stderr


def test_the_bundle_never_overwrites_another_folder(build_folder, tmp_path):
    (tmp_path / "mine").write_text("kept")
    command = [sys.executable, TOOLS / "bundle.py", build_folder, tmp_path]
    assert "not an earlier bundle" in subprocess.run(command, capture_output=True, text=True).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]


def test_the_benchmark_agrees_with_the_cpu_and_with_pylibcudfs_data(build_folder):
    benchmark = build_folder / "tests" / "cuda" / "gpu_bench"
    plugins = build_folder / "tests" / "emulator" / "plugins"
    timed = subprocess.run([benchmark, plugins], capture_output=True, text=True)
    assert "never timed" in timed.stderr
    lines = subprocess.check_output([benchmark, "--untimed", plugins], text=True).splitlines()
    cases = [row for row in csv.reader(lines[2:]) if row[0] in time_pylibcudf.FUNCTIONS]
    assert len(cases) == 10 * 8
    for name, style, n_left, n_right, n_rows, milliseconds, _ in cases:
        left = time_pylibcudf.left_keys(style, int(n_left), int(n_right))
        right = time_pylibcudf.right_keys(style, int(n_right), "distinct" in name)
        assert keyseat.join_count(left, right, "key", name.split()[-1]) == int(n_rows)
        assert milliseconds == ""
    sums = [row for row in csv.reader(lines[2:]) if row[0] == "group"]
    assert len(sums) == 3 * 2
    for _, type_name, n_rows, n_keys, n_groups, *_ in sums:
        rows = time_pylibcudf.summed_rows(type_name, int(n_rows), int(n_keys))
        assert len(rows["key"].unique()) == int(n_groups)
