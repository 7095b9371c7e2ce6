"""Has `keyseat bench` draw the charts in docs/ from the tables of docs/benchmarks.md.

usage: overview.py KEYSEAT_BENCH
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean

DOCS = Path(__file__).resolve().parents[2] / "docs"

# A row of the chart: its label, the heading of its tables, and what its cases begin with.
ROWS = (
    ("TPC-H queries from Parquet", "TPC-H queries", ("",)),
    (
        "Joins with their columns",
        "Joins with their columns",
        ("lineitem", "small", "medium", "big"),
    ),
    ("Inner joins, one integer", "Inner joins", ("int32 ", "int64 ")),
    ("Inner joins, other keys", "Other keys", ("",)),
    ("Inner joins, all rows match", "Every row matches", ("",)),
    ("Other kinds of join", "Other kinds of join", ("",)),
    ("Group-by", "Group-by", ("",)),
    ("Distinct", "Distinct", ("",)),
    ("Row hash", "Row hash", ("",)),
    ("Parquet read", "Parquet", ("",)),
    ("Filtered Parquet read", "Filtered reads", ("",)),
    ("Filter and project", "Expressions", ("",)),
    ("Gather", "Gather, partition and sort", ("gather",)),
    ("Partition", "Gather, partition and sort", ("partition",)),
    ("Sort", "Gather, partition and sort", ("sort",)),
    ("Merge on Dask", "A merge on Dask", ("",)),
    ("Group-by on Dask", "A group-by on Dask", ("",)),
    ("TPC-H in PostgreSQL", "TPC-H in PostgreSQL", ("",)),
    ("Dense to sparse", "Dense to sparse", ("",)),
)
POSTGRES_HEADING = "TPC-H in PostgreSQL"
POSTGRES_CHARTS = {"postgres-duckdb.svg": "DuckDB", "postgres-indexed.svg": "PostgreSQL, indexed"}


def _table_rows(markdown: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Each case of each table that has a column `ratio`, with the heading above it."""
    heading = ""
    header: list[str] = []
    for line in markdown.splitlines():
        if line.startswith("#"):
            heading = line.lstrip("# ")
        cells = [cell.strip() for cell in line.split("|")[1:-1]] if line.startswith("|") else []
        if not (cells and header):
            header = cells
        elif "ratio" in header and not cells[0].startswith(("-", "**")):
            yield heading, dict(zip(header, cells, strict=True))


def _milliseconds(cell: str) -> float:
    return float(cell.split()[0].strip("()").replace(",", ""))


def _chart(peer: str, times: dict[str, tuple[float, float]], keyseat_bench: Path) -> str:
    """`times` has the peer's milliseconds and Keyseat's, by the name of the case."""
    sides = (peer, "Keyseat")
    with tempfile.TemporaryDirectory() as folder:
        for index, side in enumerate(sides):
            runs = [
                {"name": name, "real_time": pair[index], "time_unit": "ms"}
                for name, pair in times.items()
            ]
            Path(folder, side).write_text(json.dumps({"benchmarks": runs}))
        command = [str(keyseat_bench.resolve()), "--compare", *sides, "--svg=chart.svg"]
        # It exits with 1 if a case is slower.
        subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=False)
        return Path(folder, "chart.svg").read_text(encoding="utf-8")


def draw(markdown: str, keyseat_bench: Path) -> str:
    found = list(_table_rows(markdown))
    times = {}
    for label, heading, starts in ROWS:
        rows = [row for under, row in found if under == heading and row["case"].startswith(starts)]
        if not rows:
            raise ValueError(f'no table under "{heading}" has ratios for "{label}"')
        ours = geometric_mean(_milliseconds(row["Keyseat"]) for row in rows)
        ratio = geometric_mean(float(row["ratio"].rstrip("x")) for row in rows)
        name = f"Geometric means, one thread a process/work:{label}/cases:{len(rows)}"
        times[name] = (ratio * ours, ours)
    return _chart("the fastest peer", times, keyseat_bench)


def draw_postgres(markdown: str, peer: str, keyseat_bench: Path) -> str:
    """Each TPC-H query in PostgreSQL with Keyseat, against one column of their table."""
    times = {
        f"{POSTGRES_HEADING}/query:{row['case'].split()[1]}": (
            _milliseconds(row[peer]),
            _milliseconds(row["Keyseat"]),
        )
        for heading, row in _table_rows(markdown)
        if heading == POSTGRES_HEADING
    }
    if not times:
        raise ValueError(f'no table under "{POSTGRES_HEADING}" has ratios')
    return _chart(peer, times, keyseat_bench)


if __name__ == "__main__":
    page, program = (DOCS / "benchmarks.md").read_text(encoding="utf-8"), Path(sys.argv[1])
    (DOCS / "speed.svg").write_text(draw(page, program), encoding="utf-8")
    for file, column in POSTGRES_CHARTS.items():
        (DOCS / file).write_text(draw_postgres(page, column, program), encoding="utf-8")
