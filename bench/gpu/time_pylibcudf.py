"""Times pylibcudf on gpu_bench's joins and group-bys, with the same data, into the same CSV.

usage: time_pylibcudf.py KEYSEAT_CSV

pylibcudf has no join for distinct keys, so those cases get its ordinary one.
"""

import csv
import statistics
import sys
import time
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

Words = npt.NDArray[np.uint64]

ROUNDS = 9
MOST_MILLISECONDS = 1000  # for the rounds of one case
SUMMED = {"int64": pa.int64(), "float64": pa.float64(), "decimal128": pa.decimal128(30, 2)}
ODD = np.uint64(0x9E3779B97F4A7C15)
FUNCTIONS = {
    "inner": "inner_join",
    "left": "left_join",
    "full": "full_join",
    "mixed inner": "mixed_inner_join",
    "mixed left": "mixed_left_join",
    "mixed full": "mixed_full_join",
    "mixed semi": "mixed_left_semi_join",
    "mixed anti": "mixed_left_anti_join",
    "distinct inner": "inner_join",
    "distinct left": "left_join",
}


@lru_cache(maxsize=8)
def draw(sequence: int, n: int) -> Words:
    """As Draw in grid.h."""
    x = np.arange(n, dtype=np.uint64) + np.uint64(sequence << 40) + ODD
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    mixed: Words = x ^ (x >> np.uint64(31))
    return mixed


def _keys(ids: Words, style: str, side: int) -> pa.Table:
    words = ids * ODD if "scrambled" in style else ids
    nulls = draw(4 + side, len(ids)) % 4 != 0 if "nulls" in style else None
    return pa.table({"key": pa.array(words.astype(style.split()[0]), mask=nulls)})


def left_keys(style: str, n_left: int, n_right: int) -> pa.Table:
    words = draw(2, n_left)
    above = n_right + words % (2**31 - 1 - n_right)
    return _keys(np.where(draw(1, n_left) % 10 < 3, words % n_right, above), style, 0)


def right_keys(style: str, n_right: int, distinct: bool) -> pa.Table:
    words = draw(3, n_right)
    return _keys(np.argsort(words).astype(np.uint64) if distinct else words % n_right, style, 1)


def summed_rows(type_name: str, n_rows: int, n_keys: int) -> pa.Table:
    """As SummedTable in grid.h."""
    keys = (draw(6, n_rows) % n_keys * ODD).astype(np.int32)
    values = pa.array((draw(7, n_rows) % 1000).astype(np.int64) - 300)
    return pa.table({"key": keys, "x": values.cast(SUMMED[type_name])})


def _report(case: list[str], n_rows: int, run: Callable[[], Any], wait: Callable[[], None]) -> None:
    label = ",".join(case[:5])
    if n_rows != int(case[4]):
        sys.exit(f"pylibcudf gives {n_rows} rows for {label}")
    times: list[float] = []
    while len(times) < ROUNDS and sum(times) < MOST_MILLISECONDS:
        start = time.perf_counter()
        run()
        wait()
        times.append((time.perf_counter() - start) * 1e3)
    print(f"{label},{statistics.median(times):.4f},", flush=True)


def main() -> int:
    import pylibcudf as plc
    import rmm
    from rmm.pylibrmm.stream import DEFAULT_STREAM

    rmm.reinitialize(pool_allocator=True)  # Keyseat has a pool too.

    @lru_cache(maxsize=3)
    def uploaded(make: Callable[..., pa.Table], *arguments: str | int) -> Any:
        return plc.Table.from_arrow(make(*arguments))

    sides = plc.expressions.TableReference
    copies = [plc.expressions.ColumnReference(0, side) for side in (sides.LEFT, sides.RIGHT)]
    equal = plc.expressions.Operation(plc.expressions.ASTOperator.EQUAL, *copies)
    with open(sys.argv[1]) as lines:
        cases = list(csv.reader(lines))
    for case in (case for case in cases if case[0] in FUNCTIONS):
        name, style, n_left, n_right = case[:4]
        left = uploaded(left_keys, style, int(n_left), int(n_right))
        right = uploaded(right_keys, style, int(n_right), "distinct" in name)
        inputs = (left, right, left, right, equal) if "mixed" in name else (left, right)
        run = partial(getattr(plc.join, FUNCTIONS[name]), *inputs, plc.types.NullEquality.UNEQUAL)
        result = run()
        n_pairs = (result[0] if isinstance(result, tuple) else result).size()
        _report(case, n_pairs, run, DEFAULT_STREAM.synchronize)

    def add_up(keys: Any, values: Any) -> Any:
        request = plc.groupby.GroupByRequest(values, [plc.aggregation.sum()])
        return plc.groupby.GroupBy(plc.Table([keys])).aggregate([request])

    for case in (case for case in cases if case[0] == "group"):
        run = partial(add_up, *uploaded(summed_rows, case[1], int(case[2]), int(case[3])).columns())
        _report(case, run()[0].num_rows(), run, DEFAULT_STREAM.synchronize)
    return 0


if __name__ == "__main__":
    sys.exit(main())
