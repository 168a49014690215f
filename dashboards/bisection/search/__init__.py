"""Which commit to try next, and when to stop. It is pure: it knows positions in a range, and nothing of GitHub."""
