"""What holds a run up, and what would shorten it."""
