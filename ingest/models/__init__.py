from ingest.models.causes import Comparison, Correction, Sketch
from ingest.models.dispatches import Dispatch, KeptOutRun
from ingest.models.fetching import AppToken, CachedReply, Listing, Quota, Watch
from ingest.models.files import Artifact, FileState, SourceFile
from ingest.models.labels import OneRunLabel
from ingest.models.matrices import Matrix, MatrixRun
from ingest.models.measurements import Measurement, Series
from ingest.models.repositories import FollowedName, LogMode, PullRequest, Repository, Workflow
from ingest.models.results import Environment, Failure, Session, Signature, Test, TestFailure, TestSet, Variant
from ingest.models.runs import RED, ArchiveState, Attempt, Job, LogState, Run
from ingest.models.settings import StoredSettings
from ingest.models.training import Launch, TrainingRun, WandbProject
from ingest.models.work import AppliedSetting, StageActivity, Work, WorkPart

__all__ = [
    "RED",
    "AppToken",
    "AppliedSetting",
    "ArchiveState",
    "Artifact",
    "Attempt",
    "CachedReply",
    "Comparison",
    "Correction",
    "Dispatch",
    "Environment",
    "Failure",
    "FileState",
    "FollowedName",
    "Job",
    "KeptOutRun",
    "Launch",
    "Listing",
    "LogMode",
    "LogState",
    "Matrix",
    "MatrixRun",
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
    "StoredSettings",
    "Test",
    "TestFailure",
    "TestSet",
    "TrainingRun",
    "Variant",
    "WandbProject",
    "Watch",
    "Work",
    "WorkPart",
    "Workflow",
]
