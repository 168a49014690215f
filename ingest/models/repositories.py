from datetime import datetime

from django.db import models


class LogMode(models.TextChoices):
    ALL = "all"
    FAILED = "failed"
    NONE = "none"


class Repository(models.Model):
    id = models.BigIntegerField(primary_key=True)  # GitHub's, which survives a rename
    full_name = models.TextField()
    html_url = models.TextField(default="")
    default_branch = models.TextField(default="main")
    private = models.BooleanField(default=True)
    in_organisation = models.BooleanField(default=False)
    paused = models.BooleanField(default=False)
    logs = models.TextField(choices=LogMode.choices, default=LogMode.ALL)
    since = models.DateTimeField()  # how far back history is wanted
    added_at = models.DateTimeField()
    reparsed_at = models.DateTimeField(null=True)  # facts from before this time have been read more than once
    # Every run created between these two times is known.
    listed_from = models.DateTimeField(null=True)
    listed_until = models.DateTimeField(null=True)
    poll_owed_at = models.DateTimeField(null=True)
    scan_owed_at = models.DateTimeField(null=True)
    error = models.TextField(default="")
    failing_since = models.DateTimeField(null=True)
    missing_permissions = models.JSONField(default=dict)  # feature: when it was last refused
    read_only = models.JSONField(default=dict, db_default={})  # what speaks against writing: see github/writing.py
    runners = models.JSONField(null=True)  # as the runners API lists them, where the token allows it

    class Meta:
        ordering = ["full_name"]

    @property
    def api_path(self) -> str:
        return f"/repos/{self.full_name}"

    @property
    def owner(self) -> str:
        return self.full_name.partition("/")[0]

    def is_news(self, time: datetime | None) -> bool:
        """Whether something happened while ciwatch was watching, rather than in the history that it pulled."""
        return time is not None and time >= self.added_at

    def is_fresh(self, time: datetime) -> bool:
        """Whether it is news, and not something stored that is only being read again."""
        return self.is_news(time) and (self.reparsed_at is None or time >= self.reparsed_at)


class FollowedName(models.Model):
    """`OWNER/*`, or a name in ciwatch.toml, which is looked up again each hour."""

    name = models.TextField(primary_key=True)  # in lower case
    logs = models.TextField(choices=LogMode.choices, default=LogMode.ALL)
    checked_at = models.DateTimeField()
    problem = models.TextField(default="")  # why not all of the owner's repositories can be seen


class Workflow(models.Model):
    id = models.BigIntegerField(primary_key=True)
    repository = models.ForeignKey(Repository, models.CASCADE)
    name = models.TextField()
    path = models.TextField(default="")
    state = models.TextField(default="active")
    updated_at = models.DateTimeField(null=True)


class PullRequest(models.Model):
    repository = models.ForeignKey(Repository, models.CASCADE)
    number = models.IntegerField()
    title = models.TextField()
    author = models.TextField(default="")
    head_repository_id = models.BigIntegerField(null=True)
    head_branch = models.TextField(default="")
    head_sha = models.TextField(default="")
    base_branch = models.TextField(default="", db_default="")
    created_at = models.DateTimeField()
    closed_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "number"], name="one_pull_request")]
        indexes = [models.Index(fields=["repository", "head_branch"])]
