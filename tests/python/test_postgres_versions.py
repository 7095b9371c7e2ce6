"""keyseat_fdw: the plans and features that only some versions of PostgreSQL have."""

import itertools

import pytest

JOINS = ("JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN")


def needs_version(db, major):
    if db.connection.info.server_version < major * 10000:
        pytest.skip(f"needs PostgreSQL {major}")


@pytest.fixture
def three(db):
    for name, n_rows, step in (("a", 300, 2), ("b", 200, 3), ("c", 100, 5)):
        columns = {
            "k": [None if i % 11 == 0 else i * step % 240 for i in range(n_rows)],
            "v": [None if i % 7 == 0 else i % 4 for i in range(n_rows)],
        }
        db.twins(name, "k int, v int", columns)
        db.run(f"ANALYZE {name}, heap.{name}")
    return db


def has_steps(db, query):
    return any(node["Node Type"] == "Custom Scan" for node in db.nodes(query))


@pytest.mark.parametrize(("first", "second"), list(itertools.product(JOINS, JOINS)))
def test_a_column_is_the_same_above_and_below_an_outer_join(three, first, second):
    """Since 16 the planner marks a column with the outer joins that it has passed."""
    for last in ("c", "heap.c"):
        for joined in (
            f"a {first} b ON a.k = b.k AND a.v <= b.v {second} {last} c ON b.k = c.k",
            f"a {first} (b {second} {last} c ON b.k = c.k AND c.v > 0) ON a.k = b.k",
        ):
            for query in (
                f"SELECT * FROM {joined}",
                f"SELECT b.v, a.k + c.v FROM {joined} WHERE b.v IS NULL OR abs(c.v) <> a.v",
                f"SELECT b.v + 1, sum(c.v) FROM {joined} GROUP BY 1 HAVING count(b.k) > 0",
                f"SELECT b.v, count(c.k) FROM {joined} GROUP BY 1 ORDER BY 2, 1 LIMIT 3",
                f"SELECT DISTINCT b.v, c.v FROM {joined}",
                f"SELECT b.k, c.v FROM {joined} ORDER BY 1, 2 LIMIT 5",
                f"SELECT b.v, c.v, count(*) FROM {joined} GROUP BY ROLLUP (1, 2)",
            ):
                three.compare(query)
                assert has_steps(three, query) or last != "c", query


@pytest.mark.parametrize("negation", ["", "NOT"])
@pytest.mark.parametrize(("outer", "inner"), [("a", "c"), ("c", "a")])
def test_a_semi_or_anti_join_is_pushed_whichever_side_is_smaller(three, negation, outer, inner):
    """Since 16 the planner also offers right anti joins, and since 18 right semi joins."""
    test = f"{negation} EXISTS (SELECT FROM {inner} i WHERE i.k = o.k AND i.v <> o.v)"
    query = f"SELECT * FROM {outer} o WHERE {test}"
    assert three.pushed_joins(query) == ["Anti" if negation else "Semi"]
    assert three.compare(query) > 0


@pytest.mark.parametrize(
    "query",
    [
        "SELECT v, count(*) FROM a WHERE v = 1 GROUP BY v",
        "SELECT v, count(*) FROM a WHERE v = 9 GROUP BY v",
        "SELECT a.k, b.k, sum(a.v) FROM a JOIN b USING (k) GROUP BY 1, 2",
        "SELECT v, count(DISTINCT k), count(*) FROM a GROUP BY v HAVING v <> 2 OR count(*) > 99",
        "SELECT k % 3, (SELECT min(k) FROM b WHERE b.v = a.v) FROM a GROUP BY k % 3, v",
        "SELECT DISTINCT v FROM a WHERE v = 1",
        "SELECT * FROM (SELECT k % 5 AS m, sum(v) FROM a GROUP BY 1) g WHERE m > 1 ORDER BY m",
    ],
)
def test_keys_that_the_planner_drops_or_renames(three, query):
    """Since 16 it drops redundant keys and presorts for DISTINCT. Since 18 keys have an entry of
    their own in the range table."""
    three.compare(query)
    three.nodes(query, "VERBOSE, ANALYZE")


def test_a_virtual_column_is_not_sought_in_the_file(db):
    needs_version(db, 18)
    db.foreign("t", "i int, twice int GENERATED ALWAYS AS (2 * i) VIRTUAL", {"i": [1, 2]})
    db.run("ANALYZE t; CREATE TABLE own AS SELECT 2 AS i")
    assert db.run("SELECT t::text, twice FROM t WHERE twice > 2") == [("(2,4)", 4)]
    assert db.value("SELECT sum(a.twice) FROM t a JOIN t b ON a.twice = b.i") == 2
    assert db.run("SELECT twice FROM own JOIN t USING (i) FOR UPDATE OF own") == [(4,)]
