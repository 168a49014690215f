"""A replay of things as they are must come near the measured wait, or the other replays are not to be trusted."""

AGREES_WITHIN = 0.25
AGREES_WITHIN_S = 60  # for short waits, of which a share is less than a runner's handover


def agrees(replayed_s: float | None, measured_s: float) -> bool:
    if replayed_s is None:
        return False
    return abs(replayed_s - measured_s) <= max(AGREES_WITHIN_S, AGREES_WITHIN * measured_s)
