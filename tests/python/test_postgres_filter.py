"""keyseat_fdw: conditions that are pushed down to the scan."""

import math
import random
import uuid
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest
from psycopg import errors

DAY = 86_400
Y2K = 946_684_800  # the server's epoch
FALL_BACK = 1_604_210_400  # New York's clocks repeat the hour before this
INTEGERS = ["0", "1", "-1", "127", "128", "-129", "2::smallint", "2147483647", "2147483648"]
INTEGERS += ["9223372036854775807", "(-9223372036854775808)::bigint"]
NUMERICS = ["0", "1.2", "1.25", "1.250001", "1.3", "-1.25", "-1.3", "-0.001", "9999999.99", "1e80"]
NUMERICS += ["-1e80", "18446744073709551615", "'NaN'", "'Infinity'", "'-Infinity'"]
FLOATS = [-math.inf, -1.5, -0.0, 0.0, 0.1, 2.0**24, math.inf, math.nan]
FLOAT_VALUES = [
    "0",
    "'-0'",
    "0.1",
    "0.1::real",
    "-1.5",
    "16777217",
    "1e300::float8",
    "'NaN'",
    "'Infinity'",
]
WORDS = ["", "a", "a ", "a  ", "a\t", "a!", "A", "ab", "a%", "a\\", "é", "éb", "😀", "abc", "abc  "]
WORD_VALUES = [*(f"'{word}'" for word in WORDS), "'a '::text", "'a '::char(2)"]
WORD_VALUES += ["'a'::name COLLATE ucs_basic", "'A' COLLATE caseless", "'a' COLLATE \"en-x-icu\""]
PATTERNS = ["a%", "%b", "_", "_b", "a_", "%", "", "a\\%", "a\\\\", "\\a%", "% ", "%é%", "a"]
SECONDS = [-1, 0, Y2K - 1, Y2K, FALL_BACK - 1800, FALL_BACK + 1800]
NANOSECONDS = [s * 10**9 + n for s in SECONDS for n in (-1, 0, 999, 1000, 499_999_999, 500_000_000)]
MOMENTS = [
    *(f"{kind} '2020-11-01 01:30'" for kind in ("timestamp", "timestamptz")),
    *(f"{kind} '2000-01-01'" for kind in ("date", "timestamp", "timestamptz")),
    *(f"{kind} '{sign}infinity'" for kind in ("date", "timestamp") for sign in ("", "-")),
    *("'1969-12-31 23:59:59.999999Z'", "'1970-01-01 00:00:00.000001Z'", "'1999-12-31 23:59:59Z'"),
    *("'2020-11-01 05:30Z'", "'2020-11-01 06:30Z'", "'9999-01-01'", "'1000000-01-01'::date"),
]
TIMES = ["'00:00'", "'00:00:00.0005'", "'00:00:01'", "'00:00:02'", "'23:59:59.999'", "'24:00'"]
SPANS = ["'0'", "'1 s'", "'-0.5 s'", "'1 day'", "'1 month'", "'1 day -1 s'", "'1000000 years'"]
DECIMALS = [Decimal(text) for text in ("0", "1.24", "1.25", "1.34", "-1.25", "9999999.99")]
BYTES = [b"", b"\0", b"a", b"\x7f", b"\x80", b"\xff\xff"]
BYTE_VALUES = [f"'\\x{each.hex()}'" for each in (*BYTES, "é".encode()[:1], b"a ")]
IDS = [uuid.UUID(int=n) for n in (0, 1, 2**127, 2**128 - 1)]
ID_VALUES = [f"'{each}'" for each in (*IDS, uuid.UUID(int=5))]
ORDERED = pa.dictionary(pa.int8(), pa.utf8(), ordered=True)

# The stored type, the declared type, the stored values, and values in SQL to compare them with.
COLUMNS = [
    (pa.bool_(), "bool", [False, True], ["false", "true"]),
    (pa.int8(), "bigint", [-128, -1, 0, 1, 127], INTEGERS),
    (pa.int64(), "bigint", [-(2**63), -1, 0, 2**31, 2**63 - 1], [*INTEGERS, "0.5", "1::real"]),
    (pa.int64(), "int", [-(2**31), 0, 1, 2**31 - 1], INTEGERS),
    (pa.uint32(), "bigint", [0, 1, 2**31, 2**32 - 1], INTEGERS),
    (pa.uint64(), "numeric", [0, 1, 2**63, 2**64 - 1], NUMERICS),
    (pa.int32(), "numeric(5,-1)", [-15, -14, 0, 4, 5], [*NUMERICS, "10", "-20"]),
    (pa.int32(), "text", [1, 2, 10], ["'1'", "'10'", "'2'"]),
    (pa.int32(), "real", [0, 2**24, 2**24 + 1], FLOAT_VALUES),
    (pa.float32(), "real", FLOATS, FLOAT_VALUES),
    (pa.float32(), "float8", FLOATS, FLOAT_VALUES),
    (pa.float64(), "float8", FLOATS, FLOAT_VALUES),
    (pa.float64(), "real", FLOATS, FLOAT_VALUES),
    (pa.decimal128(9, 2), "numeric", DECIMALS, NUMERICS),
    (pa.decimal64(9, 2), "numeric(9,1)", DECIMALS, NUMERICS),
    (pa.decimal256(76, 40), "numeric", [*DECIMALS, Decimal("-1e35")], NUMERICS),
    (pa.date32(), "date", [-1, 0, Y2K // DAY, FALL_BACK // DAY], MOMENTS),
    (pa.timestamp("ms"), "timestamp", [s * 1000 for s in SECONDS], MOMENTS),
    (pa.timestamp("ns"), "timestamp", NANOSECONDS, MOMENTS),
    (pa.timestamp("ns"), "timestamp(0)", NANOSECONDS, MOMENTS),
    (pa.timestamp("ns", "Asia/Tokyo"), "timestamptz", NANOSECONDS, MOMENTS),
    (pa.timestamp("ns"), "timestamptz", NANOSECONDS, MOMENTS),
    (pa.timestamp("ns", "UTC"), "date", NANOSECONDS, MOMENTS),
    (pa.time32("ms"), "time", [0, 1, 1000, DAY * 1000 - 1], TIMES),
    (pa.time64("us"), "time(0)", [0, 1_499_999, 1_500_000, DAY * 10**6 - 1], TIMES),
    (pa.duration("s"), "interval", [-1, 0, 1, DAY - 1, DAY, 30 * DAY], SPANS),
    *((pa.utf8(), name, WORDS, WORD_VALUES) for name in ("text", "varchar", "varchar(3)")),
    *((pa.utf8(), name, WORDS, WORD_VALUES) for name in ("char(3)", "bpchar")),
    (pa.utf8(), 'text COLLATE "en-x-icu"', WORDS, WORD_VALUES),
    (ORDERED, "text", WORDS, WORD_VALUES),
    (ORDERED, "char(3)", WORDS, WORD_VALUES),
    (pa.binary(), "text", [word.encode() for word in WORDS], WORD_VALUES),
    (pa.json_(), "text", ["1", "[]"], ["'1'", "'2'"]),
    (pa.utf8(), "bytea", WORDS, BYTE_VALUES),
    (pa.binary(), "bytea", BYTES, BYTE_VALUES),
    (pa.binary(1), "bytea", BYTES[1:-1], BYTE_VALUES),
    (pa.binary(16), "uuid", [each.bytes for each in IDS], ID_VALUES),
    (pa.uuid(), "uuid", [each.bytes for each in IDS], ID_VALUES),
    (pa.null(), "int", [None], INTEGERS),
]
OPERATORS = ["=", "<>", "<", "<=", ">", ">="]
N_ROWS = 80


def load(db, chosen):
    """Twins of those COLUMNS. Half the rows are sorted, so that some bounds are narrow."""
    rng = random.Random(1)
    columns = {"k": pa.array(range(N_ROWS))}
    for i in chosen:
        kind, _, stored, _ = COLUMNS[i]
        pool = [*stored, None]
        places = sorted(rng.randrange(len(pool)) for _ in range(N_ROWS // 2))
        values = [pool[place] for place in places] + (pool * N_ROWS)[: N_ROWS // 2]
        columns[f"c{i}"] = pa.array(values, kind)
    db.run("DROP FOREIGN TABLE IF EXISTS t; DROP TABLE IF EXISTS heap.t")
    definition = ", ".join(f"c{i} {COLUMNS[i][1]}" for i in chosen)
    options = {"row_group_size": 20, "max_rows_per_page": 5, "write_page_index": True}
    db.foreign("t", f"k int, {definition}", columns, **options)
    db.run("SET timezone = 'America/New_York'; CREATE TABLE heap.t AS TABLE t")


def forms_of(rng, column):
    """Each form of test on a column, with random values."""
    name, (_, declared, _, values) = f"c{column}", COLUMNS[column]
    op = rng.choice(OPERATORS)
    a, b, c = (f"({rng.choice([*values, 'NULL'])})" for _ in range(3))
    plain = ", ".join(rng.choices([v for v in values if "::" not in v and "COLLATE" not in v], k=3))
    base = declared.split("(")[0].split()[0]
    kind = {"int": "bigint", "varchar": "text", "char": "bpchar"}.get(base, base)
    elements = rng.choice([plain, plain, f"{plain}, NULL", ""])
    array = f"ARRAY[{elements}]::{kind}[]"
    forms = [f"{name} {op} {a}", f"{b} {op} {name}", f"{name} IS {rng.choice(['', 'NOT'])} NULL"]
    forms += [f"{name} {negation} IN ({plain}, NULL)" for negation in ("", "NOT")]
    forms += [f"{name} NOT IN ({plain})", f"{name} BETWEEN {a} AND {c}"]
    forms += [f"{name} {op} {quantifier}({array})" for quantifier in ("ANY", "ALL")]
    if values is WORD_VALUES:
        forms += [f"{name} {like} '{rng.choice(PATTERNS)}'" for like in ("LIKE", "NOT LIKE")]
    if declared == "bool":
        forms += [name, *(f"{name} IS {t}" for t in ("TRUE", "NOT TRUE", "NOT FALSE", "UNKNOWN"))]
    return forms


def random_condition(rng, chosen, depth):
    if depth == 0:
        return rng.choice(forms_of(rng, rng.choice(chosen)))
    parts = [random_condition(rng, chosen, rng.randrange(depth)) for _ in range(rng.randint(2, 3))]
    return f"{rng.choice(['', 'NOT'])} ({rng.choice([' AND ', ' OR ']).join(parts)})"


def assert_same_rows(db, condition):
    arrays = (f"ARRAY(SELECT k FROM {name}.t WHERE {condition})" for name in ("files", "heap"))
    ((actual, expected),) = db.run(f"SELECT {', '.join(arrays)}")
    assert actual == expected, condition


def assert_same_joined_rows(db, conditions):
    """In a join the server does not check a condition again if Keyseat's is exact."""
    queries = (
        f"SELECT {i}, k, j FROM t {kind} JOIN (SELECT k AS j FROM t) b ON k = j AND ({condition})"
        for i, condition in enumerate(conditions)
        for kind in ("INNER", "LEFT")
    )
    db.run("SET enable_nestloop = off")
    query = " UNION ALL ".join(queries)
    db.compare(query)
    return db.pushed_joins(query)


@pytest.mark.parametrize("i", range(len(COLUMNS)), ids=[f"{c[0]} as {c[1]}" for c in COLUMNS])
def test_each_test_of_each_edge_value_keeps_the_servers_rows(db, i):
    load(db, [i])
    comparisons = [f"c{i} {op} {value}" for value in COLUMNS[i][3] for op in OPERATORS]
    conditions = comparisons + forms_of(random.Random(i), i)
    for condition in conditions:
        assert_same_rows(db, condition)
    assert "Inner" in assert_same_joined_rows(db, conditions)


@pytest.mark.parametrize("i", range(len(COLUMNS)), ids=[f"{c[0]} as {c[1]}" for c in COLUMNS])
def test_each_type_is_grouped_ordered_and_looked_up_as_the_server_does(db, i):
    load(db, [i])
    db.prefer_steps()
    # A group's least row shows which rows are equal, however the group's own value looks.
    for query in (
        "SELECT min(k), count(*) FROM t GROUP BY {c}",
        "SELECT count({c}), count(DISTINCT {c}), count({c}) FILTER (WHERE k > 9) FROM t",
        "SELECT k FROM t WHERE {c} IN ((SELECT min({c}) FROM t), (SELECT max({c}) FROM t))",
        "SELECT k FROM t ORDER BY {c} DESC, k LIMIT 33",
        "SELECT k FROM t ORDER BY {c}, k LIMIT 33",
        "SELECT k, (SELECT sum(k) FROM t WHERE {c} = a.{c}) FROM heap.t a",
        "SELECT a.k, b.k, a.{c}, b.{c} FROM t a FULL JOIN heap.t b ON a.{c} = b.{c}",
        "SELECT a.{c}, b.{c} FROM t a FULL JOIN heap.t b ON a.k = b.k AND a.k > 5",
    ):
        db.agreed(query.format(c=f"c{i}"))
    if COLUMNS[i][3] is INTEGERS or COLUMNS[i][3] is NUMERICS:
        db.agreed(f"SELECT sum(c{i}), avg(c{i}), max(c{i} * 1.5) FROM t GROUP BY k / 20")


@pytest.mark.parametrize("seed", range(10))
def test_random_conditions_keep_the_servers_rows_in_scans_and_joins(db, seed):
    rng = random.Random(seed)
    chosen = rng.sample(range(len(COLUMNS)), 4)
    load(db, chosen)
    for _ in range(30):
        assert_same_rows(db, random_condition(rng, chosen, 2))
    db.run("SET enable_nestloop = off; SET enable_hashjoin = off; SET enable_mergejoin = off")
    n_pushed = 0
    for kind in ("INNER", "LEFT", "RIGHT") * 2:
        a, b = (f"(SELECT k FROM t WHERE {random_condition(rng, chosen, 1)})" for _ in "ab")
        query = f"SELECT a.k, b.k FROM {a} a {kind} JOIN {b} b ON a.k = b.k"
        n_pushed += len(db.pushed_joins(query))
        db.compare(query)
    assert n_pushed > 0


@pytest.mark.parametrize("is_pushed", [True, False])
def test_keyseat_drops_the_rows_of_the_conditions_that_it_shows(db, is_pushed):
    pushed = [
        (pa.bool_(), "bool", "NOT {}"),
        (pa.int8(), "bigint", "{} NOT IN (0, 1, 1000)"),
        (pa.uint64(), "numeric", "{} > 9223372036854775807.5"),
        (pa.float32(), "real", "{} > 0.1"),
        (pa.decimal64(9, 2), "numeric(9,1)", "{} IN (1.3, -1.3)"),
        (pa.date32(), "date", "{} >= timestamptz '2000-01-01 00:00:01'"),
        (pa.timestamp("ns"), "timestamp", "{} = '1970-01-01'"),
        (pa.timestamp("ns"), "timestamp(0)", "{} <> '2000-01-01'"),
        (pa.duration("s"), "interval", "{} < ALL('{{1 month, 1 day}}')"),
        (pa.utf8(), "text", "{} LIKE 'a\\%' OR {} NOT LIKE '_%'"),
        (pa.utf8(), "char(3)", "{} = 'abc'"),
        (pa.utf8(), 'text COLLATE "en-x-icu"', "{} <> 'a'"),
        (ORDERED, "text", "{} IN ('a', 'j')"),
        (pa.binary(16), "uuid", f"{{}} > '{IDS[1]}'"),
        (pa.uuid(), "uuid", f"{{}} = '{IDS[1]}'"),
    ]
    left = [
        (pa.int32(), "text", "{} = '1'"),
        (pa.float64(), "real", "{} = 0.1::real"),
        (pa.timestamp("ms"), "timestamp", "{} < timestamptz '2000-01-01'"),
        (pa.utf8(), "text", "{} = 'a' COLLATE caseless"),
        (pa.utf8(), "text", "{} = 'a' OR {} ILIKE 'a%'"),
        (pa.utf8(), "char(3)", "{} < 'ab'"),
        (pa.utf8(), 'text COLLATE "en-x-icu"', "{} < 'ab'"),
    ]
    for kind, declared, form in pushed if is_pushed else left:
        i = [column[:2] for column in COLUMNS].index((kind, declared))
        load(db, [i])
        node = db.scan(f"SELECT k FROM t WHERE {form.format(f'c{i}', f'c{i}')}")
        assert 0 < node["Actual Rows"] < N_ROWS, form
        assert ("Pushed Filter" in node) == (node["Rows Removed by Filter"] == 0) == is_pushed, form


def skipped_rows(node):
    start = "Rows Skipped by "
    return {key[len(start) :]: n for key, n in node.items() if key.startswith(start) and n != 0}


def test_explain_counts_the_rows_that_each_level_skipped(db):
    columns = {"i": range(4000), "s": [f"row {i}" for i in range(4000)]}
    options = {"row_group_size": 1000, "max_rows_per_page": 100, "use_dictionary": False}
    for part in (1, 2):
        db.write(f"t/part={part}/0.parquet", columns, write_page_index=True, **options)
    db.declare("t", "i int, s text, part int", db.folder / "t")
    query = "SELECT s FROM t WHERE part = 2 AND i = 2345 AND length(s) > 0"
    assert db.run(query) == [("row 2345",)]
    node = db.scan(query)
    expected = {"Folder": 4000, "Statistics": 3000, "Page Index": 900, "Pushed Filter": 99}
    assert skipped_rows(node) == expected
    assert (node["Row Groups Read"], node["Row Groups Skipped"]) == (1, 7)
    assert not any("skip" in name or "statistics" in name for name in node["Kernels Run"])
    assert db.scan(query, "VERBOSE")["Pushed Filter"] == "((t.part = 2) AND (t.i = 2345))"

    left, right = db.sides(f"SELECT * FROM ({query}) a LEFT JOIN t b ON a.s = b.s AND b.i >= 2000")
    assert skipped_rows(left) == expected
    # The left side's one key rules out more than the condition does.
    by_key = {"Statistics": 6000, "Page Index": 1800, "Pushed Filter": 198}
    assert skipped_rows(right) == by_key
    assert right["Pushed Filter"] == "(b.i >= 2000)"


def test_a_bloom_filter_skips_row_groups(db):
    path = db.folder / "t.parquet"
    rows = duckdb.sql("SELECT (i % 50 * 2)::int AS i FROM range(4096) r(i)")
    rows.write_parquet(str(path), row_group_size=2048)
    db.server.share(path)
    db.declare("t", "i bigint", path)
    assert skipped_rows(db.scan("SELECT * FROM t WHERE i IN (7, 9)")) == {"Bloom Filter": 4096}


def test_a_skipped_page_is_never_read(db):
    columns = {"i": range(1000), "s": [f"row {i:04}" for i in range(1000)]}
    options = {"max_rows_per_page": 100, "use_dictionary": False, "compression": "none"}
    path = db.foreign("t", "i int, s text", columns, write_page_checksum=True, **options)
    path.write_bytes(path.read_bytes().replace(b"row 0555", b"spoiled!"))
    assert db.run("SELECT s FROM t WHERE i IN (5, 995)") == [("row 0005",), ("row 0995",)]
    with pytest.raises(errors.DataCorrupted):
        db.run("SELECT s FROM t WHERE i = 550")


def test_a_value_that_does_not_fit_is_an_error_if_it_may_match(db):
    db.foreign("t", "i int", {"i": [1, 3_000_000_000]})
    assert db.run("SELECT i FROM t WHERE i < 5") == [(1,)]
    for condition in (
        "i > 5",
        "i < 5000000000",
        "i = 3000000000",
        "i IN (1, 3000000000)",
        "i <> 1",
    ):
        with pytest.raises(errors.NumericValueOutOfRange):
            db.run(f"SELECT i FROM t WHERE {condition}")
    db.foreign("u", "i bigint", {"i": [1, 3_000_000_000] * 50})
    joined = "SELECT count(*) FROM t JOIN u USING (i) WHERE t.i > "
    assert db.value(joined + "5") == 50  # as it is stored, like the key
    with pytest.raises(errors.NumericValueOutOfRange):
        db.run(joined + "5000000000")


def test_a_pattern_that_ends_in_an_escape_is_left_to_the_server(db):
    db.twins("t", "s text", {"s": ["ab", "c"]})
    assert db.compare("SELECT * FROM t WHERE s LIKE 'x\\'") == 0
    with pytest.raises(errors.InvalidEscapeSequence):
        db.run("SELECT * FROM t WHERE s LIKE 'a\\'")


def test_two_columns_may_read_one_column_of_the_file(db):
    db.foreign("t", "i int, j numeric OPTIONS (column_name 'i')", {"i": range(10)})
    assert db.run("SELECT i, j FROM t WHERE i > 3 AND j < 4.5") == [(4, 4)]
    query = "SELECT * FROM t a JOIN t b ON a.i = b.i AND a.j = b.j WHERE a.j % 10 = 4"
    assert db.pushed_joins(query) == ["Inner"]
    assert db.run(query) == [(4, 4, 4, 4)]


def test_conditions_of_any_size(db):
    db.twins("t", "i int", {"i": range(0, 40_000, 40)}, row_group_size=100)
    listed = "SELECT * FROM t WHERE i = ANY(ARRAY(SELECT generate_series(0, 19999)))"
    assert db.compare(listed) == 500
    assert db.scan(listed)["Row Groups Read"] == 5
    for n in (300, 3000):
        for word, op in ((" OR ", "="), (" AND ", "<>")):
            db.compare(f"SELECT * FROM t WHERE {word.join(f'i {op} {j}' for j in range(n))}")
            condition = word.join(f"a.i {op} {j}" for j in range(n))
            for kind in ("INNER", "LEFT"):
                db.compare(f"SELECT * FROM t a {kind} JOIN t b ON a.i = b.i AND ({condition})")
    nested = "i = 0"
    for j in range(200):
        nested = f"(i = {j} OR (i < {9000 - j} AND {nested}))"
    assert db.compare(f"SELECT * FROM t WHERE {nested}") == 5
