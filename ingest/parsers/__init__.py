"""Bytes in, dataclasses out. Nothing here knows Django, the network or the database."""
