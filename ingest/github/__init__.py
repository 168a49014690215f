"""Pulling facts from GitHub."""
