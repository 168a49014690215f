"""How long each workflow, job and step takes, and how often it passes."""
