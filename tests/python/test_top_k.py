"""top_k and the generic call, against the stable sort."""

import random

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import keyseat
from scan_support import file_of
from test_ordered_dictionaries import draw as draw_grades
from test_ordered_dictionaries import rank
from test_sort import CHOICES, ORDERS, draw


@pytest.mark.parametrize("plugin", ["reference", "cpu_order"])
@pytest.mark.parametrize("seed", range(18))
def test_gives_the_first_rows_of_the_sort(plugin, seed):
    generator = random.Random(seed)
    kinds = [CHOICES[seed % len(CHOICES)], *generator.sample(CHOICES, seed % 3)]
    keys = {f"k{i}": draw(generator, *kind, 700) for i, kind in enumerate(kinds)}
    rows = pa.table({"position": range(700), **keys})
    descending, nulls_first = zip(*generator.choices(ORDERS, k=len(keys)), strict=True)
    order = {"descending": descending, "nulls_first": nulls_first}
    expected = pa.chunked_array(keyseat.sort_indices(rows, list(keys), **order)).to_pylist()
    for k in (0, 1, 2, 40, 699, 2**64 - 1):
        found = pa.table(keyseat.top_k(rows, list(keys), k, plugin=plugin, **order))
        assert found.schema == rows.schema
        assert found["position"].to_pylist() == expected[:k]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("shape", ["random", "falling", "few values", "common prefix"])
def test_many_rows(shape, threads):
    n = 200_000
    numbers = np.random.default_rng(1).integers(0, 2**40, n)
    numbers = {"falling": np.arange(n)[::-1], "few values": numbers % 3}.get(shape, numbers)
    key = [f"https://example.com/{x:013}" for x in numbers] if shape == "common prefix" else numbers
    rows = pa.table({"key": key, "position": np.arange(n)})
    for k in (10, 1000):
        found = pa.table(keyseat.top_k(rows, "key", k, threads=threads, memory_limit=20 * n))
        assert found["position"].to_pylist() == np.argsort(numbers, kind="stable")[:k].tolist()


def test_an_ordered_dictionary_keeps_its_order():
    grades = draw_grades(1)
    rows = pa.table({"grade": grades, "position": range(len(grades))})
    expected = sorted(range(len(grades)), key=lambda row: rank(grades[row].as_py()))
    assert pa.table(keyseat.top_k(rows, "grade", 9))["position"].to_pylist() == expected[:9]
    assert len(keyseat.top_k(rows.slice(0, 0), "grade", 9)) == 0


def test_a_pandas_index_is_no_key_and_stays_with_its_rows():
    frame = pd.DataFrame({"x": [1, 0, 0]}, index=pd.Index([7, 9, 8], name="id"))
    for by in ("x", None):
        pd.testing.assert_frame_equal(keyseat.top_k(frame, by, 2).to_pandas(), frame.iloc[1:])


def test_the_generic_call_takes_typed_options():
    rows = pa.table({"x": [1, 3, 2], "y": list("abc")})
    assert pa.table(keyseat.call("top_k", rows, k=1, descending=True))["y"].to_pylist() == ["b"]
    assert "top_k_select" in keyseat.explain("top_k", "(int64)")


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        (("top_k", 1), {}, "k is required"),
        (("top_k", 1), {"k": -1}, "k must be from 0"),
        (("top_k", 1), {"k": 1.5}, "k must be an integer"),
        (("top_k", 1), {"k": 1, "by": "z"}, '"z"'),
        (("top_k", 1), {"k": 1, "by": []}, "at least one column"),
        (("top_k", 1), {"k": 1, "descending": [True, False]}, "one flag for each key"),
        (("top_k", 1), {"k": 1, "ascending": True}, "ascending"),
        (("top_k", 2), {"k": 1}, "takes 1 signature, not 2"),
        (("top_k", 0), {"k": 1}, "at least one table"),
        (("join", 2), {}, "not an operation from tables to a table"),
        (("bottom_k", 1), {}, "bottom_k"),
    ],
)
def test_a_bad_call_names_the_cause(arguments, options, cause):
    operation, n_tables = arguments
    with pytest.raises(keyseat.Error, match=cause):
        keyseat.call(operation, *[pa.table({"x": [1]})] * n_tables, **options)


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("k", [0, 1, 30, 7000, 2**64 - 1])
def test_a_scan_keeps_the_order_of_ties(k, threads):
    n = 60_000
    keys = np.random.default_rng(2).integers(0, 5, n)
    table = pa.table({"key": keys, "text": [f"the text of row {i}" for i in range(n)]})
    scan = keyseat.scan_parquet(file_of(table, row_group_size=500)).filter("key > 0")
    found = pa.table(keyseat.top_k(scan, "key", k, descending=True, threads=threads))
    rows = [row for row in np.argsort(-keys, kind="stable") if keys[row] > 0][:k]
    assert found["text"].to_pylist() == [f"the text of row {row}" for row in rows]
