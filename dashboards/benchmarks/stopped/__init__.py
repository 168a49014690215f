"""Series that have stopped reporting."""
