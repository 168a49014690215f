"""Writing many rows straight into their tables."""

import json
from collections import defaultdict
from typing import Any

from django.db import connection, transaction
from django.db.models import Field, Model

Row = dict[str, Any]


class Writer:
    """Several times quicker than bulk_create."""

    def __init__(self) -> None:
        self.rows: dict[type[Model], list[Row]] = defaultdict(list)

    def add(self, model: type[Model], **values: Any) -> None:
        self.rows[model].append(values)

    @transaction.atomic
    def flush(self) -> None:
        for model, rows in self.rows.items():
            _insert(model, rows)
        self.rows.clear()


def _insert(model: type[Model], rows: list[Row]) -> None:
    fields = [field for field in model._meta.concrete_fields if not field.primary_key or field.attname in rows[0]]
    names = ", ".join(connection.ops.quote_name(field.column) for field in fields)
    table = f"{model._meta.db_table} ({names})"
    columns = [_column(field, rows) for field in fields]
    records = list(zip(*columns, strict=True))

    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            slots = ", ".join(["%s"] * len(fields))
            cursor.executemany(f"INSERT INTO {table} VALUES ({slots})", records)
        else:
            with cursor.copy(f"COPY {table} FROM STDIN") as copy:
                for record in records:
                    copy.write_row(record)


def _column(field: Field, rows: list[Row]) -> list[object]:
    default = field.get_prep_value(field.get_default())  # in its stored form, as the rows give theirs
    values = [row.get(field.attname, default) for row in rows]
    if field.get_internal_type() == "JSONField":
        return [None if value is None else json.dumps(value) for value in values]
    if field.get_internal_type() == "DateTimeField":
        return [connection.ops.adapt_datetimefield_value(value) for value in values]
    return values
