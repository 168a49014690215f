"""Counting the rows that the database hands over, which shows a cost without timing it."""

from contextlib import contextmanager
from unittest.mock import patch

from django.db.backends.utils import CursorWrapper


@contextmanager
def rows_loaded():
    rows = []

    def counting(name):
        def fetch(wrapper, *arguments):
            found = getattr(wrapper.cursor, name)(*arguments)
            rows.extend(found)
            return found

        return patch.object(CursorWrapper, name, fetch, create=True)

    with counting("fetchmany"), counting("fetchall"):
        yield rows
