"""A plan as a lazy Dask DataFrame."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar, Protocol

import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
from dask.dataframe.dask_expr import new_collection
from dask.dataframe.dask_expr._expr import Expr
from dask.task_spec import Task

from keyseat import _arguments
from keyseat.dask import _frames
from keyseat.dask._graph import Graph
from keyseat.dask._sides import FrameSide, Side, Source
from keyseat.dask._workers import NeededPlugin

MOST_PARTITIONS = 100_000


class Plan(Protocol):
    """The client's decisions. The graph also depends on how the frames are partitioned.

    `frames` has an expression for each side that is a DataFrame, and None for any other.
    """

    step: ClassVar[str]  # the name of the result's tasks

    @property
    def plugins(self) -> tuple[NeededPlugin, ...]: ...

    @property
    def schema(self) -> pa.Schema: ...

    def default_count(self, graph: Graph, frames: Sequence[Any]) -> int:
        """The number of partitions. `graph` is thrown away."""

    def calls(self, graph: Graph, frames: Sequence[Any], count: int) -> list[Task]:
        """One for each partition's payload. Adds the tasks that they depend on."""


class _Planned(Expr):  # type: ignore[misc]
    """The frames are further operands, so Dask lowers them only when the result is computed."""

    _parameters = ["plan", "count"]  # noqa: RUF012

    @property
    def _plan(self) -> Plan:
        plan: Plan = self.operand("plan")
        return plan

    @property
    def _sources(self) -> Sequence[Any]:
        frames: Sequence[Any] = self.operands[len(self._parameters) :]
        return frames

    @cached_property
    def _name(self) -> str:
        return f"{self._plan.step}-{self.deterministic_token}"

    @cached_property
    def _meta(self) -> pd.DataFrame:
        schema = self._plan.schema
        return _frames.frame_of(pa.Table.from_batches([], schema), schema)

    def _new_graph(self) -> Graph:
        return Graph(str(self.deterministic_token), self._plan.plugins)

    def _divisions(self) -> tuple[None, ...]:
        count: int | None = self.operand("count")
        return (None,) * ((count or self._plan.default_count(self._new_graph(), self._sources)) + 1)

    def _simplify_down(self) -> Any:
        """Keeps the number of partitions, whatever Dask then does to those of the frames."""
        if self.operand("count") is None:
            return self.substitute_parameters({"count": self.npartitions})
        return None

    def _layer(self) -> dict[Any, Any]:
        plan, graph = self._plan, self._new_graph()
        calls = plan.calls(graph, self._sources, self.npartitions)
        graph.tasks(plan.step, [graph.call(_frames.to_frame, call, plan.schema) for call in calls])
        return dict(graph)


def checked_count(npartitions: int | None) -> int | None:
    if npartitions is None:
        return None
    return _arguments.integer("npartitions", npartitions, 1, MOST_PARTITIONS)


def collection(
    plan: Plan, count: int | None, sources: Sequence[Source], sides: Sequence[Side]
) -> dd.DataFrame:
    frames = [
        side.expression(source) if isinstance(side, FrameSide) else None
        for source, side in zip(sources, sides, strict=True)
    ]
    result: dd.DataFrame = new_collection(_Planned(plan, count, *frames))
    return result
