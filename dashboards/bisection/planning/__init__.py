"""What a bisection would do, and what speaks against it. Nothing here writes to GitHub."""
