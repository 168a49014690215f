from dashboards.verdicts.final_jobs import final_jobs
from ingest.models import Job, Run
from tests.support.building import ago


def test_a_copy_stands_for_a_pass_whose_own_attempt_is_gone(project):
    failed = [project.job(ago(2), name=name) for name in ("mended second", "mended third")]
    for job in failed:
        job.steps[0].conclusion = "failure"
    run = project.remote.run(project.ci, "push", ago(2), [project.job(ago(2), name="passed"), *failed])
    project.rerun(run, name="mended second")
    project.rerun(run, name="mended third")
    project.sync("--logs", "none")
    Job.objects.filter(attempt=2).delete()

    jobs = final_jobs(Run.objects.all())[run.id]
    assert {job.name: (job.conclusion, job.attempt) for job in jobs} == {
        "passed": ("success", 1),
        "mended second": ("success", 3),
        "mended third": ("success", 3),
    }
