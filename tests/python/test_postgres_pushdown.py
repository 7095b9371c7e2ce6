"""keyseat_fdw: whole queries give the rows, digits and errors that they give on ordinary tables."""

import itertools
import random
import runpy
from collections import Counter
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from psycopg import errors

import postgres_random
import tpch
from postgres_support import STEPS, Error, database


def test_tpch(db, repository, tmp_path):
    generate = runpy.run_path(str(repository / "hosts" / "examples" / "demo.py"))["generate"]
    folder = generate(tmp_path, 0.01, tpch.TABLES)
    for table in tpch.TABLES:
        db.write(f"{table}.parquet", pq.read_table(folder / f"{table}.parquet"))
    db.import_folder()
    for table in tpch.TABLES:
        db.run(f"CREATE TABLE heap.{table} AS TABLE {table}; ANALYZE {table}, heap.{table}")
    db.run(";".join(tpch.index_statements("heap")))
    for number, query in tpch.query_texts(repository / "build" / "tpch").items():
        steps = db.step_counts(query)
        assert steps["Keyseat Join"] + steps["Keyseat Group"] > 0, number
        if number in (17, 20, 21):  # without pushdown, their subqueries read lineitem for each row
            assert db.compare(query) > 0, number
        else:
            rows = db.agreed(query, is_ordered=True)
            assert isinstance(rows, list), number
            assert rows, number


@pytest.mark.parametrize("seed", range(8))
def test_random_queries(db, seed):
    postgres_random.add_tables(db, seed)
    if seed % 2:
        db.run("ANALYZE a, b, c")
    queries = postgres_random.Queries(seed)
    n_queries, seen = 120, Counter()
    for _ in range(n_queries):
        query, is_ordered = queries.query()
        outcome = db.agreed(query, is_ordered=is_ordered)
        if isinstance(outcome, Error):
            assert outcome.sqlstate.startswith("22"), (query, outcome)  # a data exception
        else:
            seen["rows"] += len(outcome) > 0
        seen.update(db.step_counts(query).keys())
    assert seen["rows"] > n_queries / 3
    assert seen["Keyseat Join"] > n_queries / 2
    assert seen["Keyseat Group"] > n_queries / 6
    assert all(seen[step] > 0 for step in STEPS if step != "Keyseat Filter"), seen


@pytest.fixture
def edges(db):
    postgres_random.add_table(db, "t", 400, 20, random.Random(0))
    db.run("ANALYZE t; SET timezone = 'America/New_York'")
    return db


def assert_grouped(db, queries, *, is_pushed):
    """Returns the outcomes. `is_pushed` is None where either way will do."""
    outcomes = [db.agreed(query) for query in queries]
    if is_pushed is not None:
        assert [q for q in queries if bool(db.steps(q, "Keyseat Group")) != is_pushed] == []
    return outcomes


def of_rows(*aggregates):
    """Queries on all rows, on groups, on groups of one row, and on no rows."""
    return [
        f"SELECT {aggregate} FROM t {rest}"
        for aggregate in aggregates
        for rest in ("", "GROUP BY k", "GROUP BY id", "WHERE s = 'absent'")
    ]


def by(*keys):
    return [f"SELECT {key}, count(*) FROM t GROUP BY 1" for key in keys]


def assert_rows(outcomes):
    assert [outcome for outcome in outcomes if isinstance(outcome, Error)] == []


def test_sums_and_averages_have_the_servers_type_and_scale(edges):
    pushed = ["j", "i2", "i4", "i8", "u", "whole", "n", "finer", "roomy", "i4::bigint * j"]
    pushed += ["n * (1 - n)", "n * finer + 0.00001", "roomy * roomy", "-n", "i8 + 0.5", "n * 1.500"]
    pushed += ["CASE WHEN flag THEN n ELSE 0 END", "CASE WHEN k > 9 THEN n * n ELSE finer + 1 END"]
    pushed += ["CASE WHEN j > 11 THEN 0.001 WHEN j > 0 THEN 1 END * n", "coalesce(n, 0.12345)"]
    pushed += ["coalesce(n, 1) + CASE WHEN flag THEN 0.000 ELSE 2 END", "extract(year FROM d)"]
    left = ["huge", "huge + 1", "huge * huge", "n / 3", "coarser", "u * u"]
    for arguments, is_pushed in ((pushed, True), (left, None)):
        calls = [f"sum({x}), avg({x}), pg_typeof(sum({x}))" for x in arguments]
        assert_rows(assert_grouped(edges, of_rows(*calls), is_pushed=is_pushed))
    filtered = of_rows("avg(n) FILTER (WHERE flag), count(*) FILTER (WHERE s LIKE 'a%')")
    assert_rows(assert_grouped(edges, filtered, is_pushed=True))


def test_aggregates_whose_last_digits_would_differ_stay_in_the_server(edges):
    calls = ["sum(j::float8)", "avg(m::real)", "variance(j)", "stddev_pop(n)", "sum(DISTINCT n)"]
    assert_rows(assert_grouped(edges, of_rows(*calls), is_pushed=False))


def test_each_type_is_counted_grouped_and_ordered_as_the_server_does(edges):
    plain = ["j", "i8", "u", "n", "finer", "huge", "f", "r", "s", "fits", "d", "at", "zoned"]
    for columns, is_pushed in ((plain, True), (postgres_random.COLUMNS.keys() - plain, None)):
        for name in sorted(columns):
            least, most = ("bool_and", "bool_or") if name == "flag" else ("min", "max")
            calls = [f"count({name}), count(DISTINCT {name})", f"{least}({name}), {most}({name})"]
            queries = [*of_rows(*calls), *by(name), f"SELECT DISTINCT {name}, flag FROM t"]
            assert_rows(assert_grouped(edges, queries, is_pushed=is_pushed))
            for order in ("", "DESC", "NULLS FIRST", "DESC NULLS LAST"):
                query = f"SELECT id, {name} FROM t ORDER BY {name} {order}, id LIMIT 60 OFFSET 30"
                assert len(edges.agreed(query, is_ordered=True)) == 60
                assert not is_pushed or edges.steps(query, "Keyseat Top"), query


def test_collations_keep_their_order_and_equality(edges):
    queries = of_rows("min(icu), max(icu)", 'max(s COLLATE "en-x-icu")')
    queries += of_rows("count(DISTINCT s COLLATE caseless)")
    queries += ["SELECT count(*) FROM t GROUP BY s COLLATE caseless"]
    assert_rows(assert_grouped(edges, queries, is_pushed=False))
    assert_rows(assert_grouped(edges, by("icu"), is_pushed=True))
    assert edges.steps("SELECT id FROM t ORDER BY icu LIMIT 5", "Keyseat Top") == []
    for test in ("icu < 'aB'", "icu LIKE 'a%'", "s = 'a' COLLATE caseless", "icu < s"):
        assert_rows(assert_grouped(edges, by(f"CASE WHEN {test} THEN 1 END"), is_pushed=None))
    edges.agreed("SELECT count(*) FROM t WHERE s COLLATE caseless LIKE 'a%' GROUP BY k")


def test_computed_keys(edges):
    parts = ("year", "month", "day")
    pushed = [f"extract({part} FROM {name})" for part in parts for name in ("d", "at")]
    pushed += [
        "j / 2",
        "j % -3",
        "i8 % 7",
        "n * 2.0",
        "-n",
        "coalesce(s, 'none')",
        "coalesce(f, 1)",
    ]
    pushed += ["substring(s FROM 2)", "substring(s FROM 0 FOR 2)", "substr(s, j, m)"]
    pushed += ["CASE WHEN f > 1 THEN 'high' ELSE s END", "CASE m WHEN 1 THEN d END"]
    assert_rows(assert_grouped(edges, by(*pushed), is_pushed=True))
    left = [f"extract({part} FROM zoned)" for part in parts]
    left += ["zoned::date", "CASE WHEN flag THEN 1.0 ELSE 2.50 END", "at::timestamptz"]
    assert_rows(assert_grouped(edges, by(*left), is_pushed=False))


FAILURES = {
    "i2 + 1::smallint": "smallint out of range",
    "i2 * i2": "smallint out of range",
    "i4 + 1": "integer out of range",
    "i4 - 1": "integer out of range",
    "-i4": "integer out of range",
    "i4 / -1": "integer out of range",
    "(i4 + 1) - 1": "integer out of range",
    "(i4 * 2)::bigint": "integer out of range",
    "i8::int": "integer out of range",
    "i8 + i4": "bigint out of range",
    "i8 / -1": "bigint out of range",
    "i4 / m": "division by zero",
    "i4 % m": "division by zero",
    "n * (1 / m)": "division by zero",
}


def test_a_failing_key_or_argument_raises_the_servers_error(edges):
    for value, message in FAILURES.items():
        queries = [*of_rows(f"sum({value})", f"count({value})", f"max({value})"), *by(value)]
        for query, outcome in zip(
            queries, assert_grouped(edges, queries, is_pushed=True), strict=True
        ):
            assert "absent" in query or outcome.message == message, query
    (outcome,) = assert_grouped(edges, by("substr(s, 1, j)"), is_pushed=True)
    assert outcome.message == "negative substring length not allowed"


def test_of_two_errors_the_first_rows_is_raised(db):
    for name, divisors in (("t", [1, 0, -1]), ("u", [1, -1, 0])):
        db.twins(name, "i int, j int", {"i": [-(2**31)] * 3000, "j": [1] * 2997 + divisors})
    queries = [f"SELECT sum(i / j) FROM {name}" for name in "tu"]
    outcomes = assert_grouped(db, queries, is_pushed=True)
    assert [error.message for error in outcomes] == ["division by zero", "integer out of range"]


def test_rows_that_the_server_would_not_reach_do_not_fail(edges):
    joined = "FROM t a JOIN t b ON a.id = b.m WHERE b.m > 0"
    queries = of_rows("sum(i4 / m) FILTER (WHERE m > 0)", "sum(CASE WHEN m <> 0 THEN i4 / m END)")
    queries += of_rows("max(coalesce(id, 1 / m))", "max(i4 % -1), max(i8 % -1)")
    queries += ["SELECT sum(i4 / m) FROM t WHERE m > 0", f"SELECT sum(1000 / a.id) {joined}"]
    queries += ["SELECT sum(i4 + 1) FROM t WHERE abs(i4::bigint) < 100"]
    assert_rows(assert_grouped(edges, queries, is_pushed=True))
    queries = ["SELECT count(*) FROM t WHERE m > 0 AND 9 / m > 1"]
    queries += [f"SELECT count(*) {joined} AND 9 / (b.m + 0 * a.id) > 1"]
    queries += ["SELECT m FROM t GROUP BY m HAVING sum(m) > 0 AND 9 / sum(m) < 1"]
    assert_rows(assert_grouped(edges, queries, is_pushed=None))


def test_sums_pass_the_range_of_their_terms(db):
    most = Decimal("9" * 38)
    columns = {"i": [2**63 - 1] * 50, "n": pa.array([most] * 50, pa.decimal128(38, 0))}
    db.twins("t", "i bigint, n numeric(38)", columns)
    assert_grouped(db, ["SELECT sum(i), avg(i), sum(-i - 1) FROM t"], is_pushed=True)
    (rows,) = assert_grouped(db, ["SELECT sum(n), avg(n), max(n + n) FROM t"], is_pushed=None)
    assert next(iter(rows))[0] == str(int(most) * 50).encode()


def test_a_prepared_sum_never_passes_the_bounds_that_it_was_planned_with(db):
    def numbers(text):
        return {"n": pa.array([Decimal(text)] * 50, pa.decimal128(38, 0))}

    db.foreign("t", "n numeric(38)", numbers("7"))
    db.run("PREPARE q AS SELECT sum(n * n) FROM t")
    assert db.steps("EXECUTE q", "Keyseat Group")
    assert db.value("EXECUTE q") == 49 * 50
    db.write("t.parquet", numbers("1e30"))
    with pytest.raises(errors.FdwInvalidDataType, match="DISCARD PLANS"):
        db.run("EXECUTE q")
    db.run("DISCARD PLANS")
    assert db.value("EXECUTE q") == 50 * 10**60


VARCHAR_QUERIES = {
    "SELECT v, count(*) FROM t GROUP BY v": "Keyseat Group",
    "SELECT count(DISTINCT v), min(v), max(v) FROM t": "Keyseat Group",
    "SELECT a.id, b.id FROM t a JOIN t b USING (v)": "Keyseat Join",
    "SELECT v FROM t ORDER BY v DESC, id LIMIT 25": "Keyseat Top",
    "SELECT count(*) FROM t WHERE v = 'ab' OR v LIKE '_ ' OR v > 'é😀'": "Keyseat Group",
}


@pytest.mark.parametrize("use_dictionary", [False, True])
@pytest.mark.parametrize("last", ["é😀", "ab   ", "a  ", "é😀 "])
def test_varchar_keys_are_pushed_down_and_lose_their_extra_spaces(db, last, use_dictionary):
    words = ["a", "a ", "ab", "", None, "é😀"] * 20 + [last]
    columns = {"id": range(len(words)), "v": words}
    db.twins("t", "id int, v varchar(2)", columns, use_dictionary=use_dictionary, row_group_size=50)
    db.prefer_steps()
    for query, step in VARCHAR_QUERIES.items():
        assert_rows([db.agreed(query)])
        assert len(last) > 2 or db.steps(query, step), query


def test_a_varchar_that_is_too_long_is_an_error(db):
    db.foreign("t", "id int, v varchar(2)", {"id": range(100), "v": ["a"] * 99 + ["abc"]})
    for query in list(VARCHAR_QUERIES)[:4]:
        with pytest.raises(errors.StringDataRightTruncation):
            db.run(query)
    assert db.run("SELECT v, count(*) FROM t WHERE id < 99 GROUP BY v") == [("a", 99)]


@pytest.mark.parametrize(
    ("query", "step"),
    [
        ("SELECT k FROM t GROUP BY k HAVING sum(n) > 100 AND avg(j) > 3", "Keyseat Filter"),
        ("SELECT count(*) FROM t HAVING count(*) < 0", "Keyseat Group"),
        ("SELECT k, sum(n) FROM t GROUP BY k ORDER BY 2 DESC, 1 LIMIT 3", "Keyseat Top"),
        ("SELECT k, avg(n) FROM t GROUP BY k ORDER BY 2 DESC, 1 LIMIT 3", "Keyseat Group"),
        ("SELECT j + m, j, sum(j + m), (j + m) * 2 FROM t GROUP BY j + m, j", "Keyseat Group"),
        ("SELECT k, rank() OVER (ORDER BY sum(j)) FROM t GROUP BY k", "Keyseat Group"),
        ("SELECT DISTINCT count(*) FROM t GROUP BY k", "Keyseat Group"),
        ("SELECT c, count(*) FROM (SELECT count(j) c FROM t GROUP BY k) g GROUP BY c", None),
        ("SELECT k, count(*) FROM t WHERE length(s) > 1 GROUP BY k", "Server Filter"),
        ("SELECT k, generate_series(1, count(*)) FROM t GROUP BY k", None),
        ("SELECT k, flag, count(*) FROM t GROUP BY ROLLUP (k, flag)", None),
        ("SELECT DISTINCT ON (k) k, id FROM t ORDER BY k, id", None),
        ("SELECT k FROM t ORDER BY k FETCH FIRST 3 ROWS WITH TIES", None),
        ("SELECT id FROM t ORDER BY id DESC LIMIT (SELECT 3)", None),
        ("SELECT id FROM t ORDER BY id LIMIT NULL OFFSET 390", None),
        ("SELECT id FROM t ORDER BY id LIMIT 9223372036854775807 OFFSET 390", None),
        ("SELECT id FROM t ORDER BY id LIMIT -1", None),
        ("SELECT id, count(*) OVER () FROM t ORDER BY id LIMIT 3", None),
        ("SELECT k FROM t UNION SELECT m FROM t ORDER BY 1 LIMIT 5", None),
        ("SELECT 1, 'x', count(*) FROM t WHERE id < 0 GROUP BY 1, 2", None),
        ("SELECT count(*) FROM t WHERE k = 3 GROUP BY k", None),
        ("SELECT count(*) FROM t WHERE k = 333 GROUP BY k", None),
        ("SELECT DISTINCT k FROM t WHERE k = 3", None),
        ("SELECT count(t), count(NULL), count(1), sum(2), max('a'), sum(NULL::int) FROM t", None),
        ("SELECT (SELECT sum(a.j) FROM heap.t WHERE id = 0) FROM t a GROUP BY k", None),
        ("SELECT k, (SELECT max(id) FROM t b WHERE b.m = a.k) FROM t a GROUP BY k", None),
        ("SELECT count(*) FROM t a JOIN generate_series(1, 9) x ON a.k = x", "Server Rows"),
        ("SELECT count(*) FROM t a LEFT JOIN heap.t b ON a.id = b.k", "Server Rows"),
    ],
)
def test_shapes_of_query(edges, query, step):
    edges.prefer_steps()
    edges.agreed(query)
    assert step is None or edges.steps(query, step)


SUBQUERIES = [
    "count(*) FROM a WHERE a.k = o.k AND a.k = o.id",
    "a.k + sum(a.m) FROM a WHERE a.k = o.k GROUP BY a.k HAVING count(*) > 1",
    "DISTINCT a.n FROM a WHERE a.n = o.finer",
    "sum(a.m + o.m) FROM a WHERE a.k = o.k",
    "avg(CASE WHEN a.flag THEN a.n ELSE 0 END) FROM a WHERE a.k = o.k",
    "count(*) FROM a WHERE a.k = o.k HAVING count(*) = 0",
    "count(*) FROM a JOIN b ON a.m = b.m WHERE a.k = o.k AND b.k = o.id",
    "count(b.id) FROM a LEFT JOIN b ON a.m = b.m AND b.k = o.k WHERE a.k = o.id",
    "count(*) FROM a FULL JOIN (SELECT * FROM b WHERE b.k = o.k) b ON a.id = b.id",
    "count(*) FROM a WHERE k = o.k AND NOT EXISTS (SELECT FROM b WHERE m = a.m AND k = o.id)",
    "count(*) FROM a JOIN own ON a.m = own.m WHERE a.k = o.k AND own.k = o.k",
    "count(*) FROM a WHERE a.k = o.k AND a.m = (SELECT max(m) FROM b WHERE b.k = o.k)",
    "count(*) FROM a JOIN b USING (k) JOIN c USING (k) WHERE a.m < o.m",
    "count(*) FROM a JOIN b USING (k) JOIN c USING (k) WHERE c.m < o.m",
    "count(*) FROM a JOIN b USING (k) WHERE b.m + a.j < (SELECT max(m) FROM own WHERE k = o.k)",
    "count(*) FROM a JOIN b USING (k) WHERE abs(b.m) IN (SELECT m FROM own WHERE k = o.k)",
    "a.id FROM a WHERE a.k = o.k ORDER BY a.id DESC LIMIT 1",
    "a.id FROM a WHERE a.k = o.k",
    "max(s) FROM empty WHERE s = o.s",
    *(
        f"count(*) FROM a WHERE a.{inner} = o.{outer}"
        for group in ("spaced s padded", "d at zoned", "u whole huge coarser j")
        for inner, outer in itertools.permutations(group.split(), 2)
    ),
]


def test_correlated_subqueries(db):
    postgres_random.add_tables(db, 0, 100)
    db.prefer_steps()
    queries = [f"SELECT o.id, (SELECT {subquery}) FROM c o" for subquery in SUBQUERIES]
    failures = [o.message for o in map(db.agreed, queries) if isinstance(o, Error)]
    assert failures == ["more than one row returned by a subquery used as an expression"]
    assert sum(bool(db.steps(query, "Lookup Keys")) for query in queries) > len(queries) / 3


def test_text_in_another_encoding(postgres_server):
    with database(postgres_server, "WIN1252") as db:
        # The euro sign comes before the letter here, and after it in UTF-8.
        db.twins("t", "k int, s varchar(2)", {"k": [1, 2] * 30, "s": ["€", "é", "aé"] * 20})
        db.prefer_steps()
        for query in (
            "SELECT k, min(s), max(s), count(DISTINCT s) FROM t GROUP BY k",
            "SELECT substring(s FROM 2), count(*) FILTER (WHERE s > '€') FROM t GROUP BY 1",
            "SELECT s FROM t ORDER BY s DESC LIMIT 5",
            "SELECT a.s, b.s FROM t a JOIN heap.t b USING (k) WHERE a.s < b.s",
            "SELECT (SELECT count(*) FROM t WHERE s = o.s) FROM t o",
        ):
            assert_rows([db.agreed(query)])
        assert db.steps("SELECT k, count(*) FROM t GROUP BY k", "Keyseat Group")


def test_explain_shows_each_step_and_its_kernels(edges):
    query = """SELECT a.s, sum(b.n) FROM t a JOIN t b ON a.k = b.id AND a.j < b.j WHERE a.m > 3
               GROUP BY 1 HAVING count(*) > 1 ORDER BY 2, 1 LIMIT 3"""
    labels = ["Keyseat Top", "Keyseat Filter", "Keyseat Group", "Keyseat Join"]
    labels += ["Keyseat Scan"] * 2
    steps = [node for node in edges.nodes(query) if node.keys() & set(STEPS)]
    assert [label for step in steps for label in STEPS if label in step] == labels
    top, _, group, join, *scans = steps
    assert (top["Keyseat Top"], join["Keyseat Join"]) == (3, "Inner")
    assert (join["Join Keys"], join["Join Filter"]) == ("(a.k = b.id)", "(a.j < b.j)")
    assert [scan["Scan Filter"] for scan in scans if "Scan Filter" in scan] == ["(a.m > 3)"]
    for step, plugin in ((top, "cpu_order/"), (group, "cpu_group/"), (join, "cpu_join/")):
        assert any(kernel.startswith(plugin) for kernel in step["Kernels"])
    text = "\n".join(line for (line,) in edges.run(f"EXPLAIN {query}"))
    assert all(label in text for label in ("Custom Scan (Keyseat)", *labels))
    edges.run("SET keyseat_fdw.enable_join = off")
    assert edges.pushed_joins(query) == []
    assert edges.steps("SELECT sum(n) FROM t", "Keyseat Group")
    edges.run("RESET keyseat_fdw.enable_join; SET keyseat_fdw.enable_pushdown = off")
    assert edges.step_counts(query) == Counter()
