"""Tests that still run, but cannot fail a job: who is in, what moves them, and when they may leave."""
