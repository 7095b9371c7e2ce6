"""The aggregation that each task runs: of rows to partial states, and of those to results."""

from dataclasses import dataclass, replace

import pyarrow as pa

import keyseat
from keyseat import _arguments
from keyseat._group import Grouping
from keyseat.dask._payloads import Payload, no_rows, ordered_among, require_order, whole
from keyseat.dask._reading import ParquetPartition


@dataclass(frozen=True)
class Aggregation:
    grouping: Grouping
    schema: pa.Schema  # of the rows
    where: str  # empty for Parquet, whose partitions have the condition
    # The ordered dictionaries that the aggregates take, and those among their states.
    ordered_arguments: tuple[str, ...] = ()
    ordered_states: tuple[str, ...] = ()

    @staticmethod
    def checked(grouping: Grouping, schema: pa.Schema, where: str) -> "Aggregation":
        plain = Aggregation(grouping, schema, where)
        states = plain.of_rows(Payload(no_rows(schema)), partial=True)
        arguments = replace(grouping, by=()).columns()
        return replace(
            plain,
            ordered_arguments=ordered_among(schema, arguments),
            ordered_states=ordered_among(pa.schema(states.table), grouping.names),
        )

    def _of(self, rows: keyseat.Table | keyseat.Scan, partial: bool) -> Payload:
        require_order("an aggregate", rows, self.ordered_arguments)
        if self.where:
            rows = keyseat.scan(rows, threads=1).filter(self.where)
        data = rows if isinstance(rows, keyseat.Scan) else rows._handle
        settings = _arguments.settings(threads=1)
        return Payload(keyseat.Table(self.grouping.run(data, settings, partial=partial)))

    def of_rows(self, rows: Payload | ParquetPartition, partial: bool) -> Payload:
        if isinstance(rows, Payload):
            return self._of(rows.table, partial)
        if self.ordered_arguments or not rows.can_scan:
            return self._of(rows.read().table, partial)
        with rows.scan() as scan:
            return self._of(scan, partial)

    def of_states(self, payloads: list[Payload], partial: bool) -> Payload:
        if partial and len(payloads) == 1:
            return payloads[0]
        states = whole(payloads)
        require_order("an aggregate", states, self.ordered_states)
        settings, merges = _arguments.settings(threads=1), no_rows(self.schema)._handle
        merged = self.grouping.run(states._handle, settings, partial=partial, merges=merges)
        return Payload(keyseat.Table(merged))

    def merged_states(self, payloads: list[Payload]) -> keyseat.Table:
        return self.of_states(payloads, partial=True).table
