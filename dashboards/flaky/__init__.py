"""Flaky, broken and slow tests."""
