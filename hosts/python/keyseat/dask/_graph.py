"""The task graph of one merge or group-by."""

from collections import UserDict
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from dask.task_spec import Task, TaskRef

from keyseat.dask import _workers
from keyseat.dask._workers import NeededPlugin

# Stands for a value in a task's arguments: the result of another task, or a call made in this one.
Node: TypeAlias = TaskRef | Task


class Graph(UserDict[Any, Any]):
    def __init__(self, token: str, plugins: tuple[NeededPlugin, ...]) -> None:
        super().__init__()
        self._token = token
        self._plugins = plugins

    def call(self, work: Callable[..., Any], *arguments: Any) -> Task:
        """A call that is made inside whichever task uses it, so its result is never sent."""
        return Task(None, _workers.run, self._plugins, work, *arguments)

    def task(self, step: str, number: int, call: Task) -> TaskRef:
        """Turns a call into a separate task."""
        key = (f"{step}-{self._token}", number)
        self[key] = Task(key, call.func, *call.args)
        return TaskRef(key)

    def tasks(self, step: str, calls: Sequence[Task]) -> list[TaskRef]:
        return [self.task(step, number, call) for number, call in enumerate(calls)]
