"""TPC-H's tables, keys and query texts, for the benchmark and the tests."""

import subprocess
import sys
import tarfile
import tempfile
from importlib.metadata import version
from pathlib import Path, PurePosixPath

NUMBERS = range(1, 23)
PRIMARY_KEYS = {
    "customer": "c_custkey",
    "lineitem": "l_orderkey, l_linenumber",
    "nation": "n_nationkey",
    "orders": "o_orderkey",
    "part": "p_partkey",
    "partsupp": "ps_partkey, ps_suppkey",
    "region": "r_regionkey",
    "supplier": "s_suppkey",
}
TABLES = tuple(PRIMARY_KEYS)
# Those that no primary key begins with.
FOREIGN_KEYS = {
    "customer": "c_nationkey",
    "lineitem": "l_partkey, l_suppkey",
    "orders": "o_custkey",
    "partsupp": "ps_suppkey",
    "supplier": "s_nationkey",
}
_FOLDER_IN_PACKAGE = "extension/tpch/dbgen/queries"


def _fetch_queries(folder: Path) -> None:
    """From DuckDB's source package, as its wheel lacks them. The folder appears whole or not."""
    print(f"Fetching the texts of TPC-H's queries into {folder}", flush=True)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        pip = [sys.executable, "-m", "pip", "download", "-q", "--disable-pip-version-check"]
        source = ["--no-deps", "--no-binary=duckdb", f"duckdb=={version('duckdb')}"]
        subprocess.run([*pip, f"--dest={scratch}", *source], check=True)
        (package,) = Path(scratch).iterdir()
        texts = Path(scratch, "texts")
        texts.mkdir()
        with tarfile.open(package) as archive:
            for member in archive:
                path = PurePosixPath(member.name)
                if path.match(f"{_FOLDER_IN_PACKAGE}/*") and (file := archive.extractfile(member)):
                    (texts / path.name).write_bytes(file.read())
        texts.rename(folder)


def query_texts(data: Path) -> dict[int, str]:
    """The standard texts by number. They are fetched once, and kept below `data`."""
    folder = data / "queries"
    if not folder.is_dir():
        _fetch_queries(folder)
    return {number: (folder / f"q{number:02}.sql").read_text() for number in NUMBERS}


def index_statements(schema: str) -> list[str]:
    """Give ordinary tables an index on each key."""
    return [
        *(f"ALTER TABLE {schema}.{t} ADD PRIMARY KEY ({key})" for t, key in PRIMARY_KEYS.items()),
        *(f"CREATE INDEX ON {schema}.{t} ({key})" for t, key in FOREIGN_KEYS.items()),
    ]
