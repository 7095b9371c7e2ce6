"""Each peer in its best form."""

from functools import partial

import duckdb
import polars as pl
import pyarrow as pa

from harness import Run


def with_text_as(layout: pa.DataType, table: pa.Table) -> pa.Table:
    is_text = (pa.string(), pa.string_view())
    fields = [field.with_type(layout) if field.type in is_text else field for field in table.schema]
    return table.cast(pa.schema(fields))


def duckdb_with(threads: int, **tables: pa.Table) -> duckdb.DuckDBPyConnection:
    """A database into which the tables have been loaded."""
    database = duckdb.connect(config={"threads": threads})
    database.execute("SET enable_progress_bar = false")
    for name, table in tables.items():
        database.from_arrow(table).create(name)
    return database


def duckdb_query(database: duckdb.DuckDBPyConnection, query: str) -> tuple[str, Run]:
    return "DuckDB", lambda: database.sql(query).to_arrow_table()


def polars_frame(table: pa.Table) -> pl.DataFrame:
    return pl.DataFrame(table).rechunk()


def polars_query(query: pl.LazyFrame) -> list[tuple[str, Run]]:
    """An entry for each of its engines."""
    return [
        ("Polars", partial(query.collect, engine="in-memory")),
        ("Polars", partial(query.collect, engine="streaming")),
    ]
