"""Foreign tables beside ordinary twins, in a throwaway PostgreSQL server."""

import contextlib
import itertools
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
from psycopg import sql

import throwaway

_numbers = itertools.count()


def nodes_of(plan):
    yield plan
    for child in plan.get("Plans", []):
        yield from nodes_of(child)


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
        """The plan's only foreign node."""
        (node,) = (n for n in self.nodes(query, options) if n["Node Type"] == "Foreign Scan")
        return node

    def pushed_joins(self, query):
        return [node["Keyseat Join"] for node in self.nodes(query) if "Keyseat Join" in node]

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
           CREATE COLLATION caseless (locale = 'C.UTF-8');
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
