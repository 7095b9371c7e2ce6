"""TPC-H in PostgreSQL with keyseat_fdw, against DuckDB and PostgreSQL's own tables.

Keyseat and DuckDB read the Parquet files in each run, and Keyseat has the server's defaults.
PostgreSQL's own tables are loaded, indexed, frozen, analysed and in its buffers, its hash tables
fit in memory, and it runs with and without JIT. Each has one process and one thread.
"""

import argparse
import math
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import psycopg
import pyarrow as pa

import engines
import throwaway
import tpch
from bars import SpeedUp
from demo import generate
from harness import INDEXED_POSTGRES, Case, Comparison, Failure, Run, services
from postgres_demo import COUNT, Connection, import_tpch, plan_of

QUERY_SUITE = "TPC-H in PostgreSQL"
JOIN_SUITE = "A join in PostgreSQL"
BARS = (
    SpeedUp("the queries at scale 1", QUERY_SUITE, r"^query \d+$", 0.8, 0.25, is_required=True),
    SpeedUp("the count at scale 1", JOIN_SUITE, "^count$", 3, is_required=True),
)
BUFFER_MB_A_SCALE = 2200  # the loaded tables and their indexes take about 1,700
TIMEOUT_SECONDS_A_SCALE = 20  # for Keyseat, so that a bad plan fails its case
JOINS = {
    "count": COUNT,
    # Every pair reaches the executor, with a column from each side.
    "rows": COUNT.replace("count(*)", "max(l_shipdate - o_orderdate)"),
}
LOADED = "SET search_path = loaded; SET work_mem = '1GB'; SET random_page_cost = 1.1"
HASH_JOIN = f"{LOADED}; SET enable_mergejoin = off; SET enable_nestloop = off"


@dataclass(frozen=True)
class _Setup:
    build: Path
    data: Path
    scale: float
    loads: bool


def _load_tables(connection: Connection) -> None:
    print("\nLoading and indexing ordinary tables; --no-load skips this", flush=True)
    connection.execute("CREATE EXTENSION pg_prewarm; CREATE SCHEMA loaded")
    connection.execute("SET maintenance_work_mem = '1GB'")
    for table in tpch.TABLES:
        connection.execute(f"CREATE UNLOGGED TABLE loaded.{table} AS TABLE public.{table}")
        # First, so that the later passes find the table in the buffers.
        connection.execute("SELECT pg_prewarm(%s)", [f"loaded.{table}"])
        connection.execute(f"VACUUM (FREEZE, ANALYZE) loaded.{table}")
    for statement in tpch.index_statements("loaded"):
        connection.execute(statement)
    connection.execute(
        "SELECT pg_prewarm(oid) FROM pg_class WHERE relnamespace = 'loaded'::regnamespace"
    )


@cache
def _server(setup: _Setup) -> tuple[throwaway.Server, Path, dict[int, str]]:
    """A server that has the tables, the folder of its Parquet files, and the query texts."""
    settings = {"max_parallel_workers_per_gather": "0", "autovacuum": "off"}
    if setup.loads:
        settings["shared_buffers"] = f"{128 + round(BUFFER_MB_A_SCALE * setup.scale)}MB"
    try:
        texts = tpch.query_texts(setup.data)
        generated = generate(setup.data, setup.scale, tpch.TABLES)
        server = services.enter_context(throwaway.running(setup.build, settings))
        with server.connect() as connection:
            folder = import_tpch(server, connection, generated, tpch.TABLES)
            if setup.loads:
                _load_tables(connection)
    except (throwaway.ServerError, psycopg.Error, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"postgres: {error}")
    return server, folder, texts


@cache
def _session(setup: _Setup, settings: str) -> Connection:
    connection = services.enter_context(_server(setup)[0].connect())
    connection.execute(settings)
    return connection


def _keyseat(setup: _Setup, query: str) -> Run:
    seconds = math.ceil(TIMEOUT_SECONDS_A_SCALE * max(setup.scale, 1))
    connection = _session(setup, f"SET statement_timeout = '{seconds}s'")

    def run() -> object:
        try:
            return connection.execute(query)
        except psycopg.Error as error:
            raise Failure(str(error)) from error

    return run


def _rows(result: pa.Table | psycopg.Cursor[Any]) -> list[tuple[Any, ...]]:
    if isinstance(result, psycopg.Cursor):
        return result.fetchall()
    return list(zip(*(column.to_pylist() for column in result.columns), strict=True))


def _same_rows(ours: list[tuple[Any, ...]], theirs: list[tuple[Any, ...]]) -> bool:
    """DuckDB's averages and quotients are floats, where PostgreSQL's are numerics."""
    return len(ours) == len(theirs) and all(
        math.isclose(a, b, rel_tol=1e-12) if isinstance(b, float) and a is not None else a == b
        for our_row, their_row in zip(ours, theirs, strict=True)
        for a, b in zip(our_row, their_row, strict=True)
    )


def _prepare_query(setup: _Setup, number: int, _threads: int) -> Comparison:
    _, folder, texts = _server(setup)
    database = engines.duckdb_with(1)
    for table in tpch.TABLES:
        database.read_parquet(str(folder / f"{table}.parquet")).create_view(table)
    peers = [engines.duckdb_query(database, texts[number])]
    for jit in ("off", "on") if setup.loads else ():
        connection = _session(setup, f"{LOADED}; SET jit = {jit}")
        peers.append((INDEXED_POSTGRES, partial(connection.execute, texts[number])))
    return Comparison(_keyseat(setup, texts[number]), peers, _same_rows, digest=_rows)


def _prepare_join(setup: _Setup, query: str, _threads: int) -> Comparison:
    peers: list[tuple[str, Run]] = []
    for name, jit in (("PostgreSQL", "off"), ("PostgreSQL, JIT", "on")):
        connection = _session(setup, f"{HASH_JOIN}; SET jit = {jit}")
        if "Hash Join" not in (plan := plan_of(connection, query, "COSTS OFF")):
            sys.exit(f"postgres: {name} has no hash join in its plan:\n{plan}")
        peers.append((name, partial(connection.execute, query)))
    return Comparison(_keyseat(setup, query), peers, digest=_rows)


def cases(arguments: argparse.Namespace) -> Iterator[Case]:
    setup = _Setup(arguments.build, arguments.data, arguments.scale, not arguments.no_load)
    scale = "" if setup.scale == 1 else f" at scale {setup.scale:g}"
    for number in tpch.NUMBERS:
        yield Case(QUERY_SUITE, f"query {number}{scale}", partial(_prepare_query, setup, number))
    if setup.loads:
        for title, query in JOINS.items():
            yield Case(JOIN_SUITE, f"{title}{scale}", partial(_prepare_join, setup, query))
