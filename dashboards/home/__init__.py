"""Pages that span the areas: home, search and definitions."""
