"""keyseat_fdw: scans, pruning, estimates and IMPORT FOREIGN SCHEMA."""

import datetime as dt
import math
import random
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pytest
from psycopg import errors

N = 1000  # in ten row groups


@pytest.fixture
def ordered(db):
    start = dt.datetime(2020, 1, 1)
    columns = {
        "i": range(N),
        "d": pa.array([Decimal(i) / 100 for i in range(N)], pa.decimal128(9, 2)),
        "f": [math.nan if i == 150 else float(i) for i in range(N)],
        "s": [f"{'aB'[i // 500]}{i:03}" for i in range(N)],
        "day": [start.date() + dt.timedelta(i) for i in range(N)],
        "at": [start + dt.timedelta(hours=i) for i in range(N)],
        "n": [None if i < 100 or i == 250 else i for i in range(N)],
    }
    definition = "i int, d numeric(9,1), f float8, s varchar, day date, at timestamp, n bigint"
    db.twins("t", definition, columns, row_group_size=100)
    return db


def test_decodes_only_the_columns_that_are_needed(ordered):
    for query, columns in {
        "SELECT count(*) FROM t": [],
        "SELECT s FROM t WHERE i % 2 = 0": ["i", "s"],
        "SELECT day FROM t ORDER BY f": ["f", "day"],
        "SELECT t FROM t": ["i", "d", "f", "s", "day", "at", "n"],
    }.items():
        assert ordered.scan(query)["Columns Read"] == columns
        assert ordered.compare(query) > 0
    assert ordered.value("SELECT DISTINCT tableoid::regclass::text FROM t") == "t"


def test_columns_are_found_by_name_or_option_and_may_be_dropped(db):
    definition = "gone int, b int, x text OPTIONS (column_name 'A a'), y bigint"
    db.foreign("t", definition, {"A a": ["one"], "extra": [[1]], "b": [2]})
    db.run("ALTER FOREIGN TABLE t DROP gone, ALTER y OPTIONS (ADD column_name 'b')")
    assert db.run("SELECT t::text, * FROM t") == [("(2,one,2)", 2, "one", 2)]
    assert db.run("SELECT a.x, b.b FROM t a JOIN t b ON a.b = b.y") == [("one", 2)]
    db.run("ANALYZE t")


GROUPS_READ = {
    "i = 250": 1,
    "250 = i": 1,
    "i < 100": 1,
    "i <= 100": 2,
    "i > 899": 1,
    "899 <= i": 2,
    "i BETWEEN 150 AND 349": 3,
    "i < 5000000000": 10,
    "i > 5000000000": 0,
    "i IN (5, NULL, 995, 2000)": 2,
    "i = ANY('{}'::int[])": 0,
    "i < ANY(ARRAY[5, 105])": 2,
    "i <> ALL(ARRAY[5])": 10,
    "i < 5 OR (i > 700 AND day < '2022-01-01')": 2,
    "i < 5 OR i % 500 = 0": 10,
    "i = (SELECT 250)": 1,
    "i = (SELECT NULL::int)": 0,
    "i = 250 + pg_trigger_depth()": 1,  # a stable 0
    "i >= (SELECT 250) AND i < (SELECT 350)": 2,
    # Groups are read until a row reaches the second condition.
    "f <> 7 AND i = (SELECT 950)": 2,
    "f <> 7 AND i = 950 + pg_trigger_depth()": 2,
    "i % 1000 >= 250 AND i + 0 >= 0 AND i = 950 + pg_trigger_depth()": 5,
    "i < 5 OR i = (SELECT 950)": 2,
    "i = 250 + (random() * 0)::int": 10,
    "d = 1.0": 2,  # 0.95 to 1.04 all round to it
    "d > 9.95": 1,
    "f < 50": 1,
    "f = 950::real": 1,
    "f > 950": 10,  # any group may hold a NaN
    "f = 'NaN'": 10,
    "s = 'a250'": 1,
    "s < 'a100'": 6,
    "s < 'a100' COLLATE \"en-x-icu\"": 10,
    "s = 'a250' COLLATE \"en-x-icu\"": 1,
    "s = 'A250' COLLATE caseless": 10,
    "s::bpchar = 'a299 '": 10,
    "day = '2020-01-05'": 1,
    "day < timestamp '2020-04-10 00:00:01'": 2,
    "day > 'infinity'": 0,
    "at < date '2020-01-02'": 1,
    "at < timestamptz '2020-01-02'": 10,
    "n IS NULL": 2,
    "n IS NOT NULL": 9,
    "n < 150": 1,
}


def test_skips_the_row_groups_that_cannot_match_and_no_others(ordered):
    for condition, expected in GROUPS_READ.items():
        query = f"SELECT * FROM t WHERE {condition}"
        ordered.compare(query)
        node = ordered.scan(query)
        counts = node["Row Groups Read"], node["Row Groups Skipped"]
        assert counts == (expected, 10 - expected), condition


def test_random_conditions_lose_no_row(db):
    rng = random.Random(1)
    pools = {
        "u": [0, 1, 2**63 - 1, 2**63, 2**64 - 1],
        "f": [-math.inf, -1.5, -0.0, 0.0, 0.25, math.inf, math.nan],
        "s": ["", "a", "a ", "b", "é", "z" * 5000, "z" * 5000 + "y"],
        "c": ["a", "a ", "a\t", "b"],
        "txt": [1, 2, 10, 20, 100],
    }
    kinds = {"u": pa.uint64(), "f": pa.float32()}
    columns = {
        name: pa.array(rng.choices([*pool, None], k=90), kinds.get(name))
        for name, pool in pools.items()
    }
    db.twins("t", "u numeric, f real, s text, c char(3), txt text", columns, row_group_size=2)
    for name, pool in pools.items():
        for value in pool:
            for operator in ("=", "<", "<=", ">", ">="):
                db.compare(f"SELECT u, f FROM t WHERE {name} {operator} '{value}'")


def test_an_ordered_dictionary_compares_as_its_text_does(db):
    levels = pa.DictionaryArray.from_arrays(
        [0, 1, 1, 2, 2, 0], ["low", "mid", "high"], ordered=True
    )
    db.twins("t", "k int, s text", {"k": [1] * 6, "s": levels}, row_group_size=2)
    for operator in ("=", "<", ">="):
        for word in ("low", "mid", "high", "j"):
            db.compare(f"SELECT * FROM t WHERE s {operator} '{word}'")
        query = f"SELECT * FROM t a JOIN t b ON a.k = b.k AND a.s {operator} b.s"
        assert db.pushed_joins(query) == ["Inner"]
        assert db.compare(query) > 0


def test_shortened_bounds_still_bound(db):
    words = ["p" * 300 + letter for letter in "abc"]
    path = db.folder / "t.parquet"
    pl.DataFrame({"s": words}).write_parquet(path, row_group_size=1)
    db.server.share(path)
    db.declare("t", "s text", path)
    for operator, expected in {"=": 1, "<": 1, "<=": 2, ">": 1, ">=": 2}.items():
        assert db.value(f"SELECT count(*) FROM t WHERE s {operator} '{words[1]}'") == expected


def test_parameters_prune_each_run_and_each_rescan(ordered):
    ordered.run("SET plan_cache_mode = force_generic_plan")
    ordered.run("PREPARE q(int, int[]) AS SELECT i FROM t WHERE i >= $1 AND i = ANY($2)")
    assert ordered.run("EXECUTE q(300, '{5, 305, 905}')") == [(305,), (905,)]
    assert ordered.scan("EXECUTE q(300, '{5, 305, 905}')")["Row Groups Read"] == 2
    assert ordered.run("EXECUTE q(NULL, '{5}')") == []

    query = "SELECT (SELECT s FROM t WHERE i = x LIMIT 1) FROM generate_series(0, 1100, 50) x"
    assert ordered.compare(query) == 23
    assert ordered.scan(query)["Row Groups Read"] <= 20
    ordered.run("SET keyseat_fdw.enable_pushdown = off")
    assert ordered.scan(query)["Row Groups Read"] == 20


@pytest.mark.parametrize(
    "condition",
    [
        "i < 0 AND i = {}",
        "f = 0.5 AND i = {}",  # which the statistics cannot tell
        "s LIKE 'z%' AND i IN (1, {})",
        "random() > 2 AND i > {}",
        "i >= 0 OR i = {}",
        "i < 5 OR (f = 0.5 AND i = {})",
        "(f < 0 AND i = {}) OR i = 7",
    ],
)
def test_pruning_evaluates_only_what_the_query_reaches(ordered, condition):
    # With equal costs, the server keeps the order of the conditions.
    ordered.run("CREATE SEQUENCE public.calls; SET cpu_operator_cost = 0")
    ordered.prefer_steps()
    try:
        for value in ("1 / x", "(SELECT 1 / x)", "(SELECT nextval('calls')::int)"):
            table = f"(SELECT * FROM t WHERE {condition.format(value)})"
            for source in (f"{table} a", f"{table} a JOIN t b USING (n)"):
                query = f"SELECT (SELECT count(*) FROM {source}) FROM generate_series(0, 0) x"
                assert len(ordered.pushed_joins(query)) == ("JOIN" in source)
                ordered.compare(query)
        assert not ordered.value("SELECT is_called FROM calls")
    finally:
        ordered.run("DROP SEQUENCE calls")


def test_pruning_stops_where_the_query_does(ordered):
    ordered.foreign("empty", "i int", {"i": pa.array([], pa.int32())})
    ordered.run("SET plan_cache_mode = force_generic_plan")
    ordered.run("PREPARE no_rows(int) AS SELECT i FROM empty WHERE i = 1 / $1")
    assert ordered.run("EXECUTE no_rows(0)") == []
    ordered.run("PREPARE q(int, int) AS SELECT i FROM t WHERE i < 2 OR i = 1 / $1 LIMIT $2")
    assert ordered.run("EXECUTE q(0, 2)") == [(0,), (1,)]
    with pytest.raises(errors.DivisionByZero):
        ordered.run("EXECUTE q(0, 3)")
    # The planner could evaluate this one.
    stable = "CASE WHEN i < 0 THEN 1 / pg_trigger_depth() END"
    assert ordered.compare(f"SELECT i FROM t WHERE i < 9 AND {stable} IS NULL") == 9


def test_each_rescan_must_reach_a_value_again(ordered):
    inner = "SELECT count(*) FROM t WHERE f = y AND i = 950 / x"
    query = f"SELECT ({inner}) FROM (VALUES (1, 950::float8), (0, 0.5), (2, 475)) v(x, y)"
    assert ordered.run(query) == [(1,), (0,), (1,)]


def test_pruning_calls_no_volatile_condition(ordered):
    ordered.run("CREATE SEQUENCE calls; SET cpu_operator_cost = 0")
    query = "SELECT i FROM t WHERE nextval('calls') > 0 AND i = 950 + pg_trigger_depth()"
    assert ordered.run(query) == [(950,)]
    assert ordered.value("SELECT last_value FROM calls") == N
    # A subquery's result is known once the server has asked for it.
    query = "SELECT i FROM t WHERE nextval('calls') > 0 AND i = (SELECT 950)"
    assert ordered.scan(query)["Row Groups Read"] == 2


def test_a_cursor_streams_within_a_small_limit(db):
    db.foreign("t", "i bigint", {"i": range(2_000_000)}, use_dictionary=False)
    db.run("SET keyseat_fdw.memory_limit = '4MB'")
    assert db.value("SELECT sum(i) FROM t") == sum(range(2_000_000))
    with db.connection.transaction():
        db.run("DECLARE c CURSOR FOR TABLE t; MOVE 8191 IN c")
        assert db.run("FETCH 2 FROM c") == [(8191,), (8192,)]


def test_folders_globs_and_empty_files(db):
    db.write("d/a.parquet", {"i": [1, 2]})
    db.write("d/deeper/b.parquet", {"i": [3]})
    empty = db.write("d/c.parquet", {"i": pa.array([], pa.int64())})
    db.declare("folder", "i int", db.folder / "d")
    db.declare("glob", "i int", db.folder / "d" / "*.parquet")
    db.declare("empty", "i int", empty)
    db.run("ANALYZE folder, glob, empty")
    assert db.run("TABLE folder") == [(1,), (2,), (3,)]
    assert db.run("SELECT * FROM folder WHERE i > 2") == [(3,)]
    assert db.run("TABLE glob") == [(1,), (2,)]
    assert db.run("SELECT * FROM empty WHERE i = 1") == []


def test_folder_columns_are_imported_prune_and_join(db):
    for year in (9, 2024):
        db.write(f"t/year={year}/day=2024-01-02/place=a%20b/0.parquet", {"i": range(50)})
    db.import_folder()
    query = "SELECT DISTINCT year, day, place FROM t WHERE year > 100"
    assert db.run(query) == [(2024, dt.date(2024, 1, 2), "a b")]
    assert db.scan(query)["Row Groups Skipped"] == 1
    joined = "SELECT count(*) FROM t a JOIN t b USING (year, day, place)"
    assert db.pushed_joins(joined) == ["Inner"]
    assert db.value(joined) == 2 * 50 * 50


def test_files_may_lack_columns_only_with_union_by_name(db):
    db.write("t/0.parquet", {"i": [1]})
    db.write("t/1.parquet", {"i": [2], "added": [7]})
    db.declare("strict", "i int, added int", db.folder / "t")
    with pytest.raises(errors.FdwError, match="union_by_name"):
        db.run("TABLE strict")
    with pytest.raises(errors.SyntaxError, match="Boolean"):
        db.run("ALTER FOREIGN TABLE strict OPTIONS (union_by_name 'perhaps')")
    db.run("ALTER FOREIGN TABLE strict OPTIONS (union_by_name 'true')")
    db.import_folder(options=", union_by_name 'true'")
    for name in ("strict", "t"):
        assert db.run(f"TABLE {name}") == [(1, None), (2, 7)]
        assert db.run(f"SELECT i FROM {name} WHERE added IS NULL") == [(1,)]
        assert db.run(f"SELECT i FROM {name} WHERE added = 7") == [(2,)]


def test_a_scan_fails_if_a_file_is_replaced_and_the_next_reads_the_new_one(db):
    db.write("t/0.parquet", {"i": [1]})
    old = db.write("t/1.parquet", {"i": [2]})
    db.declare("t", "i int", db.folder / "t")
    with db.connection.transaction(force_rollback=True):
        db.run("DECLARE c CURSOR FOR TABLE t; FETCH c")
        db.write("new.parquet", {"i": [3]}).replace(old)
        with pytest.raises(errors.DatabaseError, match=r"1\.parquet"):
            db.run("FETCH ALL c")
    assert db.run("TABLE t") == [(1,), (3,)]


def test_estimates_come_from_footers_and_then_from_analyze(db):
    columns = {"i": range(100_000), "m": [i % 4 for i in range(100_000)]}
    db.foreign("t", "i int, m int", columns, row_group_size=1000)

    def estimate(condition):
        return db.scan(f"SELECT * FROM t WHERE {condition}", "COSTS")["Plan Rows"]

    assert estimate("true") == 100_000
    assert estimate("i < 2000") == 2000
    db.run("ANALYZE t")
    assert estimate("m = 1") == pytest.approx(25_000, rel=0.1)
    assert estimate("i >= 50000") == pytest.approx(50_000, rel=0.1)
    assert db.value("SELECT reltuples FROM pg_class WHERE oid = 't'::regclass") == 100_000
    statistics = "SELECT n_distinct, correlation FROM pg_stats WHERE schemaname = 'files'"
    assert db.run(f"{statistics} AND attname = 'i'") == [(-1, 1)]


def test_more_partitions_than_descriptors(db):
    path = db.write("t.parquet", {"p": [None], "i": [1]})
    db.run("CREATE TABLE parent (i int)")
    db.run(
        ";".join(
            f"CREATE FOREIGN TABLE c{i} () INHERITS (parent) SERVER parquet OPTIONS (path '{path}')"
            for i in range(400)
        )
    )
    query = "SELECT (SELECT sum(i) FROM parent WHERE i <= x) FROM generate_series(0, 2) x"
    assert db.run(query) == [(None,), (400,), (400,)]
    joins = " UNION ALL ".join(
        f"SELECT i FROM c{i} a JOIN c{i + 1} b USING (i) WHERE a.i + b.i + x > 0"
        for i in range(0, 400, 2)
    )
    db.run("SET enable_nestloop = off")
    query = f"SELECT (SELECT sum(i + x) FROM ({joins}) j) FROM generate_series(0, 2) x"
    assert len(db.pushed_joins(query)) == 200
    assert db.run(query) == [(200,), (400,), (600,)]


def test_a_parallel_worker_can_scan_and_join(ordered):
    ordered.force_parallel()
    query = "SELECT a.s, b.n FROM t a JOIN t b ON a.i = b.n WHERE a.i < 500"
    assert ordered.nodes(query)[0]["Node Type"] == "Gather"
    assert ordered.pushed_joins(query) == ["Inner"]
    assert ordered.compare(query) == 399


@pytest.fixture
def parallel(db):
    """A worker runs each query that it may, and `leaders` fails there."""
    db.run(
        f"""CREATE FUNCTION in_leader() RETURNS bool LANGUAGE plpgsql AS $$ BEGIN
              ASSERT pg_backend_pid() = {db.connection.info.backend_pid};
              RETURN true;
            END $$;
            CREATE DOMAIN leaders AS int CHECK (in_leader());
            CREATE TYPE couple AS (a int, b leaders);
            CREATE TYPE span AS RANGE (subtype = leaders);
            CREATE TYPE mood AS ENUM ('glad');
            CREATE FUNCTION to_money(bool) RETURNS money RETURN in_leader()::int::money;
            CREATE CAST (bool AS money) WITH FUNCTION to_money AS ASSIGNMENT"""
    )
    db.force_parallel()
    return db


def has_workers(db, query):
    return any(node.get("Node Type") == "Gather" for node in db.nodes(query))


@pytest.mark.parametrize(
    ("value", "declared", "is_safe"),
    [
        (1, "leaders", False),
        (None, "leaders", False),
        ("1", "leaders", False),
        ("{1}", "leaders[]", False),
        ("(1,2)", "couple", False),
        ('{"(1,2)"}', "couple[]", False),
        ("[1,2)", "span", False),
        ("{[1,2)}", "span_multirange", False),
        (True, "money", False),
        (1, "money", True),
        ("{1}", "int[]", True),
        ("glad", "mood", True),
    ],
)
def test_only_parallel_safe_conversions_run_in_workers(parallel, value, declared, is_safe):
    db = parallel
    db.foreign("t", f"k int, v {declared}", {"k": range(50), "v": [value] * 50})
    db.run(f"CREATE TABLE parent (k int, v {declared}); ALTER FOREIGN TABLE t INHERIT parent")
    joined = "FROM t a JOIN t b USING (k)"
    joins = [f"SELECT b.v {joined}", f"SELECT count(*) {joined} WHERE num_nulls(a.v) < 2"]
    for query in ["SELECT v FROM t", "SELECT t FROM t", "TABLE parent", *joins]:
        assert db.run(query)
        assert has_workers(db, query) == is_safe, query
    assert all(db.pushed_joins(query) for query in joins)
    assert has_workers(db, "SELECT k FROM t")


def test_a_worker_notices_that_a_prepared_conversion_has_changed(parallel):
    parallel.foreign("t", "v money", {"v": [1]})
    parallel.run("PREPARE q AS TABLE t; EXECUTE q")
    parallel.write("t.parquet", {"v": [True]})
    with pytest.raises(errors.FdwInvalidDataType, match="not parallel safe"):
        parallel.run("EXECUTE q")
    parallel.run("DISCARD PLANS")
    assert parallel.run("EXECUTE q") == [("$1.00",)]


def tables(db):
    query = "SELECT relname FROM pg_class WHERE relnamespace = 'files'::regnamespace ORDER BY 1"
    return [name for (name,) in db.run(query)]


@pytest.mark.parametrize(
    ("clause", "expected"),
    [("", ["a", "b", "c"]), ("LIMIT TO (a, c, z)", ["a", "c"]), ("EXCEPT (a)", ["b", "c"])],
)
def test_import_takes_files_and_folders(db, clause, expected):
    for name in ("a.parquet", "b.parquet", "c/0.parquet", "c/1.parquet", "_tmp/0.parquet", "x.txt"):
        db.write(name, {"i": [1]})
    db.import_folder(clause)
    assert tables(db) == expected
    assert db.value("SELECT sum(i) FROM c") == 2


def test_import_takes_the_schemas_name_as_a_path(db):
    schema = pa.schema([pa.field("i", pa.int32(), nullable=False)])
    path = db.write("a.parquet", pa.table({"i": [1]}, schema))
    db.run(f'IMPORT FOREIGN SCHEMA "{path}" FROM SERVER parquet INTO files')
    assert db.value(
        "SELECT attnotnull FROM pg_attribute WHERE attrelid = 'a'::regclass AND attnum = 1"
    )
    db.run(f'IMPORT FOREIGN SCHEMA "{db.folder}" FROM SERVER parquet INTO heap')
    assert db.run("TABLE heap.a") == [(1,)]


def test_import_keeps_names_as_text(db):
    odd = "a\"); DROP TABLE x; --'\\ %s[*]"
    names = [odd, "", "ctid", "Select", "é" * 40 + "1", "é" * 40 + "2"]
    db.write(f"{odd}.parquet", {name: [i] for i, name in enumerate(names)})
    db.import_folder()
    assert tables(db) == [odd]
    cursor = db.connection.execute('TABLE "' + odd.replace('"', '""') + '"')
    assert cursor.fetchall() == [(0, 1, 2, 3, 4, 5)]
    expected = [odd, "column", "ctid_2", "Select", "é" * 31, "é" * 30 + "_2"]
    assert [column.name for column in cursor.description] == expected
