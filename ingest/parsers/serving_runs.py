"""Whether a serving benchmark measured anything: one rule for the block that it prints and the JSON that it saves."""

MAX_FAILED_SHARE = 0.1  # with more, the rest met another load, and their latencies flatter

# These send as many requests as were asked for. Others may run out of prompts, or count their own.
ENDLESS_DATASETS = ("random", "random-ids", "sharegpt", "sonnet")


def why_unserved(completed: int | None, sent: int | None, is_without_output: bool, backend: str) -> str:
    """Empty for a run that counts. A count is None if the run does not tell it."""
    if completed == 0:
        return "no request completed"
    if is_without_output and "embed" not in backend:
        return "no token was generated"
    if completed and sent and sent - completed > sent * MAX_FAILED_SHARE:
        return f"only {completed:,} of {sent:,} requests completed"
    return ""
