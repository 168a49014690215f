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

    sentences.append(f"A runner takes about {words.duration(limit.startup_s)} to start.")
    return " ".join(sentences)


def _of_slots(group: Group, limit: Limit, slots: int) -> list[str]:
    size = words.count(slots, "slot")
    if group.slots and limit.peak > slots:
        return [f"The settings give it {size}, yet {limit.peak:,} jobs have run at once."]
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
        f"{sharing}, or outages, a changing limit or max-parallel may hold its jobs.",
    ]
