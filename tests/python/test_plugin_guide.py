"""docs/plugins.md, followed from an empty folder against an installed Keyseat."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import keyseat
from guide_support import copy_guide, without_nvcc

KINDS = """
import keyseat, pyarrow as pa

keyseat.load_plugin("build/caseless.so")
name = pa.field("name", pa.string(), metadata={"ARROW:extension:name": "example.caseless"})

def rows(how, field, change):
    words = (["Ab", "c", None, "AB" * 50, "@"], ["aB", "ab" * 50, "d", "AB", "`"])
    schema = pa.schema([field])
    sides = [pa.table([[w and change(w) for w in side]], schema=schema) for side in words]
    result = keyseat.join_indices(*sides, "name", how)
    if how == "mark":
        return pa.table(result).to_pylist()
    return sorted(map(str, pa.table(result).to_pylist()))

for how in ("inner", "left", "right", "full", "semi", "anti", "not_in", "mark"):
    assert rows(how, name, str) == rows(how, name.remove_metadata(), str.lower), how
    assert rows(how, name, str) != rows(how, name.remove_metadata(), str), how
"""

SET_UP = """
export PATH=$PREFIX/bin:$PATH
export PKG_CONFIG_PATH=$(dirname $(find $PREFIX -name keyseat-plugin.pc))
"""

ORDER = """
import keyseat, pyarrow as pa

keyseat.load_plugin("build/caseless.so")
name = pa.field("name", pa.string(), metadata={"ARROW:extension:name": "example.caseless"})
words = pa.table([["b", "AB", None, "_", "B", "aa"]], schema=pa.schema([name]))
rows = keyseat.sort_indices(words, "name")
assert pa.chunked_array(rows).to_pylist() == [3, 5, 1, 0, 4, 2]
bounds = keyseat.search_sorted(keyseat.take(words, rows), words, side="right")
assert pa.chunked_array(bounds).to_pylist() == [5, 3, 6, 1, 5, 2]
"""

WEIGHTED = """
import keyseat, numpy as np, pyarrow as pa

keyseat.load_plugin("./weighted.so")
random = np.random.default_rng(1)
shop, price, n = (random.integers(1, most, 600_000) for most in (5_000, 100, 10))
sales = pa.table({"shop": shop, "price": price.astype(float), "n": n})
expected = np.bincount(shop, price * 2 * n)[1:] / np.bincount(shop, n)[1:]
for threads in (1, 4):
    prices = keyseat.group_by(sales, "shop", {"p": "weighted_avg(price * 2, n)"}, threads=threads)
    assert prices.to_arrow().sort_by("shop")["p"].to_pylist() == expected.tolist()
"""

# Both C and C++, so that one source tries the C call and the C++ one.
TOTALS_HOST = r"""
#include <stdio.h>
#include "keyseat/keyseat.h"
#ifdef __cplusplus
#include "keyseat/cpp/call.hpp"
#endif

int main(void) {
  kst_error error;
  kst_registry* registry;
  kst_parquet* file;
  kst_table *sales, *totals;
  const char* path = "sales.parquet";
  if (kst_registry_create(NULL, &registry, &error) ||
      kst_registry_load(registry, "totals.so", &error) ||
      kst_parquet_open_paths(registry, NULL, &path, 1, &file, &error) ||
      kst_parquet_read(file, NULL, NULL, &sales, &error)) {
    return fputs(error.message, stderr), 1;
  }
#ifdef __cplusplus
  const keyseat::Registry owner(registry);
  const keyseat::Table table(sales);
  totals = CallOperation(owner, {}, "running_total", {table}, {"", {{"start", "100"}}}, {"n"})
               .release();
#else
  const char* by = "n";
  const kst_table* input = sales;
  const kst_option start = {"start", "100"};
  const kst_choice choice = {sizeof choice, NULL, &start, 1};
  if (kst_table_call(registry, NULL, "running_total", &input, 1, &by, 1, &choice, &totals,
                     &error)) {
    return fputs(error.message, stderr), 1;
  }
#endif
  kst_batch batch = {sizeof batch};
  kst_table_batch(totals, 0, &batch);
  for (uint32_t i = 0; i < batch.n_rows; ++i) {
    printf("%d ", (int)((const uint64_t*)batch.columns[0].values)[i]);
  }
  return 0;
}
"""


def run(folder, script, **variables):
    environment = os.environ | {"PYTHONPATH": str(Path(keyseat.__file__).parents[1])} | variables
    environment["PATH"] = f"{Path(sys.executable).parent}:{environment['PATH']}"
    result = subprocess.run(
        ["bash", "-e"], input=script, cwd=folder, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def prefix(build_folder, tmp_path_factory):
    staged = tmp_path_factory.mktemp("staged")
    install = 'meson install -C "$BUILD" --no-rebuild --tags=runtime,devel --destdir "$PWD"'
    run(staged, install, BUILD=str(build_folder))
    options = json.loads((build_folder / "meson-info" / "intro-buildoptions.json").read_text())
    return str(staged) + next(option["value"] for option in options if option["name"] == "prefix")


@pytest.fixture(scope="module")
def page(repository, tmp_path_factory):
    """A folder with the page's files, and its blocks of commands."""
    folder = tmp_path_factory.mktemp("empty")
    return folder, copy_guide(repository, folder)


@pytest.fixture(scope="module")
def followed(page, prefix):
    """The folder after each command that needs no nvcc has run in it, and what they printed."""
    folder, commands = page
    return folder, run(folder, SET_UP + without_nvcc(commands), PREFIX=prefix)


def test_the_command_joins_the_example_type(followed):
    assert re.search(r"^\s*Ab\s*$", followed[1], re.M)


def test_the_highway_kernel_outranks_the_bundled_one(followed):
    assert re.search(r"served by +hot/hash_int64", followed[1])


@pytest.mark.skipif(shutil.which("nvcc") is None, reason="there is no nvcc")
def test_the_cuda_kernel_builds_and_outranks_the_bundled_one(page, prefix):
    folder, commands = page
    (build,) = (block for block in commands if block.startswith("nvcc"))
    assert re.search(r"served by +warm/hash_int64", run(folder, SET_UP + build, PREFIX=prefix))


def test_the_cuda_kernel_passes_under_the_emulator(
    page, build_folder, keyseat_command, emulated_plugins
):
    targets = json.loads((build_folder / "meson-info" / "intro-targets.json").read_text())
    model = next(target for target in targets if target["name"] == "faulty_gpu")
    compiling, linking = model["target_sources"]
    source, made = page[0] / "warm.cu", page[0] / "emulated"
    compile_it = [*compiling["compiler"], *compiling["parameters"], "-x", "c++", "-c", source]
    link_it = [*linking["linker"], f"{made}.o", *linking["parameters"]]
    subprocess.run([*compile_it, "-o", f"{made}.o"], cwd=build_folder, check=True)
    subprocess.run([*link_it, "-o", f"{made}.so"], cwd=build_folder, check=True)
    check = [keyseat_command, "check", f"{made}.so", "--plugin-path", emulated_plugins, "--strict"]
    report = run(build_folder, shlex.join(map(str, check)))
    assert re.search(r"emulated GPU\npassed +hash_int64 +2 requests", report)


@pytest.mark.parametrize("compiler", ["cc -x c", "c++ -x c++ -std=c++20"])
def test_a_host_calls_the_new_operation(followed, prefix, compiler):
    folder = followed[0]
    sales = pa.table({"day": ["mon", "tue", "wed"], "n": pa.array([1, None, 4], pa.uint32())})
    pq.write_table(sales, folder / "sales.parquet")
    (folder / "host.c").write_text(TOTALS_HOST)
    script = f"{compiler} host.c -o host $(keyseat config --host-flags)\n./host"
    assert run(folder, SET_UP + script, PREFIX=prefix) == "101 101 105 "


def test_the_new_operation_is_checked_and_timed(followed, prefix):
    assert re.search(r"passed +total_uint32 +[1-9]", followed[1])
    script = "keyseat bench ./totals.so --sizes 2048 --repetitions 1 --json totals.json"
    run(followed[0], SET_UP + script, PREFIX=prefix)
    assert "running_total/" in (followed[0] / "totals.json").read_text()


def test_every_kind_of_join_ignores_case(followed):
    (followed[0] / "kinds.py").write_text(KINDS)
    run(followed[0], "python kinds.py")


def test_sorting_and_searching_ignore_case(followed):
    (followed[0] / "order.py").write_text(ORDER)
    run(followed[0], "python order.py")


def test_the_aggregate_function_merges_across_threads(followed):
    (followed[0] / "threads.py").write_text(WEIGHTED)
    run(followed[0], "python threads.py")


def test_the_example_is_under_a_hundred_lines(repository):
    sources = list((repository / "plugins" / "example").glob("*.cc"))
    assert 0 < sum(len(source.read_text().splitlines()) for source in sources) < 100
