from django.db import models

from ingest.models import Workflow


class Role(models.TextChoices):
    """The most important first. Only a team's settings give the first and the last."""

    CRITICAL = "critical"
    TESTS = "tests"
    UNKNOWN = "unknown"  # counts as testing, since a test that is taken for a chore would break in silence
    HOUSEKEEPING = "housekeeping"
    IGNORED = "ignored"

    @property
    def may_test(self) -> bool:
        return self not in (Role.HOUSEKEEPING, Role.IGNORED)


class InferredRole(models.Model):
    """What a workflow's latest runs show. The settings are laid over it when it is read."""

    workflow = models.OneToOneField(Workflow, models.CASCADE, primary_key=True, related_name="inferred_role")
    role = models.TextField(choices=Role.choices)
    reason = models.TextField()
