"""What nightlies, runs and queues all ask: how a run went, which of its jobs count, and what changed."""
