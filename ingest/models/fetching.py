"""What is remembered between requests to GitHub, so that few are needed."""

from typing import NamedTuple

from django.db import models
from msgspec import Struct

from ingest.models.fields import typed_json
from ingest.models.repositories import Repository
from ingest.models.runs import Run


class CachedReply(models.Model):
    """What is kept of an answer from GitHub: its ETag, or content that is asked for only once."""

    id = models.BigIntegerField(primary_key=True)  # a content id of the repository and the question
    repository = models.ForeignKey(Repository, models.CASCADE)
    etag = models.TextField(default="")
    content = models.JSONField(null=True)
    fetched_at = models.DateTimeField()


class Listing(models.Model):
    """A repository's artifacts, or its pull requests. All between the two times are stored, or their page is owed."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    name = models.TextField()
    listed_from = models.DateTimeField()
    listed_until = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "name"], name="one_listing")]


class SeenPage(NamedTuple):
    etag: str
    has_next: bool
    rows: int = 0
    total: int = 0  # rows in the whole listing, as this page says


class SeenJobPages(Struct):
    size: int = 0
    pages: list[SeenPage] = []


class Watch(models.Model):
    """A run whose jobs will be asked for again."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True)
    job_pages: SeenJobPages = typed_json(SeenJobPages, empty=dict)
    looked_at = models.DateTimeField(null=True)
    next_look_at = models.DateTimeField(null=True)  # if the next poll would be too soon
    cost = models.IntegerField(default=0)  # the requests that the last look took from the quota
    run_etag = models.TextField(default="")
    run_asked_at = models.DateTimeField(null=True)
    active_until = models.DateTimeField(null=True)  # if nothing has happened by then, GitHub has forgotten it
    settles_by = models.DateTimeField(null=True)  # it has ended, but some of its jobs do not say so yet


class Quota(models.Model):
    """One row, through which all workers share GitHub's limit."""

    limit = models.IntegerField(null=True)
    remaining = models.IntegerField(null=True)
    resets_at = models.DateTimeField(null=True)
    blocked_until = models.DateTimeField(null=True)
    routine_blocked_until = models.DateTimeField(null=True)
    backfill_blocked_until = models.DateTimeField(null=True)
    refusals = models.IntegerField(default=0)
    noted_at = models.DateTimeField(null=True)
    seconds_a_request = models.FloatField(default=0.3)  # lately, with all workers together

    @classmethod
    def current(cls) -> "Quota":
        return cls.objects.filter(pk=1).first() or cls.objects.get_or_create(pk=1)[0]


class AppToken(models.Model):
    """The token that all processes share. An ETag holds only for the token that got it."""

    id = models.BigIntegerField(primary_key=True)  # a content id of the installation
    sealed = models.TextField()  # encrypted with the App's private key, which is not in the database
    issued_at = models.DateTimeField()
    renew_at = models.DateTimeField()
    permissions = models.JSONField(null=True)  # as GitHub stated them with it, if it did
