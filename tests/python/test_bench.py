"""`keyseat bench` on plugins. Nothing here depends on how long a call takes."""

import json
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from cli_support import cases_in, run

FIXTURES = Path(__file__).parent / "fixtures"
FAMILIES = ["codecs", "copy", "decode", "equal", "expr", "group", "hash", "join", "order"]
# So short a time that each repetition is one call.
BRIEFLY = ["--min-time", "1e-9", "--repetitions", "2"]
NEVER_SLOWER = ["--threshold", "1e12"]
USUAL = "hash/type:(int64)/nulls:0%/rows:2048"
ONLY_USUAL = ["--filter", r"^hash/type:\(int64\)/nulls:0%/rows:2048$"]


@pytest.fixture
def bench(keyseat_command):
    return lambda *words, **options: run(keyseat_command, "bench", *words, **options)


@pytest.fixture
def build_plugin(repository, tmp_path):
    def build(name="third", fault=""):
        path = tmp_path / f"{name}_{fault}.so"
        flags = ["-shared", "-fPIC", f'-DNAME="{name}"', f'-DFAULT="{fault}"']
        source = FIXTURES / "bench_plugin.c"
        subprocess.run(["cc", *flags, "-I", repository / "include", source, "-o", path], check=True)
        return path

    return build


def calls_in(done):
    return re.findall(r"^call (\w+) (\d+)$", done.stderr, re.M)


def test_every_bundled_kernel_is_timed(keyseat_command, build_folder, bench):
    plugins = sorted(path.stem for path in (build_folder / "plugins").glob("*.so"))
    assert {"reference", "cpu_join"} <= set(plugins)
    for plugin in plugins:
        path = build_folder / "plugins" / f"{plugin}.so"
        listing = run(keyseat_command, "plugins", plugin, "--plugin-path", path).stdout
        rows = [line.split() for line in listing.splitlines()]
        kernels = {row[0] for row in rows[3:] if row[1] not in ("cases", "sample")}
        assert set(cases_in(bench(plugin, "--list").stdout).values()) == kernels, plugin


@pytest.mark.parametrize("plugin", ["reference", *(f"cpu_{family}" for family in FAMILIES)])
def test_every_case_runs_at_small_and_ragged_sizes(bench, plugin):
    sizes = ["--sizes", "1,2500"]
    runs = json.loads(bench(plugin, *sizes, *BRIEFLY, "-o", "-").stdout)["benchmarks"]
    listed = cases_in(bench(plugin, *sizes, "--list").stdout)
    assert {one["run_name"]: one["label"] for one in runs} == listed
    assert [one["repetition_index"] for one in runs] == [0, 1] * len(listed)


def test_the_result_file_has_its_version_and_rates(bench, tmp_path):
    shown = bench("cpu_hash", *ONLY_USUAL, *BRIEFLY, "--json", tmp_path / "r.json").stdout
    assert re.search(re.escape(USUAL) + r" +hash_columns .*s ±.*%.*/s .*B/s", shown)
    result = json.loads((tmp_path / "r.json").read_text())
    assert result["context"]["keyseat_bench_format"] == "1"
    assert result["context"]["keyseat_plugin"] == "cpu_hash"
    assert result["context"]["keyseat_device"] == "cpu"
    assert len(result["benchmarks"]) == 2
    for one in result["benchmarks"]:
        assert (one["name"], one["time_unit"], one["repetitions"]) == (USUAL, "ns", 2)
        assert one["items_per_second"] * one["real_time"] / 1e9 == pytest.approx(2048)
        assert one["bytes_per_second"] * one["real_time"] / 1e9 == pytest.approx(2048 * 8)


def test_a_third_partys_kernels_get_cases_or_reasons(bench, build_plugin):
    listing = bench(build_plugin(), "--list", "--sizes", "1k").stdout
    assert cases_in(listing) == {
        "hash/type:(int64)/nulls:0%/rows:1000": "usual",
        "hash/type:(uint64, date32)/nulls:0%/rows:1000": "unusual",
        "hash/type:(uint64, date32?)/nulls:25%/rows:1000": "unusual",
        "answer/size:small": "answers",
    }
    reasons = dict(re.findall(r"^not timed: third/(\w+): (.*)", listing, re.M))
    assert reasons.keys() == {"shy", "on_gpu", "riddles"}
    assert "not today" in reasons["shy"]
    assert "for a GPU" in reasons["on_gpu"]
    assert "AddCases" in reasons["riddles"]


def test_operations_on_keys_are_timed_on_a_plugins_own_type(bench, build_folder):
    words = [build_folder / "tests" / "check" / "caseless.so", "--sizes", "1,2500"]
    listed = cases_in(bench(*words, "--list").stdout)
    own = 'type:(extension<utf8_view>("example.caseless"))'
    for step in ("build", "probe", "whole"):
        name = f"join/{own}/keys:scrambled/step:{step}/nulls:0%/rows:2500"
        assert listed[name] == "cpu_join/join_composed"
    assert listed[f"sort/{own}/distinct:all/nulls:0%/rows:2500"].startswith("cpu_order/")
    assert listed[f"partition/{own}/parts:8/nulls:0%/rows:2500"].startswith("cpu_order/")
    assert listed[f"hash/{own}/nulls:0%/rows:2500"] == "hash_example.caseless"
    runs = json.loads(bench(*words, *BRIEFLY, "-o", "-").stdout)["benchmarks"]
    assert {one["run_name"]: one["label"] for one in runs} == listed


@pytest.mark.parametrize(("operation", "n_cases"), [("hash", 2), ("equal", 4), ("join", 6)])
def test_fused_kernels_compare_with_the_bundled_ones(bench, build_folder, operation, n_cases):
    fused = build_folder / "tests" / "check" / "fused.so"
    words = ["--compare", f"cpu_{operation}", fused, "--sizes", 100, *BRIEFLY, *NEVER_SLOWER]
    report = bench(*words).stdout
    assert f"- {n_cases} cases in common" in report
    assert re.search(rf"^\| {operation} +\| \(int32, int64\?, utf8\) ", report, re.M)


def test_a_table_operation_is_timed_with_its_options_examples(bench, build_folder):
    faulty = build_folder / "tests" / "check" / "faulty.so"
    shown = bench(faulty, "--filter", r"^last_rows/type:\(int8", "--sizes", 9, "--once").stdout
    assert cases_in(shown) == {
        f"last_rows/type:({type_})/n:{n}/nulls:{nulls}%/rows:9": "sound_table"
        for type_, nulls in (("int8", 0), ("int8?", 25))
        for n in (3, 50)
    }


def test_the_device_chooses_among_a_plugins_kernels(bench, build_plugin):
    listing = bench(build_plugin(), "--list", "--sizes", "1k", "--device", "cuda").stdout
    assert cases_in(listing) == {"hash/type:(int64)/nulls:0%/rows:1000": "on_gpu"}
    assert "third/usual: it is for the CPU" in listing
    assert "cpu, cuda" in bench("third", "--device", "tpu", status=2).stderr


def test_once_makes_one_call_and_times_nothing(bench, build_plugin):
    done = bench(build_plugin(), *ONLY_USUAL, "--once")
    assert cases_in(done.stdout) == {USUAL: "usual"}
    assert len(calls_in(done)) == 1
    assert "--once excludes --json" in bench("third", "--once", "-o", "-", status=2).stderr


def test_a_plugins_own_case_reports_its_rows_and_bytes(bench, build_plugin):
    words = ["third", "--plugin-path", build_plugin(), "--filter", "^answer", *BRIEFLY]
    one = json.loads(bench(*words, "-o", "-").stdout)["benchmarks"][0]
    assert one["name"] == "answer/size:small"
    assert one["bytes_per_second"] / one["items_per_second"] == pytest.approx(7)


@pytest.mark.parametrize(
    ("fault", "case", "message"),
    [
        ("bind", USUAL, "the bind broke"),
        ("first", USUAL, 'the "hash"\\x01 broke'),
        ("later", USUAL, 'the "hash"\\x01 broke'),
        ("answer", "answer/size:small", "the answer is wrong"),
    ],
)
def test_an_error_is_reported_and_the_run_goes_on(
    bench, build_plugin, tmp_path, fault, case, message
):
    plugin = build_plugin(fault=fault)
    done = bench(plugin, *BRIEFLY, "--sizes", 2048, "-o", tmp_path / "r.json", status=1)
    assert re.search(f"^{re.escape(case)} .* error: .*{re.escape(message)}", done.stdout, re.M)
    runs = json.loads((tmp_path / "r.json").read_text())["benchmarks"]
    errors = {one["name"]: one["error_message"] for one in runs if one.get("error_occurred")}
    assert message in errors[case]
    assert len(errors) < len({one["name"] for one in runs})
    compared = bench("--compare", build_plugin(), plugin, *BRIEFLY, *NEVER_SLOWER, status=1)
    assert f"- Failed in B: {case}" in compared.stdout


def test_two_plugins_take_turns_on_the_same_data(bench, build_plugin):
    words = ["--compare", build_plugin("a"), build_plugin("b"), *ONLY_USUAL, *NEVER_SLOWER]
    calls = calls_in(bench(*words, "--min-time", "1e-9", "--repetitions", 4))
    assert "".join(name for name, _ in calls) == "ab" + "abbaabba"
    assert len({keys for _, keys in calls}) == 1


def test_the_seed_decides_the_data(bench, build_plugin):
    words = [build_plugin(), *ONLY_USUAL, *BRIEFLY, "--seed"]
    first, again, other = (calls_in(bench(*words, seed))[0] for seed in (7, 7, 8))
    assert first == again != other


def test_plugins_match_by_axes_whatever_their_kernels_are_called(bench, build_plugin):
    words = ["--sizes", 100, *BRIEFLY, *NEVER_SLOWER]
    report = bench("--compare", "reference", build_plugin(), *words).stdout
    assert "- 3 cases in common" in report
    assert re.search(r"^\| hash +\| \(uint64, date32\?\) +\| 25% +\| 100 ", report, re.M)
    assert "- Only in A: hash/type:(utf8)/nulls:0%/rows:100\n" in report
    assert re.search(r"^- Only in A: all \d+ cases of join$", report, re.M)
    assert "- Only in B: answer/size:small\n" in report


def test_a_path_takes_the_place_of_a_bundled_plugin_of_its_name(bench, build_plugin):
    words = ["cpu_hash", build_plugin("cpu_hash"), *ONLY_USUAL, *BRIEFLY, *NEVER_SLOWER]
    done = bench("--compare", *words)
    assert "- 1 case in common" in done.stdout
    assert len(calls_in(done)) == 3  # B's first call and two repetitions, and none of A's


def test_a_stored_run_compares_with_a_plugin_and_saves_it(bench, tmp_path):
    words = ["--sizes", 2048, *BRIEFLY, *NEVER_SLOWER, "-o", tmp_path / "new.json"]
    report = bench("--compare", FIXTURES / "bench_v1.json", "cpu_hash", *words).stdout
    assert "- 2 cases in common" in report
    assert "Only in A" not in report
    saved = json.loads((tmp_path / "new.json").read_text())["benchmarks"]
    listed = cases_in(bench("cpu_hash", "--sizes", 2048, "--list").stdout)
    assert {one["name"] for one in saved} == listed.keys()


def test_an_option_reaches_the_kernels_that_list_it(bench):
    words = ["--compare", "reference", "cpu_hash", *ONLY_USUAL, *BRIEFLY, *NEVER_SLOWER]
    assert "- 1 case in common" in bench(*words, "--option", "simd=portable").stdout
    assert "abacus" in bench(*words, "--option", "simd=abacus", status=1).stderr
    assert '"colour"' in bench(*words, "--option", "colour=red", status=2).stderr


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("", 2, "one plugin"),
        ("cpu_hash reference", 2, "one plugin"),
        ("--compare cpu_hash", 2, "A and B"),
        ("cpu_hash --fast", 2, "unknown flag --fast"),
        ("cpu_hash --list=1", 2, "list was given a disallowed"),
        ("cpu_hash --json --list", 2, "needs a value"),
        ("cpu_hash --seed 1 --seed 2", 2, "received 2"),
        ("cpu_hash --filter (", 2, "regular expression"),
        ("cpu_hash --sizes 0", 2, "--sizes takes"),
        ("cpu_hash --sizes 5,,6", 2, "--sizes takes"),
        ("cpu_hash --sizes 4295M", 2, "--sizes takes"),
        ("cpu_hash --repetitions 0", 2, "--repetitions takes"),
        ("cpu_hash --min-time nan", 2, "--min-time takes"),
        ("--compare a b --threshold -1", 2, "--threshold takes"),
        ("cpu_hash --svg x.svg", 2, "requires --compare"),
        ("--compare reference cpu_hash -o x.json", 2, "just one of A and B"),
        ("cpu_hush", 1, "cpu_hash"),
        ("./none.so", 1, "none.so"),
        ("cpu_hash --filter nothing", 1, "--filter"),
        ("cpu_hash -o none/x.json", 1, "cannot write none/x.json"),
    ],
)
def test_a_wrong_command_line_is_explained(bench, tmp_path, words, status, message):
    assert message in bench(*words.split(), status=status, cwd=tmp_path).stderr
    assert list(tmp_path.iterdir()) == []


def test_no_output_overwrites_an_input(bench, tmp_path):
    stored = Path(shutil.copy(FIXTURES / "bench_v1.json", tmp_path))
    assert "overwrite" in bench("--compare", stored, "cpu_hash", "-o", stored, status=2).stderr
    assert stored.read_bytes() == (FIXTURES / "bench_v1.json").read_bytes()


def test_an_interrupted_run_leaves_the_old_file(keyseat_command, tmp_path):
    (tmp_path / "r.json").write_text("old")
    command = [keyseat_command, "bench", "cpu_hash", "--repetitions", "10000", "-o", "r.json"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait(timeout=60) == -signal.SIGTERM
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_only_this_program_has_google_benchmark(build_folder, keyseat_command):
    def has_it(path):
        # A static copy leaves its flags' names, and a shared one its own.
        return re.search(rb"libbenchmark|benchmark_min_time", path.read_bytes()) is not None

    assert has_it(build_folder / "hosts" / "bench" / "keyseat-bench")
    library = build_folder / "lib" / "libkeyseat.so"
    others = [keyseat_command, library, *(build_folder / "plugins").glob("*.so")]
    assert [path for path in others if has_it(path)] == []
