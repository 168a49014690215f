"""What is known of a pool's limit, in a few sentences."""

from dashboards.kit import words
from dashboards.queue.capacity import CapacityKind
from dashboards.queue.slots.groups import Group
from dashboards.queue.slots.limit import Doubt, Limit


def explain(group: Group, limit: Limit) -> str:
    sentences = []
    if group.account:
        sentences.append(f"All the pools that {group.account} uses on GitHub’s own runners count as one.")

    if limit.slots:
        sentences += _of_slots(group, limit, limit.slots)
    else:
        sentences += _without_slots(group, limit)

    sentences.append(_of_delay(limit))
    if limit.kind == CapacityKind.UNTOLD:
        sentences += _next_steps(group, limit)
    return " ".join(sentences)


def _of_delay(limit: Limit) -> str:
    if not limit.hold:
        return f"A runner takes about {words.duration(limit.startup_s)} to start."

    shortest, longest = map(words.duration, limit.hold)
    usual = f"about {longest}" if shortest == longest else f"{shortest} to {longest}"
    return (
        f"Even with few jobs ahead of them, most wait {usual}. That is too long or too uneven to call a start-up "
        "delay. It may be an environment’s approval, a concurrency group or a wait for hardware; which, cannot be told."
    )


def _next_steps(group: Group, limit: Limit) -> list[str]:
    if limit.doubt == Doubt.HELD:
        return ["Look for environment and concurrency in the workflows that use it."]
    if limit.doubt == Doubt.STOPPED:
        first = ["Check whether its runners were offline, or its jobs awaited approval."]
    else:
        first = []

    if group.account:
        return [*first, "If you know the limit, give these pools one name and slots in Settings, under Pools."]
    steps = [*first, "If you know how many jobs it can run at once, set its slots in Settings, under Pools."]
    if limit.doubt in (Doubt.STOPPED, Doubt.NO_FIXED_LIMIT):
        steps.append("Pools that share those slots need one name there.")
    return steps


def _of_slots(group: Group, limit: Limit, slots: int) -> list[str]:
    size = words.count(slots, "slot")
    if group.slots and limit.peak > slots:
        return [f"The settings give it {size}, yet {limit.peak:,} jobs have run at once."]
    if limit.queued_below_slots:
        return [
            f"The settings give it {size}, yet never more than {words.count(limit.peak, 'job')} ran at once "
            "while others queued.",
            "Lower slots in the settings, or find what keeps the rest unused, such as a quota or max-parallel.",
        ]
    if group.slots:
        return [f"It has {size}, as the settings say."]

    sentences = [f"It has {size}: jobs wait when that many run, and that explains most long waiting."]
    if limit.since:
        sentences.append("Its earlier jobs fit no one limit, and are left out.")
    return sentences


def _without_slots(group: Group, limit: Limit) -> list[str]:
    at_least = f"at least {words.count(limit.peak, 'slot')}"
    if limit.kind == CapacityKind.ELASTIC:
        return [
            "It is elastic: waits do not depend on how many jobs run, so more slots would not shorten them.",
            f"It was never seen full, and has {at_least}.",
        ]
    if limit.doubt == Doubt.NEVER_FULL:
        return [f"It was never seen full, and has {at_least}."]
    if limit.doubt == Doubt.HELD:
        return [f"It has {at_least}, and its waits do not depend on how many jobs run."]
    if limit.doubt == Doubt.SELDOM_FULL:
        return [
            f"It has {at_least}.",
            "Jobs waited while that many ran, but too seldom behind other runs to tell a limit from max-parallel.",
        ]

    if limit.doubt == Doubt.STOPPED:
        why = "most long waits passed while none of its jobs ran"
    else:
        why = f"{words.count(limit.peak, 'job')} ran at once, but no one limit explains its waits"
    if group.account:
        sharing = "Repositories that are not followed here may use up the limit"
    else:
        sharing = "It may share cards or a cluster with other pools"
    return [
        f"Its capacity cannot be told: {why}.",
        f"{sharing}, or outages, approvals, a changing limit or max-parallel may hold its jobs.",
    ]
