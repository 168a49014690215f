"""Seeded simulated histories, with their truth. The tests use them too."""
