from django.db import models
from msgspec import Struct

from ingest.models import Repository
from ingest.models.fields import typed_json
from ingest.work.keys import Asker


class Subject(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What broke."""

    job_id: int | None = None  # its first failure, or the first job that measured the worse level
    test_id: int | None = None  # if it is that test's error, and not the job's own cause
    series_id: int | None = None


class Inquiry(models.Model):
    """Which of a range's commits broke one thing. It lasts while the analysis that asked keeps asking."""

    id = models.BigIntegerField(primary_key=True)  # a content id of the group, the range and the subject
    repository = models.ForeignKey(Repository, models.CASCADE)
    group = models.TextField(db_index=True)  # as that analysis calls its findings
    asker: Asker = typed_json(Asker)
    subject: Subject = typed_json(Subject)
    before_sha = models.TextField()
    after_sha = models.TextField()
    differences = models.JSONField()  # a RunDifferences, without its commits
    is_open = models.BooleanField()  # it is about an open problem, and so worth requests

    ranking = models.JSONField(null=True)  # a Ranking; null until the first is made
    brief = models.JSONField(null=True)  # the same with only its first suspects, for lists
    # Which later facts bear on it.
    signature_id = models.BigIntegerField(null=True)
    passed_at = models.DateTimeField(null=True)
    failed_at = models.DateTimeField(null=True)
