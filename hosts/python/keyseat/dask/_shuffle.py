"""Moving rows between partitions, in stages of ordinary tasks.

Sending from each of m partitions to each of n takes m * n tasks. In stages, each task deals with a
bounded number of others, and the count grows as n log n. The peer-to-peer shuffle of `distributed`
needs fewer still, but it has no public interface, does not run on the local schedulers, and starts
over when a worker is lost.

A lost task is run again while payloads from its first run are in use elsewhere, and its input may
then come in another order. So a row's route depends on its values, and never on its position.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeAlias, TypeVar

from dask.task_spec import List, Task

import keyseat
from keyseat.dask._graph import Graph, Node
from keyseat.dask._payloads import Payload, PayloadList, whole

# The most payloads that a task makes or reads. At 16, a shuffle of 256 partitions has two stages.
FAN_OUT = 16

Items = TypeVar("Items", range, list[Node])
# Makes one table of the payloads that a task reads.
Combine: TypeAlias = Callable[[list[Payload]], keyseat.Table]


class Router(Protocol):
    def split(
        self, table: keyseat.Table, outputs: range, width: int, sender: int
    ) -> list[keyseat.Table]:
        """Rows that belong to `outputs`, as a table for each run of `width` of those."""


def _runs(items: Items, length: int) -> list[Items]:
    return [items[start : start + length] for start in range(0, len(items), length)]


def _root(count: int, degree: int) -> int:
    """The least number whose power reaches `count`."""
    return next(base for base in range(1, count + 1) if base**degree >= count)


def _split(
    router: Router,
    combine: Combine,
    payloads: list[Payload],
    outputs: range,
    width: int,
    sender: int,
) -> PayloadList:
    table = combine(payloads)
    return PayloadList(
        [table] if len(outputs) == 1 else router.split(table, outputs, width, sender)
    )


def shuffle(
    graph: Graph,
    name: str,
    inputs: Sequence[Node],
    router: Router | Node,
    count: int,
    combine: Combine = whole,
) -> list[list[Node]]:
    """The payloads of each of `count` partitions."""
    stages = next(n for n in range(1, 64) if FAN_OUT**n >= max(len(inputs), count))
    fan_in, fan_out = _root(len(inputs), stages), _root(count, stages)
    # For each range of outputs, the bundles of payloads that hold its rows.
    holders: dict[range, list[list[Node]]] = {range(count): [[node] for node in inputs]}
    for stage in range(stages):
        step, sender = f"{name}-{stage}", 0
        narrower: dict[range, list[list[Node]]] = {}
        for outputs, bundles in holders.items():
            width = math.ceil(len(outputs) / fan_out)
            splits = {}
            for bundle in bundles:
                call = graph.call(_split, router, combine, List(*bundle), outputs, width, sender)
                splits[sender] = graph.task(f"partition-{step}", sender, call)
                sender += 1
            for slot, part in enumerate(_runs(outputs, width)):
                payloads = [_pick(graph, step, slot, *split) for split in splits.items()]
                narrower[part] = _runs(payloads, fan_in)
        holders = narrower
    return [bundle for (bundle,) in holders.values()]


def _combined(combine: Combine, payloads: list[Payload]) -> Payload:
    return Payload(combine(payloads))


def tree(graph: Graph, name: str, inputs: Sequence[Task], combine: Combine) -> list[Node]:
    """The payloads of a single partition."""
    nodes: list[Node] = [*graph.tasks(f"{name}-0", inputs)]
    level = 0
    while len(nodes) > FAN_OUT:
        level += 1
        calls = [graph.call(_combined, combine, List(*run)) for run in _runs(nodes, FAN_OUT)]
        nodes = [*graph.tasks(f"{name}-{level}", calls)]
    return nodes


def _pick(graph: Graph, step: str, slot: int, sender: int, split: Any) -> Node:
    # This must run where the split is, or all of it is sent. The scheduler never steals a task
    # named split-stage, and a name for each slot keeps it from treating these as root tasks.
    call = Task(None, operator.getitem, split, slot)
    return graph.task(f"split-stage-{slot}-{step}", sender, call)
