"""`keyseat check` on the GPU plugins under the emulator, plain and sanitized."""

import json
import os
import re
import subprocess

import pytest

from cli_support import run

FAMILIES = ["copy", "decode", "equal", "expr", "group", "hash", "join", "order"]


@pytest.fixture(scope="module")
def sanitized(emulated_plugins):
    folder = emulated_plugins.with_name("sanitized")
    assert (folder / "faulty_kernels").is_file(), "build the target sanitized_plugins"
    return folder


def check_every_kernel(keyseat_command, folder, family, **variables):
    plugin = f"cuda_{family}"
    done = subprocess.run(
        [keyseat_command, "check", plugin, "--plugin-path", folder, "--strict"],
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=1800,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "on an emulated GPU" in done.stdout
    # A fault during an injected failure would otherwise pass for that failure.
    assert "CUDA emulator:" not in done.stderr
    listing = run(
        keyseat_command,
        *("plugins", "--kernels", "--plugin-path", folder, "--plugin", plugin),
        env=os.environ | variables,
    )
    kernels = re.findall(r"^(\S+) +\S+ +cuda +\(", listing.stdout, re.M)
    assert kernels
    assert sorted(re.findall(r"^passed +(\S+)", done.stdout, re.M)) == sorted(kernels)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_kernel_passes(keyseat_command, emulated_plugins, family):
    check_every_kernel(keyseat_command, emulated_plugins, family)


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_every_kernel_passes_under_sanitizers(keyseat_command, sanitized, family):
    libraries = run("ldd", sanitized / "faulty_kernels").stdout
    check_every_kernel(
        keyseat_command,
        sanitized,
        family,
        LD_PRELOAD=re.search(r"libasan\S* => (\S+)", libraries)[1],
        # The checker asks for absurd sizes, and counts leaks itself.
        ASAN_OPTIONS="allocator_may_return_null=1:detect_leaks=0",
        KEYSEAT_EMULATOR_SEED="1",
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "report"),
    [
        ("global", "use-after-poison"),
        ("freed", "use-after-poison"),
        ("shared", "global-buffer-overflow"),
        ("local", "stack-buffer-overflow"),
        ("shift", "shift exponent 32 is too large"),
    ],
)
def test_the_sanitizers_see_into_kernels(sanitized, fault, report):
    assert run(sanitized / "faulty_kernels").stderr == ""
    assert report in run(sanitized / "faulty_kernels", fault, status=1).stderr


def test_no_part_of_the_emulator_is_installed(build_folder):
    installed = json.loads((build_folder / "meson-info" / "intro-installed.json").read_text())
    assert any(path.endswith("reference.so") for path in installed)
    assert [path for path in installed if "/tests/emulator/" in path] == []
