"""Who changed what."""

from dataclasses import dataclass
from datetime import datetime

from django.http import HttpRequest
from django.utils.html import format_html, format_html_join
from django.views.decorators.http import require_safe

from ciwatch.administration.pages.frame import settings_page, shown
from ciwatch.models import SettingChange
from dashboards.kit import words
from dashboards.kit.pages import Page
from dashboards.kit.reports import DESCENDING, Column
from dashboards.kit.scope import Scope
from dashboards.kit.tables import Subject, Table, paging


@dataclass(frozen=True)
class ChangeRow:
    id: int
    at: datetime
    author: str
    text: str
    details: list[str]

    @property
    def change(self) -> str:
        return "\n".join([self.text, *self.details])


def _with_details(row: ChangeRow) -> str:
    return format_html("{}{}", row.text, format_html_join("", "<small>{}</small>", zip(row.details)))


COLUMNS = (
    Column("change", "Change", html=_with_details, sortable=False),
    Column("author", "By"),
    Column("at", "When", words.moment, default_order=DESCENDING),
)


@require_safe
@settings_page
def listed(request: HttpRequest, scope: Scope) -> Page:
    asked = paging(request, COLUMNS)
    changes = SettingChange.objects.order_by("-at", "-id")
    rows = [ChangeRow(**fields) for fields in asked.of_query(changes.values())]
    table = Table(request, asked, COLUMNS, rows, changes.count(), "Nothing has been changed yet.").about(
        Subject(has_window=False)
    )
    return shown(scope, "changes", "changes", {"table": table})
