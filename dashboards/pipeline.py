"""What leads to what, from new facts to analyses, findings and announcements. It carries on from ingest/pipeline.py."""

from dashboards import follow_ups, kinds
from dashboards.benchmarks import analysis as benchmarks
from dashboards.benchmarks import follow_ups as benchmark_follow_ups
from dashboards.benchmarks.stopped import analysis as stopped
from dashboards.bisection import course, leftovers
from dashboards.bisection import follow_ups as bisection_follow_ups
from dashboards.bisection.stored_secrets import redact_bisections
from dashboards.branch import analysis as branch
from dashboards.branch import follow_ups as branch_follow_ups
from dashboards.events import (
    AlertsAdded,
    AllowedFailuresChanged,
    Announced,
    DigestWritten,
    FindingsChanged,
    FleetsReplayed,
    IntentionsChanged,
    JobDaysChanged,
    MachinesStudied,
    ProblemsChanged,
    QuarantineChanged,
    RolesChanged,
    RunnerDaysChanged,
    SeriesJudged,
    TestsJudged,
    TrainingJudged,
)
from dashboards.failures import analysis as failures
from dashboards.flaky import analysis as flaky
from dashboards.flaky.quarantine import keeper, stays
from dashboards.nightly import analysis as nightly
from dashboards.nightly import follow_ups as schedules
from dashboards.notify import announce, digest, mending, outbox, stored_secrets, sync_trouble, write_back
from dashboards.notify import follow_ups as telling
from dashboards.notify.letters import send_letter
from dashboards.problems import gathering
from dashboards.queue import analysis as queue
from dashboards.queue import follow_ups as queue_follow_ups
from dashboards.reruns import automatic, look_back, policy, watching
from dashboards.reruns import follow_ups as reruns
from dashboards.roles import analysis as roles
from dashboards.suspects import analysis as suspects
from dashboards.suspects import follow_ups as suspect_follow_ups
from dashboards.training import analysis as training
from dashboards.training import follow_ups as training_follow_ups
from dashboards.triage import all_red
from dashboards.triage import findings as triage
from dashboards.turnaround import analysis as turnaround
from dashboards.turnaround import follow_ups as pushes
from dashboards.workflows import analysis as workflows
from dashboards.workflows import follow_ups as workflow_follow_ups
from dashboards.workflows.advice import analysis as advice
from dashboards.workflows.advice import follow_ups as advice_follow_ups
from ingest import events
from ingest.work.events import WorkSetAside
from ingest.work.kinds import ASK_GITHUB
from ingest.work.wiring import Handler, Pipeline, Route

PIPELINE = Pipeline(
    handlers=[
        # Bisect, when a person asks
        Handler(kinds.BISECT, course.advance),  # AlertsAdded
        Handler(kinds.REMOVE_LEFTOVER, leftovers.remove_leftover),
        Handler(kinds.REDACT_BISECTIONS, redact_bisections),
        # Analyse
        Handler(kinds.ROLL_UP_QUEUE, queue.roll_up_days),  # RunnerDaysChanged
        Handler(kinds.ROLL_UP_FAILURES, failures.roll_up_days),
        Handler(kinds.STUDY_MACHINES, queue.study_machines),  # FindingsChanged, SessionsChanged, MachinesStudied
        Handler(kinds.REPLAY_FLEETS, queue.replay_fleets),  # FleetsReplayed
        Handler(kinds.WATCH_POOLS, queue.watch_pools),  # FindingsChanged
        Handler(kinds.ROLL_UP_WORKFLOW, workflows.roll_up_days),  # JobDaysChanged
        Handler(kinds.STUDY_JOBS, workflows.study_jobs),
        Handler(kinds.ADVISE, advice.advise),
        Handler(kinds.INFER_ROLE, roles.infer_role),  # RolesChanged
        Handler(kinds.JUDGE_SCHEDULE, nightly.judge_schedule),  # FindingsChanged
        Handler(kinds.LOOK_FOR_RESULTS, nightly.look_for_results),
        Handler(kinds.JUDGE_TESTS, flaky.judge_tests),  # FindingsChanged, TestsJudged
        Handler(kinds.CARRY_QUARANTINE, stays.carry_over),  # QuarantineChanged
        Handler(kinds.KEEP_QUARANTINE, keeper.keep_quarantine),  # QuarantineChanged
        Handler(kinds.RESUME_QUARANTINE, keeper.resume),  # QuarantineChanged
        Handler(kinds.JUDGE_TRAINING, training.judge_training),  # TrainingJudged
        Handler(kinds.JUDGE_SERIES, benchmarks.analyse_series),  # FindingsChanged, SeriesJudged
        Handler(kinds.WATCH_SERIES, stopped.watch_series),  # FindingsChanged, SeriesChanged
        Handler(kinds.WATCH_PULL_REQUESTS, triage.watch_pull_requests),  # FindingsChanged
        Handler(kinds.WATCH_FOR_ALL_RED, all_red.watch_for_all_red),  # FindingsChanged
        Handler(kinds.TIME_PUSHES, turnaround.time_pushes),  # AllowedFailuresChanged
        Handler(kinds.JUDGE_BRANCHES, branch.judge_branches),  # FindingsChanged
        Handler(kinds.RANK_SUSPECTS, suspects.rank_suspects),  # QuestionAnswered
        Handler(kinds.FETCH_SUSPECTS, suspects.fetch_for_suspects),
        Handler(kinds.GATHER_PROBLEMS, gathering.gather),  # ProblemsChanged
        Handler(kinds.REDACT_MESSAGES, stored_secrets.redact_messages),
        Handler(kinds.SWITCH_RERUNS, policy.note_switches),
        Handler(kinds.NOTE_FAILED_RUNS, look_back.note_facts),
        Handler(kinds.LOOK_BACK, look_back.look_back),
        # Notify
        Handler(kinds.DECIDE_RERUN, automatic.decide),  # RunStored
        Handler(kinds.FOLLOW_RERUN, watching.follow_reruns),  # RunStored
        Handler(kinds.ANNOUNCE, announce.announce),  # AlertsAdded, Announced
        Handler(kinds.DELIVER, outbox.deliver),
        Handler(kinds.FORGET_REMOVED, mending.forget_removed),
        Handler(kinds.WRITE_DIGEST, digest.write_weekly),  # AlertsAdded, DigestWritten
        Handler(kinds.SEND_LETTER, send_letter),
        Handler(kinds.KEEP_ISSUE, write_back.keep_issue),
        Handler(kinds.KEEP_COMMENT, write_back.keep_comment),
    ],
    routes=[
        # Time passes.
        Route(events.Polled, kinds.JUDGE_SCHEDULE, schedules.schedules_that_were_due),
        Route(events.Polled, kinds.LOOK_FOR_RESULTS, follow_ups.polled_repository),
        Route(events.Polled, kinds.INFER_ROLE, follow_ups.workflows_without_role),
        Route(events.Polled, kinds.KEEP_QUARANTINE, follow_ups.quarantine_with_duties),  # stays expire
        Route(events.Polled, kinds.WATCH_POOLS, follow_ups.polled_repository),
        Route(events.Polled, kinds.WATCH_PULL_REQUESTS, follow_ups.repository_with_outbreak),
        Route(events.Polled, kinds.WATCH_FOR_ALL_RED, follow_ups.repository_long_all_red),
        Route(events.Polled, kinds.GATHER_PROBLEMS, follow_ups.repository_with_problems),  # harm grows
        Route(events.Polled, kinds.ANNOUNCE, follow_ups.everything),  # mutes end, and reminders fall due
        Route(events.Polled, kinds.WRITE_DIGEST, telling.week_without_digest),
        Route(events.Polled, kinds.ADVISE, advice_follow_ups.workflows_with_old_advice),
        # Runs and jobs arrive.
        Route(events.HistoryChanged, kinds.JUDGE_SCHEDULE, schedules.schedules_of_repository),
        Route(events.HistoryChanged, kinds.WATCH_FOR_ALL_RED, follow_ups.repository_of_event),
        Route(events.WorkflowChanged, kinds.INFER_ROLE, schedules.changed_workflow),
        Route(events.WorkflowChanged, kinds.JUDGE_SCHEDULE, schedules.changed_workflow),
        Route(events.RunStored, ASK_GITHUB, schedules.file_of_new_night),
        Route(events.RunStored, kinds.JUDGE_SCHEDULE, schedules.schedule_that_started_run),
        Route(events.RunStored, kinds.JUDGE_TESTS, follow_ups.variants_that_failed_before_rerun),
        Route(events.RunStored, kinds.ROLL_UP_WORKFLOW, workflow_follow_ups.day_of_run),
        Route(events.JobsStored, kinds.ROLL_UP_QUEUE, follow_ups.days_of_jobs),
        Route(events.JobsStored, kinds.ROLL_UP_FAILURES, follow_ups.days_of_jobs),
        Route(events.JobsStored, kinds.ROLL_UP_WORKFLOW, workflow_follow_ups.day_of_finished_run),
        Route(events.JobsStored, kinds.WATCH_POOLS, follow_ups.repository_of_run),
        Route(events.JobsStored, kinds.JUDGE_SCHEDULE, schedules.schedule_of_run),
        Route(events.JobsStored, kinds.KEEP_COMMENT, telling.pull_request_of_run),
        Route(events.PoolsChanged, kinds.ROLL_UP_QUEUE, follow_ups.days_of_moved_jobs),
        Route(events.PoolsChanged, kinds.WATCH_POOLS, follow_ups.repository_of_moved_jobs),
        Route(events.LegsChanged, kinds.ROLL_UP_QUEUE, follow_ups.days_of_moved_jobs),
        Route(events.LegsChanged, kinds.ROLL_UP_FAILURES, follow_ups.days_of_moved_jobs),
        Route(events.LegsChanged, kinds.ROLL_UP_WORKFLOW, workflow_follow_ups.days_with_new_legs),
        Route(events.LegsChanged, kinds.JUDGE_SCHEDULE, schedules.schedule_with_new_legs),
        Route(events.RunFinished, kinds.INFER_ROLE, follow_ups.workflow_of_finished_run),
        Route(events.RunFinished, kinds.ROLL_UP_WORKFLOW, workflow_follow_ups.day_of_run),
        Route(events.RunFinished, kinds.JUDGE_SCHEDULE, schedules.schedule_of_run),
        Route(events.RunFinished, kinds.LOOK_FOR_RESULTS, follow_ups.run_started_by_comment),
        Route(events.RunFinished, kinds.WATCH_FOR_ALL_RED, follow_ups.repository_of_pull_request_run),
        Route(events.RunFinished, kinds.KEEP_COMMENT, telling.pull_request_of_run),
        # Logs and files are read.
        Route(events.JobRead, kinds.ADVISE, advice_follow_ups.workflow_of_green_job),
        Route(events.JobRead, kinds.ROLL_UP_QUEUE, follow_ups.day_of_job),
        Route(events.JobRead, kinds.ROLL_UP_FAILURES, follow_ups.day_of_job),
        Route(events.JobRead, kinds.ROLL_UP_WORKFLOW, workflow_follow_ups.day_of_red_job),
        Route(events.JobRead, kinds.INFER_ROLE, follow_ups.workflow_of_finished_run),
        Route(events.JobRead, kinds.JUDGE_SCHEDULE, schedules.schedule_of_run),
        Route(events.JobRead, kinds.JUDGE_SCHEDULE, schedules.nightlies_that_broke_nearby),
        Route(events.JobRead, kinds.LOOK_FOR_RESULTS, follow_ups.run_started_by_comment),
        Route(events.JobRead, kinds.WATCH_PULL_REQUESTS, follow_ups.job_that_may_show_outbreak),
        Route(events.JobRead, kinds.WATCH_FOR_ALL_RED, follow_ups.repository_of_red_pull_request_job),
        Route(events.JobRead, kinds.KEEP_COMMENT, telling.pull_request_of_run),
        Route(events.JobRead, kinds.KEEP_COMMENT, telling.comments_that_it_may_outdate),
        Route(events.LooseFileRead, kinds.INFER_ROLE, follow_ups.workflow_of_finished_run),
        Route(events.LooseFileRead, kinds.JUDGE_SCHEDULE, schedules.schedule_of_run),
        Route(events.LooseFileRead, kinds.KEEP_COMMENT, telling.pull_request_of_file),
        Route(events.SessionsChanged, kinds.JUDGE_TESTS, follow_ups.changed_variants),
        Route(events.TestsMerged, kinds.CARRY_QUARANTINE, follow_ups.merged_tests),
        Route(events.SeriesChanged, kinds.JUDGE_SERIES, follow_ups.changed_series),
        # A series may have stopped reporting.
        Route(SeriesJudged, kinds.WATCH_SERIES, benchmark_follow_ups.workflows_of_series),
        Route(events.RunFinished, kinds.WATCH_SERIES, benchmark_follow_ups.workflow_that_measures),
        Route(events.JobRead, kinds.WATCH_SERIES, benchmark_follow_ups.workflow_that_measures),
        Route(events.RunFilesStored, kinds.WATCH_SERIES, benchmark_follow_ups.workflow_with_new_files),
        Route(events.Polled, kinds.WATCH_SERIES, benchmark_follow_ups.workflows_with_stops),
        # Pushes to pull requests are timed.
        Route(events.RunStored, kinds.TIME_PUSHES, pushes.days_of_run),
        Route(events.JobsStored, kinds.TIME_PUSHES, pushes.days_of_run),
        Route(events.RunFinished, kinds.TIME_PUSHES, pushes.days_of_run),
        Route(events.JobRead, kinds.TIME_PUSHES, pushes.days_of_red_job),
        Route(events.SettingsChanged, kinds.TIME_PUSHES, pushes.days_under_new_settings),
        Route(RolesChanged, kinds.TIME_PUSHES, pushes.days_under_new_roles),
        Route(AllowedFailuresChanged, kinds.TIME_PUSHES, pushes.days_after_allowed_failure),
        # What an analysis was waiting for has come, or will not.
        Route(events.QuestionAnswered, kinds.JUDGE_SCHEDULE, schedules.schedule_that_asked),
        Route(events.QuestionAnswered, kinds.JUDGE_TESTS, follow_ups.variant_that_asked),
        Route(events.QuestionAnswered, kinds.JUDGE_SERIES, follow_ups.series_that_asked),
        Route(events.CodeownersFetched, kinds.GATHER_PROBLEMS, follow_ups.repository_with_new_owners),
        Route(WorkSetAside, kinds.JUDGE_SCHEDULE, schedules.schedules_that_may_be_waiting),
        # The branches follow their runs, their workflows, and what else may explain a break.
        Route(events.Polled, kinds.JUDGE_BRANCHES, branch_follow_ups.repository_not_filled),
        Route(events.HistoryChanged, kinds.JUDGE_BRANCHES, branch_follow_ups.pruned_repository),
        Route(events.RunStored, kinds.JUDGE_BRANCHES, branch_follow_ups.run_of_branch),
        Route(events.JobsStored, kinds.JUDGE_BRANCHES, branch_follow_ups.run_of_branch),
        Route(events.RunFinished, kinds.JUDGE_BRANCHES, branch_follow_ups.run_of_branch),
        Route(events.JobRead, kinds.JUDGE_BRANCHES, branch_follow_ups.run_of_branch),
        Route(events.QuestionAnswered, kinds.JUDGE_BRANCHES, branch_follow_ups.repository_that_asked),
        Route(events.WorkflowChanged, kinds.JUDGE_BRANCHES, branch_follow_ups.repository_of_workflow),
        Route(events.SettingsChanged, kinds.JUDGE_BRANCHES, follow_ups.every_repository),
        Route(RolesChanged, kinds.JUDGE_BRANCHES, follow_ups.repository_of_event),
        Route(TestsJudged, kinds.JUDGE_BRANCHES, branch_follow_ups.repository_if_red),
        Route(FindingsChanged, kinds.JUDGE_BRANCHES, branch_follow_ups.repository_if_red),
        # Failed runs are re-run, or would have been.
        Route(events.SettingsChanged, kinds.SWITCH_RERUNS, reruns.switches_under_new_settings),
        Route(events.Polled, kinds.SWITCH_RERUNS, reruns.switch_that_is_behind),
        Route(events.RunFinished, kinds.DECIDE_RERUN, reruns.run_that_just_failed),
        Route(events.JobRead, kinds.DECIDE_RERUN, reruns.run_that_waits_for_job),
        Route(events.Polled, kinds.DECIDE_RERUN, reruns.undecided_runs),
        Route(events.RunFinished, kinds.FOLLOW_RERUN, reruns.run_that_was_asked_for),
        Route(events.Polled, kinds.FOLLOW_RERUN, reruns.unsettled_reruns),
        Route(events.Polled, kinds.NOTE_FAILED_RUNS, reruns.repository_not_looked_at),
        Route(events.RunStored, kinds.NOTE_FAILED_RUNS, reruns.fact_of_new_run),
        Route(events.RunFinished, kinds.NOTE_FAILED_RUNS, reruns.fact_of_finished_run),
        Route(events.JobFinished, kinds.NOTE_FAILED_RUNS, reruns.fact_of_job),
        Route(events.JobRead, kinds.NOTE_FAILED_RUNS, reruns.fact_of_job),
        Route(events.LooseFileRead, kinds.NOTE_FAILED_RUNS, reruns.fact_of_file),
        Route(events.SettingsChanged, kinds.NOTE_FAILED_RUNS, reruns.all_under_new_settings),
        Route(RolesChanged, kinds.NOTE_FAILED_RUNS, reruns.all_under_new_roles),
        # Late facts bear on the suspects of a break.
        Route(events.JobsStored, kinds.RANK_SUSPECTS, suspect_follow_ups.run_that_may_tell),
        Route(events.JobRead, kinds.RANK_SUSPECTS, suspect_follow_ups.run_that_may_tell),
        Route(events.HistoryChanged, kinds.RANK_SUSPECTS, suspect_follow_ups.every_inquiry),
        Route(events.PermissionGranted, kinds.RANK_SUSPECTS, suspect_follow_ups.every_inquiry),
        Route(events.TextsRedacted, kinds.RANK_SUSPECTS, suspect_follow_ups.every_inquiry),
        # Training runs come from Weights & Biases.
        Route(events.TrainingLaunched, kinds.JUDGE_TRAINING, training_follow_ups.pull_request_of_job),
        Route(events.TrainingChanged, kinds.JUDGE_TRAINING, training_follow_ups.changed_pull_requests),
        Route(events.QuestionAnswered, kinds.JUDGE_TRAINING, training_follow_ups.pull_request_that_asked),
        Route(events.TextsRedacted, kinds.JUDGE_TRAINING, training_follow_ups.all_that_was_judged),
        Route(events.SettingsChanged, kinds.JUDGE_TRAINING, training_follow_ups.all_under_new_settings),
        Route(TrainingJudged, kinds.KEEP_COMMENT, telling.pull_request_that_was_trained),
        # Settings change.
        Route(events.SettingsChanged, kinds.JUDGE_SERIES, follow_ups.series_under_new_settings),
        Route(events.SettingsChanged, kinds.JUDGE_SCHEDULE, schedules.schedules_in_new_time_zone),
        Route(events.SettingsChanged, kinds.INFER_ROLE, follow_ups.workflows_in_new_pools),
        Route(events.SettingsChanged, kinds.JUDGE_TESTS, follow_ups.tests_under_new_settings),
        Route(events.SettingsChanged, kinds.ROLL_UP_QUEUE, queue_follow_ups.days_with_other_nodes),
        Route(events.SettingsChanged, kinds.JUDGE_TESTS, queue_follow_ups.variants_with_other_nodes),
        Route(events.SettingsChanged, kinds.STUDY_MACHINES, follow_ups.everything),
        Route(events.SettingsChanged, kinds.WATCH_POOLS, follow_ups.every_repository),
        Route(events.SettingsChanged, kinds.WATCH_FOR_ALL_RED, follow_ups.every_repository),
        Route(events.SettingsChanged, kinds.GATHER_PROBLEMS, follow_ups.every_repository),
        Route(events.SettingsChanged, kinds.ANNOUNCE, follow_ups.everything),
        Route(events.SettingsChanged, kinds.DELIVER, telling.channels_under_new_settings),
        Route(events.SettingsChanged, kinds.FORGET_REMOVED, telling.everything_if_any_is_unsent),
        Route(events.Started, kinds.DELIVER, telling.channels_with_waiting_alerts),
        Route(events.Started, kinds.FORGET_REMOVED, telling.everything_if_any_is_unsent),
        Route(events.SettingsChanged, kinds.ADVISE, advice_follow_ups.workflows_in_new_pools),
        Route(events.TextsRedacted, kinds.JUDGE_BRANCHES, branch_follow_ups.runs_with_errors),
        Route(events.TextsRedacted, kinds.ADVISE, advice_follow_ups.workflows_that_may_name_tests),
        Route(events.ReadersChanged, kinds.REDACT_BISECTIONS, bisection_follow_ups.everything_if_any_is_stored),
        Route(events.ReadersChanged, kinds.REDACT_MESSAGES, follow_ups.everything),
        # Conclusions build on each other, and reach people.
        Route(RunnerDaysChanged, kinds.STUDY_MACHINES, follow_ups.everything),
        Route(IntentionsChanged, kinds.JUDGE_SERIES, follow_ups.repository_of_intentions),
        Route(MachinesStudied, kinds.REPLAY_FLEETS, queue_follow_ups.fleets_last),
        Route(JobDaysChanged, kinds.STUDY_JOBS, workflow_follow_ups.changed_jobs),
        Route(JobDaysChanged, kinds.ADVISE, advice_follow_ups.workflow_with_new_runs),
        Route(FleetsReplayed, kinds.ADVISE, advice_follow_ups.workflows_owed_advice),
        Route(RolesChanged, kinds.WATCH_FOR_ALL_RED, follow_ups.repository_of_event),
        Route(RolesChanged, kinds.GATHER_PROBLEMS, follow_ups.repository_of_event),
        Route(FindingsChanged, kinds.WATCH_FOR_ALL_RED, follow_ups.repository_if_all_red),
        Route(TestsJudged, kinds.KEEP_QUARANTINE, follow_ups.quarantine_with_duties),
        Route(QuarantineChanged, kinds.JUDGE_TESTS, follow_ups.repository_of_quarantine),
        Route(FindingsChanged, kinds.GATHER_PROBLEMS, follow_ups.repository_of_findings),
        Route(ProblemsChanged, kinds.ANNOUNCE, follow_ups.everything),
        Route(Announced, kinds.KEEP_ISSUE, telling.outdated_issues),
        Route(AlertsAdded, kinds.DELIVER, telling.channel_unless_backing_off),
        Route(DigestWritten, kinds.SEND_LETTER, telling.letters),
    ],
    periodic=[
        sync_trouble.publish_findings,  # FindingsChanged
    ],
)
