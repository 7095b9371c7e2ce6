"""Streams of batches: a source, then filters, projections and joins."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Set
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

from keyseat import _arguments, _convert, _inputs, _native, _pandas, _scan_sources
from keyseat._arguments import Flags, Names
from keyseat._error import Error
from keyseat._inputs import ArrowData
from keyseat._join_columns import LEFT, RIGHT, JoinColumns
from keyseat._join_options import JoinOptions, On
from keyseat._pandas_files import FrameReader
from keyseat._profile import active_profile
from keyseat._results import Schema, Table
from keyseat._scan_sources import Source

Add = Callable[[_native.ScanCursor], None]
Wanted = Set[str] | None  # the names of the columns that later steps and the sink use; None for all


@dataclass(frozen=True)
class Step:
    # Computes any other input of the step, for a scan with those settings, and returns what adds it
    # to a cursor. Unless the flag is set, that cursor is only checked and explained, and needs no
    # rows. The step's result may lack columns that are not wanted.
    prepare: Callable[[_native.Settings, bool, Wanted], Add]
    needs: Callable[[Wanted], Wanted]  # of its input


@dataclass(frozen=True)
class Keywords:
    """Those that a whole scan runs with. The profile counts where none is active."""

    threads: int | None
    device: str
    plugin: str | None
    memory_limit: int | None
    profile: _native.Profile | None = None

    def settings(self, extensions: str | None = None) -> _native.Settings:
        return _arguments.settings(**vars(self), extensions=extensions)


def _has_order(signature: _native.Signature, among: Container[str] | None = None) -> bool:
    return any(among is None or name in among for name in signature.ordered_columns())


def _named_in(texts: Iterable[str]) -> set[str]:
    return {name for text in texts for name in _arguments.columns_of(text)}


class Scan(_inputs.Deferred):
    """Rows that are computed a batch at a time. Each use starts from the first row.

    `filter`, `project` and `join` each give a Scan, and nothing runs until that is read. Their
    `plugin` is for that step. Their other keywords are for the whole scan, and by default stay.
    """

    __module__ = "keyseat"

    def __init__(self, source: FrameReader | Source, keywords: Keywords) -> None:
        self._given = source
        self._keywords = replace(keywords, profile=active_profile.get())
        self._steps: tuple[Step, ...] = ()
        self._has_join = False
        self._may_add_nulls = False

    @property
    def column_names(self) -> list[str]:
        return self._signature().names()

    @property
    def schema(self) -> Schema:
        return Schema(self._signature())

    def filter(
        self,
        condition: str,
        *,
        threads: int | None = None,
        device: str | None = None,
        plugin: str | None = None,
        memory_limit: int | None = None,
    ) -> "Scan":
        """The rows for which a condition such as "price > 10" is true."""
        text = _arguments.text("the condition", condition)
        scan = self._with(threads, device, memory_limit)
        own = scan._step_settings(plugin)
        step = Step(
            lambda *_: lambda cursor: cursor.filter(text, own),
            lambda wanted: None if wanted is None else wanted | _named_in([text]),
        )
        return scan._then(step, own, _pandas.relabelled)

    def project(
        self,
        columns: Mapping[str, str],
        *,
        threads: int | None = None,
        device: str | None = None,
        plugin: str | None = None,
        memory_limit: int | None = None,
    ) -> "Scan":
        """Just the given columns, as for `keyseat.project`."""
        names, texts = _arguments.projection(columns)
        scan = self._with(threads, device, memory_limit)
        scan._may_add_nulls = True
        own = scan._step_settings(plugin)
        return scan._then(
            Step(
                lambda *_: lambda cursor: cursor.project(names, texts, own),
                lambda _: _named_in(texts),
            ),
            own,
            lambda result, source: _pandas.projected(result, source, texts),
        )

    def join(
        self,
        right: ArrowData,
        on: On,
        how: str = "inner",
        *,
        columns: Names | None = None,
        suffix: str = "_right",
        nulls_equal: Flags = False,
        where: str | None = None,
        unique: bool = False,
        extensions: str | None = None,
        threads: int | None = None,
        device: str | None = None,
        plugin: str | None = None,
        memory_limit: int | None = None,
    ) -> "Scan":
        """As `keyseat.join`, with these rows on the left. The right side is held in memory."""
        options = JoinOptions.checked(on, how, nulls_equal, where, unique, columns, suffix)
        scan = self._with(threads, device, memory_limit)
        return scan._joined(right, options, scan._step_settings(plugin, extensions))

    def read(self) -> Table:
        """All of its rows."""
        return Table(self._read(self._settings))

    def count(self) -> int:
        """The number of its rows. No column is read or copied only to be counted."""
        return self._open(self._settings, wanted=set()).count()

    def explain(self) -> str:
        """A line for the source and for each step."""
        text = self._open(self._settings, has_rows=False).explain()
        return text if self._source.most_rows else text.replace("table", "Arrow stream", 1)

    def __iter__(self) -> Iterator[Table]:
        reader, first = self._plain_reader, 0
        cursor = self._batches()
        while (batch := cursor.next()) is not None:
            yield Table(reader.of_batch(batch, first) if reader else self._labelled(batch))
            first += batch.row_count()

    def __repr__(self) -> str:
        return f"keyseat.Scan\n{self.schema}".replace("\n", "\n  ")

    def __arrow_c_schema__(self) -> object:
        return self._no_rows().signature().export_schema()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        signature, cursor = self._no_rows().signature(), self._batches()
        stream = cursor.export_stream(signature)
        return _convert.as_requested(stream, signature, requested_schema, of_column=False)

    @property
    def _settings(self) -> _native.Settings:
        return self._keywords.settings()

    @property
    def _plain_reader(self) -> FrameReader | None:
        """Set for Parquet files with no steps, whose rows keep pandas' labels."""
        return self._given if isinstance(self._given, FrameReader) and not self._steps else None

    @property
    def _reader(self) -> FrameReader:
        if self._plain_reader is None:
            raise Error("only a Scan of Parquet files, with no further steps, will do here")
        return self._plain_reader

    @cached_property
    def _source(self) -> Source:
        if isinstance(self._given, Source):
            return self._given
        return _scan_sources.of_files(self._given, self._settings)

    @cached_property
    def _result(self) -> _native.Table:
        """No rows, with the columns and the dtypes after all steps."""
        return self._source.no_rows

    def _no_rows(self) -> _native.Table:
        """With the metadata of an export, which is given before any null has been seen."""
        if self._plain_reader:
            return self._plain_reader.no_rows()
        return _pandas.with_exact_integers(self._result, expect_nulls=self._may_add_nulls)

    def _signature(self) -> _native.Signature:
        return (self._plain_reader.native if self._plain_reader else self._result).signature()

    def _labelled(self, rows: _native.Table) -> _native.Table:
        return _pandas.relabelled(rows, self._result)

    def _open(
        self, settings: _native.Settings, has_rows: bool = True, wanted: Wanted = None
    ) -> _native.ScanCursor:
        # The library drops the source's other columns, but is given a join's right side as a table.
        wanted_of_steps = [wanted]
        for step in reversed(self._steps[1:]):
            wanted_of_steps.append(step.needs(wanted_of_steps[-1]) if self._has_join else None)
        source = self._source
        steps = [step.prepare(settings, has_rows, wanted_of_steps.pop()) for step in self._steps]
        is_read = has_rows or source.most_rows is not None  # opening a stream would use it up
        cursor = source.open(settings) if is_read else _native.scan_table(source.no_rows, settings)
        for add in steps:
            add(cursor)
        return cursor

    def _batches(self) -> _native.ScanCursor:
        if reader := self._plain_reader:
            return _native.scan_files(reader.streamed(), self._settings)
        return self._open(self._settings)

    def _read(self, settings: _native.Settings) -> _native.Table:
        if reader := self._plain_reader:
            return reader.read(settings)
        return self._labelled(self._open(settings).read())

    def _with(self, threads: int | None, device: str | None, memory_limit: int | None) -> "Scan":
        old, scan = self._keywords, copy(self)
        scan._keywords = Keywords(
            old.threads if threads is None else threads,
            old.device if device is None else device,
            old.plugin,
            old.memory_limit if memory_limit is None else memory_limit,
            active_profile.get() or old.profile,
        )
        return scan

    def _step_settings(self, plugin: str | None, extensions: str | None = None) -> _native.Settings:
        return replace(self._keywords, plugin=plugin).settings(extensions)

    def _then(
        self,
        step: Step,
        settings: _native.Settings,
        label: Callable[[_native.Table, _native.Table], _native.Table],
    ) -> "Scan":
        """Tries the step on no rows, so that bad arguments are refused now."""
        cursor = _native.scan_table(self._result, settings)
        step.prepare(settings, False, None)(cursor)
        scan = copy(self)
        scan._steps += (step,)
        scan._result = label(cursor.no_rows(), self._result)
        return scan

    def _join_columns(
        self, right: _native.Table, options: JoinOptions, settings: _native.Settings
    ) -> JoinColumns:
        no_rows = _inputs.on_device(_native.slice(right, 0, 0), settings)
        return JoinColumns(options, (self._result, no_rows), settings)

    def _selected(self, names: list[str]) -> "Scan":
        if names == self._result.signature().names():
            return self
        step = Step(
            lambda *_: lambda cursor: _scan_sources.select(cursor, names), lambda _: {*names}
        )
        return self._then(step, self._settings, lambda _, source: _pandas.select(source, names))

    def _joined(self, right: ArrowData, options: JoinOptions, own: _native.Settings) -> "Scan":
        built: Scan | _native.Table
        if isinstance(right, Scan) and not _has_order(right._signature()):
            built, sample = right, right._result
        else:
            built = _inputs.in_place("right", right, own)
            # The type of an ordered dictionary depends on all of its batches.
            sample = built if _has_order(built.signature()) else _native.slice(built, 0, 0)

        columns = self._join_columns(sample, options, own)

        def prepare(settings: _native.Settings, has_rows: bool, wanted: Wanted) -> Add:
            table = built if has_rows else sample
            if isinstance(table, Scan):
                table = table._selected(columns.needed(RIGHT, wanted))
                table = _inputs.in_place("right", table, settings)
            placed = _inputs.on_device(table, settings)
            return lambda cursor: cursor.join(options.native(), placed, own)

        scan = self._then(
            Step(prepare, lambda wanted: {*columns.needed(LEFT, wanted)}),
            own,
            lambda result, left: options.labelled(
                result, left, _inputs.on_device(sample, own), own
            ),
        )
        scan._has_join = True
        scan._may_add_nulls |= options.how in ("left", "right", "full")
        return scan

    def _can_stream(self, columns: Container[str] | None = None) -> bool:
        """Whether a call on these columns, or on all, may run as a step, and give the same result.

        The order of an ordered dictionary depends on all of its batches.
        """
        reader = self._plain_reader
        return not _has_order(self._signature(), columns) and not (
            reader and reader.has_range_column
        )

    def _most_rows(self) -> int | None:
        count = self._source.most_rows
        return None if self._has_join or count is None else count()


def scan(
    data: ArrowData,
    *,
    threads: int | None = None,
    device: str = "cpu",
    plugin: str | None = None,
    memory_limit: int | None = None,
) -> Scan:
    """A Scan of a table, or of any Arrow stream, which is read a batch at a time.

    A stream that has no length, such as a `pyarrow.RecordBatchReader`, can be read only once.
    """
    keywords = Keywords(threads, device, plugin, memory_limit)
    settings = keywords.settings()
    if isinstance(data, Scan):
        return data._with(threads, device, memory_limit)
    return Scan(_scan_sources.of_data(data, settings), keywords)
