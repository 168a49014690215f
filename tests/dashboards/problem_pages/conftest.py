import pytest
from django.utils import timezone

from dashboards.findings.diagnosis import Diagnosis
from dashboards.findings.models import Finding, Problem
from dashboards.kit.languages import verbatim
from tests.support.building import ago, suite


@pytest.fixture
def stored(project):
    """Stores a problem with one finding, as gathering would have left it."""
    project.push(ago(1), suite())
    project.sync("--logs", "none")

    def stored(title, *, diagnosis=None, **fields):
        now = timezone.now()
        shared = {
            "repository_id": project.remote.id,
            "key": fields.pop("key", title),
            "kind": fields.pop("kind", "nightly"),
            "subject": fields.pop("subject", title),
            "is_open": fields.pop("is_open", True),
            "changed_at": fields.pop("changed_at", now),
            "cause": title,
            "diagnosis": Diagnosis(title=verbatim(title), **diagnosis or {}),
            "began_at": now,
            "evidence_at": now,
        }
        problem = Problem.objects.create(title=title, **shared, **{"area_path": "/nightly"} | fields)
        Finding.objects.create(problem=problem, path=problem.area_path, **shared)
        return problem

    return stored
