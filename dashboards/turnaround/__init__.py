"""How long a pull request waits for its verdict."""
