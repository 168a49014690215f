"""Collecting a run's files: from its artifacts, from buckets, and from the links in its logs."""
