"""keyseat_fdw: lists, structs and maps as jsonb."""

import datetime as dt
import json
import math
import random
import uuid
from decimal import Decimal

import pyarrow as pa
import pytest
from psycopg import errors

from postgres_support import database

MOMENT = dt.datetime(2024, 2, 29, 1, 2, 3, 450000)
INTEGERS = pa.list_(pa.int64())


def as_text(db, array, declared="jsonb"):
    db.foreign("t", f"v {declared}", {"v": array})
    return [text for (text,) in db.run("SELECT v::text FROM t")]


@pytest.mark.parametrize(
    ("kind", "values", "expected"),
    [
        (pa.bool_(), [True, False], "true, false"),
        (pa.int8(), [-128], "-128"),
        (pa.int32(), [-(2**31)], str(-(2**31))),
        (pa.int64(), [2**63 - 1], str(2**63 - 1)),
        (pa.uint64(), [2**64 - 1], str(2**64 - 1)),
        (pa.decimal256(50, 2), [Decimal("9" * 48 + ".10")], "9" * 48 + ".10"),
        (pa.float32(), [0.1, 16777216.0], "0.1, 16777216"),
        (pa.float64(), [0.1 + 0.2, -0.0, 1e22], f"0.30000000000000004, 0, {10**22}"),
        (pa.float64(), [math.nan, math.inf, -math.inf], '"NaN", "Infinity", "-Infinity"'),
        (pa.utf8(), ["", 'a "long" line of é\n'], '"", "a \\"long\\" line of é\\n"'),
        (pa.dictionary(pa.int8(), pa.utf8()), ["b", "a", "b"], '"b", "a", "b"'),
        (pa.binary(), [b"", b"\0\xffa"], r'"\\x", "\\x00ff61"'),
        (pa.date32(), [MOMENT.date()], '"2024-02-29"'),
        (pa.time64("us"), [MOMENT.time()], '"01:02:03.45"'),
        (pa.timestamp("ns"), [-1], '"1969-12-31T23:59:59.999999"'),
        (pa.timestamp("ms", "Asia/Tokyo"), [MOMENT], '"2024-02-29T01:02:03.45+00:00"'),
        (pa.duration("ms"), [90_061_500], '"PT25H1M1.5S"'),
        (pa.uuid(), [uuid.UUID(int=10).bytes], f'"{uuid.UUID(int=10)}"'),
        (pa.json_(), ['{"a":[1.50]}', "7", "[]"], '{"a": [1.50]}, 7, []'),
        (pa.null(), [None], "null"),
    ],
    ids=str,
)
def test_each_type_has_one_form_whatever_the_settings(db, kind, values, expected):
    db.run("SET timezone = 'Asia/Kolkata'; SET intervalstyle = sql_standard")
    db.run("SET bytea_output = escape; SET extra_float_digits = -5; SET datestyle = German")
    elements = pa.array([*values, None], kind)
    array = pa.ListArray.from_arrays([0, len(elements)], elements)
    assert as_text(db, array) == [f"[{expected}, null]"]


@pytest.mark.parametrize(
    ("key_type", "keys", "expected"),
    [
        (pa.utf8(), ["bb", "a", "bb"], {"a": 1, "bb": 2}),
        (pa.int32(), [-1, 7], {"-1": 0, "7": 1}),
        (pa.date32(), [MOMENT.date()], {"2024-02-29": 0}),
        (pa.struct({"x": INTEGERS}), [{"x": [1, 2]}], {'{"x": [1, 2]}': 0}),
    ],
    ids=str,
)
def test_a_map_is_an_object_in_which_the_last_value_of_a_key_wins(db, key_type, keys, expected):
    pairs = [(key, i) for i, key in enumerate(keys)]
    (text,) = as_text(db, pa.array([pairs], pa.map_(key_type, pa.int8())))
    assert json.loads(text) == expected


def random_type(rng, depth):
    if depth == 0:
        return rng.choice([pa.int64(), pa.utf8(), pa.bool_()])
    inner = random_type(rng, depth - 1)
    fields = {"zz": inner, "a": random_type(rng, rng.randrange(depth))}
    lists = [pa.list_(inner), pa.large_list(inner), pa.list_(inner, 2)]
    return rng.choice([*lists, pa.struct(fields), pa.struct(fields), pa.map_(pa.utf8(), inner)])


def random_value(rng, kind):
    if rng.random() < 0.15:
        return None
    if pa.types.is_struct(kind):
        return {field.name: random_value(rng, field.type) for field in kind}
    if pa.types.is_map(kind):
        keys = rng.sample(["", "b", "aa", "é"], rng.randrange(4))
        return {key: random_value(rng, kind.item_type) for key in keys}
    if pa.types.is_nested(kind):
        size = getattr(kind, "list_size", rng.randrange(4))
        return [random_value(rng, kind.value_type) for _ in range(size)]
    number = rng.randrange(-(2**63), 2**63)
    return {pa.int64(): number, pa.bool_(): number > 0}.get(kind, str(number)[: rng.randrange(20)])


@pytest.mark.parametrize("seed", range(12))
def test_any_nesting_is_imported_scanned_and_joined(db, seed):
    rng = random.Random(seed)
    kind = random_type(rng, 1 + seed % 4)
    rows = [(k, random_value(rng, kind)) for k in range(200)]
    columns = {"k": range(len(rows)), "v": pa.array([v for _, v in rows], kind)}
    db.write("t.parquet", columns, row_group_size=70)
    db.import_folder()
    assert db.value("SELECT DISTINCT pg_typeof(v)::text FROM t") == "jsonb"
    assert db.run("TABLE t") == rows
    assert db.run("SELECT * FROM t WHERE k > 100") == rows[101:]
    assert db.run("SELECT k FROM t WHERE v IS NULL") == [(k,) for k, v in rows if v is None]
    assert db.value("SELECT count(v) FROM t") == sum(v is not None for _, v in rows)
    joined = "SELECT a.v, b.v FROM t a JOIN t b USING (k) WHERE b.k % 3 = 0 ORDER BY k"
    assert db.run(joined) == [(v, v) for _, v in rows[::3]]


def test_values_compare_as_jsonb_does(db):
    points = [{"x": x, "tags": ["a"] * (x % 2)} for x in (2, 10, 2, 1)] + [{"x": None}, None]
    db.foreign("t", "k int, v jsonb", {"k": range(6), "v": points})
    db.run("CREATE TABLE heap.t AS TABLE t; ANALYZE t")
    for query in (
        """SELECT k FROM t WHERE v = '{"x": 2.0, "tags": []}'""",
        """SELECT k FROM t WHERE v @> '{"tags": ["a"]}' OR v->>'x' = '10'""",
        "SELECT k FROM t WHERE v IS NOT NULL",
        "SELECT a.k, b.k FROM t a JOIN t b ON a.v < b.v",
        "SELECT a.k, b.k FROM t a JOIN t b USING (v)",
        "SELECT a.v, b.v FROM t a LEFT JOIN (SELECT * FROM t WHERE k > 3) b USING (k)",
        "SELECT v, count(*) FROM t GROUP BY v",
        "SELECT count(DISTINCT v) FROM t",
        "SELECT v FROM t ORDER BY v LIMIT 3",
        "SELECT v FROM t ORDER BY k DESC LIMIT 3",
    ):
        assert db.compare(query) > 0


@pytest.mark.parametrize("declared", ["json", "text"])
def test_may_be_declared_as_what_jsonb_converts_to(db, declared):
    assert as_text(db, pa.array([[1, None], [], None]), declared) == ["[1, null]", "[]", None]


@pytest.mark.parametrize(
    ("array", "error"),
    [
        (pa.array([["a\0"]]), errors.CharacterNotInRepertoire),
        (pa.array([[2**31 - 1]], pa.list_(pa.date32())), errors.DatetimeFieldOverflow),
    ],
)
def test_a_part_that_does_not_fit_names_its_column(db, array, error):
    with pytest.raises(error, match='column "v" of foreign table "t"'):
        as_text(db, array)


def test_names_and_text_take_the_databases_encoding(postgres_server):
    with database(postgres_server, encoding="WIN1252") as db:
        assert as_text(db, pa.array([{"clé": "€"}])) == ['{"clé": "€"}']


def test_a_struct_with_two_fields_of_one_name_is_refused_or_skipped(db):
    twice = pa.StructArray.from_arrays([pa.array([1]), pa.array([2])], ["x", "x"])
    db.write("t.parquet", {"twice": twice, "once": [{"x": 1}]})
    with pytest.raises(errors.FeatureNotSupported, match=r'(?s)"twice".*skip_unsupported'):
        db.import_folder()
    with pytest.raises(errors.FdwInvalidOptionName, match='"skip"'):
        db.import_folder(options=", skip 'true'")
    db.import_folder(options=", skip_unsupported 'true'")
    assert db.run("TABLE t") == [({"x": 1},)]
    db.run("ALTER FOREIGN TABLE t ADD twice jsonb")
    with pytest.raises(errors.FeatureNotSupported, match=r'"twice" .* is struct<.*cannot read'):
        db.run("TABLE t")
