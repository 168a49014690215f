"""The facts behind every figure: runs, jobs, logs and files."""
