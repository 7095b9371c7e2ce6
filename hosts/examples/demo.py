"""Runs TPC-H query 3 from Parquet files, shows its profile, and compares it with DuckDB."""

import argparse
import math
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import timeit
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import duckdb
import pyarrow as pa

import keyseat

ROOT = Path(__file__).resolve().parents[2]
TABLES = ("lineitem", "orders")  # which every demo joins
QUERY_TABLES = ("customer", *TABLES)
TIMED_RUNS = 3
SQL = """
    select l_orderkey, o_orderdate, o_shippriority,
        sum(l_extendedprice * (1 - l_discount)) as revenue
    from customer join orders on c_custkey = o_custkey join lineitem on o_orderkey = l_orderkey
    where c_mktsegment = 'BUILDING'
        and o_orderdate < date '1995-03-15' and l_shipdate > date '1995-03-15'
    group by all order by revenue desc, o_orderdate limit 10"""


def unshipped_items(folder: Path, threads: int | None) -> keyseat.Scan:
    def scan(table: str, where: str) -> keyseat.Scan:
        return keyseat.scan_parquet(folder / f"{table}.parquet", where=where, threads=threads)

    customers = scan("customer", "c_mktsegment = 'BUILDING'")
    orders = scan("orders", "o_orderdate < date '1995-03-15'")
    orders = orders.join(customers, {"o_custkey": "c_custkey"}, "semi")
    items = scan("lineitem", "l_shipdate > date '1995-03-15'")
    return items.join(orders, {"l_orderkey": "o_orderkey"})


def query_3(folder: Path, threads: int | None) -> keyseat.Table:
    revenues = keyseat.group_by(
        unshipped_items(folder, threads),
        ["l_orderkey", "o_orderdate", "o_shippriority"],
        {"revenue": "sum(l_extendedprice * (1 - l_discount))"},
        threads=threads,
    )
    by = ["revenue", "o_orderdate"]
    return keyseat.top_k(revenues, by, 10, descending=[True, False], threads=threads)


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


def best_milliseconds(query: Callable[[], object]) -> float:
    return 1e3 * min(timeit.repeat(query, number=1, repeat=TIMED_RUNS))


def run(arguments: argparse.Namespace, folder: Path) -> int:
    if arguments.generate_only:
        return 0
    threads = arguments.threads
    ours = partial(query_3, folder, threads)
    print("TPC-H query 3: the ten unshipped orders with the most revenue.")
    print(f"\nThe stream that is grouped:\n{unshipped_items(folder, threads).explain()}")
    answer = pa.table(ours())
    with keyseat.profile() as profile:
        ours()
    print(f"{profile}\n", flush=True)

    database = duckdb.connect(config={"threads": threads} if threads else {})
    for table in QUERY_TABLES:
        database.read_parquet(str(folder / f"{table}.parquet")).create_view(table)
    database.from_arrow(answer).show()
    if answer.to_pylist() != database.sql(SQL).to_arrow_table().to_pylist():
        print(f"The answer DIFFERS from DuckDB's, which is:\n{database.sql(SQL)}", file=sys.stderr)
        return 1
    our_time = best_milliseconds(ours)
    their_time = best_milliseconds(lambda: database.sql(SQL).to_arrow_table())
    print(f"DuckDB agrees. From the files to the answer, at best of {TIMED_RUNS} runs:")
    print(f"  Keyseat {our_time:8,.1f} ms")
    print(f"  DuckDB  {their_time:8,.1f} ms, {their_time / our_time:.1f} times as long")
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
    tables: Sequence[str] = TABLES,
) -> int:
    """Calls `run` with the arguments and the folder of TPC-H files, and reports `failures`."""
    arguments = parser.parse_args()
    if not 0 < arguments.scale < math.inf:
        parser.error("--scale must be a positive number")
    expected: tuple[type[Exception], ...] = (*failures, OSError, subprocess.CalledProcessError)
    try:
        return run(arguments, generate(arguments.data, arguments.scale, tables))
    except expected as error:
        sys.exit(f"{parser.prog}: {error}")
    except KeyboardInterrupt:
        return 130


def main() -> int:
    parser = make_parser(__doc__)
    parser.add_argument("--threads", type=int, help="default: all usable cores")
    parser.add_argument("--generate-only", action="store_true", help="stop once the files exist")
    return run_main(parser, run, (keyseat.Error,), QUERY_TABLES)


if __name__ == "__main__":
    sys.exit(main())
