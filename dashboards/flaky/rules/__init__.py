"""Whether one test is flaky, broken or neither, and why. Start at judgement.py; docs/figures.md has the definitions.

Nothing here reads the database.
"""
