"""Where `keyseat` writes, and what it leaves behind when it fails or is interrupted."""

import os
import pty
import re
import resource
import select
import signal
import stat
import subprocess
import termios
import time
from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest

from cli_support import run, write_parquet

CSV = b"k\r\n1\r\n2\r\n"


@pytest.fixture
def cli(keyseat_command):
    return partial(run, keyseat_command)


@pytest.fixture
def source(tmp_path):
    return write_parquet(tmp_path / "in.parquet", {"k": [1, 2]})


@pytest.fixture
def out(tmp_path):
    """A path in a folder of its own."""
    (tmp_path / "out").mkdir()
    return tmp_path / "out" / "out.csv"


@pytest.fixture
def endless_join(tmp_path):
    """The words of a join with 10^10 rows."""
    path = write_parquet(tmp_path / "sevens.parquet", {"k": [7] * 100_000})
    return ["join", path, path, "--on", "k"]


@contextmanager
def started(*words, **options):
    def obey_interrupts():  # a shell's background job inherits them as ignored
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(words, preexec_fn=obey_interrupts, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def terminal(width):
    screen, device = pty.openpty()
    termios.tcsetwinsize(device, (24, width))
    try:
        yield screen, device
    finally:
        os.close(screen)
        os.close(device)


def read_until(screen, wanted):
    seen = b""
    while wanted not in seen:
        assert select.select([screen], [], [], 60)[0], seen
        seen += os.read(screen, 4096)
    return seen


def test_a_new_file_follows_the_umask(cli, source, out):
    done = cli("scan", source, "-o", out, umask=0o027)
    assert (done.stdout, done.stderr) == ("", "")
    assert list(out.parent.iterdir()) == [out]
    assert out.read_bytes() == CSV
    assert stat.S_IMODE(out.stat().st_mode) == 0o640


def test_a_replaced_file_keeps_its_mode(cli, source, out):
    out.write_text("a longer, older file")
    out.chmod(0o664)
    cli("scan", source, "-o", out, umask=0o077)
    assert out.read_bytes() == CSV
    assert stat.S_IMODE(out.stat().st_mode) == 0o664


def test_links_are_followed(cli, source, out, tmp_path):
    link = tmp_path / "link.csv"
    link.symlink_to("out/out.csv")
    for _ in ("dangling", "existing"):
        cli("scan", source, "-o", link)
        assert link.is_symlink()
        assert out.read_bytes() == CSV


def test_a_fifo_is_written_in_place(cli, source, out):
    os.mkfifo(out)
    with open(os.open(out, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        cli("scan", source, "-o", out)
        assert reader.read() == CSV
    assert out.is_fifo()


def test_standard_output_by_name_is_appended_to(cli, source, out):
    out.write_bytes(b"old\n")
    with out.open("ab") as file:
        cli("scan", source, "-o", "/dev/stdout", stdout=file)
    assert out.read_bytes() == b"old\n" + CSV


def test_an_input_is_never_overwritten(cli, source, out):
    before = source.read_bytes()
    out.symlink_to(source)
    for path in (source, out):
        assert "overwrite" in cli("scan", source, "-o", path, status=2).stderr
    with source.open("ab") as file:
        cli("hash", source, "-o", "-", stdout=file, status=2)
    assert source.read_bytes() == before


def test_an_impossible_path_is_named(cli, source, out):
    for path in (out.parent, out / "deeper.csv"):
        assert f"cannot write {path}" in cli("scan", source, "-o", path, status=1).stderr


@pytest.mark.parametrize("old", [None, "old"])
def test_a_corrupt_input_leaves_no_trace(cli, out, tmp_path, old):
    options = {"row_group_size": 100_000, "compression": "none", "use_dictionary": False}
    path = tmp_path / "bad.parquet"
    write_parquet(path, {"k": range(300_000)}, write_page_checksum=True, **options)
    damaged = path.read_bytes().replace((290_001).to_bytes(8, "little"), b"\0" * 8)
    path.write_bytes(damaged)
    if old:
        out.write_text(old)
    assert "bad.parquet" in cli("scan", path, "-o", out, status=1).stderr
    assert [file.read_text() for file in out.parent.iterdir()] == ([old] if old else [])
    # A preview stops before the damage.
    assert "300,000 rows" in cli("scan", path).stdout
    cli("scan", path, "-o", out, "--skip-checksums")
    assert out.read_bytes().count(b"\n") == 300_001


def test_a_failed_write_keeps_the_old_file(cli, endless_join, out):
    out.write_text("old")
    limit_size = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (10_000, 10_000))
    done = cli(*endless_join, "-o", out, preexec_fn=limit_size, status=1)
    assert "File too large" in done.stderr
    assert [file.read_text() for file in out.parent.iterdir()] == ["old"]


@pytest.mark.parametrize("flags", [[], ["--count"], ["-o", "-"]])
def test_a_full_disk_is_an_error(cli, source, flags):
    with open("/dev/full", "wb") as full:
        assert "No space left" in cli("scan", source, *flags, stdout=full, status=1).stderr


def test_a_closed_pipe_is_quiet(keyseat_command, endless_join):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with started(keyseat_command, *endless_join, "-o", "-", **pipes) as process:
        assert process.stdout.read(6) == b"k\r\n7\r\n"
        process.stdout.close()
        assert process.wait(60) == 0
        assert process.stderr.read() == b""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_keeps_the_old_file(keyseat_command, endless_join, out, number):
    out.write_text("old")
    with started(keyseat_command, *endless_join, "-o", out, stderr=subprocess.PIPE) as process:
        while process.poll() is None and len(list(out.parent.iterdir())) < 2:
            time.sleep(0.01)
        process.send_signal(number)
        assert process.wait(60) == -number
        assert process.stderr.read() == b"keyseat: interrupted\n"
    assert [file.read_text() for file in out.parent.iterdir()] == ["old"]


def test_progress_shows_on_a_terminal(keyseat_command, endless_join):
    words = [keyseat_command, *endless_join, "-o", "-"]
    with (
        terminal(200) as (screen, device),
        started(*words, stdout=subprocess.PIPE, stderr=device) as process,
    ):
        assert b"%" in read_until(screen, b"joining")
        process.send_signal(signal.SIGINT)  # while it waits for the pipe's reader
        assert b" \rkeyseat: interrupted" in read_until(screen, b"interrupted")


def test_a_grouping_shows_progress_and_can_be_interrupted(keyseat_command, tmp_path, out):
    path = write_parquet(tmp_path / "rows", {"k": np.arange(5_000_000) % 1000})
    words = [keyseat_command, "group", *[path] * 2000, "--by=k", "--threads=2", "-o", out]
    with terminal(200) as (screen, device), started(*words, stderr=device) as process:
        assert b"grouping" in read_until(screen, b"grouping")
        process.send_signal(signal.SIGINT)
        assert b"keyseat: interrupted" in read_until(screen, b"interrupted")
        assert process.wait(60) == -signal.SIGINT
    assert list(out.parent.iterdir()) == []


@pytest.mark.parametrize("step", [1, 10], ids=["all rows", "a tenth"])
@pytest.mark.parametrize("n_files", [1, 2])
def test_progress_counts_the_rows_that_are_skipped(keyseat_command, tmp_path, step, n_files):
    (tmp_path / "left").mkdir()
    for n, keys in enumerate(np.split(np.arange(10**6, 3 * 10**6), n_files)):
        write_parquet(tmp_path / "left" / str(n), {"k": keys}, row_group_size=200_000)
    right = write_parquet(tmp_path / "right", {"k": np.arange(10**6, 3 * 10**6, step)})
    words = [keyseat_command, "join", tmp_path / "left", right, "--on=k", "--threads=1", "-o", "-"]
    with (
        terminal(200) as (screen, device),
        started(*words, stdout=subprocess.PIPE, stderr=device) as process,
    ):
        process.stdout.read(len(b"1000000\r\n") * 1_500_000 // step)
        # It now waits for the pipe's reader, so each line that is drawn from here on is the same.
        termios.tcflush(screen, termios.TCIFLUSH)
        percent = int(re.findall(rb"(\d+)%  joining", read_until(screen, b"joining"))[-1])
    assert 55 <= percent <= 80


def test_a_preview_fits_its_terminal(cli, tmp_path):
    path = write_parquet(tmp_path / "wide.parquet", {name * 18: [1] for name in "abc"})
    with terminal(40) as (screen, device):
        cli("scan", path, stdout=device)
        lines = read_until(screen, b"shown)").decode().splitlines()
    assert lines[0] == "a" * 18 + "  " + "b" * 18
    assert lines[-1] == "1 row, 3 columns (2 shown)"


@pytest.mark.parametrize("name", ["out.parquet", "OUT.Arrow", "out.csv.gz", "out.xlsx", "a.json"])
def test_the_name_of_another_format_is_refused(cli, source, out, name):
    assert "only CSV" in cli("scan", source, "-o", out.with_name(name), status=2).stderr
    assert list(out.parent.iterdir()) == []


def test_a_parquet_file_is_not_replaced_whatever_its_name(cli, source, out):
    before = write_parquet(out, {"k": [3]}).read_bytes()
    assert "is a Parquet file" in cli("scan", source, "-o", out, status=2).stderr
    assert out.read_bytes() == before


def test_a_file_guards_formulas_and_standard_output_does_not(cli, tmp_path, out):
    path = write_parquet(tmp_path / "t", {"@s": ["=1+1", "a;=1", "plain"], "n": [-1, 2, 3]})
    exact = "@s,n\r\n=1+1,-1\r\na;=1,2\r\nplain,3\r\n"
    assert "2 cells" in cli("scan", path, "-o", out).stderr
    assert out.read_bytes() == b'"\'@s",n\r\n"\'=1+1",-1\r\n"a;=1",2\r\nplain,3\r\n'
    assert cli("scan", path, "-o", out, "--raw-text").stderr == ""
    assert out.read_bytes() == exact.encode()
    piped = cli("scan", path, "-o", "-")
    assert (piped.stdout, piped.stderr) == (exact, "")
    cli("scan", path, "-o", out, "--raw-text", "--escape-formulas", status=2)


def test_no_row_is_a_blank_line(cli, tmp_path):
    numbers = cli("scan", write_parquet(tmp_path / "n", {"n": [1, None]}), "-o", "-")
    assert numbers.stdout == 'n\r\n1\r\n""\r\n'
    assert "1 null" in numbers.stderr
    text = cli("scan", write_parquet(tmp_path / "s", {"s": [" ", None]}), "-o", "-")
    assert text.stdout == 's\r\n" "\r\n""\r\n'
    assert "1 null" in text.stderr
