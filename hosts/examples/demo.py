"""Streams TPC-H lineitem from Parquet through a join with orders, and checks it with DuckDB."""

import argparse
import math
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import duckdb

import keyseat

ROOT = Path(__file__).resolve().parents[2]
TABLES = ("lineitem", "orders")
PREVIEW = "l_orderkey, l_linenumber, l_extendedprice, l_shipmode, o_orderdate, o_orderpriority"


def generate(data: Path, scale: float, tables: Sequence[str] = TABLES) -> Path:
    """The folder with the tables at this scale. Each file appears whole or not at all."""
    folder = data / f"scale-{scale:g}"
    missing = [table for table in tables if not (folder / f"{table}.parquet").is_file()]
    if not missing:
        return folder
    search_path = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    generator = shutil.which("tpchgen-cli", path=search_path)
    if generator is None:
        sys.exit("demo: tpchgen-cli is not installed; `pip install tpchgen-cli` provides it")
    print(f"Generating TPC-H at scale {scale:g} in {folder}", flush=True)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=data) as scratch:
        options = [f"--scale-factor={scale}", f"--tables={','.join(missing)}", "--quiet"]
        subprocess.run([generator, "parquet", *options, f"--output-dir={scratch}"], check=True)
        for table in missing:
            os.replace(Path(scratch, f"{table}.parquet"), folder / f"{table}.parquet")
    return folder


@contextmanager
def step(title: str) -> Iterator[None]:
    """Says how long the block took, and which kernels served it."""
    with keyseat.profile() as profile:
        start = time.perf_counter()
        yield
        milliseconds = (time.perf_counter() - start) * 1e3
    print(f"\n{title}: {milliseconds:,.1f} ms\n{profile}", flush=True)


def checksums(rows: duckdb.DuckDBPyRelation) -> dict[str, object]:
    """Sums of hashes, which the order of the rows does not change."""
    sums = {"row count": "count(*)", "whole rows": f"sum(hash({', '.join(sorted(rows.columns))}))"}
    sums |= {column: f"sum(hash({column}))" for column in rows.columns}
    (values,) = rows.aggregate(", ".join(sums.values())).fetchall()
    return dict(zip(sums, values, strict=True))


def differences(joined: keyseat.Scan, folder: Path) -> list[str]:
    """The names of the checksums in which `joined` differs from DuckDB's join of the files."""
    lineitem, orders = (duckdb.read_parquet(str(folder / f"{table}.parquet")) for table in TABLES)
    expected = checksums(lineitem.join(orders, "l_orderkey = o_orderkey"))
    actual = checksums(duckdb.from_arrow(joined))
    return [name for name in expected | actual if expected.get(name) != actual.get(name)]


def run(arguments: argparse.Namespace, folder: Path) -> int:
    if arguments.generate_only:
        return 0
    threads = arguments.threads
    with step("Read orders"):
        orders = keyseat.read_parquet(folder / "orders.parquet", threads=threads)
    lineitem = keyseat.scan_parquet(folder / "lineitem.parquet", threads=threads)
    joined = lineitem.join(orders, {"l_orderkey": "o_orderkey"})
    print(f"\nThe stream, of which memory holds a few batches at a time:\n{joined.explain()}")
    with step("Stream lineitem through the join"):
        lengths = [len(batch) for batch in joined]
    rows, columns = sum(lengths), len(joined.column_names)
    print(f"\n{rows:,} rows of {columns} columns, at most {max(lengths, default=0):,} in a batch.")
    print("\nThe first rows, in a few of the columns:")
    duckdb.from_arrow(joined).select(PREVIEW).limit(5).show(max_width=100)

    if differing := differences(joined, folder):
        print(f"The result DIFFERS from DuckDB's in: {', '.join(differing)}", file=sys.stderr)
        return 1
    print(f"DuckDB agrees: {rows:,} rows, and the checksums of all {columns} columns.")
    return 0


def make_parser(description: str | None) -> argparse.ArgumentParser:
    """The options that all demos take."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--scale", type=float, default=1, help="TPC-H scale factor (default: 1)")
    parser.add_argument(
        "--data", type=Path, default=ROOT / "build" / "tpch", help="where generated files are kept"
    )
    return parser


def run_main(
    parser: argparse.ArgumentParser,
    run: Callable[[argparse.Namespace, Path], int],
    failures: tuple[type[Exception], ...],
) -> int:
    """Calls `run` with the arguments and the folder of TPC-H files, and reports `failures`."""
    arguments = parser.parse_args()
    if not 0 < arguments.scale < math.inf:
        parser.error("--scale must be a positive number")
    expected: tuple[type[Exception], ...] = (*failures, OSError, subprocess.CalledProcessError)
    try:
        return run(arguments, generate(arguments.data, arguments.scale))
    except expected as error:
        sys.exit(f"{parser.prog}: {error}")
    except KeyboardInterrupt:
        return 130


def main() -> int:
    parser = make_parser(__doc__)
    parser.add_argument("--threads", type=int, help="default: all usable cores")
    parser.add_argument("--generate-only", action="store_true", help="stop once the files exist")
    return run_main(parser, run, (keyseat.Error,))


if __name__ == "__main__":
    sys.exit(main())
