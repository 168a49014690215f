from django.db import models

from dashboards.notify.message import Item
from ingest.models import Repository
from ingest.models.fields import typed_json


class Alert(models.Model):
    """The outbox: one thing to tell one channel. Those that are due together go as one message."""

    channel = models.TextField()
    repository = models.ForeignKey(Repository, models.CASCADE, null=True)
    key = models.TextField()  # the finding's
    event = models.TextField()  # an Occasion
    item: Item = typed_json(Item)  # as things stood
    created_at = models.DateTimeField()
    sent_at = models.DateTimeField(null=True)
    error = models.TextField(default="")

    class Meta:
        indexes = [models.Index(fields=["channel", "sent_at"])]


class ChannelTest(models.Model):
    """A channel's last test message. With neither a pass nor an error, its address is new and was not tried."""

    channel = models.TextField(primary_key=True)
    fingerprint = models.TextField()  # of its address, so that the test says nothing of another
    at = models.DateTimeField()
    has_passed = models.BooleanField()
    error = models.TextField()


class Introduction(models.Model):
    """A repository whose first summary has been written."""

    repository = models.OneToOneField(Repository, models.CASCADE, primary_key=True)
    reparse_absorbed = models.DateTimeField(null=True)


class Digest(models.Model):
    """One week's email for one audience, as it was written."""

    key = models.TextField(unique=True)  # its week and audience
    repository_ids: list[int] = typed_json(list[int])
    created_at = models.DateTimeField()
    subject = models.TextField()
    html = models.TextField()
    text = models.TextField()


class Letter(models.Model):
    """A digest on its way to one reader."""

    digest = models.ForeignKey(Digest, models.CASCADE, related_name="letters")
    address = models.TextField()
    sent_at = models.DateTimeField(null=True)


class Unsubscribed(models.Model):
    address = models.TextField(primary_key=True)


class Written(models.Model):
    """An issue, comment or status that ciwatch keeps on GitHub."""

    key = models.TextField(primary_key=True)
    repository = models.ForeignKey(Repository, models.CASCADE)
    number = models.BigIntegerField(null=True)  # an issue's number, or a comment's id
    content = models.BigIntegerField(null=True)  # the content id of what was last written
