"""What leads to what, from a poll to the rows that a log gives. dashboards/pipeline.py carries on from there.

Work starts in three ways besides these routes: by the periodic functions below, at a person's request (a command, a
button or a webhook), and from other work: the next page of a listing, the archive that a log waits for, or a question
that an analysis has for GitHub.
"""

from ingest import events, follow_ups, settings_watch
from ingest.collect import again, artifacts, buckets, linked_files
from ingest.github import (
    annotations,
    codeowners,
    description,
    following,
    job_logs,
    listing,
    lookups,
    permissions,
    reruns,
    revisit,
    run_logs,
    runners,
    runs,
    side_listings,
    time_limits,
)
from ingest.pools import folding
from ingest.results import (
    attribution,
    baselines,
    corrections,
    loose_files,
    matrices,
    reading,
    rereading,
    stored_secrets,
)
from ingest.wandb import fetching as wandb_fetching
from ingest.wandb import follow_ups as wandb
from ingest.wandb import listing as wandb_listing
from ingest.work import kinds
from ingest.work.events import WorkSetAside
from ingest.work.wiring import Handler, Pipeline, Route

PIPELINE = Pipeline(
    handlers=[
        # Fetch
        Handler(kinds.FOLLOW, following.follow_newcomers),
        Handler(kinds.POLL, listing.poll),  # RunStored, Polled
        Handler(kinds.SCAN, listing.scan),  # ScanBegan, RunStored, HistoryChanged
        Handler(kinds.SWEEP, reruns.sweep),  # RunStored
        Handler(kinds.LIST_GOING, reruns.list_going),  # RunStored
        Handler(kinds.LIST_ARTIFACTS, side_listings.list_artifacts),  # FilesListed
        Handler(kinds.LIST_PULLS, side_listings.list_pulls),
        Handler(kinds.LIST_WORKFLOWS, side_listings.list_workflows),  # WorkflowChanged
        Handler(kinds.LIST_RUNNERS, runners.list_runners),
        Handler(kinds.ASK_PERMISSIONS, permissions.ask_again),  # PermissionGranted
        Handler(kinds.FILL_IN_ANNOTATIONS, annotations.fill_in_annotations),  # AnnotationsWanted
        Handler(kinds.FORGET_REFUSALS, lookups.forget_refusals),  # HistoryChanged, SessionsChanged, SeriesChanged
        Handler(kinds.REVISIT, revisit.revisit),  # AnnotationsWanted
        Handler(kinds.CHECK_STILL_PUBLIC, description.check_still_public),
        Handler(kinds.COMPARE_QUEUED, runs.compare_queued),  # JobsStored
        Handler(kinds.REFRESH_RUN, runs.refresh_run),  # RunStored
        Handler(kinds.FETCH_JOBS, runs.fetch_jobs),  # JobsStored, JobFinished, JobProvedCopy, RunFinished
        Handler(kinds.FETCH_LOG, job_logs.fetch_log),  # JobBytesStored
        Handler(kinds.CHECK_TIME_LIMIT, time_limits.check_time_limit),  # JobBytesStored
        Handler(kinds.FETCH_RUN_LOGS, run_logs.fetch_run_logs),
        Handler(kinds.AWAIT_PASSES, baselines.await_passes),  # PassingLogsWanted, PassesChosen
        Handler(kinds.FETCH_ARTIFACT, artifacts.fetch_artifact),  # RunFilesStored
        Handler(kinds.COLLECT_BUCKETS, buckets.collect_buckets),  # RunFilesStored
        Handler(kinds.COLLECT_LINKS, linked_files.collect_links),  # JobBytesStored
        Handler(kinds.COLLECT_AGAIN, again.collect_again),  # FilesListed
        Handler(kinds.ASK_GITHUB, lookups.ask_github),  # QuestionAnswered
        Handler(kinds.FETCH_CODEOWNERS, codeowners.fetch_codeowners),  # CodeownersFetched
        Handler(kinds.LIST_TRAINING, wandb_listing.list_runs),  # TrainingWanted, TrainingChanged
        Handler(kinds.FETCH_TRAINING, wandb_fetching.fetch_runs),  # TrainingChanged, SeriesChanged
        # Read
        Handler(kinds.PLACE_TRAINING, wandb_listing.place_runs),  # TrainingWanted, TrainingChanged, SeriesChanged
        Handler(kinds.READ_JOB, reading.read_job),  # JobRead, SessionsChanged, SeriesChanged; or PassesAwaited
        Handler(kinds.ATTRIBUTE_FILES, attribution.attribute_files),  # FilesAttributed
        Handler(kinds.READ_LOOSE_FILE, loose_files.read_loose_file),  # LooseFileRead, SessionsChanged, SeriesChanged
        Handler(kinds.SORT_LEGS, matrices.sort_legs),  # LegsChanged, SessionsChanged, SeriesChanged
        Handler(kinds.SORT_STORED_LEGS, matrices.sort_stored_legs),  # LegsChanged, SessionsChanged, SeriesChanged
        Handler(kinds.FOLD_LABELS, folding.fold_labels),  # PoolsChanged, SessionsChanged
        Handler(kinds.READ_AGAIN, rereading.read_again),  # SeriesChanged
        Handler(kinds.APPLY_CORRECTION, corrections.read_affected_jobs),
        Handler(kinds.REDACT_STORED, stored_secrets.redact_stored),  # HistoryChanged, SessionsChanged
    ],
    routes=[
        Route(events.Polled, kinds.REFRESH_RUN, follow_ups.runs_to_refresh),
        Route(events.Polled, kinds.FETCH_JOBS, follow_ups.runs_whose_jobs_are_going),
        Route(events.Polled, kinds.LIST_GOING, follow_ups.its_repository),
        Route(events.Polled, kinds.LIST_RUNNERS, follow_ups.its_repository),
        Route(events.Polled, kinds.LIST_ARTIFACTS, follow_ups.newest_page),
        Route(events.Polled, kinds.LIST_PULLS, follow_ups.newest_page),
        Route(events.ScanBegan, kinds.LIST_WORKFLOWS, follow_ups.its_repository),
        Route(events.ScanBegan, kinds.ASK_PERMISSIONS, follow_ups.repository_missing_permissions),
        Route(events.PermissionGranted, kinds.LIST_RUNNERS, follow_ups.its_repository),
        Route(events.PermissionGranted, kinds.LIST_PULLS, follow_ups.newest_page),
        Route(events.PermissionGranted, kinds.FILL_IN_ANNOTATIONS, follow_ups.repository_granted_annotations),
        Route(events.PermissionGranted, kinds.FORGET_REFUSALS, follow_ups.repository_granted_lookups),
        Route(events.PermissionGranted, kinds.CHECK_TIME_LIMIT, follow_ups.jobs_whose_limits_can_now_be_read),
        Route(events.AnnotationsWanted, kinds.FETCH_LOG, follow_ups.job_without_annotations),
        Route(events.RunStored, kinds.FETCH_JOBS, follow_ups.run_without_jobs),
        Route(events.JobFinished, kinds.FETCH_LOG, follow_ups.job_with_something_to_fetch),
        Route(events.JobFinished, kinds.READ_JOB, follow_ups.red_job_with_nothing_to_fetch),
        Route(events.JobsStored, kinds.FOLD_LABELS, follow_ups.labels_of_run),
        Route(events.JobProvedCopy, kinds.READ_JOB, follow_ups.copied_job),
        Route(events.RunFinished, kinds.FETCH_ARTIFACT, follow_ups.artifacts_of_run),
        Route(events.RunFinished, kinds.COLLECT_BUCKETS, follow_ups.run_with_buckets),
        Route(events.FilesListed, kinds.FETCH_ARTIFACT, follow_ups.artifacts_of_run),
        Route(events.FilesListed, kinds.COLLECT_BUCKETS, follow_ups.run_with_buckets),
        Route(events.JobBytesStored, kinds.READ_JOB, follow_ups.job_with_new_bytes),
        Route(events.PassesAwaited, kinds.AWAIT_PASSES, follow_ups.job_being_compared),
        Route(events.PassingLogsWanted, kinds.FETCH_LOG, follow_ups.passing_logs_out_of_turn),
        Route(events.PassesChosen, kinds.READ_JOB, follow_ups.job_being_compared),
        Route(events.RunFilesStored, kinds.ATTRIBUTE_FILES, follow_ups.run_with_new_files),
        Route(events.FilesAttributed, kinds.READ_JOB, follow_ups.jobs_whose_files_moved),
        Route(events.FilesAttributed, kinds.READ_LOOSE_FILE, follow_ups.loose_files),
        Route(events.JobRead, kinds.ATTRIBUTE_FILES, follow_ups.run_whose_files_it_may_explain),
        Route(events.RunFinished, kinds.ATTRIBUTE_FILES, follow_ups.rerun_with_files),
        Route(events.JobRead, kinds.ATTRIBUTE_FILES, follow_ups.run_that_waits_for_a_lost_log),
        Route(WorkSetAside, kinds.ATTRIBUTE_FILES, follow_ups.runs_whose_files_may_be_waiting),
        Route(events.JobRead, kinds.SORT_LEGS, follow_ups.run_of_numbered_job),
        Route(events.RunFinished, kinds.SORT_LEGS, follow_ups.run_with_numbered_jobs),
        Route(events.LegsChanged, kinds.SORT_LEGS, follow_ups.runs_to_file_again),
        Route(events.JobRead, kinds.COLLECT_LINKS, follow_ups.job_with_allowed_links),
        Route(events.JobRead, kinds.CHECK_TIME_LIMIT, follow_ups.job_cancelled_without_a_word),
        Route(WorkSetAside, kinds.READ_JOB, follow_ups.job_whose_log_does_not_come),
        Route(events.CorrectionChanged, kinds.READ_JOB, follow_ups.job_that_was_corrected),
        Route(events.CorrectionChanged, kinds.APPLY_CORRECTION, follow_ups.changed_correction),
        Route(events.SettingsChanged, kinds.READ_AGAIN, follow_ups.all_if_rules_changed),
        Route(events.SettingsChanged, kinds.COLLECT_AGAIN, follow_ups.all_if_sources_changed),
        Route(events.ReadersChanged, kinds.READ_AGAIN, follow_ups.all_that_is_stored),
        Route(events.ReadersChanged, kinds.SORT_STORED_LEGS, follow_ups.all_that_is_stored),
        Route(events.ReadersChanged, kinds.CHECK_TIME_LIMIT, follow_ups.nights_cancelled_without_a_word),
        Route(events.ReadersChanged, kinds.REDACT_STORED, follow_ups.everything_if_any_is_stored),
        Route(events.Polled, kinds.LIST_TRAINING, wandb.projects_due),
        Route(events.Polled, kinds.FETCH_TRAINING, wandb.projects_with_runs_due),
        Route(events.ScanBegan, kinds.LIST_TRAINING, wandb.its_projects),
        Route(events.SettingsChanged, kinds.LIST_TRAINING, wandb.projects_under_new_settings),
        Route(events.TrainingLaunched, kinds.PLACE_TRAINING, wandb.runs_of_job),
        Route(events.RunStored, kinds.PLACE_TRAINING, wandb.runs_of_commit),
        Route(events.RunFinished, kinds.PLACE_TRAINING, wandb.runs_of_commit),
        Route(events.TrainingWanted, kinds.FETCH_TRAINING, wandb.project_with_new_places),
    ],
    periodic=[
        settings_watch.notice_changes,  # SettingsChanged, ReadersChanged
        following.enqueue_names,  # FOLLOW
        listing.enqueue_due_listings,  # POLL, SCAN, CHECK_STILL_PUBLIC
        listing.note_polls_set_aside,
    ],
)
