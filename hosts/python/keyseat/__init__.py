"""Parquet scans, joins, grouping and sorting on Arrow data, served by plugins.

Inputs are any objects with the Arrow PyCapsule protocol, and results offer it too. Every call that
does work releases the GIL, stops on Ctrl-C, raises `Error`, and takes these keywords:

- `threads`: how many threads may work, the caller's included. By default, all usable cores.
- `device`: "cpu" or "cuda". Inputs that are elsewhere are copied to it, and results stay on it.
- `plugin`: the name of the only plugin whose kernels may serve the call.
- `memory_limit`: the most bytes that the call may hold at once, its result included, on the
  host and likewise on the GPU.

Calls on keys also take `extensions="storage"`, to treat extension types as their storage.
"""

import importlib as _importlib
import pathlib as _pathlib
import typing as _typing

from keyseat._call import call
from keyseat._copy import concatenate, filter, null_count, scatter
from keyseat._dense import arrays_to_dense, to_dense
from keyseat._error import Error
from keyseat._group import distinct, group_by
from keyseat._join import join, join_count, join_indices
from keyseat._native import version as _version
from keyseat._parquet import parquet_statistics, read_parquet, scan_parquet
from keyseat._partition import detach, partition, partition_by_map, partition_numbers
from keyseat._profile import Profile, ProfileEntry, profile
from keyseat._project import project
from keyseat._registry import Kernel, Plugin, explain, load_plugin, plugins
from keyseat._results import Column, Schema, Table
from keyseat._rows import equal, hash, table, take, upload
from keyseat._scan import Scan, scan
from keyseat._sort import search_sorted, sort_indices, top_k
from keyseat._sparse import SparseTensor, to_sparse

if _typing.TYPE_CHECKING:
    from keyseat import dask as dask
else:

    def __getattr__(name):
        """Dask is optional, and slow to import."""
        if name == "dask":
            return _importlib.import_module("keyseat.dask")
        raise AttributeError(f"module 'keyseat' has no attribute {name!r}")


def get_include() -> str:
    """The folder of Keyseat's C and C++ headers, for a compiler's `-I`.

    A plugin's version script is `keyseat/plugin.map` in it. `keyseat config` prints all the flags.
    """
    return str(_pathlib.Path(__file__).with_name("include").resolve())


__version__: str = _version()

__all__ = [
    "Column",
    "Error",
    "Kernel",
    "Plugin",
    "Profile",
    "ProfileEntry",
    "Scan",
    "Schema",
    "SparseTensor",
    "Table",
    "__version__",
    "arrays_to_dense",
    "call",
    "concatenate",
    "detach",
    "distinct",
    "equal",
    "explain",
    "filter",
    "get_include",
    "group_by",
    "hash",
    "join",
    "join_count",
    "join_indices",
    "load_plugin",
    "null_count",
    "parquet_statistics",
    "partition",
    "partition_by_map",
    "partition_numbers",
    "plugins",
    "profile",
    "project",
    "read_parquet",
    "scan",
    "scan_parquet",
    "scatter",
    "search_sorted",
    "sort_indices",
    "table",
    "take",
    "to_dense",
    "to_sparse",
    "top_k",
    "upload",
]
