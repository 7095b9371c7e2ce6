"""Which columns of its sides a join needs. The library is asked, on sides that have no rows."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

from keyseat import _arguments, _native
from keyseat._error import Error
from keyseat._join_options import JoinOptions

LEFT, RIGHT, _MARK = range(3)


class Origin(NamedTuple):
    side: int
    name: str


@dataclass(frozen=True)
class JoinColumns:
    options: JoinOptions
    sides: tuple[_native.Table, ...]
    settings: _native.Settings

    def of_side(self, side: int) -> list[str]:
        return self.sides[side].signature().names()

    def _result_names(self) -> list[str]:
        left, right = self.sides
        return self.options.all_columns(left, right, self.settings).signature().names()

    @cached_property
    def names(self) -> dict[Origin, str]:
        """The result's name for each column that the join can return."""
        origins = [Origin(LEFT, name) for name in self.of_side(LEFT)]
        if self.options.how == "mark":
            origins.append(Origin(_MARK, "mark"))
        elif self.options.how not in ("semi", "anti", "not_in"):
            merged = self.options.merged_keys
            origins += (Origin(RIGHT, name) for name in self.of_side(RIGHT) if name not in merged)
        return dict(zip(origins, self._result_names(), strict=True))

    @cached_property
    def origins(self) -> dict[str, Origin]:
        """The reverse of `names`."""
        return {name: origin for origin, name in self.names.items()}

    def chosen(self, wanted: Collection[str] | None = None) -> Collection[str]:
        """The columns that the join returns. If it does not choose, those that its user wants."""
        if self.options.columns is not None:
            return self.options.columns
        return self.origins if wanted is None else wanted

    def _with(self, side: int, names: list[str]) -> Self:
        sides = list(self.sides)
        sides[side] = sides[side].select(names)
        return replace(self, sides=tuple(sides))

    def _is_tested(self, side: int, name: str) -> bool:
        """Whether `where` names the column, and not only its namesake on the other side."""
        try:
            self._with(
                side, [other for other in self.of_side(side) if other != name]
            )._result_names()
        except Error:
            return True
        return False

    def narrowed(self, side: int, wanted: Collection[Origin]) -> Self:
        """With only this side's keys, tested columns and wanted ones. That may change suffixes."""
        keys = self.options.left_keys if side == LEFT else self.options.right_keys
        kept = {*keys, *(origin.name for origin in wanted if origin.side == side)}
        named = _arguments.columns_of(self.options.where)
        return self._with(
            side,
            [
                name
                for name in self.of_side(side)
                if name in kept or (name in named and self._is_tested(side, name))
            ],
        )

    def needed(self, side: int, wanted: Collection[str] | None = None) -> list[str]:
        """The columns that a side must have, for the chosen ones to keep their names too."""
        chosen = self.chosen(wanted)
        has_repeats = any(len({*own}) < len(own) for own in map(self.of_side, (LEFT, RIGHT)))
        # An error about a name should list all columns.
        if has_repeats or any(name not in self.origins for name in chosen):
            return self.of_side(side)
        kept = []
        for name in chosen:
            kept.append(origin := self.origins[name])
            if name == origin.name + self.options.suffix:
                kept.append(Origin(LEFT, origin.name))
            elif name != origin.name:  # A repeated suffix can depend on any column.
                return self.of_side(side)
        return self.narrowed(side, kept).of_side(side)
