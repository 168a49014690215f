from django.db import models

from ingest.models import Repository


class Alert(models.Model):
    """The outbox: one thing to tell one channel. Those that are due together go as one message."""

    channel = models.TextField()
    repository = models.ForeignKey(Repository, models.CASCADE, null=True)
    key = models.TextField()  # the finding's
    event = models.TextField()  # a message.Event
    item = models.JSONField()  # a message.Item, as things stood
    created_at = models.DateTimeField()
    sent_at = models.DateTimeField(null=True)
    error = models.TextField(default="")

    class Meta:
        indexes = [models.Index(fields=["channel", "sent_at"])]


class Introduction(models.Model):
    """A repository whose first summary has been written."""

    repository = models.OneToOneField(Repository, models.CASCADE, primary_key=True)
    reparse_absorbed = models.DateTimeField(null=True)


class Digest(models.Model):
    key = models.TextField(unique=True)  # its week and audience
    repository_ids = models.JSONField()
    created_at = models.DateTimeField()
    subject = models.TextField()
    html = models.TextField()
    text = models.TextField()


class Letter(models.Model):
    digest = models.ForeignKey(Digest, models.CASCADE, related_name="letters")
    address = models.TextField()
    sent_at = models.DateTimeField(null=True)


class Unsubscribed(models.Model):
    address = models.TextField(primary_key=True)


class Written(models.Model):
    """An issue, comment or status that ciwatch keeps on GitHub."""

    key = models.TextField(primary_key=True)
    repository = models.ForeignKey(Repository, models.CASCADE)
    number = models.BigIntegerField(null=True)
    content = models.BigIntegerField(null=True)  # a digest of what was last written
