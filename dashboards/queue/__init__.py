"""Waiting for runners: how long, why, and what would fix it."""
