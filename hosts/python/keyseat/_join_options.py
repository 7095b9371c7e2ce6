"""The arguments that all joins share."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

from keyseat import _arguments, _native, _pandas
from keyseat._arguments import Flags, Names

On: TypeAlias = Names | Mapping[str, str]


@dataclass(frozen=True)
class JoinOptions:
    left_keys: list[str]
    right_keys: list[str]
    how: str
    nulls_equal: list[bool]
    where: str
    unique: bool
    columns: list[str] | None
    suffix: str

    @classmethod
    def checked(
        cls,
        on: On,
        how: str,
        nulls_equal: Flags,
        where: str | None,
        unique: bool,
        columns: Names | None = None,
        suffix: str = "_right",
    ) -> Self:
        left_keys = _arguments.names("on", on)
        return cls(
            left_keys,
            _arguments.names("on", on.values()) if isinstance(on, Mapping) else left_keys,
            _arguments.text("how", how),
            _arguments.key_flags("nulls_equal", nulls_equal, len(left_keys)),
            "" if where is None else _arguments.text("where", where),
            _arguments.flag("unique", unique),
            None if columns is None else _arguments.names("columns", columns),
            _arguments.text("suffix", suffix),
        )

    def native(self) -> _native.Join:
        return _native.Join(**vars(self))

    @property
    def merged_keys(self) -> set[str]:
        """Those that the result has once, in the left column's place."""
        pairs = zip(self.left_keys, self.right_keys, strict=True)
        return {name for name, other in pairs if name == other and self.how != "full"}

    def all_columns(
        self, left: _native.Table, right: _native.Table, settings: _native.Settings
    ) -> _native.Table:
        """No rows, with every column that the join can return."""
        cursor = _native.scan_table(_native.slice(left, 0, 0), settings)
        cursor.join(replace(self, columns=None).native(), _native.slice(right, 0, 0), settings)
        return cursor.no_rows()

    def labelled(
        self,
        result: _native.Table,
        left: _native.Table,
        right: _native.Table,
        settings: _native.Settings,
    ) -> _native.Table:
        """Gives the result's columns the pandas dtypes of their sides."""
        if not any(_pandas.stored_description(side.signature()) for side in (left, right)):
            return result
        left_out = set(right.signature().names()) if self.how == "mark" else self.merged_keys
        if self.columns is None:
            return _pandas.joined(result, left, right, left_out)
        whole = self.all_columns(left, right, settings)
        return _pandas.relabelled(result, _pandas.joined(whole, left, right, left_out))
