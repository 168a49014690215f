from django.db import models

from ingest import names
from ingest.models.causes import Correction
from ingest.models.fields import typed_json
from ingest.models.files import SourceFile
from ingest.models.repositories import Repository, Workflow
from ingest.models.runs import Job, Run
from ingest.parsers.types import Complaint

QUARANTINED = "quarantined"  # the outcome of a TestFailure that quarantine kept from failing its job


class Environment(models.Model):
    """Shared by the jobs that ran on the same software."""

    id = models.BigIntegerField(primary_key=True)  # a content id of the content
    packages = models.JSONField(default=dict)
    packages_digest = models.BigIntegerField(null=True)
    facts = models.JSONField(default=dict)  # python, gpu_model, gpu_count, driver, cuda, image, …


class Signature(models.Model):
    id = models.BigIntegerField(primary_key=True)  # a content id of the category and the text
    category = models.TextField()
    text = models.TextField()
    generic = models.BooleanField()


class Test(models.Model):
    id = models.AutoField(primary_key=True)  # small and dense, so that sets of tests compress
    repository = models.ForeignKey(Repository, models.CASCADE)
    key = models.BigIntegerField(unique=True)  # a content id that its spellings in logs and reports share
    name = models.TextField()
    # The test that this proved to be another spelling of. Its results go there as they are read again.
    merged_into = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")


class Variant(models.Model):
    """Where a test runs. Outcomes are compared within one."""

    id = models.BigIntegerField(primary_key=True)  # a content id of the other fields
    repository = models.ForeignKey(Repository, models.CASCADE)
    workflow = models.ForeignKey(Workflow, models.CASCADE, null=True)
    job = models.TextField()  # as results/legs.py names it
    step = models.TextField(default="")

    def __str__(self) -> str:
        parts = (self.workflow.name if self.workflow else "", names.readable(self.job), self.step)
        return " / ".join(filter(None, parts))


class TestSet(models.Model):
    """The tests that passed in a session, its unexplained xfails or its files. Most sessions share one."""

    id = models.BigIntegerField(primary_key=True)  # a content id of the bitmap
    bitmap = models.BinaryField()


class Session(models.Model):
    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    variant = models.ForeignKey(Variant, models.CASCADE, db_index=False)
    run = models.ForeignKey(Run, models.CASCADE, null=True)
    job = models.ForeignKey(Job, models.CASCADE, null=True, related_name="sessions")
    file = models.ForeignKey(SourceFile, models.CASCADE, null=True)  # null if it was read in the job's log
    position = models.IntegerField(default=0)
    at = models.DateTimeField()
    framework = models.TextField()
    complete = models.BooleanField()
    stopped_early = models.BooleanField(default=False)
    counts = models.JSONField()
    executed = models.IntegerField()
    failed = models.IntegerField()
    unnamed_passes = models.IntegerField()
    line = models.IntegerField(null=True)
    passed = models.ForeignKey(TestSet, models.PROTECT)
    durations = models.BinaryField(default=b"")  # a byte for each passed test, in the set's order
    # Expected failures that may be quarantine's, or the project's own: those that are named, and how many are not.
    unexplained_xfails = models.ForeignKey(TestSet, models.PROTECT, null=True, related_name="xfailed_in")
    unnamed_xfails = models.IntegerField(default=0, db_default=0)
    # The files that it ran, each as its passes.file_key, where the output names them and not the passes.
    files = models.ForeignKey(TestSet, models.PROTECT, null=True, related_name="files_of")

    class Meta:
        indexes = [models.Index(fields=["variant", "at"]), models.Index(fields=["repository", "at"])]


class TestFailure(models.Model):
    """A test that failed, also in quarantine, or that passed only on a retry."""

    session = models.ForeignKey(Session, models.CASCADE, related_name="failures")
    test = models.ForeignKey(Test, models.CASCADE, related_name="failures")
    outcome = models.TextField()  # its final Outcome, or QUARANTINED
    retries = models.IntegerField(default=0)
    position = models.IntegerField()  # how many tests had failed in the session before it
    interrupted = models.BooleanField(default=False)
    signature = models.ForeignKey(Signature, models.PROTECT)
    text = models.TextField()
    line = models.IntegerField(null=True)


class Failure(models.Model):
    """The one cause of a job that failed or was stopped."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True)
    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    signature = models.ForeignKey(Signature, models.PROTECT, db_index=False)
    at = models.DateTimeField()  # when the job was created
    text = models.TextField()
    detail = models.TextField(default="")
    line = models.IntegerField(null=True)
    step = models.TextField(default="")
    test_name = models.TextField(default="")
    evidence = models.JSONField(default=list)  # the numbers of the few lines that explain it, in order
    complaints: list[Complaint] = typed_json(list[Complaint], empty=list)
    certain = models.BooleanField(default=True)  # false if nothing stood out, and those are the step's last lines
    by_rule = models.BooleanField(default=False)  # a user's rule chose it
    correction = models.ForeignKey(Correction, models.SET_NULL, null=True, related_name="failures")

    class Meta:
        indexes = [models.Index(fields=fields) for fields in (["signature", "at"], ["repository", "at"], ["at"])]
