"""The Python package on tables and tensors, against DuckDB, Polars, Arrow and SciPy."""

import argparse
from collections.abc import Iterator

import copies
import expressions
import files
import filtered_reads
import groups
import joins
import queries
import rows
import sorts
import tensors
import whole_joins
from bars import Limit, SpeedUp
from harness import Case

BARS = (
    SpeedUp("the whole grid", "Inner join grid", "", 4, 2.5),
    SpeedUp("cells of 100k rows and more", "Inner join grid", " (100k|10M)x", 4, 2.5),
    SpeedUp("the other kinds", "Join kinds", "", 3),
    SpeedUp("the other shapes", "Join shapes", "", 3.2, 2),
    SpeedUp("foreign keys", joins.MATCHING_SUITE, "", 3.2, 2),
    SpeedUp("lineitem with orders", whole_joins.SUITE, "lineitem with orders", 3.2),
    SpeedUp("db-benchmark's five", whole_joins.SUITE, "db-benchmark", 3, 1.8),
    SpeedUp("a semi join of a file", whole_joins.SUITE, "lineitem file", 1),
    SpeedUp("db-benchmark's seven", groups.SUITE, "", 2.5, 1.5),
    SpeedUp("its four variants", groups.VARIANTS_SUITE, "", 1, 1),
    SpeedUp("one int64 and one string", groups.DISTINCT_SUITE, "", 2, 2),
    Limit(
        "the query that grows most",
        groups.GROWTH_SUITE,
        groups.greatest_growth,
        20,  # linear, and twice that for a table that leaves the cache
        "times the time",
    ),
    SpeedUp("one int64", "Row hash", "^hash int64 10M", 1),
    SpeedUp("strings and three columns", "Row hash", "^hash (?!loaded).*string.* 10M", 2, 2),
    SpeedUp("the same, loaded beforehand as the peers' are", "Row hash", "^hash loaded", 2, 2),
    SpeedUp("100k rows", "Gather", " 100k", 1.2),
    SpeedUp("10M rows", "Gather", " 10M", 1.3),
    SpeedUp("64 partitions of int64", "Partition", "int64,int64 10M into 64", 3),
    SpeedUp("random int64", "Sort, one number", "^sort int64 10M", 2, 2),
    SpeedUp("strings and several columns", "Sort, strings and several columns", "", 1.25, 1.25),
    SpeedUp("k = 10 and 1,000", "Top k", "", 1.5, 1.5),
    SpeedUp("TPC-H 6 and 1", expressions.SUITE, "", 1.5, 1.5),
    SpeedUp("queries 1, 3, 6, 12 and 18", queries.SUITE, "", 1.5, 1),
    SpeedUp("loans", "Parquet loans", "", 2, 2),
    SpeedUp("lineitem and the real files", "Parquet read", "", 1.7, 1),
    SpeedUp("lineitem with a page index", filtered_reads.SUITE, ", page index", 1.5, 1),
    SpeedUp("lineitem without one", filtered_reads.SUITE, ", no page index", 1.5, 1),
    Limit(
        "the slower of the two",
        filtered_reads.PASSING_SUITE,
        filtered_reads.greatest_slowdown,
        1.1,
        "times the unfiltered read",
    ),
    SpeedUp("every format at 1%, against Arrow", "Dense to sparse", " 1% ", 3, 3, "Arrow"),
    SpeedUp("CSR at 1%, against Arrow", "Dense to sparse", "csr .* 1% ", 8, 8, "Arrow"),
    SpeedUp("Arrow's own cases", "Dense to sparse, small", "", 1, 1, "Arrow"),
)


def cases(_: argparse.Namespace) -> Iterator[Case]:
    modules = (
        joins,
        whole_joins,
        groups,
        rows,
        sorts,
        copies,
        expressions,
        files,
        filtered_reads,
        queries,
        tensors,
    )
    for module in modules:
        yield from module.cases()
