"""`keyseat check`: it passes sound plugins, and finds each fault of tests/check/faulty.cc."""

import functools
import os
import re
import shlex
import shutil
import signal

import pytest

from cli_support import run, verdicts_in

BUNDLED = ["codecs", "copy", "decode", "equal", "expr", "group", "hash", "join", "order"]


@pytest.fixture(scope="module")
def check(keyseat_command):
    return functools.partial(run, keyseat_command, "check")


@pytest.fixture(scope="module")
def faulty(build_folder):
    return build_folder / "tests" / "check" / "faulty.so"


@pytest.fixture(scope="module")
def verdicts(check, faulty):
    no_gpu = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    return verdicts_in(check(faulty, "--timeout", 2, status=1, env=no_gpu).stdout)


def failure(verdicts, kernel):
    verdict, text = verdicts[kernel]
    assert verdict == "FAILED", text
    return text


@pytest.mark.parametrize(
    "plugin", ["reference", "sparse", *(f"cpu_{family}" for family in BUNDLED)]
)
def test_every_kernel_of_a_bundled_plugin_passes(check, keyseat_command, plugin):
    found = verdicts_in(check(plugin, "--strict").stdout)
    listing = run(keyseat_command, "plugins", "--kernels", "--plugin", plugin).stdout
    kernels = re.findall(r"^(\S+) +\S+ +cpu +\(", listing, re.M)
    assert kernels
    assert {kernel: verdict for kernel, (verdict, _) in found.items()} == dict.fromkeys(
        kernels, "passed"
    )


def test_the_example_passes(check, build_folder):
    report = check(build_folder / "tests" / "check" / "caseless.so", "--strict").stdout
    assert report.endswith("4 passed, 0 failed, 0 unchecked\n")


def test_a_plugins_type_is_tried_inside_other_types(check, build_folder):
    example = build_folder / "tests" / "check" / "caseless.so"
    nested = '(list<extension<utf8_view>("example.caseless")?>'
    report = check("cpu_copy", "--plugin-path", example, "--filter", nested, "--strict").stdout
    assert "passed     gather_list " in report
    assert report.endswith(" passed, 0 failed, 0 unchecked\n")


# The fault, and then what its minimal case must show.
FAULTS = {
    "wrong_value": ["wrong answer", "(int64), 1 row\n", "column 0: [-1]\n", "expected", "actual"],
    "ignored_offset": ["wrong answer", "(int32), 1 row, offset 1"],
    "ignored_selection": ["wrong answer", "(int16), 1 row\n", "selection: [1]\n"],
    "ignored_nulls": ["wrong answer", "(uint8?), 1 row\n", "column 0: [null]\n"],
    "assumed_alignment": ["wrong answer", "(uint16), 1 row, unaligned"],
    "wrong_on_one_target": ["wrong answer", "simd=portable\n", "17 rows\n", "position 16"],
    "read_past_end": ["out of bounds", "(uint32), 1 row, ending at a guard page", "[0]\n"],
    "write_past_end": ["out of bounds", "(uint64), 1 row\n", "column 0: [0]\n"],
    "writes_a_constant": ["crash: signal 11 (Segmentation fault)\n", "0 rows\n"],
    "overrun_scratch": ["misused memory", "past the end of an allocation", "0 rows\n"],
    "leak_on_refusal": ["mishandled failure", "refusing allocation 1, 1 allocations leaked"],
    "wrong_refusal_code": ["mishandled failure", "refusing allocation 0", "no scratch", "0 rows\n"],
    "stops_in_silence": ["wrong answer after a refusal or a cancellation", "1 row\n"],
    "aborts": ["crash: signal 6", "(utf8), 1 row\n"],
    "exits": ["crash: it ended the process, with status 0", "0 rows\n"],
    "hangs": ["hang", "(bool), 3 rows\n", "column 0: [0, 0, 0]\n"],
    "fails_to_bind": ["wrong code", "instead of declining", "binding hash (float16)"],
    "forgetful_join": ["wrong answer", "probe      (int32), 1 row", "build      (int32), 2 rows"],
    "borrowing_join": ["wrong answer", "build      (date32), 1 row", "keys_overwritten=1"],
    "trusting_join": ["wrong answer", "join (uint32) (uint32?) nulls_equal=1", "null rows"],
    "forgetful_group": ["wrong answer", "group (int16)\n", "(int16), 1 row\n"],
    "misplaced_new_rows": ["wrong answer", "selection: [1]\n", "new_rows: [[0]]"],
    "groups_by_storage": ["broken law, keys share a group exactly if they are equal"],
    "counts_twice": ["wrong answer after a refusal", "(int16), 1 row\n", "results: [2, 0, 0]"],
    "merges_one_row": ["wrong answer", "results of merged halves"],
    "ignores_first": ["wrong answer", "(uint16), 1 row\n", "first_of_second_read="],
    "wraps_around": ["wrong answer", "(int64), 2 rows\n", '"invalid"'],
    "rounds_a_sum": ["wrong answer", "function=sum\n"],
    "rounds_a_mean": ["wrong answer", "function=avg\n"],
    "unstable_variance": ["wrong answer", "(float64), 2 rows\n"],
    "mixes_up_groups": ["wrong answer", "has no row with the value", "(date32), 2 rows\n"],
    "own_merge": ["broken law, merged halves give the result of one pass", "function=own_merge"],
    "never_skips": ["wrong answer", "3 rows\n", "rows_a_read=1, rows_a_skip=1\n"],
    "hash_apart": ["broken law, equal values hash alike", "2 rows\n"],
    "equal_irreflexive": ["broken law, equality is reflexive: 7 differs from 7", "1 row\n"],
    "equal_asymmetric": ["broken law, equality is symmetric"],
    "equal_intransitive": ["broken law, equality is transitive"],
    "sort_key_sorts_apart": ["broken law, values share a sort key exactly if", "2 rows\n"],
    "forgets_starts": ["wrong answer", "last_rows (int16) n=3", "reference  the same kernel"],
    "names_no_row": ["broken contract", "names no row of the input", "(int32), 0 rows\n"],
    "needs_no_executor": ["wrong answer", "(int64), 1 row\n", "an executor"],
    "unsorted_top": ["wrong answer", "top_k (int32) k=10\n"],
    "hollow": ["broken contract", "`values` has a size of 0", "input 2"],
    "miscounts": ["the plugin's own case fails: that is not the double", "case small"],
}

UNCHECKED = {
    "without_cases": "no loaded plugin supplies a case",
    "hash_unsampled": 'no "sample" kernel generates',
    "equal_unsampled": 'no "sample" kernel generates',
    "shadowed": "shadowed: forgetful_join serves",
    "declines": "not today",
    "on_a_gpu": "needs a GPU",
    "always_fails": "it fails every case",
    "misnamed": "it served no request that was tried",
    "unreferenced": "no reference serves",
}


@pytest.mark.parametrize("kernel", FAULTS)
def test_finds_the_fault_and_a_minimal_case(verdicts, kernel):
    text = failure(verdicts, kernel)
    kind, *details = FAULTS[kernel]
    assert text.startswith(kind), text
    for detail in [*details, "seed       1\n"]:
        assert detail in text, text


def test_a_string_is_cut_to_the_length_that_matters(verdicts):
    assert re.search(r'column 0: \["[ -~]{13}"\]\n', failure(verdicts, "aborts"))


@pytest.mark.parametrize("kernel", UNCHECKED)
def test_says_why_a_kernel_is_unchecked(verdicts, kernel):
    verdict, reason = verdicts[kernel]
    assert verdict == "unchecked"
    assert UNCHECKED[kernel] in reason


def test_the_sound_kernels_beside_them_pass(verdicts):
    others = {name: v for name, (v, _) in verdicts.items() if name not in FAULTS | UNCHECKED}
    assert {"sound", "hash_lawful", "equal_lawful", "doubles", "cases"} <= others.keys()
    assert {"sound_group", "sound_aggregate", "own_function_uint32"} <= others.keys()
    assert {f"{op}_initial" for op in ("hash", "equal", "sort_key", "sample")} <= others.keys()
    assert set(others.values()) == {"passed"}
    assert re.search(r" [1-9]\d* injected failures", verdicts["sound"][1])


def test_a_kernel_with_no_reference_is_compared_with_itself(verdicts):
    for kernel in ("sound_table", "own_function_uint32"):
        assert re.search(r" [1-9]\d* injected .* compared with itself", verdicts[kernel][1])
    assert "itself" not in verdicts["sound_aggregate"][1]
    assert "the same kernel" not in failure(verdicts, "unsorted_top")


@pytest.mark.parametrize("kernel", ["ignored_selection", "leak_on_refusal", "hash_apart"])
def test_the_printed_command_repeats_the_failure(keyseat_command, check, faulty, tmp_path, kernel):
    plugin = shutil.copy(faulty, tmp_path / "it's $(mine).so")
    first = check(plugin, "--seed", 77, "--filter", f"{kernel}:", status=1).stdout
    program, *words = shlex.split(re.search(r"^ +repeat +(.*)", first, re.M)[1])
    assert program == "keyseat"
    assert "77" in words
    assert run(keyseat_command, *words, status=1).stdout == first


def test_in_process_a_crash_reaches_the_debugger(check, faulty, tmp_path):
    check(faulty, "--filter", "aborts:", "--in-process", status=-signal.SIGABRT, cwd=tmp_path)
    report = check(faulty, "--filter", "ignored_offset:", "--in-process", status=1).stdout
    assert "1 row, offset 1" in report


def test_the_seed_and_the_rounds_change_the_cases(check, faulty):
    def n_cases(*flags):
        return int(re.search(r"(\d+) cases", check(faulty, "--filter=sound:", *flags).stdout)[1])

    assert n_cases("--rounds", 3) == 3 * n_cases()
    reports = [check(faulty, "--filter=miscounts:", "--seed", n, status=1).stdout for n in (2, 3)]
    assert len({re.search(r"case_seed=\d+", report)[0] for report in reports}) == 2


def test_unchecked_kernels_fail_only_a_strict_run_or_an_empty_one(check, faulty):
    assert "1 passed, 0 failed, 1 unchecked" in check(faulty, "--filter", "cases:").stdout
    assert "--strict" in check(faulty, "--filter", "cases:", "--strict", status=1).stderr
    assert "could be checked" in check(faulty, "--filter", "shadowed:", status=1).stderr
    assert "matches the filter" in check(faulty, "--filter", "no such", status=1).stderr


def test_a_plugin_that_cannot_be_loaded_is_named(check, faulty, tmp_path):
    assert "there are: cpu_codecs, cpu_copy" in check("nonesuch", status=1).stderr
    assert "missing.so" in check(tmp_path / "missing.so", status=1).stderr
    assert "is a folder" in check(tmp_path, status=1).stderr
    aborting = os.environ | {"FAULTY_ABORTS_ON_LOAD": "1"}
    assert "crash: signal 6" in check(faulty, status=1, env=aborting).stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "needs PLUGIN"),
        (["a", "b"], 'unexpected "b"'),
        (["a", "--sed", "1"], "unknown flag --sed"),
        (["a", "--seed"], "--seed: 1 required N"),
        (["a", "--seed", "-1"], "--seed takes a whole number"),
        (["a", "--rounds=0"], "--rounds takes a number"),
        (["a", "--timeout", "nan"], "--timeout takes a number"),
        (["a", "--strict=no"], "strict was given a disallowed"),
        (["a", "--quick", "--full"], "--quick excludes --full"),
        (["a", "--seed=1", "--seed=2"], "received 2"),
    ],
)
def test_a_wrong_command_line_exits_with_2(check, words, cause):
    assert cause in check(*words, status=2).stderr


def test_the_command_hands_over_help_and_earlier_flags(keyseat_command, faulty):
    assert re.search(r"^  check .*\n  bench ", run(keyseat_command, "--help").stdout, re.M)
    for words in (["check", "--help"], ["help", "check"], ["-h", "check"]):
        assert run(keyseat_command, *words).stdout.startswith("Usage: keyseat check PLUGIN")
    run(keyseat_command, "--plugin-path", faulty, "check", "faulty", "--filter", "sound:")


@pytest.mark.parametrize("tool", ["check", "bench"])
def test_a_tool_that_is_not_installed_is_named(keyseat_command, build_folder, tmp_path, tool):
    alone = shutil.copy(keyseat_command, tmp_path)
    environment = os.environ | {"LD_LIBRARY_PATH": str(build_folder / "lib")}
    message = run(alone, tool, "reference", status=1, env=environment).stderr
    assert f"{tool} is not installed: there is no program {tmp_path}/keyseat-{tool}" in message


@pytest.mark.parametrize("tool", ["check", "bench"])
def test_a_build_tree_says_how_to_build_a_tool(keyseat_command, build_folder, tmp_path, tool):
    build = tmp_path / "my build"
    folder = build / "hosts" / "cli"
    folder.mkdir(parents=True)
    for name in (keyseat_command.name, "keyseat-include"):
        shutil.copy(keyseat_command.with_name(name), folder, follow_symlinks=False)
    (build / "build.ninja").touch()
    environment = os.environ | {"LD_LIBRARY_PATH": str(build_folder / "lib")}

    def message():
        return run(folder / "keyseat", tool, "reference", status=1, env=environment).stderr

    target = f"hosts/{tool}/keyseat-{tool}"
    assert "turned off in this build" in message()
    folder.with_name(tool).mkdir()
    assert message().endswith(f": ninja -C {tmp_path}/my\\ build {target}\n")
    (build / "configured-by-dev").touch()
    assert message().endswith(f": {tmp_path}/dev build {target}\n")
