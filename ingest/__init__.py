"""Facts: what happened in CI, fetched, kept raw, parsed and stored."""
