"""Joins TPC-H lineitem with orders in a throwaway PostgreSQL server, and shows the plan."""

import argparse
import functools
import sys
import textwrap
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import duckdb
import psycopg
from psycopg import sql

import demo
import throwaway
from demo import ROOT, TABLES

Connection = psycopg.Connection[Any]

COUNT = "SELECT count(*) FROM lineitem JOIN orders ON l_orderkey = o_orderkey"
REVENUE = """\
SELECT o_orderpriority, count(*) AS items, sum(l_extendedprice * (1 - l_discount)) AS revenue
FROM lineitem JOIN orders ON l_orderkey = o_orderkey
WHERE o_orderdate >= DATE '1995-01-01' AND o_orderdate < DATE '1995-04-01'
GROUP BY o_orderpriority ORDER BY o_orderpriority"""


def make_parser(description: str | None) -> argparse.ArgumentParser:
    parser = demo.make_parser(description)
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="the build folder")
    return parser


run_main = functools.partial(demo.run_main, failures=(throwaway.ServerError, psycopg.Error))


def import_tpch(
    server: throwaway.Server, connection: Connection, folder: Path, tables: Sequence[str]
) -> Path:
    """Makes analysed foreign tables of a copy of the folder, and returns the copy."""
    copy, names = server.copy_in(folder), ", ".join(tables)
    statements = (
        f"IMPORT FOREIGN SCHEMA tpch LIMIT TO ({names})\n"
        f"  FROM SERVER parquet INTO public OPTIONS (path {sql.quote(str(copy), connection)});\n"
        f"ANALYZE {names};"
    )
    print(f"Started PostgreSQL on a socket in {server.folder}\n\n{statements}", flush=True)
    connection.execute(statements)
    return copy


def plan_of(connection: Connection, query: str, options: str) -> str:
    return "\n".join(line for (line,) in connection.execute(f"EXPLAIN ({options}) {query}"))


def duckdb_rows(query: str, folder: Path) -> list[tuple[Any, ...]]:
    with duckdb.connect() as oracle:
        for table in TABLES:
            oracle.read_parquet(str(folder / f"{table}.parquet")).create_view(table)
        return oracle.execute(query).fetchall()


def show(connection: Connection, query: str) -> list[tuple[Any, ...]]:
    """Prints the query, its plan and its rows, and returns those."""
    print(f"\n{query};\n")
    print(textwrap.indent(plan_of(connection, query, "VERBOSE, COSTS OFF"), "  "), end="\n\n")
    start = time.perf_counter()
    cursor = connection.execute(query)
    milliseconds = (time.perf_counter() - start) * 1e3
    rows = cursor.fetchall()
    lines = [[column.name for column in cursor.description or []]]
    lines += [[str(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  " + "  ".join(text.rjust(width) for text, width in zip(line, widths, strict=True)))
    print(f"  ({milliseconds:,.1f} ms)", flush=True)
    return rows


def run(arguments: argparse.Namespace, folder: Path) -> int:
    with throwaway.running(arguments.build) as server, server.connect() as connection:
        import_tpch(server, connection, folder, TABLES)
        results = {query: show(connection, query) for query in (REVENUE, COUNT)}
    print("\nStopped the server, and removed its folder.")
    if any(rows != duckdb_rows(query, folder) for query, rows in results.items()):
        print("The results DIFFER from DuckDB's.", file=sys.stderr)
        return 1
    print("DuckDB agrees with both results.")
    return 0


if __name__ == "__main__":
    sys.exit(run_main(make_parser(__doc__), run))
