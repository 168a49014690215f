"""Pools of one-job runners: how many run at once, and what more or fewer would do."""
