"""From a failure and a range of commits to ranked suspects. Nothing here reads the database or asks GitHub."""
