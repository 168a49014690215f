"""Findings: what the facts mean."""
