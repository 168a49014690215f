"""A verdict for every night, and what changed."""
