"""Stored JSON with named fields."""

from typing import Any

import msgspec
from django.db import models


class TypedJSONField(models.JSONField):
    """A JSON column that reads and writes as `shape`, which is any type that msgspec knows.

    A NamedTuple is stored as an array, and a Struct or a dataclass as an object. A new field needs a default, so that
    rows written before it still open.
    """

    def __init__(self, shape: Any, empty: type[list[Any]] | type[dict[str, Any]] | None) -> None:
        self.shape = shape
        self.empty = empty
        if empty is None:
            super().__init__()
        else:
            super().__init__(default=lambda: self.to_python(empty()))

    def clone(self) -> models.JSONField:  # type: ignore[override]
        """Migrations see a plain JSON column, so they do not depend on today's shape."""
        return models.JSONField(default=self.empty or models.NOT_PROVIDED)

    def to_python(self, value: Any) -> Any:
        return msgspec.convert(value, self.shape)

    def from_db_value(self, value: Any, expression: Any, connection: Any) -> Any:
        plain = super().from_db_value(value, expression, connection)
        return None if plain is None else self.to_python(plain)

    def get_prep_value(self, value: Any) -> Any:
        return super().get_prep_value(msgspec.to_builtins(value))

    def value_to_string(self, obj: models.Model) -> Any:
        return msgspec.to_builtins(self.value_from_object(obj))


def typed_json(shape: Any, *, empty: type[list[Any]] | type[dict[str, Any]] | None = None) -> Any:
    """Declares a TypedJSONField, and lets the model's annotation give the attribute its type.

    Without `empty`, the column has no default.
    """
    return TypedJSONField(shape, empty)
