"""The rows and columns of the alerts' and the digests' tables."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from dashboards.kit import marks
from dashboards.kit.reports import DESCENDING, Column, CsvField
from dashboards.kit.scope import link
from dashboards.notify.models import Alert
from dashboards.notify.wording import Occasion

_WHY = {
    Occasion.OPENED: "It began",
    Occasion.CHANGED: "It fails in a new way",
    Occasion.WORSENED: "It reached the default branch or pull requests",
    Occasion.REMINDER: "It is still open after two weeks",
    Occasion.ASSIGNED: "It was assigned, or got a new owner",
    Occasion.RESOLVED: "It ended",
    Occasion.CLOSED: "It ended, and was not seen to recover",
    Occasion.BISECTED: "A bisection of it ended",
    Occasion.SUMMARY: "It was open at the first sync",
    Occasion.DIGEST: "Weekly digest",
}


@dataclass(frozen=True)
class AlertRow:
    id: int
    title: str
    path: str
    repository: str
    event: Occasion
    channel: str
    sent_at: datetime | None
    error: str
    has_channel: bool
    created_at: datetime

    @classmethod
    def of(cls, alert: Alert, channel_ids: Collection[str]) -> "AlertRow":
        return cls(
            id=alert.pk,
            title=alert.item.title,
            path=alert.item.path,
            repository=alert.item.repository,
            event=Occasion(alert.event),
            channel=alert.channel,
            sent_at=alert.sent_at,
            error=alert.error,
            has_channel=alert.channel in channel_ids,
            created_at=alert.created_at,
        )

    @property
    def delivery(self) -> str:
        if self.sent_at:
            return "sent"
        return "waiting" if self.has_channel else "not sent"

    @property
    def hindrance(self) -> str:
        return self.error if self.sent_at or self.has_channel else "Its channel is no longer set up."


@dataclass(frozen=True)
class DigestRow:
    id: int
    subject: str
    readers: int
    sent: int  # letters
    unmailed: list[str]  # addresses
    created_at: datetime

    @property
    def note(self) -> str:
        return f"Not mailed to {', '.join(self.unmailed)}" if self.unmailed else ""


ALERT_COLUMNS = (
    Column(
        "title",
        "Alert",
        link=lambda row: row.path,
        note=lambda row: row.repository,
        sortable=False,
        csv=("repository", CsvField("alert_id", lambda row: row.id)),
    ),
    Column("event", "Why", lambda occasion: _WHY[occasion]),
    Column("channel", "Channel"),
    Column(
        "sent_at",
        "Delivery",
        html=lambda row: marks.badge(row.delivery),
        note=lambda row: row.hindrance,
        csv=("delivery", CsvField("error", lambda row: row.hindrance)),
    ),
    Column("created_at", "When", numeric=True, default_order=DESCENDING),
)

DIGEST_COLUMNS = (
    Column(
        "subject",
        "Digest",
        link=lambda row: link("digest", row.id),
        note=lambda row: row.note,
        csv=(CsvField("digest_id", lambda row: row.id),),
    ),
    Column("sent", "Mailed to", numeric=True, note=lambda row: f"of {row.readers}", csv=("readers", "unmailed")),
    Column("created_at", "Written", numeric=True, default_order=DESCENDING),
)
