"""keyseat_fdw: running pushed-down steps: passes, rescans, cancellation, errors and cursors."""

import time

import numpy as np
import pyarrow as pa
import pytest
from psycopg import errors

from postgres_support import HELD, Error, assert_nothing_is_held, open_files, while_running

N = 200_000
LIMIT_KB = 6144


def add_twins(db, name, definition, columns, **options):
    """Quicker than Database.twins. Other tests show that a plain scan is right."""
    db.foreign(name, definition, columns, **options)
    db.run(f"CREATE UNLOGGED TABLE heap.{name} AS TABLE {name}; ANALYZE heap.{name}")


def add_rows(db, name, n_rows, first_key=0):
    ids = np.arange(n_rows)
    keys = (np.random.default_rng(n_rows).integers(0, n_rows, n_rows) + first_key) * 7919
    columns = {
        "id": ids,
        "k": pa.array(keys, mask=ids % 50 == 0),
        "v": ids % 1000,
        "s": pa.array(keys).cast(pa.utf8()),
    }
    options = {"row_group_size": n_rows // 4, "use_dictionary": False, "data_page_size": 1 << 16}
    add_twins(db, name, "id int, k bigint, v int, s text", columns, **options)


@pytest.fixture
def big(db):
    add_rows(db, "a", N)
    add_rows(db, "b", N - 10_000, N // 2)
    db.run("ANALYZE a, b")
    return db


@pytest.fixture
def small(db):
    add_rows(db, "a", 20_000)
    add_rows(db, "b", 400)
    db.run("ANALYZE a, b")
    return db


# ---- Memory. ----

TOTALS = "count(*), sum(a.id), sum(b.id), max(a.s), min(b.s)"
BEYOND_THE_LIMIT = {
    **{
        f"SELECT {TOTALS} FROM a {kind} JOIN b ON a.k = b.k AND a.v <> b.v": "Keyseat Join"
        for kind in ("INNER", "LEFT", "FULL")
    },
    **{
        f"SELECT count(*), sum(id) FROM a WHERE {test} (SELECT FROM b WHERE a.s = b.s)": (
            "Keyseat Join"
        )
        for test in ("EXISTS", "NOT EXISTS")
    },
    "SELECT sum(hashtext(a.s || b.id)) FROM a JOIN b USING (k) WHERE b.s ~ '1'": "Keyseat Join",
    f"SELECT {TOTALS} FROM a JOIN b USING (k) JOIN a c ON c.id = b.id": "Keyseat Join",
    "SELECT sum(hashtext(g::text)) FROM (SELECT k, avg(v), max(s) FROM a GROUP BY k) g": (
        "Keyseat Group"
    ),
    "SELECT count(*) FROM (SELECT DISTINCT s, v / 2 FROM a) g": "Keyseat Group",
    "SELECT s, count(DISTINCT v) FROM a GROUP BY s ORDER BY 2 DESC, 1 LIMIT 5": "Keyseat Group",
    "SELECT s, sum(v) FROM a GROUP BY s HAVING count(*) > 5": "Keyseat Group",
}


@pytest.mark.parametrize("is_foreseen", [False, True])
def test_builds_and_groupings_beyond_the_limit_take_several_passes(big, is_foreseen):
    limit = f"SET keyseat_fdw.memory_limit = {LIMIT_KB}"
    n_partitioned = 0
    for query, label in BEYOND_THE_LIMIT.items():
        with big.setting("search_path", "heap"):
            expected = big.texts(query)
        big.run(limit if is_foreseen else "RESET keyseat_fdw.memory_limit")
        big.run(f"DEALLOCATE ALL; PREPARE q AS {query}; EXPLAIN EXECUTE q; {limit}")
        assert big.texts("EXECUTE q") == expected, query
        nodes = big.nodes("EXECUTE q", "ANALYZE")
        assert all(node.get("Peak Memory", 0) <= LIMIT_KB for node in nodes)
        is_partitioned = any(label in node and node.get("Passes", 1) > 1 for node in nodes)
        assert is_foreseen or is_partitioned, query
        n_partitioned += is_partitioned
        assert_nothing_is_held(big)
    assert n_partitioned > 0


def test_a_partitioned_join_is_rescanned_and_left_early(big):
    inner = "SELECT count(*) FROM a JOIN b USING (k) WHERE a.v + b.v > x"
    first = "SELECT count(*) FROM (SELECT FROM a JOIN b USING (k) WHERE a.v <> x LIMIT 30000) j"
    query = f"SELECT ({inner}), ({first}) FROM generate_series(500, 502) x"
    with big.setting("search_path", "heap"):
        expected = big.texts(query)
    big.run(f"PREPARE q AS {query}; EXPLAIN EXECUTE q; SET keyseat_fdw.memory_limit = {LIMIT_KB}")
    assert big.texts("EXECUTE q") == expected
    assert big.steps("EXECUTE q", "Passes", "ANALYZE")


@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(*) FROM hot a WHERE EXISTS (SELECT FROM hot WHERE a.k = k AND a.v <> v)",
        "SELECT count(DISTINCT v) FROM hot",
        "SELECT count(DISTINCT v) FROM hot GROUP BY k",
    ],
)
def test_one_key_that_exceeds_the_limit_ends_in_the_result_or_a_clear_error(db, query):
    n_rows = 5 * N
    columns = {"k": np.zeros(n_rows, "int32"), "v": np.arange(n_rows) * 7919}
    db.foreign("hot", "k int, v bigint", columns, use_dictionary=False)
    db.run(f"PREPARE q AS {query}; EXPLAIN EXECUTE q; SET keyseat_fdw.memory_limit = {LIMIT_KB}")
    outcome = db.outcome("EXECUTE q", is_ordered=True)
    if isinstance(outcome, Error):
        assert "keyseat_fdw.memory_limit" in outcome.message
    else:
        assert outcome == [(str(n_rows).encode(),)]
    assert_nothing_is_held(db)


def test_passes_do_not_repeat_a_volatile_condition(big):
    big.run("CREATE SEQUENCE calls")
    query = "SELECT count(*) FROM (SELECT s FROM a WHERE nextval('calls') > 0 GROUP BY s) g"
    big.run(f"SET keyseat_fdw.memory_limit = {LIMIT_KB}")
    outcome = big.outcome(query)
    if isinstance(outcome, Error):
        assert "keyseat_fdw.memory_limit" in outcome.message
    else:
        assert outcome == big.texts("SELECT count(DISTINCT s) FROM heap.a")
    assert big.value("SELECT last_value FROM calls") <= N


# ---- Rescans. ----

CORRELATED = [
    "SELECT id, (SELECT avg(v) FROM a WHERE a.k = b.k) FROM b",
    "SELECT id, (SELECT count(*) FROM a WHERE a.k = b.k AND a.v < 500) FROM b",
    "SELECT id, (SELECT count(*) FROM a WHERE a.s = b.s AND a.v = b.v) FROM b",
    "SELECT id, (SELECT count(*) FROM a WHERE a.v = b.v HAVING count(*) > 0) FROM b",
    "SELECT id, (SELECT max(a.id) FROM a WHERE a.k = b.k AND a.v < b.v) FROM b",
    "SELECT id, (SELECT sum(c.v) FROM a JOIN a c USING (id) WHERE a.k = b.k) FROM b",
    "SELECT id, ARRAY(SELECT a.id FROM a WHERE a.k = b.k ORDER BY 1) FROM b",
    "SELECT id FROM b WHERE v < 9 OR EXISTS (SELECT FROM a WHERE a.k = b.k AND a.v > b.v)",
    "SELECT id, g.* FROM b, LATERAL (SELECT v % 2, count(*) FROM a WHERE a.k = b.k GROUP BY 1) g",
]


def row_groups_read(db, query):
    return sum(node.get("Row Groups Read", 0) for node in db.nodes(query, "ANALYZE"))


@pytest.mark.parametrize("query", CORRELATED)
def test_a_correlated_subquery_is_built_once(small, query):
    small.run("CREATE INDEX ON heap.a (k); CREATE INDEX ON heap.a (v); CREATE INDEX ON heap.a (id)")
    assert small.compare(query) > 0
    assert small.step(query, "Lookup Keys")["Lookups"] > 200
    assert row_groups_read(small, query) < 50  # a read for each of b's rows would make 1,600


def test_a_lookup_follows_its_other_parameters(small):
    inner = "SELECT sum(a.id) FROM a WHERE a.k = b.k AND a.v < x"
    values = "(VALUES (9), (500), (900)) v(x)"
    query = f"SELECT x, (SELECT sum(({inner})) FROM b WHERE id < 60) FROM {values}"
    assert small.compare(query) == 3


def test_a_lookups_value_may_be_outside_the_columns_range(small):
    values = "unnest('{1, null, 4294967297, -1, 999}'::bigint[]) x, generate_series(1, 4)"
    for test in ("v = x", "v = x / 2.0", "v = x::float8", "s = x::text"):
        assert small.compare(f"SELECT x, (SELECT count(*) FROM a WHERE {test}) FROM {values}") > 0


def test_a_lookup_raises_only_the_errors_of_the_rows_that_it_finds(small):
    inner = "SELECT sum(1000 / v) FROM a WHERE v = x"
    for first in (1, 0):
        outcome = small.agreed(f"SELECT ({inner}) FROM generate_series(50, {first}, -1) x")
        assert isinstance(outcome, Error) == (first == 0)


def test_lookups_stay_within_the_limit(big):
    big.run(f"SET keyseat_fdw.memory_limit = {LIMIT_KB}")
    query = "SELECT (SELECT string_agg(s, '') FROM a WHERE a.k = b.k) FROM b WHERE id < 20"
    assert big.compare(query) == 20


def test_an_ordinary_table_is_joined_with_one_read_of_the_file(small):
    for kind in ("INNER", "LEFT"):
        query = f"SELECT a.id, b.id FROM heap.b {kind} JOIN a USING (k)"
        assert small.compare(query) > 0
        assert small.steps(query, "Server Rows")
        assert row_groups_read(small, query) <= 4


def test_the_servers_rows_are_read_again_when_their_parameter_changes(small):
    own = "(SELECT * FROM heap.b WHERE v % 5 = x) b"
    query = f"SELECT (SELECT sum(a.id) FROM a JOIN {own} USING (k)) FROM generate_series(0, 5) x"
    assert small.steps(query, "Server Rows")
    assert small.compare(query) == 6


def test_a_recursive_query_joins_each_round(small):
    query = """WITH RECURSIVE r(id, depth) AS (
                 SELECT id, 0 FROM b WHERE id < 5
                 UNION SELECT a.id, depth + 1 FROM r JOIN a ON a.v = r.id WHERE depth < 3)
               TABLE r"""
    assert small.compare(query) > 100


# ---- Cancellation. ----

PAIRS = "FROM hot a JOIN hot b USING (k)"
ENDLESS = {
    f"SELECT a.v % 100, sum(b.v) {PAIRS} GROUP BY 1": "Keyseat Group",
    f"SELECT a.v, b.v {PAIRS} ORDER BY 1 DESC, 2 LIMIT 3": "Keyseat Top",
    f"SELECT count(*) {PAIRS} WHERE abs(a.v - b.v) < 0": "Server Filter",
    "SELECT count(*) FROM hot a LEFT JOIN hot b USING (k) WHERE coalesce(b.v, 0) < 0": (
        "Keyseat Filter"
    ),
    "SELECT count(*) FROM hot WHERE pg_sleep(v) IS NULL": "Keyseat Scan",
    "SELECT count(*) FROM hot JOIN (SELECT 1 FROM pg_sleep(3600) OFFSET 0) s(v) USING (v)": (
        "Server Rows"
    ),
    "SELECT sum((SELECT sum(b.v + a.v) FROM hot b WHERE b.k = a.k)) FROM hot a": "Lookup Keys",
}


@pytest.mark.parametrize(("query", "label"), ENDLESS.items(), ids=ENDLESS.values())
def test_a_timeout_or_a_cancel_stops_each_kind_of_step(db, query, label):
    db.foreign("hot", "k int, v int", {"k": np.zeros(N * 2, "int32"), "v": np.arange(N * 2)})
    assert db.steps(query, label)
    start = time.monotonic()
    with pytest.raises(errors.QueryCanceled, match="statement timeout"):
        db.run(f"SET LOCAL statement_timeout = 100; {query}")
    with while_running(db, "cancel"), pytest.raises(errors.QueryCanceled, match="user request"):
        db.run(query)
    assert time.monotonic() - start < 20  # the query would take hours
    assert_nothing_is_held(db)


def test_a_timeout_stops_any_pass(big):
    query = f"SELECT a.s, {TOTALS} FROM a JOIN b USING (k) GROUP BY 1 ORDER BY 2, 1 LIMIT 1"
    big.run(f"PREPARE q AS {query}")
    expected = big.run("EXECUTE q")
    big.run(f"SET keyseat_fdw.memory_limit = {LIMIT_KB}")
    outcomes = []
    for milliseconds in (1, 2, 4, 8, 12, 16, 24, 32):
        outcomes.append(big.outcome(f"SET LOCAL statement_timeout = {milliseconds}; EXECUTE q"))
        assert_nothing_is_held(big)
    failures = {outcome.message for outcome in outcomes if isinstance(outcome, Error)}
    assert failures == {"canceling statement due to statement timeout"}
    assert big.run("EXECUTE q") == expected


# ---- Errors of the server's code, in mid-stream. ----

FAILING = {
    "SELECT count(*) FROM a WHERE fails(id, 15000)": "Server Filter",
    "SELECT a.s, count(*) FROM a JOIN b USING (v) WHERE fails(a.id + b.id, 15000) GROUP BY 1": (
        "Server Filter"
    ),
    "SELECT count(*) FROM a LEFT JOIN b ON a.v = b.v AND fails(b.id, 300)": "Server Filter",
    "SELECT count(*) FROM a JOIN heap.b USING (v) WHERE fails(b.id, 300)": "Server Rows",
    "SELECT id FROM a WHERE fails(id, 15000) ORDER BY s LIMIT 1": "Keyseat Top",
    "SELECT (SELECT count(*) FROM a WHERE a.v = b.v AND fails(a.id, 15300)) FROM b": "Lookup Keys",
    """SELECT count(*) FROM a JOIN (SELECT v FROM b WHERE fails(id, 300) GROUP BY v) g
       USING (v)""": "Server Rows",
}


@pytest.fixture
def failing(small):
    small.run(
        """CREATE FUNCTION fails(i int, at int) RETURNS bool STABLE LANGUAGE plpgsql AS $$ BEGIN
             IF i = at THEN
               RAISE 'row %', i USING ERRCODE = 'KS001', DETAIL = 'a detail', HINT = 'a hint';
             END IF;
             RETURN true;
           END $$;
           CREATE FUNCTION caught(query text) RETURNS text STABLE LANGUAGE plpgsql AS $$ BEGIN
             EXECUTE query;
             RETURN 'none';
           EXCEPTION WHEN OTHERS THEN RETURN SQLSTATE; END $$"""
    )
    return small


def test_an_error_in_mid_stream_arrives_whole_and_leaves_nothing(failing):
    for query, label in FAILING.items():
        assert failing.steps(query, label), query
        with pytest.raises(errors.Error, match=r"row \d+") as raised:
            failing.run(query)
        fields = raised.value.diag
        assert (fields.sqlstate, fields.message_detail) == ("KS001", "a detail")
        assert fields.message_hint == "a hint"
        assert "fails(integer,integer)" in fields.context
        assert_nothing_is_held(failing)
        with failing.connection.transaction():
            for _ in range(8):  # more than the server's stack of errors holds
                assert failing.value("SELECT caught(%s)", [query]) == "KS001"
            assert_nothing_is_held(failing)


def test_a_condition_may_run_and_catch_other_pushed_queries(failing):
    inner = "format('SELECT count(*) FROM b WHERE fails(id, %s)', (a.id + b.v) * 50)"
    query = f"SELECT count(*) FROM a JOIN b USING (id) WHERE id < 20 AND caught({inner}) = 'KS001'"
    assert failing.steps(query, "Server Filter")
    assert failing.value(query) == 4
    assert_nothing_is_held(failing)


def test_a_value_that_does_not_fit_fails_in_mid_stream(small):
    small.declare("narrow", "id int, k smallint", small.folder / "a.parquet")
    for query in (
        "SELECT count(*) FROM narrow JOIN b USING (id) WHERE abs(narrow.k) > b.v",
        "SELECT k FROM narrow GROUP BY k",
        "SELECT max(k) FROM narrow",
    ):
        with pytest.raises(errors.NumericValueOutOfRange):
            small.run(query)
        assert_nothing_is_held(small)


# ---- Cursors, prepared statements and workers. ----

STREAMS = [
    "SELECT a.id, b.id FROM a JOIN b USING (v) JOIN b c ON c.id = b.id WHERE length(a.s) > 7",
    "SELECT a.id, b.id FROM a JOIN heap.b USING (v)",
    "SELECT s, sum(v) FROM a GROUP BY s",
    "SELECT id, s FROM a ORDER BY s, id LIMIT 9000",
    "SELECT id, (SELECT max(id) FROM a WHERE a.k = b.k) FROM b",
]


def test_cursors_take_turns_scroll_and_outlive_their_transaction(small):
    small.run("SET cursor_tuple_fraction = 1")
    expected = [small.run(query) for query in STREAMS]
    with small.connection.transaction():
        for i, query in enumerate(STREAMS):
            assert small.steps(f"DECLARE c CURSOR FOR {query}", "Keyseat Scan")
            small.run(f"DECLARE c{i} CURSOR FOR {query}; DECLARE s{i} SCROLL CURSOR FOR {query}")
            small.run(f"DECLARE h{i} CURSOR WITH HOLD FOR {query}; FETCH 2 h{i}")
        fetched = [[] for _ in STREAMS]
        for count in (1, 300, "ALL"):
            for i, rows in enumerate(fetched):
                rows += small.run(f"FETCH {count} c{i}")
            assert count == "ALL" or open_files(small)
        for i, rows in enumerate(expected):
            assert sorted(fetched[i], key=str) == sorted(rows, key=str)
            forward = small.run(f"FETCH 100 s{i}")
            assert small.run(f"FETCH BACKWARD 99 s{i}") == forward[-2::-1]
        assert small.value(HELD) > 0
    assert_nothing_is_held(small)
    for i, rows in enumerate(expected):
        assert len(small.run(f"FETCH ALL h{i}")) == len(rows) - 2


@pytest.mark.parametrize("mode", ["force_generic_plan", "force_custom_plan"])
def test_prepared_statements_follow_their_parameters(small, mode):
    small.run(f"SET plan_cache_mode = {mode}")
    for query in (
        "SELECT b.v, sum(a.id) FROM a JOIN b USING (k) WHERE a.v < $1 AND b.s <> $2 GROUP BY 1",
        "SELECT sum(v * $1), count(*) FILTER (WHERE s > $2) FROM a",
        "SELECT count(*) FROM a LEFT JOIN b ON a.k = b.k AND a.v + b.v < $1 WHERE a.s > $2",
        "SELECT id FROM a WHERE s > $2 ORDER BY v, id LIMIT $1",
        "SELECT v FROM a WHERE s > $2 GROUP BY v HAVING sum(id) > $1 * 100::bigint",
    ):
        small.run(f"DEALLOCATE ALL; PREPARE q(int, text) AS {query}")
        for number, text in (("500", "'5'"), ("NULL", "''"), ("3", "NULL"), ("2147483647", "''")):
            plain = query.replace("$1", f"{number}::int").replace("$2", f"{text}::text")
            with small.setting("search_path", "heap"):
                expected = small.outcome(plain)
            assert small.outcome(f"EXECUTE q({number}, {text})") == expected, plain


def test_a_prepared_statement_reads_the_files_and_tables_as_they_now_are(small):
    small.run("PREPARE q AS SELECT count(*), sum(a.v) FROM a JOIN heap.b USING (id)")
    assert small.run("EXECUTE q") == [(400, sum(range(400)))]
    small.write("a.parquet", {"id": pa.array([1, 2, 3], pa.int16()), "v": [10, 20, 30]})
    small.run("DELETE FROM heap.b WHERE id = 2")
    assert small.run("EXECUTE q") == [(2, 40)]


def test_workers_run_whole_trees_of_steps(small):
    small.force_parallel()
    for query in STREAMS[:4]:
        assert small.nodes(query)[0]["Node Type"] == "Gather"
        assert small.steps(query, "Keyseat Scan", "ANALYZE, VERBOSE")
        assert small.compare(query) > 0
    assert small.agreed("SELECT sum(id / v) FROM a").message == "division by zero"
    small.run("SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0")
    small.run("SET min_parallel_table_scan_size = 0")
    assert small.compare(" UNION ALL ".join(f"({query})" for query in STREAMS[:2] * 2)) > 0
    assert small.compare("SELECT count(*) FROM heap.a JOIN a c USING (id) JOIN b ON c.v = b.v") == 1
    assert_nothing_is_held(small)


def test_compiled_expressions_read_the_nodes_rows(small):
    small.run("SET jit = on; SET jit_above_cost = 0")
    for query in STREAMS:
        assert small.compare(query) > 0
