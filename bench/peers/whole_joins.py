"""Joins that return every column. Keyseat is timed up to a pyarrow table.

Each engine has its tables loaded beforehand, with strings as its own Parquet reader gives them. For
Keyseat, as for Polars, those are views. Acero cannot join views, so it gets offsets.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq

import engines
import files
import keys
import keyseat
import optional_peers
from harness import Case, Comparison, Run

SUITE = "Joins with their columns"
SUFFIX = "_right"
ACERO_KINDS = {"inner": "inner", "left": "left outer"}

# db-benchmark's tables. Each has an integer and a text column for some of the key domains.
ROWS = 10**7
DOMAIN_SIZES = (10, ROWS // 1000, ROWS)
DOMAIN_COUNTS = {"small": 1, "medium": 2, "big": 3}
DB_JOINS = (
    ("small", "id1", "inner"),
    ("medium", "id2", "inner"),
    ("medium", "id2", "left"),
    ("medium", "id5", "inner"),
    ("big", "id3", "inner"),
)

WANTED_ORDERS = (1_000_003, 5_000_001)


def _digest(result: Any) -> tuple[list[str], int, int]:
    """The names, the number of rows, and a sum of the rows' hashes, which ignores their order."""
    frame = pl.DataFrame(result).cast({pl.Datetime: pl.Date})  # Hyper's dates come as date64
    return frame.columns, len(frame), int(frame.hash_rows().to_numpy().sum())


def _acero(left: pa.Table, right: pa.Table, on: tuple[str, str], how: str, threads: int) -> Run:
    left, right = (engines.with_text_as(pa.string(), side) for side in (left, right))
    options = {"right_suffix": SUFFIX, "coalesce_keys": on[0] == on[1], "use_threads": threads > 1}
    return partial(left.join, right, *on, ACERO_KINDS[how], **options)


def _query(left: pa.Table, right: pa.Table, on: tuple[str, str], how: str) -> str:
    """A key with one name on both sides comes once."""
    added = [
        f"build.{name} AS {name}{SUFFIX if name in left.column_names else ''}"
        for name in right.column_names
        if name != on[0]
    ]
    source = f"probe {how} JOIN build ON probe.{on[0]} = build.{on[1]}"
    return f"SELECT probe.*, {', '.join(added)} FROM {source}"


def _comparison(
    left: pa.Table, right: pa.Table, on: tuple[str, str], how: Any, threads: int
) -> Comparison:
    database = engines.duckdb_with(threads, probe=left, build=right)
    database.execute("SET preserve_insertion_order = false")
    probe, build = (engines.polars_frame(side).lazy() for side in (left, right))
    joined = probe.join(build, left_on=on[0], right_on=on[1], how=how, coalesce=on[0] == on[1])
    query = _query(left, right, on, how)
    peers = [
        engines.duckdb_query(database, query),
        *engines.polars_query(joined),
        ("Acero", _acero(left, right, on, how, threads)),
        *optional_peers.queries(query, threads, probe=left, build=right),
    ]
    ours = partial(keyseat.join, keyseat.table(left), keyseat.table(right), dict([on]), how)
    return Comparison(lambda: pa.table(ours(threads=threads)), peers, digest=_digest)


def _prepare_tpch(threads: int) -> Comparison:
    path = files.lineitem()
    lineitem, orders = pq.read_table(path), pq.read_table(path.with_name("orders.parquet"))
    return _comparison(lineitem, orders, ("l_orderkey", "o_orderkey"), "inner", threads)


def _db_table(random: np.random.Generator, domains: list[keys.Ids], value: str) -> pa.Table:
    """Every value of each domain appears, and those of the last domain only once."""
    rows = len(domains[-1])
    numbers = [
        pa.array(random.permutation(np.append(ids, random.choice(ids, rows - len(ids)))), "int32")
        for ids in domains
    ]
    texts = [pc.binary_join_element_wise("id", ids.cast(pa.string()), "") for ids in numbers]
    columns = {f"id{i}": ids for i, ids in enumerate(numbers, 1)}
    columns |= {f"id{i}": text for i, text in enumerate(texts, 1 + len(DOMAIN_SIZES))}
    columns[value] = random.random(rows) * 100
    return engines.with_text_as(pa.string_view(), pa.table(columns))


def _db_sides(name: str) -> tuple[pa.Table, pa.Table]:
    """The table x and one other. A tenth of each side's values are missing from the other side."""
    random = keys.generator()
    values = {size: random.permutation(size + size // 10) + 1 for size in DOMAIN_SIZES}
    left = [ids[:size] for size, ids in values.items()]
    right = [ids[-size:] for size, ids in values.items()][: DOMAIN_COUNTS[name]]
    return _db_table(random, left, "v1"), _db_table(random, right, "v2")


def _prepare_db(name: str, key: str, how: str, threads: int) -> Comparison:
    return _comparison(*_db_sides(name), (key, key), how, threads)


def _prepare_file(threads: int) -> Comparison:
    """Everyone reads the file in the timed call."""
    path, wanted = files.lineitem(), pa.table({"l_orderkey": WANTED_ORDERS})
    database = engines.duckdb_with(threads, wanted=wanted)
    query = pl.scan_parquet(path).join(engines.polars_frame(wanted).lazy(), "l_orderkey", "semi")

    def acero() -> pa.Table:
        schema = engines.with_text_as(pa.string(), pq.read_schema(path).empty_table()).schema
        options = {"join_type": "left semi", "use_threads": threads > 1}
        return ds.dataset(path, schema).join(ds.dataset(wanted), "l_orderkey", **options).to_table()

    def ours() -> pa.Table:
        scan = keyseat.scan_parquet(path, threads=threads)
        return pa.table(keyseat.join(scan, wanted, "l_orderkey", "semi", threads=threads))

    peers = [
        engines.duckdb_query(database, f"FROM '{path}' SEMI JOIN wanted USING (l_orderkey)"),
        *engines.polars_query(query),
        ("Acero", acero),
    ]
    return Comparison(ours, peers, digest=_digest, remark=lambda: f"rows: {len(ours())}")


def cases() -> Iterator[Case]:
    yield Case(SUITE, "join lineitem with orders", _prepare_tpch)
    for name, key, how in DB_JOINS:
        label = f"join db-benchmark {name} on {key}, {how}"
        yield Case(SUITE, label, partial(_prepare_db, name, key, how))
    yield Case(SUITE, "join the lineitem file with two orders, semi", _prepare_file)
