"""Foreign tables beside ordinary twins, in a throwaway PostgreSQL server."""

import contextlib
import itertools
import os
import threading
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
from psycopg import sql

import throwaway

# The planner's table of relations lasts as long as the process.
HELD = """SELECT count(*) FROM pg_backend_memory_contexts
          WHERE name LIKE 'keyseat_fdw%' AND name <> 'keyseat_fdw relations'"""
STEPS = ["Keyseat Scan", "Keyseat Join", "Keyseat Group", "Keyseat Top", "Keyseat Filter"]
STEPS += ["Server Filter", "Server Rows"]

_numbers = itertools.count()


def nodes_of(plan):
    """The plan's nodes, and the steps of Keyseat's. A node has the labels of its last step."""
    yield plan
    for child in (*plan.get("Inputs", []), *plan.get("Plans", [])):
        yield from nodes_of(child)


def open_files(db):
    descriptors = Path(f"/proc/{db.connection.info.backend_pid}/fd")
    return [path for path in descriptors.iterdir() if ".parquet" in os.readlink(path)]


def assert_nothing_is_held(db):
    assert db.value(HELD) == 0
    assert open_files(db) == []


@contextlib.contextmanager
def while_running(db, action):
    """Cancels or terminates the next query once it has run for a moment."""
    signal = f"""SELECT pg_{action}_backend(pid) FROM pg_stat_activity
                 WHERE pid = {db.connection.info.backend_pid} AND state = 'active'
                 AND query_start < clock_timestamp() - interval '0.3 s'"""
    is_over = threading.Event()

    def watch():
        with db.server.connect() as other:
            while not is_over.wait(0.05) and not other.execute(signal).rowcount:
                pass

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()


class Error(NamedTuple):
    sqlstate: str
    message: str


class Database:
    """Foreign tables are in the schema `files`, and ordinary ones of the same names in `heap`."""

    def __init__(self, server, connection):
        self.server = server
        self.connection = connection
        self.folder = server.folder / f"files{next(_numbers)}"
        self.folder.mkdir()
        server.share(self.folder)

    def run(self, statement, parameters=None):
        cursor = self.connection.execute(statement, parameters)
        return cursor.fetchall() if cursor.description is not None else None

    def value(self, query, parameters=None):
        ((value,),) = self.run(query, parameters)
        return value

    def force_parallel(self):
        """Has a worker run each query that one may run."""
        is_15 = self.connection.info.server_version < 160000
        self.run(f"SET {'force_parallel_mode' if is_15 else 'debug_parallel_query'} = on")

    def prefer_steps(self):
        """Has the planner take any join or grouping that can be pushed down, whatever it costs."""
        for method in ("hashjoin", "mergejoin", "nestloop", "hashagg", "sort"):
            self.run(f"SET enable_{method} = off")

    def write(self, name, columns, **options):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), path, **options)
        self.server.share(self.folder)
        return path

    def declare(self, name, definition, path):
        literal = sql.quote(str(path), self.connection)
        self.run(
            f"CREATE FOREIGN TABLE {name} ({definition}) SERVER parquet OPTIONS (path {literal})"
        )

    def foreign(self, name, definition, columns, **options):
        path = self.write(f"{name}.parquet", columns, **options)
        self.declare(name, definition, path)
        return path

    def twins(self, name, definition, columns, **options):
        """The ordinary table is filled from Python, so it owes nothing to the wrapper."""
        table = pa.table(columns)
        self.foreign(name, definition, table, **options)
        self.run(f"CREATE TABLE heap.{name} ({definition})")
        with self.connection.cursor().copy(f"COPY heap.{name} FROM STDIN") as copy:
            for row in zip(*table.to_pydict().values(), strict=True):
                copy.write_row(row)

    def import_folder(self, clause="", options=""):
        self.run(
            f"IMPORT FOREIGN SCHEMA x {clause} FROM SERVER parquet INTO files "
            f"OPTIONS (path '{self.folder}' {options})"
        )

    def nodes(self, query, options="VERBOSE"):
        return list(nodes_of(self.value(f"EXPLAIN (FORMAT JSON, {options}) {query}")[0]["Plan"]))

    def scan(self, query, options="VERBOSE, ANALYZE"):
        """The plan's only scan of a foreign table, be it a node or a step."""
        (node,) = self.steps(query, "Path", options)
        return node

    def pushed_joins(self, query):
        return [node["Keyseat Join"] for node in self.nodes(query) if "Keyseat Join" in node]

    def steps(self, query, label, options="VERBOSE"):
        return [node for node in self.nodes(query, options) if label in node]

    def step(self, query, label, options="VERBOSE, ANALYZE"):
        (step,) = self.steps(query, label, options)
        return step

    def sides(self, query, options="VERBOSE, ANALYZE"):
        """The scans of the only join: that which is built, then the other."""
        join = self.step(query, "Keyseat Join", options)
        scans = [next(n for n in nodes_of(side) if "Keyseat Scan" in n) for side in join["Inputs"]]
        return scans if join["Build Side"] == "Left" else scans[::-1]

    def step_counts(self, query):
        return Counter(label for node in self.nodes(query) for label in STEPS if label in node)

    @contextlib.contextmanager
    def setting(self, name, value):
        before = self.value("SELECT current_setting(%s)", [name])
        self.run("SELECT set_config(%s, %s, false)", [name, value])
        try:
            yield
        finally:
            self.run("SELECT set_config(%s, %s, false)", [name, before])

    def outcome(self, query, *, is_ordered=False):
        """The rows as the server writes them, or its error. The plan decides whether a float's 0
        or its -0 stands for both, so they are made alike."""
        try:
            result = self.connection.execute(query).pgresult
        except psycopg.DatabaseError as error:
            if self.connection.broken:
                raise
            return Error(error.sqlstate, error.diag.message_primary)
        columns = range(result.nfields)
        rows = ([result.get_value(i, j) for j in columns] for i in range(result.ntuples))
        rows = [tuple(b"0" if value == b"-0" else value for value in row) for row in rows]
        return rows if is_ordered else Counter(rows)

    def agreed(self, query, *, is_ordered=False):
        """The outcome on ordinary tables, which must be that with pushdown on and off."""
        with self.setting("search_path", "heap, public"):
            expected = self.outcome(query, is_ordered=is_ordered)
        assert self.outcome(query, is_ordered=is_ordered) == expected, query
        with self.setting("keyseat_fdw.enable_pushdown", "off"):
            assert self.outcome(query, is_ordered=is_ordered) == expected, query
        return expected

    def texts(self, query):
        """The rows as the server writes them, so that NaN equals itself and scales must agree."""
        result = self.connection.execute(query).pgresult
        columns = range(result.nfields)
        return Counter(
            tuple(result.get_value(i, j) for j in columns) for i in range(result.ntuples)
        )

    def compare(self, query):
        """Both schemas must give the same rows. Returns their number."""
        actual = self.texts(query)
        self.run("SET search_path = heap, public")
        try:
            expected = self.texts(query)
        finally:
            self.run("SET search_path = files, public")
        assert (actual - expected, expected - actual) == (Counter(), Counter()), query
        return actual.total()


def add_collations(connection):
    """Adds `caseless`, which is not deterministic. A server without ICU gets stand-ins for it and
    for "en-x-icu", which the wrapper must treat alike, although they compare bytes."""
    if connection.execute("SELECT FROM pg_collation WHERE collname = 'en-x-icu'").rowcount:
        connection.execute(
            "CREATE COLLATION caseless "
            "(provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
        )
        return
    connection.execute(
        """CREATE COLLATION "en-x-icu" (locale = 'C.UTF-8');
           CREATE COLLATION caseless (locale = 'C');
           UPDATE pg_collation SET collisdeterministic = false WHERE collname = 'caseless'"""
    )


@contextlib.contextmanager
def database(server, encoding=None):
    """With an encoding it is a new database. Otherwise it is new schemas, which is much quicker."""
    name = "postgres"
    if encoding is not None:
        name = f"db{next(_numbers)}"
        with server.connect() as connection:
            connection.execute(f"CREATE DATABASE {name} ENCODING '{encoding}' TEMPLATE template0")
    with server.connect(name) as connection:
        if encoding is not None:
            throwaway.add_wrapper(connection)
        connection.execute("DROP SCHEMA IF EXISTS files, heap CASCADE")
        connection.execute("CREATE SCHEMA files; CREATE SCHEMA heap")
        connection.execute("SET search_path = files, public")
        connection.execute("SET statement_timeout = '5min'")
        yield Database(server, connection)
