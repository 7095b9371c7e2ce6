"""Five TPC-H queries at scale 1 with their standard parameters, from Parquet files to the answer.

Each run opens the files anew, and ends with a pyarrow table.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

import engines
import files
import keyseat
from harness import Case, Comparison

SUITE = "TPC-H queries"
TABLES = ("customer", "lineitem", "orders")
NET_PRICE = "l_extendedprice * (1 - l_discount)"

Tables = Callable[[str], keyseat.Scan]  # by name

SHIPPED_1 = "l_shipdate <= date '1998-09-02'"
SUMMARY_1 = {
    "sum_qty": "sum(l_quantity)",
    "sum_base_price": "sum(l_extendedprice)",
    "sum_disc_price": f"sum({NET_PRICE})",
    "sum_charge": f"sum({NET_PRICE} * (1 + l_tax))",
    "avg_qty": "avg(l_quantity)",
    "avg_price": "avg(l_extendedprice)",
    "avg_disc": "avg(l_discount)",
    "count_order": "count(*)",
}
DISCOUNTED_6 = (
    "l_shipdate >= date '1994-01-01' and l_shipdate < date '1995-01-01'"
    " and l_discount between 0.05 and 0.07 and l_quantity < 24"
)
LATE_12 = (
    "l_shipmode in ('MAIL', 'SHIP') and l_commitdate < l_receiptdate and l_shipdate < l_commitdate"
    " and l_receiptdate >= date '1994-01-01' and l_receiptdate < date '1995-01-01'"
)
COUNTS_12 = {
    "high_line_count": "sum(case when o_orderpriority in ('1-URGENT', '2-HIGH') then 1 else 0 end)",
    "low_line_count": "sum(case when o_orderpriority in ('1-URGENT', '2-HIGH') then 0 else 1 end)",
}
ORDER_18 = ("c_name", "c_custkey", "o_orderkey", "o_orderdate", "o_totalprice")


def _sorted(table: keyseat.Table, by: list[str], threads: int) -> keyseat.Table:
    return keyseat.take(table, keyseat.sort_indices(table, by, threads=threads), threads=threads)


def query_1(scan: Tables, threads: int) -> keyseat.Table:
    by = ["l_returnflag", "l_linestatus"]
    summary = keyseat.group_by(scan("lineitem").filter(SHIPPED_1), by, SUMMARY_1, threads=threads)
    return _sorted(summary, by, threads)


def query_3(scan: Tables, threads: int) -> keyseat.Table:
    customers = scan("customer").filter("c_mktsegment = 'BUILDING'")
    orders = (
        scan("orders")
        .filter("o_orderdate < date '1995-03-15'")
        .join(customers, {"o_custkey": "c_custkey"}, "semi")
    )
    items = (
        scan("lineitem")
        .filter("l_shipdate > date '1995-03-15'")
        .join(orders, {"l_orderkey": "o_orderkey"})
    )
    by = ["l_orderkey", "o_orderdate", "o_shippriority"]
    revenue = keyseat.group_by(items, by, {"revenue": f"sum({NET_PRICE})"}, threads=threads)
    order = ["revenue", "o_orderdate"]
    return keyseat.top_k(revenue, order, 10, descending=[True, False], threads=threads)


def query_6(scan: Tables, threads: int) -> keyseat.Table:
    items = scan("lineitem").filter(DISCOUNTED_6)
    revenue = {"revenue": "sum(l_extendedprice * l_discount)"}
    return keyseat.group_by(items, [], revenue, threads=threads)


def query_12(scan: Tables, threads: int) -> keyseat.Table:
    late = scan("orders").join(scan("lineitem").filter(LATE_12), {"o_orderkey": "l_orderkey"})
    counts = keyseat.group_by(late, "l_shipmode", COUNTS_12, threads=threads)
    return _sorted(counts, ["l_shipmode"], threads)


def query_18(scan: Tables, threads: int) -> keyseat.Table:
    quantity = {"quantity": "sum(l_quantity)"}
    sums = keyseat.group_by(scan("lineitem"), "l_orderkey", quantity, threads=threads)
    large = keyseat.filter(sums, "quantity > 300", threads=threads)
    orders = scan("orders").join(large, {"o_orderkey": "l_orderkey"})
    rows = scan("customer").join(
        orders, {"c_custkey": "o_custkey"}, columns=[*ORDER_18, "quantity"]
    )
    order = ["o_totalprice", "o_orderdate"]
    return keyseat.top_k(rows, order, 100, descending=[True, False], threads=threads)


def _listed(aggregates: dict[str, str]) -> str:
    return ", ".join(f"{text} as {name}" for name, text in aggregates.items())


_UNSHIPPED_3 = f"""
    select l_orderkey, o_orderdate, o_shippriority, sum({NET_PRICE}) as revenue
    from lineitem join orders on l_orderkey = o_orderkey {{}} customer on o_custkey = c_custkey
        and c_mktsegment = 'BUILDING'
    where o_orderdate < date '1995-03-15' and l_shipdate > date '1995-03-15'
    group by all order by revenue desc, o_orderdate limit 10"""
_LARGE_18 = """
    with large as (
        select l_orderkey as key, sum(l_quantity) as quantity
        from lineitem group by all having quantity > 300)"""

# Where the stream takes a shortcut, DuckDB gets the query with and without it. The faster counts.
QUERIES: dict[int, tuple[Callable[[Tables, int], keyseat.Table], list[str]]] = {
    1: (
        query_1,
        [
            f"""select l_returnflag, l_linestatus, {_listed(SUMMARY_1)}
            from lineitem where {SHIPPED_1} group by all order by 1, 2"""
        ],
    ),
    3: (query_3, [_UNSHIPPED_3.format("join"), _UNSHIPPED_3.format("semi join")]),
    6: (
        query_6,
        [f"select sum(l_extendedprice * l_discount) as revenue from lineitem where {DISCOUNTED_6}"],
    ),
    12: (
        query_12,
        [
            f"""select l_shipmode, {_listed(COUNTS_12)}
            from orders join lineitem on o_orderkey = l_orderkey
            where {LATE_12} group by all order by 1"""
        ],
    ),
    18: (
        query_18,
        [
            f"""{_LARGE_18} select {", ".join(ORDER_18)}, sum(l_quantity) as quantity
            from customer join orders on c_custkey = o_custkey
                join lineitem on o_orderkey = l_orderkey
            where o_orderkey in (select key from large)
            group by all order by o_totalprice desc, o_orderdate limit 100""",
            f"""{_LARGE_18} select {", ".join(ORDER_18)}, quantity
            from customer join orders on c_custkey = o_custkey join large on o_orderkey = key
            order by o_totalprice desc, o_orderdate limit 100""",
        ],
    ),
}


def _cells(answer: pa.Table) -> list[Any]:
    columns = [column.to_pylist() for column in answer.columns]
    return [*answer.column_names, *(value for column in columns for value in column)]


def _same_cells(ours: list[Any], theirs: list[Any]) -> bool:
    """Averages may differ in their last bits."""
    return len(ours) == len(theirs) and all(
        math.isclose(a, b, rel_tol=1e-12) if isinstance(a, float) else a == b
        for a, b in zip(ours, theirs, strict=True)
    )


def comparison(number: int, folder: Path, threads: int) -> Comparison:
    query, texts = QUERIES[number]
    paths = {table: folder / f"{table}.parquet" for table in TABLES}
    database = engines.duckdb_with(threads)
    for table, path in paths.items():
        database.read_parquet(str(path)).create_view(table)

    def scan(table: str) -> keyseat.Scan:
        return keyseat.scan_parquet(paths[table], threads=threads)

    peers = [engines.duckdb_query(database, text) for text in texts]
    return Comparison(lambda: pa.table(query(scan, threads)), peers, _same_cells, digest=_cells)


def _prepare(number: int, threads: int) -> Comparison:
    return comparison(number, files.lineitem().parent, threads)


def cases() -> Iterator[Case]:
    for number in QUERIES:
        yield Case(SUITE, f"tpch query {number}", partial(_prepare, number))
