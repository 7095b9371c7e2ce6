"""What the CUDA plugins cost to build and to run, as a Markdown table.

usage: resources.py [--limited] BUILD_FOLDER

It compiles each plugin again for the compiler's resource report, and exits with 1 if a kernel of
cuda_join or cuda_group takes too many registers or spills, the plugins are too large, or one takes
too long. --limited compiles only those two, through ccache, and so times nothing.
"""

import argparse
import json
import os
import re
import resource
import shlex
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

# libcudf's hash table build takes 75 registers, and 54 once specialised.
MOST_REGISTERS = 46
LIMITED = ("cuda_join", "cuda_group")
LEAN_REGISTERS = 32  # for what a join's dense and word shapes run, which is in this namespace:
LEAN = "keyseat::cuda::lean::"
MOST_BYTES = 25 << 20  # for each architecture
MOST_SECONDS = 90


class Kernel(NamedTuple):
    name: str
    architecture: str
    registers: int
    stack: int  # bytes
    spilled: int  # bytes stored


class Source(NamedTuple):
    path: Path
    seconds: float  # of processor time
    kernels: list[Kernel]


def parse_report(report: str) -> Iterator[Kernel]:
    """Our own kernels, from the demangled report of ptxas."""
    entry = (
        r"Compiling entry function '(?:void )?(.+?)' for '(\w+)'"
        r".+?(\d+) bytes stack frame, (\d+) bytes spill stores.+?Used (\d+) registers"
    )
    for name, architecture, stack, spilled, registers in re.findall(entry, report, re.DOTALL):
        if name.startswith("keyseat::"):
            yield Kernel(name, architecture, int(registers), int(stack), int(spilled))


def _compile(build: Path, command: list[str], path: Path) -> Source:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    output = Path(command[command.index("-o") + 1]).with_suffix(".reported.o")
    (build / output).parent.mkdir(parents=True, exist_ok=True)
    flags = [*command[: command.index("-MD")], "-Xptxas=-v", "-o", str(output), "-c", str(path)]
    run = subprocess.run(flags, cwd=build, capture_output=True, text=True)
    if run.returncode != 0:
        sys.exit(run.stderr)
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    report = subprocess.check_output(["c++filt"], input=run.stdout + run.stderr, text=True)
    return Source(path, seconds, list(parse_report(report)))


def compile_sources(build: Path, limited_only: bool) -> dict[str, list[Source]]:
    """By the plugin, or the library of CUB's calls, that they go into."""
    jobs = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        command = shlex.split(entry["command"])
        target = re.match(r"plugins/(?:(cuda_\w+)\.so|cuda/libcub_\w+\.a)\.p/", entry["output"])
        if target is None or not entry["file"].endswith(".cu"):
            continue
        if limited_only and target[1] not in LIMITED:
            continue
        if Path(command[0]).name == "ccache" and not limited_only:
            del command[0]
        jobs.append((target[1] or "CUB", command, Path(entry["file"])))

    sources: dict[str, list[Source]] = defaultdict(list)
    # Processes, not threads, so that each counts only its own compiler's time.
    with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        started = [(name, pool.submit(_compile, build, flags, path)) for name, flags, path in jobs]
        for name, compiled in started:
            sources[name].append(compiled.result())
    return sources


def register_faults(kernels: list[Kernel]) -> Iterator[str]:
    if not any(kernel.name.startswith(LEAN) for kernel in kernels):
        yield f"the report has no kernel in {LEAN}"
    for name, architecture, registers, _, spilled in kernels:
        limit = LEAN_REGISTERS if name.startswith(LEAN) else MOST_REGISTERS
        if architecture == "sm_90" and (registers > limit or spilled != 0):
            yield f"{name} takes {registers} registers of {limit}, and spills {spilled} bytes"


def _row(name: str, sources: list[Source], size: int | None) -> str:
    kernels = [kernel for source in sources for kernel in source.kernels]
    cells = [
        len({kernel.name for kernel in kernels}) or "",
        max((kernel.registers for kernel in kernels), default=""),
        max((kernel.spilled for kernel in kernels), default=""),
        "" if size is None else f"{size / 2**20:.1f}",
        f"{sum(source.seconds for source in sources):.0f}",
    ]
    return f"| {name} | {' | '.join(map(str, cells))} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limited", action="store_true")
    parser.add_argument("build", type=Path)
    arguments = parser.parse_args()
    sources = compile_sources(arguments.build, arguments.limited)
    limited = [kernel for name in LIMITED for source in sources[name] for kernel in source.kernels]
    sizes = {path.stem: path.stat().st_size for path in arguments.build.glob("plugins/cuda_*.so")}

    faults = list(register_faults(limited))
    if sum(sizes.values()) > MOST_BYTES * len({kernel.architecture for kernel in limited}):
        faults.append(f"the plugins take {sum(sizes.values()):,} bytes")
    if not arguments.limited:
        print("| plugin | kernels | registers | spills | MiB | seconds |")
        print("|---|" + "--:|" * 5)
        for name, own in sorted(sources.items()):
            print(_row(name, own, sizes.get(name)))
            faults += [f"{path} takes {s:.0f} s" for path, s, _ in own if s > MOST_SECONDS]
    lean = [kernel.registers for kernel in limited if kernel.name.startswith(LEAN)]
    print(f"\nThe dense and word shapes of the join take at most {max(lean, default=0)} registers.")
    for fault in faults:
        print(f"resources: {fault}", file=sys.stderr)
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
