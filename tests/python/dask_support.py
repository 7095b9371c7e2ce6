"""What the tests of keyseat.dask share: clusters, inputs, and DuckDB's answer."""

from collections import Counter
from contextlib import contextmanager

import dask
import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from distributed import Client, LocalCluster

KINDS = ["inner", "left", "right", "full", "semi", "anti", "not_in", "mark"]


@contextmanager
def local_cluster(folder, memory_limit="2GiB"):
    """A client of two worker processes, over TCP."""
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    # Or the cluster gives up on a worker that is restarting 15 s after a test has killed it.
    patient = {"distributed.deploy.lost-worker-timeout": "1h"}
    with (
        dask.config.set({"temporary-directory": str(folder), **patient}),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit=memory_limit,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            **options,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def no_broadcast():
    return dask.config.set({"keyseat.broadcast-bytes": 0})


def side(seed, rows, key_type="int64", keys=300, null_share=0.1):
    """A key, the row's number, and text."""
    rng = np.random.default_rng(seed)
    key = pa.array(rng.integers(0, keys, rows) + 50 * seed, mask=rng.random(rows) < null_share)
    text = pa.array([f"row {row} of side {seed}" for row in range(rows)], pa.string())
    return pa.table({"k": key.cast(key_type), "id": np.arange(rows), f"text{seed}": text})


def write(folder, table, files=3, groups=2):
    folder.mkdir()
    length = -(-len(table) // files)
    for number in range(files):
        part = table.slice(number * length, length)
        pq.write_table(part, folder / f"{number}.parquet", row_group_size=-(-length // groups) or 1)
    return folder


def spoil(path, column, groups):
    """Overwrites a column's pages in these row groups."""
    metadata = pq.read_metadata(path)
    with path.open("r+b") as file:
        for group in groups:
            chunk = metadata.row_group(group).column(metadata.schema.names.index(column))
            file.seek(chunk.dictionary_page_offset or chunk.data_page_offset)
            file.write(b"\xff" * chunk.total_compressed_size)


def frame(table, npartitions):
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_pandas(table.to_pandas(types_mapper=pd.ArrowDtype), npartitions=npartitions)


def partitions(merged):
    """Computes each as an Arrow table, and checks that it has the promised dtypes."""
    frames = dask.compute(*merged.to_delayed())
    for part in frames:
        assert part.dtypes.to_dict() == merged.dtypes.to_dict()
    return [pa.Table.from_pandas(part, preserve_index=False) for part in frames]


def computed(merged):
    return pa.concat_tables(partitions(merged))


def rows(table):
    return Counter(zip(*table.to_pydict().values(), strict=True))


def expected(left, right, how, keys=("k",)):
    """DuckDB's rows, in the columns of keyseat.join."""
    condition = " AND ".join(f"l.{key} = r.{key}" for key in keys)
    columns = f"l.*, r.* EXCLUDE ({', '.join(keys)})"
    query = {
        "inner": f"SELECT {columns} FROM l JOIN r ON {condition}",
        "left": f"SELECT {columns} FROM l LEFT JOIN r ON {condition}",
        "right": f"SELECT l.* REPLACE ({', '.join(f'r.{key} AS {key}' for key in keys)}), "
        f"r.* EXCLUDE ({', '.join(keys)}) FROM l RIGHT JOIN r ON {condition}",
        "full": f"SELECT l.*, r.* FROM l FULL JOIN r ON {condition}",
        "semi": f"FROM l SEMI JOIN r ON {condition}",
        "anti": f"FROM l ANTI JOIN r ON {condition}",
        "not_in": "FROM l WHERE k NOT IN (SELECT k FROM r)",
        "mark": "SELECT *, k IN (SELECT k FROM r) FROM l",
    }[how]
    with duckdb.connect() as database:
        database.register("l", left)
        database.register("r", right)
        return Counter(database.sql(query).fetchall())


def steps(merged):
    """The first word of the name of each task."""
    return Counter(key[0].split("-")[0] for key in merged.__dask_graph__())
