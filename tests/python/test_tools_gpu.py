"""`keyseat check` and `keyseat bench` on GPU kernels: under the emulator, and with no GPU."""

import functools
import os
import re
import shlex

import pytest

from cli_support import cases_in, run, verdicts_in

FAMILIES = ["copy", "decode", "equal", "expr", "group", "hash", "join", "order"]
NO_GPU = os.environ | {"CUDA_VISIBLE_DEVICES": ""}


@pytest.fixture(scope="module")
def emulated(keyseat_command, emulated_plugins):
    def tool(name, *words, **options):
        return run(keyseat_command, name, *words, "--plugin-path", emulated_plugins, **options)

    return tool


@pytest.fixture(scope="module")
def faulty(build_folder):
    return build_folder / "tests" / "check" / "faulty_gpu.so"


@pytest.fixture(scope="module")
def check_faulty(emulated, faulty):
    return functools.partial(emulated, "check", faulty)


@pytest.fixture(scope="module")
def verdicts(check_faulty):
    return verdicts_in(check_faulty(status=1).stdout)


# The fault, and then what its minimal case must show.
FAULTS = {
    "ignored_offset": ["wrong answer", "(int32), 1 row, offset 1"],
    "assumed_alignment": ["crash", "misaligned address", "(int16), 1 row, unaligned"],
    "read_past_end": ["crash", "illegal memory access", "(uint32), 1 row\n"],
    "one_warp_only": ["wrong answer", "position 32", "33 rows\n"],
    "read_on_host": ["crash: signal 11", "host code touched device memory", "(uint8), 1 row\n"],
    "leak": ["misused memory: 1 device allocations leaked"],
    "leak_on_refusal": ["misused memory", "leaked", "refuses each allocation in turn"],
    "wrong_size": ["misused memory", "another size"],
    "freed_on_default_stream": ["misused memory", "freed on another stream"],
    "taken_on_default_stream": ["misused memory", "allocated on another stream"],
    "outer_is_inner": ["wrong answer", "fused=1\n", "KST_MATCH_OUTER: [[4294967295]]"],
    "ignored_states": ["wrong answer", "fused=1\n", "build_states of KST_MATCH_ALL: [4]"],
    "count_of_one_step": ["device_count=1"],
}


@pytest.mark.parametrize("kernel", FAULTS)
def test_check_finds_the_fault_and_a_minimal_case(verdicts, kernel):
    verdict, text = verdicts[kernel]
    assert verdict == "FAILED", text
    for detail in FAULTS[kernel]:
        assert detail in text, text


def test_a_read_on_the_host_has_one_diagnosis_however_memory_is_guarded(check_faulty):
    """By default the emulator uses a protection key, if the processor has them."""
    default = {k: v for k, v in os.environ.items() if k != "KEYSEAT_EMULATOR_MPROTECT"}
    with_key, with_mprotect = (
        check_faulty("--filter", "read_on_host:", status=1, env=default | forced).stdout
        for forced in ({}, {"KEYSEAT_EMULATOR_MPROTECT": "1"})
    )
    assert with_key == with_mprotect
    assert "host code touched device memory" in with_mprotect
    assert "out of bounds" not in with_mprotect


def test_the_sound_kernels_beside_them_pass(verdicts):
    others = {name: verdict for name, (verdict, _) in verdicts.items() if name not in FAULTS}
    assert others == dict.fromkeys(["sound", "sound_join", "sound_spread"], "passed")
    assert re.search(r" [1-9]\d* injected failures", verdicts["sound"][1])


def test_the_emulator_gets_every_request_and_fewer_cases(emulated):
    def counts(*flags):
        report = emulated("check", "cuda_hash", "--filter", "hash_columns:", *flags).stdout
        return [int(n) for n in re.search(r"(\d+) requests, (\d+) cases", report).groups()]

    (requests, cases), (quick_requests, quick_cases) = counts("--full"), counts()
    assert counts("--quick") == [quick_requests, quick_cases]
    assert requests == quick_requests <= quick_cases < cases


@pytest.mark.parametrize("kernel", ["ignored_offset", "outer_is_inner"])
def test_the_printed_command_repeats_a_quick_failure(keyseat_command, check_faulty, kernel):
    first = check_faulty("--filter", f"{kernel}:", status=1).stdout
    words = shlex.split(re.search(r"^ +repeat +keyseat (.*)", first, re.M)[1])
    assert "--quick" in words
    assert run(keyseat_command, *words, status=1).stdout == first


def test_in_process_a_failure_is_shown_unshrunk(check_faulty):
    report = check_faulty("--in-process", "--filter", "ignored_offset:", status=1).stdout
    assert report.splitlines()[0].endswith(" on an emulated GPU")
    assert re.search(r"wrong answer.*\n +request +hash \(int32\)\n +keys +\(int32\), ", report)


@pytest.mark.parametrize(
    ("machine", "cause"),
    [
        ("no_driver", "no CUDA driver"),
        ("no_device", "no CUDA device"),
        ("old_architecture", "not built for the architecture"),
    ],
)
def test_both_tools_say_why_there_is_no_gpu(emulated, machine, cause):
    options = {"status": 1, "env": os.environ | {"KEYSEAT_EMULATOR_MACHINE": machine}}
    verdict, reason = verdicts_in(emulated("check", "cuda_hash", **options).stdout)["hash_columns"]
    assert verdict == "unchecked"
    assert cause in reason
    assert cause in emulated("bench", "cuda_hash", **options).stderr


def test_a_bundled_gpu_plugin_is_found_by_its_name(keyseat_command, build_folder):
    plugin = build_folder / "plugins" / "cuda_hash.so"
    if not plugin.is_file():
        pytest.skip("the build has no nvcc")
    report = run(keyseat_command, "check", "cuda_hash", status=1, env=NO_GPU).stdout
    assert re.search(r"^unchecked +hash_columns +it needs a GPU: there is no CUDA", report, re.M)
    for name in ("cuda_hash", plugin):
        message = run(keyseat_command, "bench", name, status=1, env=NO_GPU).stderr
        assert "cuda_hash needs a GPU: there is no CUDA" in message
    assert "cuda_hash" in run(keyseat_command, "check", "nonesuch", status=1).stderr


@pytest.mark.parametrize("words", [["cuda_hash"], ["--compare", "cpu_hash", "cuda_hash"]])
def test_bench_refuses_to_time_the_emulator(emulated, words):
    done = emulated("bench", *words, status=1)
    assert "the GPU is emulated" in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize("family", FAMILIES)
def test_every_case_of_bench_runs_once(emulated, family):
    words = ["bench", f"cuda_{family}", "--sizes", "1,700"]
    listing = emulated(*words, "--list").stdout
    assert "not timed" not in listing
    assert cases_in(listing)
    heading = f"cuda_{family} runs on an emulated GPU\n"
    assert emulated(*words, "--once").stdout == heading + listing


def test_gpu_cases_have_the_names_of_the_cpus(emulated):
    on_cpu, on_gpu = (emulated("bench", f"{d}_hash", "--list").stdout for d in ("cpu", "cuda"))
    assert cases_in(on_cpu).keys() == cases_in(on_gpu).keys()


def test_bench_waits_for_the_stream_and_reports_what_it_finds(emulated, faulty):
    words = ["bench", faulty, "--once", "--filter", r"^hash/type:\(uint32\)"]
    assert re.search(r"read_past_end +error: .*illegal memory", emulated(*words, status=1).stdout)
