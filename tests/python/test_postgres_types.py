"""keyseat_fdw: values, and the types that tables declare for them."""

import datetime as dt
import math
import uuid
from decimal import Decimal

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from psycopg import errors

from postgres_support import database

LONG = "longer than a view holds inline: é€😀"
IDS = [uuid.UUID(int=0), uuid.UUID(int=2**128 - 2)]
DAYS = [dt.date(1, 1, 1), dt.date(1969, 12, 31), dt.date(2000, 1, 1), dt.date(9999, 12, 31)]
MOMENTS = [dt.datetime(1969, 12, 31, 23, 59, 59, 999000), dt.datetime(2024, 2, 29, 1, 2, 3)]
INSTANTS = [moment.replace(tzinfo=dt.UTC) for moment in MOMENTS]
FLOATS = [0.0, -0.0, 1.5, -65504.0, 2.0**-24, math.inf, -math.inf, math.nan]


def decimals(precision, scale):
    numbers = [0, 1, -1, 2**63 - 1, 2**63, -(2**63), -(2**63) - 1, -(2**64), 10**precision - 1]
    numbers = [n for n in [*numbers, 1 - 10**precision] if abs(n) < 10**precision]
    return [Decimal(f"{number}e-{scale}") for number in numbers]


NATURAL = [
    (pa.bool_(), "boolean", [True, False]),
    (pa.int8(), "smallint", [-128, 127]),
    (pa.int16(), "smallint", [-(2**15), 2**15 - 1]),
    (pa.int32(), "integer", [-(2**31), 2**31 - 1]),
    (pa.int64(), "bigint", [-(2**63), 2**63 - 1]),
    (pa.uint8(), "smallint", [0, 255]),
    (pa.uint16(), "integer", [0, 2**16 - 1]),
    (pa.uint32(), "bigint", [0, 2**32 - 1]),
    (pa.uint64(), "numeric(20,0)", [0, 2**63, 2**64 - 1]),
    (pa.float16(), "real", [np.float16(number) for number in FLOATS]),
    (pa.float32(), "real", FLOATS),
    (pa.float64(), "double precision", [*FLOATS, 0.1, 5e-324]),
    (pa.decimal32(9, 2), "numeric(9,2)", decimals(9, 2)),
    (pa.decimal64(18, 18), "numeric(18,18)", decimals(18, 18)),
    (pa.decimal128(38, 7), "numeric(38,7)", decimals(38, 7)),
    (pa.decimal256(76, 40), "numeric(76,40)", decimals(76, 40)),
    (pa.date32(), "date", DAYS),
    (pa.time32("ms"), "time without time zone", [dt.time(0), dt.time(23, 59, 59, 999000)]),
    (pa.time64("us"), "time without time zone", [dt.time(1, 2, 3, 4)]),
    (pa.time64("ns"), "time without time zone", [dt.time(1, 2, 3, 4)]),
    *((pa.timestamp(unit), "timestamp without time zone", MOMENTS) for unit in ("ms", "us", "ns")),
    (pa.timestamp("us", "Asia/Tokyo"), "timestamp with time zone", INSTANTS),
    (pa.duration("s"), "interval", [dt.timedelta(seconds=3661)]),
    *((kind, "text", ["", "a", LONG]) for kind in (pa.utf8(), pa.large_utf8(), pa.string_view())),
    (pa.dictionary(pa.int8(), pa.utf8()), "text", ["a", LONG, "a"]),
    (pa.binary(), "bytea", [b"", b"\0\xff" * 20]),
    (pa.binary(3), "bytea", [b"\0\1\2"]),
    (pa.uuid(), "uuid", [each.bytes for each in IDS]),
    (pa.json_(), "json", ['{"a": [1, null]}']),
    (pa.null(), "text", [None]),
]


@pytest.mark.parametrize(("kind", "name", "values"), NATURAL, ids=[str(c[0]) for c in NATURAL])
def test_imports_and_reads_each_type(db, kind, name, values):
    columns = {"k": range(len(values) + 1), "v": pa.array([*values, None], kind)}
    db.twins("t", f"k bigint, v {name}", columns)
    db.run("DROP FOREIGN TABLE t")
    db.import_folder()
    declared = "SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attnum = 2"
    assert db.value(f"{declared} AND attrelid = 't'::regclass") == name
    assert db.compare("SELECT * FROM t") == len(values) + 1
    # A build side has another layout, and gathers the rows that pass its filter.
    joined = "SELECT a.v, b.v FROM t a JOIN t b USING (k) WHERE b.k % 100 <> 1"
    assert db.pushed_joins(joined) == ["Inner"]
    assert db.compare(joined) == len(values)


def read_as(db, array, declared, **options):
    db.foreign("t", f"v {declared}", {"v": array}, **options)
    return [text for (text,) in db.run("SELECT format('%s', v) FROM t")]


@pytest.mark.parametrize(
    ("array", "declared", "expected"),
    [
        (pa.array([-5]), "smallint", ["-5"]),
        (pa.array([2**63 - 1], pa.uint64()), "bigint", [str(2**63 - 1)]),
        (pa.array([-7], pa.int8()), "numeric(5,2)", ["-7.00"]),
        (pa.array([7]), "text", ["7"]),
        (pa.array([0.1], pa.float32()), "float8", ["0.10000000149011612"]),
        (pa.array([0.1]), "float4", ["0.1"]),
        (pa.array([Decimal("1.25"), Decimal("-1.25")]), "numeric(2,1)", ["1.3", "-1.3"]),
        (pa.array(["ab", "abc  "]), "varchar(3)", ["ab", "abc"]),
        (pa.array(["é"]), "char(3)", ["é  "]),
        (pa.array(['{"b":1,"a":2}']), "jsonb", ['{"a": 2, "b": 1}']),
        (pa.array(["2020-01-02"]), "date", ["2020-01-02"]),
        (pa.array(["a\0"]), "bytea", ["\\x6100"]),
        (pa.array(["é".encode()]), "text", ["é"]),
        (pa.array([IDS[1].bytes], pa.binary(16)), "uuid", [str(IDS[1])]),
        (pa.array([-1], pa.timestamp("ns")), "timestamp", ["1969-12-31 23:59:59.999999"]),
        (pa.array([1600], pa.timestamp("ms")), "timestamp(0)", ["1970-01-01 00:00:02"]),
        (pa.array([-1], pa.timestamp("ms")), "date", ["1969-12-31"]),
        (pa.array([-90061], pa.duration("s")), "interval", ["-25:01:01"]),
        (pa.array([None]), "point", [""]),
    ],
)
def test_converts_to_the_declared_type_as_insert_would(db, array, declared, expected):
    assert read_as(db, array, declared) == expected


def test_reads_int96(db):
    array = pa.array([dt.datetime(9999, 1, 2, 3)])
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    assert read_as(db, array, "timestamp", **options) == ["9999-01-02 03:00:00"]
    assert db.value("SELECT count(*) FROM t WHERE v > '9000-01-01'") == 1


def test_int96_is_rounded_and_joined_as_other_nanoseconds_are(db):
    columns = {"v": pa.array([-1001, -1, 0, 1, 999, 1000] * 10, pa.timestamp("ns"))}
    db.foreign("plain", "v timestamp", columns)
    db.foreign("old", "v timestamp", columns, use_deprecated_int96_timestamps=True)
    assert db.run("TABLE old") == db.run("TABLE plain")
    query = "SELECT count(*) FROM old a JOIN {} b USING (v)"
    assert db.pushed_joins(query.format("old")) == ["Inner"]
    assert db.value(query.format("old")) == db.value(query.format("plain")) == 1200


def test_reads_parquets_own_interval(db):
    path = db.folder / "t.parquet"
    duckdb.sql("SELECT INTERVAL '14 months 3 days 4.5 seconds' AS v").write_parquet(str(path))
    db.server.share(path)
    db.declare("t", "v interval", path)
    assert db.value("SELECT v::text FROM t") == "1 year 2 mons 3 days 00:00:04.5"


OUT_OF_TIME = errors.DatetimeFieldOverflow
# What would be the server's -infinity, once the epoch is changed.
MINUS_INFINITY = -(2**63) + 946_684_800_000_000


@pytest.mark.parametrize(
    ("array", "declared", "error"),
    [
        (pa.array([2**31]), "integer", errors.NumericValueOutOfRange),
        (pa.array([-(2**15) - 1]), "smallint", errors.NumericValueOutOfRange),
        (pa.array([2**63], pa.uint64()), "bigint", errors.NumericValueOutOfRange),
        (pa.array([Decimal("123.4")]), "numeric(3,1)", errors.NumericValueOutOfRange),
        (pa.array([2**31 - 1], pa.date32()), "date", OUT_OF_TIME),
        (pa.array([-(2**31) + 10957], pa.date32()), "date", OUT_OF_TIME),
        (pa.array([2**63 - 1], pa.timestamp("us")), "timestamp", OUT_OF_TIME),
        (pa.array([MINUS_INFINITY], pa.timestamp("us")), "timestamp", OUT_OF_TIME),
        (pa.array([2**62], pa.timestamp("ms")), "timestamp", OUT_OF_TIME),
        (pa.array([-1], pa.int64()).view(pa.time64("us")), "time", OUT_OF_TIME),
        (pa.array([2**62], pa.duration("s")), "interval", OUT_OF_TIME),
        (pa.array(["abcd"]), "varchar(3)", errors.StringDataRightTruncation),
        (pa.array(["a\0b"]), "text", errors.CharacterNotInRepertoire),
        (pa.array([b"\xff"]), "text", errors.CharacterNotInRepertoire),
        (pa.array(["{"], pa.json_()), "json", errors.InvalidTextRepresentation),
        (pa.array([-1]), "positive", errors.CheckViolation),
        (pa.array([None], pa.int64()), "positive", errors.NotNullViolation),
    ],
)
def test_a_value_that_does_not_fit_names_its_column(db, array, declared, error):
    db.run("CREATE DOMAIN positive AS int NOT NULL CHECK (VALUE > 0)")
    with pytest.raises(error, match='column "v" of foreign table "t"'):
        read_as(db, array, declared)


def test_a_column_that_cannot_be_read_is_an_error_only_when_it_is_used(db):
    columns = {"ok": [1], "list": [[1]], "day": [dt.date.min]}
    db.foreign("t", "ok int, list int[], day int, absent int", columns)
    assert db.run("SELECT ok FROM t") == [(1,)]
    with pytest.raises(errors.DatatypeMismatch, match=r'(?s)"list" .* is list<.*as jsonb'):
        db.run("SELECT list FROM t")
    with pytest.raises(
        errors.DatatypeMismatch, match=r"(?s)date32.*as integer.*Declare it as date"
    ):
        db.run("SELECT day FROM t")
    with pytest.raises(errors.FdwError, match='no column is named "absent"'):
        db.run("SELECT absent FROM t")


def test_another_encoding_gets_its_own_bytes_and_no_text_keys_or_bounds(postgres_server):
    with database(postgres_server, encoding="WIN1252") as db:
        # The euro sign comes before é there, and after it in UTF-8.
        db.twins("t", '"clé" text, n int', {"clé": ["é", "€", "a", "z"], "n": range(4)})
        assert db.value("""SELECT sum(octet_length("clé")) FROM t""") == 4
        assert db.compare("""SELECT * FROM t WHERE "clé" > '€'""") == 1
        by_text = 'SELECT * FROM t a JOIN t b USING ("clé")'
        assert db.pushed_joins(by_text) == []
        assert db.pushed_joins("SELECT * FROM t a JOIN t b USING (n)") == ["Inner"]
        assert db.compare(by_text) == 4
        with db.connection.transaction(force_rollback=True):
            db.foreign("u", "v text", {"v": ["😀"]})
            with pytest.raises(errors.UntranslatableCharacter):
                db.run("TABLE u")
