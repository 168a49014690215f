"""Telling people: alerts, the digest, and writing back to GitHub."""
