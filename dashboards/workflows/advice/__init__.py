"""What would shorten a workflow: its real runs, replayed by `dashboards.paths`."""
