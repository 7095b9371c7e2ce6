"""A client that loads two plugins, for test_dask.py: SCHEDULER PLUGIN_FOLDER FOLDER."""

import shutil
import sys
from pathlib import Path

import dask
import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
import pytest
from distributed import Client

import keyseat
from dask_support import expected, rows, write

CASELESS = "example.caseless"


def words(spell, numbers):
    field = pa.field("k", pa.string(), metadata={"ARROW:extension:name": CASELESS})
    keys = [None if number % 10 == 0 else spell(f"word {number % 70}") for number in numbers]
    return pa.table([keys, numbers], schema=pa.schema([field, ("id", pa.int64())]))


def check(left, right, how, **options):
    merged = keyseat.dask.merge(left, right, "k", how, npartitions=3, **options)
    result = merged.compute()
    assert result["k"].dtype == merged["k"].dtype == DTYPE
    keys = [key and key.lower() for key in pa.array(result["k"]).to_pylist()]
    table = pa.table({"k": keys} | {name: result[name] for name in result.columns[1:]})
    plain = words(str.lower, LEFT["id"].to_pylist()), words(str.lower, RIGHT["id"].to_pylist())
    assert rows(table) == expected(*plain, how)
    return merged


LEFT, RIGHT = words(str.upper, list(range(200))), words(str.title, list(range(30, 90)))
DTYPE = keyseat.dask.extension_dtype(CASELESS, pa.string())
BITS = {"bits": "bit_or(id)"}


def check_groups(folder):
    expected = {}
    for row in LEFT.to_pylist():
        key = row["k"] and row["k"].lower()
        expected[key] = expected.get(key, 0) | row["id"]
    other_case = write(folder / "lower", words(str.lower, list(range(70))))
    sources = [folder / "left", other_case]
    for npartitions in (1, 3):
        with dask.config.set({"keyseat.partition-bytes": 1}):
            grouped = keyseat.dask.group_by(sources, "k", BITS, npartitions=npartitions)
        result = grouped.compute()
        assert (result["k"].dtype, len(result)) == (DTYPE, len(expected))
        keys = [key and key.lower() for key in pa.array(result["k"]).to_pylist()]
        assert dict(zip(keys, result["bits"], strict=True)) == expected


def main(scheduler, plugins, folder):
    left, right = write(folder / "left", LEFT), write(folder / "right", RIGHT)
    with pytest.raises(keyseat.Error, match=CASELESS):
        keyseat.dask.merge(left, right, "k")
    with pytest.raises(keyseat.Error, match="bit_or"):
        keyseat.dask.group_by(left, [], BITS)
    keyseat.load_plugin(plugins / "bit_or.so")
    copy = Path(shutil.copy(plugins / "caseless.so", folder))
    keyseat.load_plugin(copy)
    with Client(scheduler) as client, dask.config.set({"keyseat.broadcast-bytes": 0}):
        hidden = copy.rename(folder / "hidden")
        with pytest.raises(keyseat.Error, match=r'"caseless" is loaded on the client.*cannot load'):
            keyseat.dask.merge(left, right, "k", "anti").compute()
        hidden.rename(copy)

        check(left, right, "inner")
        typed = RIGHT.to_pandas().astype({"k": pd.ArrowDtype(pa.string())}).astype({"k": DTYPE})
        check(left, dd.from_pandas(typed, npartitions=2), "left")
        semi = check(left, right, "semi")
        client.restart()
        check_groups(folder)
        check(semi, right, "semi")
    print("done")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
