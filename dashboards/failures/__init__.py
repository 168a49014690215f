"""Failed jobs by signature, and whose failure each is."""
