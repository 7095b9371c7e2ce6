"""Merges and group-bys that scale out: Keyseat does the workers' work, and Dask does the rest."""

from importlib.util import find_spec

if _missing := [
    name for name in ("dask", "distributed", "pandas", "pyarrow") if not find_spec(name)
]:
    raise ModuleNotFoundError(
        f"keyseat.dask needs {', '.join(_missing)}; install the extra with "
        "`pip install 'keyseat[dask]'`",
        name=_missing[0],
    )

from keyseat.dask._frames import extension_dtype
from keyseat.dask._group_by import group_by
from keyseat.dask._merge import merge
from keyseat.dask._profile import profile

__all__ = ["extension_dtype", "group_by", "merge", "profile"]
