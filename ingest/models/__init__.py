from ingest.models.causes import Comparison, Correction, Sketch
from ingest.models.files import Artifact, FileState, SourceFile
from ingest.models.labels import OneRunLabel
from ingest.models.measurements import Measurement, Series
from ingest.models.repositories import CachedReply, FollowedName, LogMode, PullRequest, Quota, Repository, Workflow
from ingest.models.results import Environment, Failure, Session, Signature, Test, TestFailure, TestSet, Variant
from ingest.models.runs import RED, Attempt, Job, LogState, Run
from ingest.models.work import AppliedSetting, StageActivity, Work, WorkPart

__all__ = [
    "RED",
    "AppliedSetting",
    "Artifact",
    "Attempt",
    "CachedReply",
    "Comparison",
    "Correction",
    "Environment",
    "Failure",
    "FileState",
    "FollowedName",
    "Job",
    "LogMode",
    "LogState",
    "Measurement",
    "OneRunLabel",
    "PullRequest",
    "Quota",
    "Repository",
    "Run",
    "Series",
    "Session",
    "Signature",
    "Sketch",
    "SourceFile",
    "StageActivity",
    "Test",
    "TestFailure",
    "TestSet",
    "Variant",
    "Work",
    "WorkPart",
    "Workflow",
]
