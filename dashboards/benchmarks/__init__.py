"""Benchmark trends and their changes."""
