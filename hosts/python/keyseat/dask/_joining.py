"""The join that each task runs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import pyarrow as pa

import keyseat
from keyseat._arguments import Flags, Names
from keyseat._join_options import JoinOptions, On
from keyseat.dask._payloads import Payload, no_rows, require_order, whole
from keyseat.dask._reading import ParquetPartition, WantedKeys


@dataclass(frozen=True)
class Join:
    """The arguments of `keyseat.join`."""

    on: list[str] | dict[str, str]
    how: str
    where: str | None
    nulls_equal: list[bool]
    columns: list[str] | None
    suffix: str
    # For each side, the ordered dictionaries that `where` names.
    ordered: tuple[tuple[str, ...], ...] = ((), ())

    @staticmethod
    def checked(
        on: On, how: str, where: str | None, nulls_equal: Flags, columns: Names | None, suffix: str
    ) -> "Join":
        given = JoinOptions.checked(on, how, nulls_equal, where, False, columns, suffix)
        keys = dict(on) if isinstance(on, Mapping) else given.left_keys
        return Join(keys, how, given.where or None, given.nulls_equal, given.columns, suffix)

    @property
    def options(self) -> JoinOptions:
        return JoinOptions(
            *self.keys,
            self.how,
            self.nulls_equal,
            self.where or "",
            False,
            self.columns,
            self.suffix,
        )

    @property
    def keys(self) -> tuple[list[str], list[str]]:
        return list(self.on), list(self.on.values() if isinstance(self.on, dict) else self.on)

    # A side whose unmatched rows affect the result cannot be broadcast, since no one task sees all
    # of a row's matches, and its null keys cannot be dropped.
    @property
    def keeps_left(self) -> bool:
        return self.how in ("left", "full", "anti", "not_in", "mark")

    @property
    def keeps_right(self) -> bool:
        return self.how in ("right", "full")

    @property
    def is_null_aware(self) -> bool:
        """Whether a left row's outcome may depend on right rows that have other keys."""
        return self.how in ("not_in", "mark") and not all(self.nulls_equal)

    @property
    def needs_whole_right(self) -> bool:
        """Whether it depends on more of them than one witness row can stand for."""
        return self.is_null_aware and (len(self.on) > 1 or self.where is not None)

    def _of(
        self, left: keyseat.Table | keyseat.Scan, right: keyseat.Table | keyseat.Scan
    ) -> Payload:
        for side, names in zip((left, right), self.ordered, strict=True):
            require_order("`where`", side, names)
        return Payload(
            keyseat.join(
                left,
                right,
                self.on,
                self.how,
                where=self.where,
                nulls_equal=self.nulls_equal,
                columns=self.columns,
                suffix=self.suffix,
                threads=1,
            )
        )

    def run(self, left: list[Payload], right: list[Payload]) -> Payload:
        return self._of(whole(left), whole(right))

    def run_on_no_rows(self, left: pa.Schema, right: pa.Schema) -> keyseat.Table:
        """Checks the arguments, and finds the result's columns."""
        return self._of(no_rows(left), no_rows(right)).table

    def stream(
        self, partitions: list[ParquetPartition], other: list[Payload], is_left: bool
    ) -> Payload:
        """Joins row groups of one side, as they are read, with all of the other side."""
        small = whole(other)
        wanted = self._wanted_keys(small, is_left)

        def joined(own: keyseat.Table | keyseat.Scan) -> Payload:
            return self._of(own, small) if is_left else self._of(small, own)

        together = replace(partitions[0], parts=[part for p in partitions for part in p.parts])
        if not together.can_scan:
            return Payload(whole([joined(part.read(wanted).table) for part in partitions]))
        with together.scan() as scan:
            # Only a left side streams through a join, so a right one first loses its needless rows.
            return joined(scan if is_left or wanted is None else wanted.matches_in(scan))

    def _wanted_keys(self, other: keyseat.Table, is_left: bool) -> WantedKeys | None:
        if self.keeps_left if is_left else self.keeps_right:
            return None
        own_keys, other_keys = self.keys if is_left else self.keys[::-1]
        # A key that is named twice is tested once, which only lets more rows through.
        on = dict(zip(own_keys, other_keys, strict=True))
        nulls_equal = dict(zip(own_keys, self.nulls_equal, strict=True))
        return WantedKeys(other, on, list(nulls_equal.values()))
