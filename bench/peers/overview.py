"""Sums up the tables of docs/benchmarks.md, and has `keyseat bench` draw them as docs/speed.svg.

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
    ("Row hash", "Row hash", ("",)),
    ("Parquet read", "Parquet", ("",)),
    ("Filtered Parquet read", "Filtered reads", ("",)),
    ("Filter and project", "Expressions", ("",)),
    ("Gather", "Gather, partition and sort", ("gather",)),
    ("Partition", "Gather, partition and sort", ("partition",)),
    ("Sort", "Gather, partition and sort", ("sort",)),
    ("Merge on Dask", "A merge on Dask", ("",)),
    ("Join in PostgreSQL", "A join in PostgreSQL", ("",)),
    ("Dense to sparse", "Dense to sparse", ("",)),
)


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


def draw(markdown: str, keyseat_bench: Path) -> str:
    found = list(_table_rows(markdown))
    sides: dict[str, list[object]] = {"the fastest peer": [], "Keyseat": []}
    for label, heading, starts in ROWS:
        rows = [row for under, row in found if under == heading and row["case"].startswith(starts)]
        if not rows:
            raise ValueError(f'no table under "{heading}" has ratios for "{label}"')
        ours = geometric_mean(float(row["Keyseat"].split()[0].replace(",", "")) for row in rows)
        ratio = geometric_mean(float(row["ratio"].rstrip("x")) for row in rows)
        name = f"Geometric means, one thread a process/work:{label}/cases:{len(rows)}"
        for runs, time in zip(sides.values(), (ratio * ours, ours), strict=True):
            runs.append({"name": name, "real_time": time, "time_unit": "ms"})
    with tempfile.TemporaryDirectory() as folder:
        for side, runs in sides.items():
            Path(folder, side).write_text(json.dumps({"benchmarks": runs}))
        command = [str(keyseat_bench.resolve()), "--compare", *sides, "--svg=chart.svg"]
        subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True)
        return Path(folder, "chart.svg").read_text(encoding="utf-8")


if __name__ == "__main__":
    chart = draw((DOCS / "benchmarks.md").read_text(encoding="utf-8"), Path(sys.argv[1]))
    (DOCS / "speed.svg").write_text(chart, encoding="utf-8")
