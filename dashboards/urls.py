from django.urls import path

from dashboards.api import api
from dashboards.benchmarks import compare_page, marking_page
from dashboards.benchmarks import views as benchmarks
from dashboards.bisection import views as bisection
from dashboards.branch import views as branch
from dashboards.failures import views as failures
from dashboards.flaky import views as flaky
from dashboards.home import views as home
from dashboards.nightly import views as nightly
from dashboards.notify import views as notify
from dashboards.problem_pages import list_page, problem_page
from dashboards.problems import by_key
from dashboards.quarantine import views as quarantine
from dashboards.queue import views as queue
from dashboards.queue import waste_page
from dashboards.reruns import views as reruns
from dashboards.runs import correction_pages, job_list, job_page, log_page, run_page, waste_jobs
from dashboards.status import views as status
from dashboards.triage import views as triage
from dashboards.turnaround import views as turnaround
from dashboards.workflows import views as workflows
from dashboards.workflows.advice import split

urlpatterns = [
    # Across the areas
    path("", home.today, name="home"),
    path("search", home.find_anything, name="search"),
    path("status", status.status, name="status"),
    path("definitions", home.definitions, name="definitions"),
    # Problems
    path("problems", list_page.list_problems, name="problems"),
    path("problems/me", list_page.choose_my_names, name="my-names"),
    path("problems/<int:problem_id>", problem_page.show_problem, name="problem"),
    path("mute", by_key.mute, name="mute"),
    # Bisections
    path("problems/<int:problem_id>/bisect", bisection.plan_for_problem, name="bisect-problem"),
    path("bisections", bisection.list_bisections, name="bisections"),
    path("bisections/<int:bisection_id>", bisection.show_bisection, name="bisection"),
    # Workflows
    path("workflows", workflows.list_workflows, name="workflows"),
    path("workflows/<int:workflow_id>", workflows.show_workflow, name="workflow"),
    path("workflows/<int:workflow_id>/jobs/<int:job_id>", workflows.show_job, name="workflow-job"),
    path("workflows/<int:workflow_id>/split", split.show_split, name="split"),
    # Branches
    path("branch", branch.show_branch, name="branch"),
    # Nightlies
    path("nightly", nightly.board, name="nightly"),
    path("nightly/<int:workflow_id>", nightly.schedule, name="schedule"),
    path("nightly/<int:workflow_id>/badge.svg", nightly.badge, name="badge"),
    path("compare", nightly.two_runs, name="compare"),
    # Failures
    path("failures", failures.groups, name="failures"),
    path("failures/<int:signature_id>", failures.group, name="failure"),
    # Pull requests and commits
    path("pulls", triage.pull_requests, name="pulls"),
    path("pulls/turnaround", turnaround.show_turnaround, name="turnaround"),
    path("repos/<owner>/<name>/pull/<int:number>", triage.pull_request, name="pull"),
    path("repos/<owner>/<name>/commit/<sha>", triage.commit, name="commit"),
    # Flaky and slow tests
    path("flaky", flaky.tests, name="flaky"),
    path("flaky/jobs", failures.flaky_jobs, name="flaky-jobs"),
    path("flaky/slow", flaky.slow, name="slow"),
    path("tests/<int:test_id>", flaky.test, name="test"),
    path("flaky/quarantine", quarantine.list_quarantined, name="quarantined"),
    path("tests/<int:test_id>/quarantine", quarantine.move_test, name="move-test"),
    # The queue
    path("queue", queue.waits, name="queue"),
    path("queue/now", queue.live, name="queue-now"),
    path("queue/pool", queue.pool, name="pool"),
    path("queue/fleets", queue.fleets, name="fleets"),
    path("queue/fleets/<int:fleet_id>", queue.fleet, name="fleet"),
    path("queue/waste", waste_page.show_waste, name="waste"),
    path("queue/waste/jobs", waste_jobs.list_waste_jobs, name="waste-jobs"),
    path("queue/runners", queue.runners, name="runners"),
    path("queue/runner", queue.runner, name="runner"),
    # Benchmarks
    path("benchmarks", benchmarks.all_series, name="benchmarks"),
    path("benchmarks/compare", compare_page.compare, name="benchmarks-compare"),
    path("benchmarks/intended", marking_page.mark_or_undo, name="intended"),
    path("benchmarks/<int:series_id>", benchmarks.one_series, name="series"),
    # Runs, jobs and their files
    path("runs/<int:run_id>", run_page.show_run, name="run"),
    path("jobs", job_list.list_jobs, name="jobs"),
    path("jobs/<int:job_id>", job_page.show_job, name="job"),
    path("jobs/<int:job_id>/log", log_page.show_log, name="log"),
    path("jobs/<int:job_id>/fetch-log", log_page.fetch_log, name="fetch-log"),
    path("files/<int:file_id>", log_page.show_file, name="file"),
    # Re-runs
    path("reruns", reruns.show_reruns, name="reruns"),
    path("runs/<int:run_id>/rerun", reruns.rerun, name="rerun"),
    # Corrections
    path("jobs/<int:job_id>/preview-correction", correction_pages.preview, name="preview-correction"),
    path("jobs/<int:job_id>/correct", correction_pages.make, name="correct"),
    path("corrections", correction_pages.list_corrections, name="corrections"),
    path("corrections/<int:correction_id>/undo", correction_pages.undo, name="undo-correction"),
    # Alerts and digests
    path("alerts", notify.alerts, name="alerts"),
    path("digests", notify.digests, name="digests"),
    path("digests/preview", notify.preview, name="digest-preview"),
    path("digests/<int:digest_id>", notify.digest, name="digest"),
    path("unsubscribe/<token>", notify.unsubscribe, name="unsubscribe"),
    # The API
    path("api/v1/", api.urls),
]
