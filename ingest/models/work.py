from django.db import models


class Work(models.Model):
    """Something that is owed. The row is the truth; the broker only wakes workers."""

    kind = models.TextField()
    key = models.TextField()
    repository_id = models.BigIntegerField(null=True)
    priority = models.IntegerField()
    age = models.BigIntegerField(default=0)  # lower is newer, and goes first
    due_at = models.DateTimeField()
    leased_until = models.DateTimeField()
    generation = models.IntegerField(default=0)  # rises when it is owed again, so a worker can tell it was overtaken
    essential = models.BooleanField(default=True)  # `sync` waits for it
    done = models.BooleanField(default=False)  # kept only to let slow work rest before its next turn
    claimed = models.BooleanField(default=False)  # until its worker lets go of it
    tries = models.IntegerField(default=0)  # that have failed in a row
    lapses = models.IntegerField(default=0)  # those among them that killed their worker, or ran out of time
    waits = models.IntegerField(default=0)  # times that its handler has said "not yet"
    set_aside = models.BooleanField(default=False)  # it keeps failing, so nothing waits for it
    error = models.TextField(default="")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["kind", "key"], name="one_work")]
        indexes = [models.Index(fields=["priority", "age"])]


class WorkPart(models.Model):
    """What a piece of work has to look at again: a day, a variant, a series."""

    kind = models.TextField()
    key = models.TextField()
    part = models.TextField()

    class Meta:
        indexes = [models.Index(fields=["kind", "key"])]


class StageActivity(models.Model):
    """When a worker last finished a piece of a stage's work, to within a few seconds."""

    stage = models.TextField(primary_key=True)
    finished_at = models.DateTimeField()


class AppliedSetting(models.Model):
    """A section of the settings, as it was when the work that depends on it was last enqueued."""

    name = models.TextField(primary_key=True)
    fingerprint = models.BigIntegerField()
