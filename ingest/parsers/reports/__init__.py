"""Test reports. Each module has `read(document, rules)`, which gives None for a document of another kind."""
