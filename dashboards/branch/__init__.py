"""Is the branch green? Commits by jobs, and the jobs that are broken."""
