"""What each workflow is for: testing, or housekeeping. Harm, headlines and alerts follow it."""
