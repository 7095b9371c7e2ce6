"""Seeded random tables and queries, whose results and errors do not depend on the plan."""

import math
import random
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pyarrow as pa

DAY = 86_400 * 10**6
YEAR_1 = -719_162  # in days
FALL_BACK = 1_604_210_400 * 10**6  # New York's clocks repeat the hour before this
DAYS = [YEAR_1 - 800, YEAR_1 - 366, YEAR_1 - 1, YEAR_1, -1, 0, 11_016, 18_567, 18_568, 2_932_897]
MOMENTS = [day * DAY for day in DAYS] + [-1, 1000, FALL_BACK - DAY // 48, FALL_BACK + DAY // 48]
WORDS = ["", "a", "a ", "A", "ab", "aB", "b", "é", "éb", "😀", "a%", "long enough for a buffer"]
FLOATS = [-math.inf, -1.5, -0.0, 0.0, 0.5, 1.0, 2.0**24, math.inf, math.nan]
TEXTS = [pa.utf8(), pa.large_utf8(), pa.dictionary(pa.int32(), pa.utf8())]
ORDERED = pa.dictionary(pa.int8(), pa.utf8(), ordered=True)


def decimals(*texts):
    return [Decimal(text) for text in texts]


def extremes(bits):
    return [-(2 ** (bits - 1)), -(2 ** (bits // 2)), -1, 0, 1, 2, 3, 7, 2 ** (bits - 1) - 1]


@dataclass(frozen=True)
class Column:
    kind: str  # which expressions take it
    declared: str
    stored: list  # a file has one of these types
    values: list


CENTS = decimals("0.00", "0.05", "1.00", "1.50", "2.00", "-1.25", "3.00", "9999999.99")
HUGE = decimals("0.000", "1.000", "1.500", "-0.001", "9" * 35 + ".999", "-" + "9" * 35 + ".999")
# Four "small" numbers may be multiplied, even as smallints.
COLUMNS = {
    "j": Column("small", "smallint", [pa.int8(), pa.int16(), pa.int64()], [*range(-5, 13)]),
    "m": Column("small", "int", [pa.uint8(), pa.int32(), pa.uint32()], [*range(13)]),
    "l": Column("small", "bigint", [pa.int32(), pa.int64()], [*range(-12, 13)]),
    "i2": Column("wide", "smallint", [pa.int16(), pa.int32()], extremes(16)),
    "i4": Column("wide", "int", [pa.int32(), pa.int64()], extremes(32)),
    "i8": Column("wide", "bigint", [pa.int64()], extremes(64)),
    "n": Column("numeric", "numeric(9,2)", [pa.decimal128(9, 2), pa.decimal64(9, 2)], CENTS),
    "free": Column("numeric", "numeric", [pa.decimal128(15, 2), pa.decimal256(50, 2)], CENTS),
    "finer": Column("numeric", "numeric(20,4)", [pa.decimal128(9, 2), pa.decimal128(18, 4)], CENTS),
    "coarser": Column("numeric", "numeric(9,1)", [pa.decimal128(9, 2)], CENTS),
    "roomy": Column("numeric", "numeric(38,2)", [pa.decimal128(38, 2)], CENTS),
    "huge": Column("numeric", "numeric(38,3)", [pa.decimal128(38, 3)], HUGE),
    "u": Column("numeric", "numeric(20)", [pa.uint64()], [0, 1, 2, 3, 2**63, 2**64 - 1]),
    "whole": Column("numeric", "numeric", [pa.int32(), pa.int64()], extremes(32)),
    "f": Column("float", "float8", [pa.float64(), pa.float32()], FLOATS),
    "r": Column("float", "real", [pa.float32()], FLOATS),
    "s": Column("text", "text", TEXTS, WORDS),
    "ranked": Column("text", "text", [ORDERED], WORDS[::-1]),
    "icu": Column("text", 'text COLLATE "en-x-icu"', TEXTS, WORDS),
    "fits": Column("text", "varchar(2)", TEXTS, WORDS[:-1]),
    "spaced": Column("text", "varchar(2)", TEXTS, [*WORDS[:-1], "a  ", "a    ", "éb "]),
    "padded": Column("text", "char(3)", TEXTS, WORDS[:-1]),
    "d": Column("date", "date", [pa.date32()], DAYS),
    "at": Column("timestamp", "timestamp", [pa.timestamp("us")], MOMENTS),
    "zoned": Column("timestamptz", "timestamptz", [pa.timestamp("us", "Asia/Tokyo")], MOMENTS),
    "flag": Column("bool", "bool", [pa.bool_()], [False, True]),
}
NAMES = ["id", "k", *COLUMNS]  # `id` is unique, and `k` has a few rows for each value
TIMES = ["'0001-01-01'", "'0001-12-31 BC'", "'2020-11-01'", "'1970-01-01'", "'infinity'"]
CONSTANTS = {
    "small": ["0", "1", "2", "3", "7", "(-1)", "(-4)", "2::smallint", "5::bigint"],
    "wide": ["0", "1", "32767", "2147483647", "2147483648", "(-9223372036854775807)"],
    "numeric": ["0::numeric", "1::numeric", "0.05", "1.5", "1.500", "(-1.25)", "0.00001", "1e30"],
    "float": [f"'{text}'::float8" for text in ("0", "0.5", "-1.5", "NaN", "Infinity")],
    "text": [f"'{word}'::text" for word in WORDS],
    "date": [f"date {text}" for text in TIMES],
    "timestamp": [f"timestamp {text}" for text in (*TIMES, "'2020-11-01 06:30'")],
    "timestamptz": [f"timestamptz {text}" for text in (*TIMES, "'2020-11-01 01:30'")],
    "bool": ["true", "false"],
}
KINDS = [*CONSTANTS, "small", "small", "numeric", "numeric", "text"]
# Each has an `=` with the others of its group, which can be hashed.
KEYS = [["k", "id"], ["j", "m", "l"], ["i2", "i4", "i8"], ["n", "free", "finer", "coarser", "huge"]]
KEYS += [["u", "whole"], ["f", "r"], ["s", "ranked", "icu", "fits", "spaced"], ["padded"]]
KEYS += [["d"], ["at"], ["zoned"]]
OPERATORS = ["=", "<>", "<", "<=", ">", ">="]
PATTERNS = ["a%", "%b", "_", "_b", "%", "a\\%", "% ", "%é%", "%o%f%"]


def _as_text(column, value):
    if value is None or column.kind not in ("date", "timestamp", "timestamptz"):
        return value
    text = str(np.datetime64(value, "D" if column.kind == "date" else "us"))
    year, month, rest = text.rsplit("-", 2)
    zone = "+00" * (column.kind == "timestamptz")
    era, year = ("", int(year)) if int(year) > 0 else (" BC", 1 - int(year))
    return f"{year:04}-{month}-{rest}{zone}{era}"


def add_table(db, name, n_rows, n_keys, rng):
    """Twins. The ordinary one is filled from Python, so it owes nothing to the wrapper."""
    columns = {"k": Column("wide", "int", [pa.int32(), pa.int64()], range(n_keys)), **COLUMNS}
    arrays, texts = {"id": pa.array(range(n_rows), pa.int32())}, [range(n_rows)]
    for key, column in columns.items():
        nulls = rng.choice([0, 0.1, 0.1, 0.3])
        values = [rng.choice(column.values) for _ in range(n_rows)]
        values = [None if rng.random() < nulls else value for value in values]
        arrays[key] = pa.array(values, rng.choice(column.stored))
        texts.append([_as_text(column, value) for value in values])
    definition = ", ".join(["id int", *(f"{key} {c.declared}" for key, c in columns.items())])
    db.foreign(
        name,
        definition,
        arrays,
        row_group_size=max(n_rows // rng.choice([1, 3]), 1),
        use_dictionary=rng.random() < 0.7,
        store_decimal_as_integer=rng.random() < 0.5,
        write_page_index=rng.random() < 0.5,
    )
    db.run(f"CREATE TABLE heap.{name} ({definition})")
    with db.connection.cursor().copy(f"COPY heap.{name} FROM STDIN") as copy:
        for row in zip(*texts, strict=True):
            copy.write_row(row)


def add_tables(db, seed, n_rows=60):
    """The twins a, b, c and empty, and `own`, which is an ordinary table in both schemas."""
    rng = random.Random(seed)
    for name, size in (("a", n_rows), ("b", n_rows * 2 // 3), ("c", n_rows // 4), ("empty", 0)):
        add_table(db, name, size, n_rows // 2, rng)
    db.run(
        """CREATE TABLE heap.own AS SELECT * FROM heap.b WHERE id % 3 > 0;
           CREATE TABLE files.own AS TABLE heap.own;
           ANALYZE heap.a, heap.b, heap.c, heap.own, own; SET timezone = 'America/New_York'"""
    )


class Queries:
    """`scope` is always a list of the aliases that an expression may use. Each has all NAMES."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.n_aliases = 0
        self.named = []  # the WITH clause's

    def chance(self, share):
        return self.rng.random() < share

    def pick(self, *choices):
        """One of them, which is called if it is a function."""
        choice = self.rng.choice(choices)
        return choice() if callable(choice) else choice

    def several(self, make, least, most):
        return [make() for _ in range(self.rng.randint(least, most))]

    def alias(self):
        self.n_aliases += 1
        return f"t{self.n_aliases}"

    # ---- Expressions, none of which can fail. ----

    def column(self, scope, kind):
        names = [name for name, column in COLUMNS.items() if column.kind == kind]
        return f"{self.pick(*scope)}.{self.pick(*names)}"

    def constant(self, kind):
        return self.pick(*CONSTANTS[kind])

    def value(self, scope, kind, depth=2, *, is_key=False):
        """Equal values of a key look alike, so it does not matter which row stands for them."""
        if depth == 0 or self.chance(0.4):
            return self.column(scope, kind)

        def inner(kind=kind):
            return self.value(scope, kind, depth - 1, is_key=is_key)

        def operand():
            return self.constant(kind) if self.chance(0.35) else inner()

        def test():
            return self.condition(scope, 0)

        def arithmetic():
            return f"({operand()} {self.pick('+', '-', '*')} {inner()})"

        def extract():
            part = self.pick("year", "year", "month", "day", "dow")
            source = self.column(scope, self.pick("date", "date", "timestamp", "timestamptz"))
            return f"extract({part} FROM {source})"

        branches = [
            lambda: f"CASE WHEN {test()} THEN {inner()} ELSE {operand()} END",
            lambda: f"CASE WHEN {test()} THEN {operand()} WHEN {test()} THEN {inner()} END",
            lambda: f"CASE {inner('small')} WHEN 1 THEN {inner()} WHEN 2 THEN {operand()} END",
            lambda: f"coalesce({inner()}, {operand()})",
        ]
        forms = {
            "small": [
                arithmetic,
                arithmetic,
                lambda: f"({inner()} {self.pick('/', '%')} {self.pick(2, 3, '(-1)', '(-5)')})",
                lambda: f"({self.column(scope, 'wide')} % {self.pick(7, '(-3)', '(-1)')})",
                lambda: f"(-{inner()})",
                lambda: f"{inner()}::{self.pick('smallint', 'int', 'bigint')}",
                lambda: f"abs({inner()})",
            ],
            "wide": [
                lambda: f"({inner()} / {self.pick(1, 2, '(-7)')})",
                lambda: f"({self.pick(*scope)}.i4::bigint * {self.column(scope, 'small')})",
            ],
            "numeric": [
                *[arithmetic] * 3,
                extract,
                lambda: f"(-{inner()})",
                lambda: f"{inner(self.pick('small', 'wide'))}::numeric",
                lambda: f"round({inner()}, 1)",
            ],
            "float": [lambda: f"{inner(self.pick('small', 'wide', 'float'))}::float8"],
            "text": [
                lambda: f"substring({inner()} FROM {self.pick(-1, 0, 1, 2)} FOR {self.pick(0, 2)})",
                lambda: f"substr({inner()}, {self.column(scope, 'small')}::int)",
                lambda: f"({inner()} || 'x')",
            ],
            "bool": [lambda: f"({test()})"],
        }.get(kind, [])
        if is_key and kind == "text":  # a branch keeps the spaces that char(n) ignores
            return self.pick(*forms)
        return self.pick(*forms, *(branches if kind != "numeric" or not is_key else []))

    def any_value(self, scope, depth=2, *, is_key=False):
        return self.value(scope, self.pick(*KINDS), depth, is_key=is_key)

    def comparison(self, scope, depth):
        kind = self.pick(*KINDS)
        a, op = self.value(scope, kind, depth), self.pick(*OPERATORS)
        numbers, times = ("small", "wide", "numeric", "float"), ("date", "timestamp", "timestamptz")
        other = next((self.pick(*g) for g in (numbers, times) if kind in g), kind)
        other = other if self.chance(0.2) else kind
        negation = self.pick("", "NOT")

        def constants():
            return ", ".join(self.several(lambda: self.pick(*CONSTANTS[kind], "NULL"), 2, 4))

        forms = [
            *[lambda: f"{a} {op} {self.constant(other)}"] * 2,
            lambda: f"{self.constant(other)} {op} {a}",
            *[lambda: f"{a} {op} {self.value(scope, other, depth)}"] * 2,
            lambda: f"{a} IS {negation} NULL",
            lambda: f"{a} {negation} IN ({constants()})",
            lambda: f"{a} {negation} BETWEEN {self.constant(kind)} AND {self.constant(kind)}",
        ]
        if kind == "text":
            forms += [lambda: f"{a} {negation} LIKE '{self.pick(*PATTERNS)}'"] * 3
            forms += [f"{a} {op} 'a' COLLATE caseless", f"{a} {op} 'aB' COLLATE \"C\""]
        if kind == "bool":
            forms += [a, f"NOT {a}", f"{a} IS {negation} {self.pick('TRUE', 'FALSE', 'UNKNOWN')}"]
        return self.pick(*forms)

    def condition(self, scope, depth=1):
        if depth == 0 or self.chance(0.5):
            return self.comparison(scope, depth)
        parts = self.several(lambda: self.condition(scope, depth - 1), 2, 3)
        return f"{self.pick('', '', 'NOT')} ({self.pick(' AND ', ' OR ', ' OR ').join(parts)})"

    def fallible(self, scope):
        """It has one error, so that does not depend on which row comes first."""
        wide, small = self.column(scope, "wide"), self.column(scope, "small")
        t = self.pick(*scope)
        failing = self.pick(
            f"({wide} {self.pick('+', '-', '*')} {small})",
            f"({wide} {self.pick('+', '-', '*')} {self.column(scope, 'wide')})",
            f"({wide} {self.pick('/', '%')} {t}.m)",
            f"({wide} / (-1))",
            f"(-{wide})",
            f"{wide}::{self.pick('smallint', 'int')}",
            f"length(substr({t}.s, 1, {t}.j))",
        )
        return self.pick(failing, f"CASE WHEN {self.condition(scope, 0)} THEN {failing} END")

    def aggregate(self, scope):
        def number():
            return self.value(scope, self.pick("small", "wide", "numeric", "numeric"))

        def ordered():
            kind = self.pick(*(kind for kind in KINDS if kind != "bool"))
            return self.value(scope, kind, is_key=True)

        call = self.pick(
            "count(*)",
            lambda: f"count({self.any_value(scope)})",
            lambda: f"count(DISTINCT {self.any_value(scope, 1)})",
            *[lambda: f"{self.pick('sum', 'avg')}({number()})"] * 4,
            *[lambda: f"{self.pick('min', 'max')}({ordered()})"] * 2,
            lambda: f"{self.pick('bool_and', 'bool_or')}({self.value(scope, 'bool', 1)})",
        )
        return f"{call} FILTER (WHERE {self.condition(scope, 0)})" if self.chance(0.15) else call

    # ---- Tables, joins and subqueries. ----

    def table(self):
        return self.pick(*"aaabbbccc", "own", *self.named, "empty" if self.chance(0.2) else "c")

    def rows(self):
        """A query that has all NAMES."""
        t = self.alias()
        plain = f"FROM {self.table()} {t} WHERE {self.condition([t])}"
        grouped = (f"{'bool_or' if n == 'flag' else 'max'}({n}) AS {n}" for n in COLUMNS)
        computed = ("coalesce(m, 3) AS m" if name == "m" else name for name in NAMES)
        return self.pick(
            *[f"SELECT * {plain}"] * 4,
            f"SELECT * {plain} ORDER BY id DESC, k, j, m LIMIT 20",
            f"SELECT * {plain} UNION ALL SELECT * FROM c WHERE false",
            f"SELECT * {plain} AND id % 2 = 0 UNION ALL SELECT * FROM c WHERE id % 2 = 1",
            f"SELECT min(id) AS id, k, {', '.join(grouped)} {plain} GROUP BY k",
            f"SELECT {', '.join(computed)} {plain}",
        )

    def source(self):
        t = self.alias()
        return t, f"({self.rows()}) {t}" if self.chance(0.25) else f"{self.table()} {t}"

    def key(self, left, right, group):
        return f"{self.pick(*left)}.{self.pick(*group)} = {self.pick(*right)}.{self.pick(*group)}"

    def matches(self, left, right, *, fans_out=False):
        keys = [self.key(left, right, self.pick(*KEYS) if fans_out else KEYS[0])]
        if self.chance(0.2):
            keys.append(self.key(left, right, self.pick(*KEYS)))
        if self.chance(0.35):
            keys.append(self.condition(self.pick(left, right, left + right, left + right)))
        return " AND ".join(keys)

    def joined(self, n_tables, *, fans_out=False):
        """Their aliases, and a FROM clause that may be a tree of any shape."""
        if n_tables == 1:
            alias, text = self.source()
            return [alias], text
        n_left = self.rng.randrange(1, n_tables)
        (left, a), (right, b) = self.joined(n_left), self.joined(n_tables - n_left)
        kind = self.pick("INNER", "INNER", "INNER", "LEFT", "RIGHT", "FULL")
        on = self.matches(left, right, fans_out=fans_out)
        return left + right, f"({a} {kind} JOIN {b} ON {on})"

    def correlated(self, outer):
        scope, tables = self.joined(self.pick(1, 1, 2))
        return scope, f"FROM {tables} WHERE {self.matches(outer, scope, fans_out=self.chance(0.4))}"

    def scalar_subquery(self, outer):
        scope, rest = self.correlated(outer)
        return f"(SELECT {self.aggregate(scope)} {rest})"

    def subquery_test(self, outer):
        scope, rest = self.correlated(outer)
        t, source = self.source()
        negation, group = self.pick("", "NOT"), self.pick(*KEYS)
        small, op = self.column(outer, "small"), self.pick(*OPERATORS)
        listed = f"SELECT {t}.{self.pick(*group)} FROM {source} WHERE {self.condition([t])}"
        total = f"{self.pick('avg', 'sum', 'count', 'min')}({self.column(scope, 'small')})"
        return self.pick(
            *[f"{negation} EXISTS (SELECT {rest})"] * 3,
            f"({self.condition(outer, 0)} OR {negation} EXISTS (SELECT {rest}))",
            f"{self.pick(*outer)}.{self.pick(*group)} {negation} IN ({listed})",
            *[f"{small} {op} (SELECT {total} {rest})"] * 2,
            f"{small} {op} (SELECT avg({t}.m) FROM {source})",
        )

    # ---- Whole queries. ----

    def ending(self, keys, tie_breakers):
        keys = [
            f"{key} {self.pick('', 'DESC')} {self.pick('', '', 'NULLS FIRST', 'NULLS LAST')}"
            for key in (*keys, *tie_breakers)
        ]
        offset = self.pick("", "", "OFFSET 1", "OFFSET 9")
        return f" ORDER BY {', '.join(keys)} LIMIT {self.pick(0, 1, 3, 10, 10, 1000)} {offset}"

    def plain(self, scope, rest):
        outputs = self.several(lambda: self.any_value(scope, 1), 1, 4)
        if self.chance(0.25):
            outputs.append(self.scalar_subquery(scope))
        query = f"SELECT {', '.join(outputs)} {rest}"
        if self.chance(0.5):
            return query, False
        keys = self.several(lambda: self.any_value(scope, 1), 0, 2)
        return query + self.ending(keys, [f"{t}.id" for t in scope]), True

    def distinct(self, scope, rest):
        outputs = self.several(lambda: self.any_value(scope, 1, is_key=True), 1, 3)
        query = f"SELECT DISTINCT {', '.join(outputs)} {rest}"
        if self.chance(0.7):
            return query, False
        return query + self.ending([], range(1, len(outputs) + 1)), True

    def grouped(self, scope, rest):
        keys = self.several(lambda: self.any_value(scope, self.pick(0, 2), is_key=True), 0, 2)
        calls = self.several(lambda: self.aggregate(scope), 1, 3)
        can_fail = self.chance(0.2)
        if can_fail and self.chance(0.3):
            keys.append(self.fallible(scope))
        elif can_fail:
            calls.append(f"{self.pick('sum', 'avg', 'max', 'count')}({self.fallible(scope)})")
        places = range(1, len(keys) + 1)
        query = f"SELECT {', '.join(keys + calls)} {rest}"
        if keys:
            query += f" GROUP BY {', '.join(map(str, places))}"
        if self.chance(0.3):
            number = self.value(scope, self.pick("small", "numeric"), 1)
            total = self.pick("count(*)", f"{self.pick('sum', 'avg', 'max')}({number})")
            query += f" HAVING {total} {self.pick(*OPERATORS)} {self.pick(1, 2, 2.5)}"
        if can_fail or not keys or self.chance(0.6):  # a LIMIT may or may not reach the error
            return query, False
        return query + self.ending(self.pick([], [len(keys) + 1]), places), True

    def query(self):
        """Its text, and whether the order of its rows is fixed."""
        self.n_aliases, self.named, start = 0, [], ""
        if self.chance(0.15):
            start = f"WITH w AS {self.pick('', 'MATERIALIZED')} ({self.rows()}) "
            self.named = ["w"] * 4
        n_tables = self.pick(1, 1, 2, 2, 2, 3, 3, 4, 5)
        scope, tables = self.joined(n_tables, fans_out=n_tables == 2 and self.chance(0.5))
        conditions = self.several(lambda: self.condition(scope), 0, 1)
        if self.chance(0.3):
            conditions.append(self.subquery_test(scope))
        rest = f"FROM {tables} WHERE {' AND '.join(conditions or ['true'])}"
        make = self.rng.choice([self.plain, self.plain, self.distinct, *[self.grouped] * 4])
        text, is_ordered = make(scope, rest)
        return start + text, is_ordered
