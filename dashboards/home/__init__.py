"""Pages that span the areas: home, search, status and definitions."""
