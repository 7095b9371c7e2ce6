"""keyseat_fdw: joins give what ordinary tables give, and are pushed down only where that holds."""

import datetime as dt
import math
import random
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pyarrow as pa
import pytest
from psycopg import errors

KINDS = {
    "Inner": "SELECT {columns} FROM {a} JOIN {b} ON {on} WHERE {where}",
    "Left": "SELECT {columns} FROM {a} LEFT JOIN {b} ON {on} WHERE {where}",
    "Right": "SELECT {columns} FROM {a} RIGHT JOIN {b} ON {on} WHERE {where}",
    "Full": "SELECT {columns} FROM {a} FULL JOIN {b} ON {on} WHERE {where}",
    "Semi": "SELECT {columns} FROM {a} WHERE EXISTS (SELECT FROM {b} WHERE {on}) AND {where}",
    "Anti": "SELECT {columns} FROM {a} WHERE NOT EXISTS (SELECT FROM {b} WHERE {on}) AND {where}",
}


def join(kind, on="a.k = b.k", columns="*", where="true", a="a", b="b"):
    return KINDS[kind].format(on=on, columns=columns, where=where, a=a, b=b)


def checked(name):
    """The table, with a condition that only the server can check."""
    return f"(SELECT * FROM {name} WHERE id % 5 <> 1) {name}"


def make_table(db, name, n_rows, n_keys, seed=0, row_group_size=64):
    rng = random.Random(f"{name}{seed}")

    def column(kind, make):
        return pa.array([None if rng.random() < 0.1 else make() for _ in range(n_rows)], kind)

    columns = {
        "id": pa.array(range(n_rows), pa.int32()),
        "k": column(pa.int64() if name == "a" else pa.int32(), lambda: rng.randrange(n_keys)),
        "s": column(pa.utf8(), lambda: "key " * rng.randrange(5)),
        "v": column(pa.decimal128(5, 1), lambda: Decimal(rng.randrange(100)) / 10),
    }
    definition = "id int, k bigint, s text, v numeric(5,1)"
    db.twins(name, definition, columns, row_group_size=row_group_size)


@pytest.fixture
def pair(db):
    make_table(db, "a", 300, 60)
    make_table(db, "b", 100, 80)
    db.prefer_steps()
    return db


@pytest.mark.parametrize(("n_a", "n_b"), [(20_000, 9000), (3000, 20_000), (50, 0), (0, 50)])
def test_every_kind_across_batches_and_either_build_side(db, n_a, n_b):
    make_table(db, "a", n_a, 9000, row_group_size=10_000)
    make_table(db, "b", n_b, 9000, row_group_size=10_000)
    db.run("ANALYZE a, b, heap.a, heap.b")
    for kind in KINDS:
        name = "Left" if kind == "Right" else kind  # the planner turns it round
        columns = "a.id, a.s" if kind in ("Semi", "Anti") else "a.id, a.s, b.id, b.s"
        for parts in (
            {},
            {"on": "a.k = b.k AND a.v < b.v"},
            {"a": checked("a"), "b": checked("b")},
            {"a": checked("a")},
        ):
            rows, count = (join(kind, columns=each, **parts) for each in (columns, "count(*)"))
            db.compare(rows)
            db.compare(count)
            if n_a and n_b:
                assert db.pushed_joins(rows) == [name]
                assert db.pushed_joins(count) == [name]
                assert db.steps(count, "Keyseat Group")
    if n_a and n_b:
        built, _ = db.sides(join("Inner"), "COSTS")
        assert built["Keyseat Scan"] == ("a" if n_a < n_b else "b")


@pytest.mark.parametrize("seed", range(4))
def test_random_joins(db, seed):
    rng = random.Random(seed)
    make_table(db, "a", rng.choice([40, 400]), rng.choice([5, 100]), seed)
    make_table(db, "b", rng.choice([40, 400]), rng.choice([5, 100]), seed)
    if seed % 2:
        db.run("ANALYZE a, b")
    keys = ["a.k = b.k", "b.s = a.s", "a.v = b.v", "a.id = b.k", "a.k = b.id"]
    of_a = ["a.v > 3", "a.id < 100", "a.s IS NULL", "coalesce(a.k, 0) < 9", "a.id > 9999"]
    of_a += ["a.k <= a.id", "a.s LIKE '%y key%'"]
    of_b = [condition.replace("a.", "b.") for condition in of_a]
    of_both = ["a.v < b.v", "a.s <> b.s", "(a.id + b.id) % 3 = 0", "(a.v > 5 OR b.v IS NULL)"]

    def some(conditions, most):
        return rng.sample(conditions, rng.randint(0, most))

    def side(name, conditions):
        return f"(SELECT * FROM {name} WHERE {' AND '.join(['true', *some(conditions, 1)])}) {name}"

    n_pushed = n_with_rows = 0
    for _ in range(120):
        kind = rng.choice(list(KINDS))
        has_b = kind not in ("Semi", "Anti")
        query = join(
            kind,
            on=" AND ".join(
                rng.sample(keys, rng.choice([1, 1, 2])) + some(of_a + of_b + of_both, 2)
            ),
            columns=rng.choice(["*", "count(*)", "a.s", "1", "b.v, a.id" if has_b else "a.id"]),
            where=" AND ".join(["true", *some(of_a + (of_b + of_both) * has_b, 1)]),
            a=side("a", of_a),
            b=side("b", of_b),
        )
        n_with_rows += db.compare(query) > 0
        n_pushed += len(db.pushed_joins(query))
    assert n_pushed > 85
    assert n_with_rows > 40


def numbers(kind, *texts):
    return pa.array([Decimal(text) for text in texts], kind)


def ticks(kind, *values):
    return pa.array(values, pa.int64()).cast(kind)


def ranked(*words):
    return pa.DictionaryArray.from_arrays(range(len(words)), words, ordered=True)


FLOATS = [0.0, -0.0, math.nan, -math.nan, 0.1, 1.5]
WORDS = pa.array(["a", "a ", "a  ", "A", ""])
IDS = [uuid.UUID(int=i).bytes for i in range(3)]
CENTS = numbers(pa.decimal128(9, 2), "1.00", "1.04", "1.50", "2.00")
DAYS = pa.array([dt.date(1970, 1, 1), dt.date(1970, 1, 2)])
MICROSECONDS = ticks(pa.timestamp("us"), 0, 1, 1000, 1_000_000)
NANOSECONDS = ticks(pa.timestamp("ns"), 0, 1, 1000, 1001)
ZONED = ticks(pa.timestamp("ms", "UTC"), 0, 1)
BYTES = pa.array([b"a", b"A"])

# Each side's values and declared type, and whether Keyseat's equality is the server's.
KEYS = [
    (pa.array([True, False]), "bool", pa.array([True]), "bool", True),
    (pa.array([-1, 255]), "int", pa.array([255], pa.uint8()), "smallint", True),
    (pa.array([-1, 5]), "numeric", pa.array([2**64 - 1, 5], pa.uint64()), "numeric(20)", True),
    (pa.array(FLOATS), "float8", pa.array(FLOATS), "float8", True),
    (pa.array(FLOATS), "float8", pa.array(FLOATS, pa.float32()), "float8", True),
    (pa.array(FLOATS), "float8", pa.array(FLOATS, pa.float32()), "float4", False),
    (pa.array(FLOATS), "float4", pa.array(FLOATS, pa.float32()), "float4", False),
    (CENTS, "numeric", numbers(pa.decimal256(50, 4), "1.5", "1.0401"), "numeric(50,4)", True),
    (CENTS, "numeric(12,3)", CENTS, "numeric(9,2)", True),
    (CENTS, "numeric(9,1)", CENTS, "numeric(9,1)", False),
    (CENTS, "int", CENTS, "int", False),
    (CENTS, "numeric", pa.array([1, 2]), "numeric", False),
    (pa.array([2**53 + 1]), "bigint", pa.array([2.0**53]), "float8", False),
    (pa.array([2**53 + 1]), "float8", pa.array([2.0**53]), "float8", False),
    (pa.array([2**53 + 1]), "float8", pa.array([2**53]), "float8", False),
    (pa.array([4, 5]), "numeric(5,-1)", pa.array([0, 10]), "numeric", False),
    (WORDS, "text", WORDS.dictionary_encode(), "varchar", True),
    (ranked("z", "a", "m"), "text", ranked("m", "b", "z"), "text", True),
    (ranked("z", "a", "m"), "text", WORDS, "text", True),
    (WORDS, 'text COLLATE "en-x-icu"', WORDS.cast(pa.large_utf8()), "text", True),
    (WORDS, "text COLLATE caseless", WORDS, "text", False),
    (WORDS, "char(3)", WORDS, "char(3)", False),
    (WORDS, "bpchar", WORDS, "bpchar", False),
    (WORDS, "varchar(2)", WORDS, "varchar(2)", True),
    (pa.array(["1", "01"]), "int", pa.array(["1"]), "int", False),
    (BYTES, "bytea", BYTES.cast(pa.binary(1)), "bytea", True),
    (pa.array(IDS, pa.uuid()), "uuid", pa.array(IDS[1:], pa.binary(16)), "uuid", True),
    (DAYS, "date", DAYS, "date", True),
    (DAYS, "date", MICROSECONDS, "timestamp", False),
    (DAYS, "timestamp", ticks(pa.timestamp("ns"), 1), "timestamp", False),
    (DAYS, "date", MICROSECONDS, "date", False),
    (MICROSECONDS, "timestamp", ticks(pa.timestamp("ms"), 1, 2), "timestamp(3)", True),
    (MICROSECONDS, "timestamp(3)", MICROSECONDS, "timestamp", False),
    (NANOSECONDS, "timestamp", NANOSECONDS, "timestamp", False),
    (ZONED, "timestamptz", ticks(pa.timestamp("us", "Asia/Tokyo"), 1000), "timestamptz", True),
    (ZONED, "timestamptz", MICROSECONDS, "timestamp", False),
    (ticks(pa.time64("us"), 1000), "time", pa.array([1], pa.time32("ms")), "time", True),
    (ticks(pa.duration("s"), 1), "interval", ticks(pa.duration("ms"), 1000), "interval", True),
]

COMPARED = [("numeric", "numeric"), ("bigint", "float8")]  # exactly, although they are no keys


@pytest.mark.parametrize(
    ("left", "left_type", "right", "right_type", "is_pushed"),
    KEYS,
    ids=[f"{case[0].type} as {case[1]}, {case[2].type} as {case[3]}" for case in KEYS],
)
def test_pushes_down_only_the_servers_equality(db, left, left_type, right, right_type, is_pushed):
    for name, values, declared in (("a", left, left_type), ("b", right, right_type)):
        columns = {"k": pa.concat_arrays([values] * 10), "one": [1] * len(values) * 10}
        db.foreign(name, f"k {declared}, one int", columns)
        db.run(f"CREATE TABLE heap.{name} AS TABLE {name}")
    db.prefer_steps()
    assert db.pushed_joins(join("Full")) == ["Full"] * is_pushed
    assert db.compare(join("Inner")) > 0
    db.compare(join("Full"))
    for op in ("=", "<>", "<", ">="):
        query = join("Left", f"a.one = b.one AND (a.k {op} b.k OR a.one > 1)")
        assert db.compare(query) > 0
        # An expression compares no UUIDs, and orders text only by its bytes.
        is_tested = is_pushed or (left_type, right_type) in COMPARED
        is_tested &= left_type != "uuid" and (op in ("=", "<>") or "COLLATE" not in left_type)
        assert db.pushed_joins(query) == ["Left"] * is_tested, query


def test_an_unfit_equality_beside_a_key_is_checked_by_the_server(db):
    for name in "ab":
        db.twins(name, "k int, c char(3)", {"k": [1] * 50, "c": pa.concat_arrays([WORDS] * 10)})
    query = join("Inner", "a.k = b.k AND a.c = b.c AND a.k <= b.k")
    node = db.step(query, "Keyseat Join")
    conditions = [node[label] for label in ("Join Keys", "Join Filter", "Filter")]
    assert conditions == ["(a.k = b.k)", "(a.k <= b.k)", "(a.c = b.c)"]
    assert db.compare(query) == 30 * 30 + 2 * 10 * 10


def test_any_extension_type_is_a_key_by_its_storage(db):
    for name, kind in (("a", pa.opaque(pa.int32(), "id", "example")), ("b", pa.int64())):
        keys = pa.array(range(100), pa.int32())
        db.foreign(name, "k int", {"k": keys.cast(kind)})
    assert db.pushed_joins(join("Inner")) == ["Inner"]
    assert sorted(db.run(join("Inner"))) == [(i, i) for i in range(100)]


def test_ordered_dictionaries_with_more_entries_than_their_codes_count(db):
    kind = pa.dictionary(pa.int8(), pa.utf8(), ordered=True)
    for part in range(3):
        words = [f"w{i:03}" for i in range(part * 99, part * 99 + 100)]
        db.write(
            f"t/{part}.parquet",
            {"k": range(part * 100, part * 100 + 100), "s": pa.array(words, kind)},
        )
    db.declare("t", "k int, s text", db.folder / "t")
    db.run("CREATE TABLE heap.t AS TABLE t")
    for where in ("true", "a.k % 7 > 0 AND b.k % 5 > 0"):
        query = f"SELECT * FROM t a JOIN t b USING (k) WHERE {where}"
        assert db.pushed_joins(query) == ["Inner"]
        assert db.compare(query) > 0


def test_only_stored_nulls_meet_a_domains_check(db):
    db.run("CREATE DOMAIN given AS int NOT NULL")
    db.foreign("a", "k int, v given", {"k": [None, *range(99)], "v": range(100)})
    db.foreign("b", "k int, v given", {"k": [None, *range(50, 249)], "v": [*range(199), None]})
    db.run("ANALYZE a")
    for kind, n_rows in (("Left", 100), ("Right", 199), ("Full", 250)):
        query = join(kind, b="(SELECT * FROM b WHERE k < 248 OR k IS NULL) b")
        assert len(db.run(query)) == n_rows
    assert db.pushed_joins(join("Inner")) == ["Inner"]
    with pytest.raises(errors.NotNullViolation):
        db.run(join("Full"))


@pytest.mark.parametrize("kind", KINDS)
def test_a_sides_volatile_condition_runs_once_for_each_of_its_rows(pair, kind):
    pair.run("CREATE SEQUENCE of_a; CREATE SEQUENCE of_b")
    for name in "ab":
        pair.run(
            f"""CREATE FUNCTION sees_{name}(int) RETURNS bool VOLATILE LANGUAGE plpgsql
                AS $$ BEGIN RETURN nextval('of_{name}') > 0 AND $1 % 2 = 0; END $$"""
        )
    sides = {name: f"(SELECT * FROM {name} WHERE sees_{name}(id)) {name}" for name in "ab"}
    query = join(kind, "a.s = b.s", **sides)
    assert len(pair.pushed_joins(query)) == 1
    pair.run(query)
    assert pair.run("SELECT currval('of_a'), currval('of_b')") == [(300, 100)]


@pytest.mark.parametrize(
    "query",
    [
        join("Inner", "a.k < b.k AND a.id = 7"),
        join("Inner", "a.k + 1 = b.k"),
        join("Inner", "a.k IS NOT DISTINCT FROM b.k"),
        join("Inner", "a.s::bpchar = b.s::bpchar"),
        join("Left", "a.k = b.k AND a.id + b.id IN (SELECT k FROM heap.a)"),
        join("Anti", "a.k = b.k AND a.v / 2 < b.v"),
        join("Left", columns="a, b"),
        join("Left", columns="a.id, b.tableoid IS NULL"),
        join("Left", b="(SELECT k, coalesce(v, 0) AS c FROM b) b"),
        join("Inner") + " FOR UPDATE",
        "SELECT * FROM a LEFT JOIN LATERAL (SELECT k, a.v AS w FROM b) b ON a.k = b.k",
        "SELECT * FROM a WHERE k NOT IN (SELECT k FROM b WHERE k > 0)",
    ],
)
def test_the_server_joins_what_keyseat_should_not(pair, query):
    assert pair.pushed_joins(query) == []
    assert pair.compare(query) > 0


@pytest.mark.parametrize(
    "query",
    [
        join("Left", where="b.k IS NULL"),  # an anti join that still has the right columns
        "SELECT * FROM a WHERE (k, s) IN (SELECT k, s FROM b)",
        "SELECT * FROM a x JOIN a y ON x.id = y.k ORDER BY x.id, y.id LIMIT 7",
        "SELECT a.s, count(*), sum(b.v) FROM a JOIN b USING (k) GROUP BY 1",
        join("Inner", where="a.v > (SELECT avg(v) FROM heap.b WHERE heap.b.s = a.s)"),
        join("Inner", "a.k = b.k AND a.id + b.id IN (SELECT k FROM heap.a)"),
        join("Anti", "a.k = b.k AND a.v + 1 < b.v"),
        join("Inner", columns="count(*) + 1, count(*), 'x', generate_series(1, 2)"),
        join("Inner", columns="count(*), count(a.v), count(*) FILTER (WHERE b.v > 5)"),
        join("Inner", columns="count(*) OVER ()"),
        join("Inner", columns="count(*)") + " GROUP BY GROUPING SETS ((), ())",
        join("Inner", columns="count(*)") + " HAVING count(*) > 0",
        join("Full", columns="count(*)", where="a.v IS NULL OR b.v IS NULL"),
    ],
)
def test_inside_larger_queries(pair, query):
    assert len(pair.pushed_joins(query)) == 1
    assert pair.compare(query) > 0


def test_many_tables_are_joined_in_one_node(pair):
    query = "SELECT * FROM a JOIN b USING (k) JOIN b c ON c.id = a.id LEFT JOIN a d ON d.id = c.k"
    assert sorted(pair.pushed_joins(query)) == ["Inner", "Inner", "Left"]
    assert len(pair.steps(query, "Custom Plan Provider")) == 1
    assert pair.compare(query) > 0


def run_during_an_update(db, statement):
    """The statement waits for t's row, and must check it again once its y has become 5."""
    is_waiting = "SELECT WHERE pg_backend_pid() = ANY(pg_blocking_pids(%s))"
    pid = db.connection.info.backend_pid
    with ThreadPoolExecutor(1) as pool, db.server.connect() as other:
        with other.transaction():
            other.execute("UPDATE files.t SET y = 5")
            result = pool.submit(db.run, statement)
            while not result.done() and not other.execute(is_waiting, [pid]).rowcount:
                time.sleep(0.01)
        return result.result()


COUNT = "SELECT count(*) FROM a JOIN b USING (k) WHERE a.v < t.y"  # which is y
HAS_THREE = "SELECT FROM a JOIN b USING (k) WHERE a.v < t.y OFFSET 2"
PAIRS = "WITH c AS MATERIALIZED (SELECT a.v FROM a JOIN b USING (k))"
FIND_Y = "SELECT v FROM c WHERE v = y LIMIT 1"  # leaves the rest of c for the recheck to compute


@pytest.mark.parametrize(
    ("statement", "returned", "left"),
    [
        (f"UPDATE t SET x = ({COUNT})", None, [5]),
        (f"UPDATE t SET x = ({COUNT.replace('count(*)', 'max(a.v)')})", None, [4]),
        (f"UPDATE t SET x = (SELECT (SELECT n FROM ({COUNT} OFFSET 0) s(n)))", None, [5]),
        (f"UPDATE t SET x = ({PAIRS} {FIND_Y})", None, [5]),
        (f"WITH u AS (UPDATE t SET x = ({COUNT}) RETURNING x) TABLE u", [(5,)], [5]),
        (f"DELETE FROM t WHERE EXISTS ({HAS_THREE})", None, []),
        (f"MERGE INTO t USING (SELECT) s ON y = ({COUNT}) WHEN MATCHED THEN DELETE", None, []),
        ("UPDATE t SET x = a.v + b.v + y FROM a JOIN b USING (k) WHERE a.v = 1", None, [7]),
        (f"SELECT ({COUNT}) FROM t FOR UPDATE", [(5,)], [0]),
        (f"SELECT y FROM (SELECT y FROM t WHERE y = ({COUNT}) FOR SHARE) s", [(5,)], [0]),
        (f"{PAIRS} UPDATE t SET x = ({FIND_Y})", None, [5]),
        (f"{PAIRS}, u AS (UPDATE t SET x = ({FIND_Y})) SELECT 1", [(1,)], [5]),
        (f"{PAIRS} SELECT (SELECT ({FIND_Y}) FROM t FOR UPDATE)", [(5,)], [0]),
    ],
)
def test_no_join_is_pushed_down_where_a_locked_row_may_be_rechecked(db, statement, returned, left):
    for name in "ab":
        db.foreign(name, "k int, v int", {"k": range(100), "v": range(100)})
    db.run("CREATE TABLE t AS SELECT 0 AS x, 3 AS y")
    assert run_during_an_update(db, statement) == returned
    assert [x for (x,) in db.run("SELECT x FROM t")] == left
    # Only older minor releases would get those wrong.
    assert db.pushed_joins(statement) == []
    for unlocked in (f"SELECT ({COUNT}) FROM t", f"INSERT INTO t SELECT ({COUNT}) FROM t"):
        assert db.pushed_joins(unlocked) == ["Inner"]


def test_conditions_without_columns_still_apply(pair):
    for columns in ("*", "count(*)"):
        for kind in KINDS:
            pair.compare(join(kind, columns=columns, where="now() IS NULL"))
            pair.compare(join(kind, "a.k = b.k AND now() IS NULL", columns))
            pair.compare(join(kind, columns=columns, where="false"))
            pair.compare(join(kind, columns=columns, b="(SELECT * FROM b WHERE now() IS NULL) b"))


def test_a_join_above_may_use_the_key_of_a_semi_joins_partner(pair):
    pair.run("CREATE TABLE public.c AS TABLE heap.a; ANALYZE a, b, c")
    try:
        for order in ("c.k = a.k AND a.k IN", "a.k = c.k AND c.k IN"):
            assert pair.compare(f"SELECT a.id, c.id FROM a, c WHERE {order} (SELECT k FROM b)") > 0
        pair.run("SET join_collapse_limit = 1")
        for key in ("k", "id"):  # `id` has another type than the key that it equals
            matched = f"SELECT * FROM (SELECT * FROM a WHERE k IN (SELECT {key} FROM b)) a"
            assert pair.compare(f"{matched} JOIN c USING (k)") > 0
            query = f"{matched} JOIN c ON a.k = c.k + 0"  # which the server joins
            assert f"b.{key}" in pair.step(query, "Keyseat Join")["Output"]
            assert pair.compare(query) > 0
    finally:
        pair.run("DROP TABLE public.c")


@pytest.mark.parametrize("kind", KINDS)
def test_rescans_follow_their_parameters(pair, kind):
    for columns in ("count(*)", "sum(a.id)"):
        for parts in (
            {"a": "(SELECT * FROM a WHERE id > x * 30) a"},
            {"b": "(SELECT * FROM b WHERE id > x * 10) b"},
            {"a": "(SELECT * FROM a WHERE id > x * 30) a", "on": "a.k = b.k AND a.v < b.v"},
            {"a": "(SELECT * FROM a WHERE id % 12 > x) a"},
            # The last value is out of the column's range, so the server checks that run's rows.
            {"a": "(SELECT * FROM a WHERE id < x * 200000000::bigint) a"},
        ):
            query = (
                f"SELECT x, ({join(kind, columns=columns, **parts)}) FROM generate_series(0, 11) x"
            )
            assert len(pair.pushed_joins(query)) == 1
            pair.compare(query)
    # Each scan is left half-way.
    inner = join(kind, columns="1", where="(a.id + x) % 7 = 0")
    pair.compare(f"SELECT (SELECT count(*) FROM ({inner} LIMIT 3) t) FROM generate_series(0, 9) x")


def test_a_rescan_keeps_a_build_that_has_not_changed(pair):
    inner = join("Inner", columns="count(*)", where="a.id <> x")
    built, _ = pair.sides(f"SELECT ({inner}) FROM generate_series(1, 50) x")
    assert built["Row Groups Read"] <= 2 * 2


@pytest.mark.parametrize("kind", ["Semi", "Anti"])
def test_a_hot_key_with_a_residual_is_not_quadratic(db, kind):
    for name, n_rows in (("a", 50_000), ("b", 2_000_000)):
        db.foreign(name, "k int, v int", {"k": [1] * n_rows, "v": range(n_rows)})
    # All 10^11 pairs would outlast the statement's timeout.
    query = join(kind, "a.k = b.k AND a.v <> b.v", "count(*)")
    assert db.pushed_joins(query) == [kind]
    assert db.value(query) == (50_000 if kind == "Semi" else 0)


def test_the_built_keys_skip_the_other_sides_row_groups(db):
    for part in range(2):
        keys = range(part * 5000, part * 5000 + 5000)
        columns = {"k": keys, "s": [f"row {k}" for k in keys]}
        db.write(f"a/part={part}/0.parquet", columns, row_group_size=1000)
    db.declare("a", "k int, s text, part int", db.folder / "a")
    db.run("CREATE TABLE heap.a AS TABLE a")
    db.twins("b", "k int", {"k": [1500, 7500, 7501]})
    db.twins("c", "k int", {"k": range(6000, 8000)})
    db.run("ANALYZE a, b, c")

    def groups(kind, **parts):
        query = join(kind, columns="a.s", **parts)
        assert db.compare(query) > 0
        _, scanned = db.sides(query)
        assert scanned["Keyseat Scan"] == "a"
        return scanned["Row Groups Read"], scanned["Row Groups Skipped"]

    for kind in ("Inner", "Semi", "Right"):
        assert groups(kind) == (2, 8)
        assert groups(kind, b="c b") == (2, 8)
        assert groups(kind, a="(SELECT * FROM a WHERE s LIKE 'row 7%') a") == (1, 9)
        assert groups(kind, a="(SELECT * FROM a WHERE part = 1) a") == (1, 9)
    for kind in ("Left", "Full", "Anti"):
        assert groups(kind) == (10, 0)


def test_a_row_group_that_the_built_keys_rule_out_is_never_read(db):
    columns = {"k": range(1000), "s": [f"row {i:04}" for i in range(1000)]}
    options = {"row_group_size": 100, "use_dictionary": False, "compression": "none"}
    path = db.foreign("a", "k int, s text", columns, write_page_checksum=True, **options)
    path.write_bytes(path.read_bytes().replace(b"row 0555", b"spoiled!"))
    db.foreign("b", "k int", {"k": [5, 995]})
    assert sorted(db.run(join("Semi", columns="s"))) == [("row 0005",), ("row 0995",)]
    with pytest.raises(errors.DataCorrupted):
        db.run(join("Anti", columns="s"))


def test_partitions_are_joined_pair_by_pair(db):
    for name in "ab":
        db.run(f"CREATE TABLE {name} (k int) PARTITION BY RANGE (k)")
        for start in (0, 100):
            path = db.write(f"{name}{start}.parquet", {"k": range(start, start + 100)})
            db.run(
                f"CREATE FOREIGN TABLE {name}{start} PARTITION OF {name} FOR VALUES "
                f"FROM ({start}) TO ({start + 100}) SERVER parquet OPTIONS (path '{path}')"
            )
    db.run("SET enable_partitionwise_join = on; SET enable_partitionwise_aggregate = on")
    query = join("Inner", columns="count(*), sum(b.k)")
    assert db.pushed_joins(query) == ["Inner", "Inner"]
    assert db.run(query) == [(200, sum(range(200)))]
    assert db.value(join("Inner", columns="count(*)")) == 200


def test_a_foreign_parent_is_joined_with_its_children(pair):
    for schema in ("files", "heap"):
        pair.run(f"CREATE TABLE {schema}.child () INHERITS ({schema}.a)")
        pair.run(f"INSERT INTO {schema}.child TABLE heap.b")
    assert [step["Keyseat Scan"] for step in pair.steps(join("Inner"), "Keyseat Scan")] == ["b"]
    assert pair.compare(join("Inner")) > pair.compare(join("Inner", a="ONLY a"))


def test_explain_names_kernels_and_shows_pruning(pair):
    query = join("Left", "a.k = b.k AND b.id < 10", where="a.id >= 200")
    assert pair.step(query, "Keyseat Join", "VERBOSE")["Kernels"][0].startswith("cpu_join/")
    node = pair.step(query, "Keyseat Join")
    assert {"cpu_decode", "cpu_join"} <= {name.split("/")[0] for name in node["Kernels Run"]}
    scans = [(scan["Scan Filter"], scan["Row Groups Skipped"]) for scan in node["Inputs"]]
    assert scans == [("(a.id >= 200)", 3), ("(b.id < 10)", 1)]
    assert node["Peak Memory"] > 0
    pair.run("SET keyseat_fdw.enable_join = off")
    assert pair.pushed_joins(query) == []


def test_a_prepared_join_notices_that_a_keys_type_has_changed(db):
    for name in "ab":
        db.foreign(name, "k timestamp", {"k": pa.concat_arrays([MICROSECONDS] * 10)})
    db.run(f"PREPARE q AS {join('Inner', columns='count(*)')}")
    assert db.value("EXECUTE q") == 400
    db.write("b.parquet", {"k": NANOSECONDS})
    with pytest.raises(errors.FdwInvalidDataType, match="DISCARD PLANS"):
        db.run("EXECUTE q")
    db.run("DISCARD PLANS")
    assert db.value("EXECUTE q") == 40


def test_a_prepared_join_notices_that_its_filters_type_has_changed(db):
    for name in "ab":
        db.foreign(
            name, "k int, t timestamp", {"k": [1] * 40, "t": pa.concat_arrays([MICROSECONDS] * 10)}
        )
    db.run(f"PREPARE q AS {join('Left', 'a.k = b.k AND a.t < b.t', 'count(*)')}")
    assert db.value("EXECUTE q") == 610
    db.write("b.parquet", {"k": [1] * 4, "t": NANOSECONDS})
    with pytest.raises(errors.FdwInvalidDataType, match="DISCARD PLANS"):
        db.run("EXECUTE q")
    db.run("DISCARD PLANS")
    assert db.value("EXECUTE q") == 50
