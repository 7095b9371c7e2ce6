"""Checks Python arguments, and converts them for the extension."""

import operator
import os
from collections.abc import Iterable, Mapping
from typing import SupportsIndex, TypeAlias

from keyseat import _native
from keyseat._error import Error
from keyseat._profile import active_profile

Path: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Names: TypeAlias = str | Iterable[str]
Flags: TypeAlias = bool | Iterable[bool]

DEVICES = ("cpu", "cuda")  # in the order of kst_device
_MAX_THREADS = 1024


def text(parameter: str, value: object) -> str:
    if not isinstance(value, str):
        raise Error(f"{parameter} must be a string, not {type(value).__name__}")
    if "\0" in value:
        raise Error(f"{parameter} holds a NUL character: {value!r}")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise Error(f"{parameter} is not valid Unicode: {value!r}") from None
    return value


def condition(parameter: str, value: object) -> str:
    """Empty for None."""
    if isinstance(value, str) and not value:
        raise Error(f"{parameter} is empty; pass None for every row")
    return "" if value is None else text(parameter, value)


def columns_of(condition: str) -> list[str]:
    return _native.columns_of(condition) if condition else []


def quoted(name: str) -> str:
    """An expression that names the column."""
    return '"' + name.replace('"', '""') + '"'


def projection(
    columns: Mapping[str, str], parameter: str = "columns"
) -> tuple[list[str], list[str]]:
    """The names and the expressions."""
    if not isinstance(columns, Mapping):
        raise Error(f"{parameter} must map names to expressions, not be {type(columns).__name__}")
    keys = names(parameter, columns)
    return keys, [text(f"the expression for {name!r}", columns[name]) for name in keys]


def integer(parameter: str, value: SupportsIndex, lowest: int, highest: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise Error(f"{parameter} must be an integer, not {type(value).__name__}")
    number = operator.index(value)
    if not lowest <= number <= highest:
        raise Error(f"{parameter} must be from {lowest} to {highest}, not {number}")
    return number


def flag(parameter: str, value: object) -> bool:
    if value not in (True, False):
        raise Error(f"{parameter} must be True or False, not {value!r}")
    return bool(value)


def choice(parameter: str, value: str, choices: tuple[str, ...]) -> int:
    """The position of `value` among `choices`."""
    if value not in choices:
        raise Error(f"{parameter} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return choices.index(value)


def path(value: Path) -> bytes:
    try:
        encoded = os.fsencode(value)
    except (TypeError, UnicodeEncodeError) as cause:
        raise Error(f"path is not a file name: {cause}") from None
    if b"\0" in encoded:
        raise Error(f"path holds a NUL character: {value!r}")
    return encoded


def names(parameter: str, value: Names) -> list[str]:
    if isinstance(value, str):
        return [text(parameter, value)]
    if not hasattr(value, "__iter__"):
        raise Error(f"{parameter} must be a name or a list of names, not {type(value).__name__}")
    return [text(f"each name in {parameter}", name) for name in value]


def key_flags(parameter: str, value: Flags, n_keys: int) -> list[bool]:
    """One flag for each key, from either one for all or a list."""
    if isinstance(value, str) or not hasattr(value, "__iter__"):
        return [flag(parameter, value)] * n_keys
    flags = [flag(f"each item of {parameter}", item) for item in value]
    if len(flags) != n_keys:
        raise Error(f"{parameter} needs one flag for each key: {n_keys}, not {len(flags)}")
    return flags


def settings(
    threads: int | None = None,
    device: str = "cpu",
    plugin: str | None = None,
    memory_limit: int | None = None,
    extensions: str | None = None,
    profile: _native.Profile | None = None,
) -> _native.Settings:
    """The keywords that every call takes, `extensions` of calls on keys, and the active profile."""
    if extensions is not None:
        choice("extensions", extensions, ("storage",))
    return _native.Settings(
        0 if threads is None else integer("threads", threads, 1, _MAX_THREADS),
        choice("device", device, DEVICES),
        None if plugin is None else text("plugin", plugin),
        None if memory_limit is None else integer("memory_limit", memory_limit, 0, 2**64 - 1),
        active_profile.get() or profile,
        extensions,
    )
