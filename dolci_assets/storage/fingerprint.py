"""Conversion of a stage's config to the JSON value that goes into its cache key."""

from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from functools import cached_property
from typing import Any

import msgspec
from pydantic import BaseModel


class Lazy[Value]:
    """A config value that is computed on first use, because it reads files or the network."""

    def __init__(self, load: Callable[[], Value]) -> None:
        self._load = load

    @cached_property
    def value(self) -> Value:
        return self._load()

    def get_fingerprint(self) -> Value:
        return self.value


def to_fingerprint(value: Any) -> object:
    """Convert data field by field. Any other object must have a `get_fingerprint` method, which
    returns everything that its results depend on.
    """
    match value:
        case None | str() | int() | float():
            return value
        case object(get_fingerprint=get_fingerprint):
            return to_fingerprint(get_fingerprint())
        case BaseModel():
            return to_fingerprint(value.model_dump())
        case msgspec.Struct():
            return to_fingerprint(msgspec.structs.asdict(value))
        case Mapping():
            return {str(key): to_fingerprint(item) for key, item in value.items()}
        case list() | tuple():
            return list(map(to_fingerprint, value))
        case set() | frozenset():
            return to_fingerprint(sorted(value))
        case _ if is_dataclass(value):
            return to_fingerprint(
                {field.name: getattr(value, field.name) for field in fields(value)}
            )
    raise TypeError(f"{type(value).__name__} is not data and has no `get_fingerprint` method.")
