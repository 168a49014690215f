"""Where people read problems and act on them: the lists, a page for each, and what the API shares with those."""
