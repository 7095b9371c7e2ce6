"""keyseat_fdw: steps on wide values, mostly null keys, deep expressions and forbidden functions."""

import numpy as np
import pyarrow as pa
import pytest
from psycopg import errors

N = 30_000


@pytest.fixture
def facts(db):
    db.twins("f", "i int, k int", {"i": np.arange(N), "k": np.arange(N) % 10})
    db.run("ANALYZE f")
    db.prefer_steps()
    return db


@pytest.mark.parametrize(
    "chance",
    ["random() + i * 0", "(SELECT random() + i * 0)", "(SELECT (SELECT random() + i * 0))"],
)
def test_a_volatile_condition_is_checked_once_for_each_row_before_a_join(facts, chance):
    facts.twins("thrice", "k int", {"k": [0, 0, 0]})
    facts.run("ANALYZE thrice")
    query = f"SELECT i, count(*) FROM f JOIN thrice USING (k) WHERE {chance} < 0.5 GROUP BY i"
    assert facts.pushed_joins(query)
    assert {count for _, count in facts.run(query)} == {3}


@pytest.mark.parametrize("total", ["sum(octet_length(doc))", "count(doc)", "max(length(raw))"])
def test_a_join_repeats_the_servers_wide_values_without_copying_them(facts, total):
    facts.run(
        """CREATE TABLE public.docs AS
           SELECT k, repeat(k::text, k * k * 300) AS doc, repeat('x', k * 3000)::bytea AS raw
           FROM generate_series(0, 9) k;
           ANALYZE docs; SET keyseat_fdw.memory_limit = '8MB'"""
    )
    query = f"SELECT {total} FROM f JOIN docs USING (k)"
    try:
        assert facts.steps(query, "Server Rows")
        assert facts.compare(query) == 1
    finally:
        facts.run("DROP TABLE public.docs")


@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(*), count(b.k), sum(a.i), max(a.s) FROM a LEFT JOIN b USING (k)",
        "SELECT count(*), count(a.i), sum(b.i) FROM a FULL JOIN b ON a.k = b.k AND a.s = b.s",
        "SELECT count(*), sum(i) FROM a WHERE NOT EXISTS (SELECT FROM b WHERE a.k = k AND a.i < i)",
    ],
)
def test_a_built_side_of_mostly_null_keys_is_joined_in_passes(db, query):
    for name, n_rows, step in (("a", 200_000, 10), ("b", 600_000, 2)):
        i = np.arange(n_rows)
        columns = {"i": i, "k": pa.array(i, mask=i % step != 0), "s": pa.array(i).cast("utf8")}
        db.foreign(name, "i bigint, k bigint, s text", columns, row_group_size=50_000)
        db.run(f"CREATE UNLOGGED TABLE heap.{name} AS TABLE {name}; ANALYZE {name}, heap.{name}")
    with db.setting("search_path", "heap"):
        expected = db.texts(query)
    db.run(f"PREPARE q AS {query}; EXPLAIN EXECUTE q; SET keyseat_fdw.memory_limit = '6MB'")
    assert db.texts("EXECUTE q") == expected
    join = db.step("EXECUTE q", "Keyseat Join", "ANALYZE")
    assert join["Build Side"] == "Left"
    assert join["Passes"] > 1


@pytest.mark.parametrize(
    "layer",
    [
        "CASE {} WHEN 1 THEN 2 WHEN 2 THEN 3 WHEN 3 THEN 4 WHEN 4 THEN 5 ELSE 0 END",
        "CASE WHEN k + {} > 3 THEN k ELSE 1 END",
    ],
)
def test_deeply_nested_choices_are_planned(facts, layer):
    value = "k"
    for _ in range(40):
        value = layer.format(value)
    facts.run("SET statement_timeout = '1min'")  # Doubling at each layer would never end.
    assert facts.compare(f"SELECT sum({value}) FROM f") == 1


@pytest.mark.parametrize(
    ("function", "query"),
    [
        ("sum(int)", "SELECT sum(i) FROM f"),
        ("int4mul(int, int)", "SELECT max(i * k) FROM f"),
        ("int4lt(int, int)", "SELECT count(*) FROM f WHERE i < k"),
        ("int4eq(int, int)", "SELECT count(*) FROM f a JOIN f b USING (i)"),
    ],
)
def test_steps_need_the_privilege_to_call_what_they_compute(facts, function, query):
    assert facts.steps(query, "Keyseat Group")
    with facts.connection.transaction(force_rollback=True):
        facts.run(
            f"""CREATE ROLE caller; GRANT USAGE ON SCHEMA files TO caller;
                GRANT SELECT ON f TO caller; REVOKE EXECUTE ON FUNCTION {function} FROM public;
                SET ROLE caller"""
        )
        with pytest.raises(errors.InsufficientPrivilege, match=function.split("(")[0]):
            facts.run(query)
