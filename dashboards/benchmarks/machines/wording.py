"""What was put down to the machine and why, for pages, alerts and the API alike."""

from typing import NamedTuple

from dashboards.benchmarks.machines.terms import ON_ONE_MACHINE, Doubt, Excuse, Machines, Spell
from dashboards.benchmarks.machines.together import LONGEST_SPELL
from dashboards.benchmarks.models import LevelChange, Retraction, WithdrawnChange
from dashboards.benchmarks.ranges import short
from dashboards.kit import words
from dashboards.kit.languages import NOTHING, Text

MAX_MACHINES = 8
MAX_SPELLS = 5

_UNNAMED = Text("a machine that is not named", "一台名称未知的机器")
_RETRACTIONS: dict[str, Text] = {
    Retraction.NOISE: Text(
        "ciwatch takes this back: with later points, it is within the series' noise.",
        "ciwatch 撤回此告警：结合后续数据来看，它仍在该指标的正常波动范围内。",
    ),
    Retraction.MACHINES: Text(
        "ciwatch takes this back: it was a difference between machines, and the others do not show it.",
        "ciwatch 撤回此告警：这是机器之间的差异，其他机器上并未出现。",
    ),
    Retraction.SPELL: Text(
        "ciwatch takes this back: the job's other timings moved and came back with it, so it was likely the machine.",
        "ciwatch 撤回此告警：同一作业的其他耗时指标同时变化又同时恢复，原因很可能在机器。",
    ),
}


class Doubted(NamedTuple):
    title: Text = NOTHING  # follows the finding's
    sentence: Text = NOTHING
    next_step: Text = NOTHING


def doubted(change: LevelChange) -> Doubted:
    name = Text(change.machine, change.machine) if change.machine else _UNNAMED
    if change.doubt == Doubt.NEW_MACHINE:
        return Doubted(
            Text("on a new machine", "（换了新机器）"),
            Text(
                f"It began with the move to {name.en}, which had never measured it, and no earlier machine has "
                "measured it since. So the code cannot be told from the machine.",
                f"变化始于改用 {name.zh}：该机器此前从未测过此指标，"
                "原先的机器此后也未再测过，因此无法区分是代码还是机器所致。",
            ),
            Text(
                "Run it on an earlier machine. If the new one is there to stay, mark this as intended.",
                "请在原先的机器上再运行一次；如果今后都使用新机器，可将其标记为预期变化。",
            ),
        )
    if change.doubt == Doubt.TOGETHER:
        return Doubted(
            Text("by the code or the machine", "（代码或机器所致）"),
            Text(
                "The job's unrelated timings moved alike, and it is not known to have run on the same machine. "
                "So shared code or a library cannot be told from a slower or faster machine.",
                "同一作业中互不相关的耗时指标出现了相近的变化，且无法确认是否在同一台机器上运行，因此无法区分是公共代码、依赖库还是机器所致。",
            ),
            Text(
                "Run the last good commit again. If it is as slow now, the code is not to blame.",
                "请重新运行最后一个正常的提交；如果它现在同样慢，则与代码无关。",
            ),
        )
    if change.doubt in ON_ONE_MACHINE:
        return _on_one_machine(name, is_together=change.doubt == Doubt.ALL_ON_ONE)
    if change.doubt == Doubt.UNPLACED:
        return _unplaced(change, name)
    if change.doubt == Doubt.BEYOND_MACHINE:
        return Doubted(
            sentence=Text(
                f"It began with the move to {name.en}, but the job's unrelated timings moved far less, so it is "
                "unlikely to be the machine alone. Their moves, and as much of this one, may be the machine's.",
                f"变化始于改用 {name.zh}，但同一作业中互不相关的耗时指标变化小得多，因此不太可能只是机器所致。"
                "那些指标的变化，以及本指标中同等幅度的部分，可能来自机器。",
            )
        )
    if change.doubt == Doubt.SAME_COMMIT:
        return Doubted(
            Text("on an unchanged commit, so it may be the machine", "（提交未变，可能是机器所致）"),
            Text(
                "The job's unrelated timings moved alike, with the same commit on both sides. "
                "So it is the machine, or something that the job installs or fetches.",
                "同一作业中互不相关的耗时指标出现了相近的变化，而前后是同一个提交，因此原因在机器，或在作业安装、下载的内容。",
            ),
            Text(
                "Check the machine's load and set-up, and what the job installed.",
                "请检查机器的负载和配置，以及作业安装的内容。",
            ),
        )
    if change.doubt == Doubt.SAME_MACHINE:
        return Doubted(
            sentence=Text(
                "The job's unrelated timings moved alike, on a machine that had measured the old level. "
                "Look for what they share: common code, a library, or the machine's set-up.",
                "同一作业中互不相关的耗时指标在同一台机器上出现了相近的变化。请检查它们的共同之处：公共代码、依赖库或机器的配置。",
            )
        )
    return Doubted()


def _on_one_machine(name: Text, is_together: bool) -> Doubted:
    alike = Text(" The job's unrelated timings moved alike.", "同一作业中互不相关的耗时指标也出现了相近的变化。")
    more = alike if is_together else NOTHING
    return Doubted(
        Text("on one machine so far", "（目前仅见于一台机器）"),
        Text(
            f"Of its machines, only {name.en} has measured this level, so it may be that machine's own.{more.en}",
            f"在它的各台机器中，只有 {name.zh} 测得这一水平，因此也可能是该机器自身的问题。{more.zh}",
        ),
        Text("Run it on another of its machines.", "请在它的另一台机器上再运行一次。") if is_together else NOTHING,
    )


def _unplaced(change: LevelChange, name: Text) -> Doubted:
    commits = f" ({short(change.previous_sha)} → {short(change.sha)})" if change.previous_sha and change.sha else ""
    return Doubted(
        Text("at a commit that cannot be told", "（无法确定始于哪个提交）"),
        Text(
            f"It began between the last run before the turn of {name.en} and the first run after it{commits}. "
            "That machine has measured nothing else, so a step as it came cannot be told from a step as it went.",
            f"变化始于改用 {name.zh} 之前的最后一次运行与换回之后的第一次运行之间{commits}。"
            "该机器没有其他测量数据，因此无法区分变化发生在换用时还是换回时。",
        ),
        Text(
            f"Run it on {name.en} again, which shows where it began.",
            f"请在 {name.zh} 上再运行一次，即可确定变化的起点。",
        ),
    )


def retracted(change: WithdrawnChange) -> Text:
    return _RETRACTIONS[change.why]


def not_measured_again(machine: str) -> Text:
    return Text(
        f"Only {machine} showed it, and has not measured since. The other machines are at the old level.",
        f"只有 {machine} 出现过该变化，且此后未再测量；其他机器仍处于原来的水平。",
    )


def allowed_for(machines: Machines) -> Text:
    """For a finding, whose figures are then not those in the job's log."""
    if not machines.differ:
        return NOTHING
    name = Text(machines.reference, machines.reference) if machines.reference else _UNNAMED
    return Text(
        f"Its machines differ in speed, which is allowed for: levels are as on {name.en}.",
        f"各机器的速度不同，已作校正：数值均折算为 {name.zh} 上的水平。",
    )


def notes_on(machines: Machines) -> list[str]:
    """Of a whole series."""
    notes = []
    if machines.differ:
        most_used = sorted(machines.speeds, key=lambda speed: -speed.points)
        others = [speed for speed in most_used if speed.factor != 1]
        sizes = []
        for speed in others:
            has_changed = any(each.machine == speed.machine and each.since < speed.since for each in machines.speeds)
            since = f" from {words.day(speed.since)}" if has_changed else ""
            assumed = "" if speed.is_compared else " (assumed)"
            sizes.append(f"{speed.machine or _UNNAMED} {words.signed(100 * (speed.factor - 1))}{since}{assumed}")
        notes.append(f"{allowed_for(machines)} Against that: {words.listing(sizes, MAX_MACHINES)}.")
    return notes + [_of_spell(spell) for spell in reversed(machines.spells[-MAX_SPELLS:])]


def _of_spell(spell: Spell) -> str:
    size = words.signed(spell.percent)
    first = words.day(spell.first_at)
    last = words.day(spell.last_at)
    if spell.excuse == Excuse.SLOWED:
        name = spell.machine or _UNNAMED
        return f"From {first}, it moved by {size} on {name} and not on the others, so that is put down to the machine."
    if spell.excuse == Excuse.LEFT_BEHIND:
        return (
            f"On {first} it moved to {spell.machine or _UNNAMED}, where the job's unrelated timings got faster and "
            f"this one did not keep up ({size} against them). It may gain less from that machine, or the machine may "
            "hide a regression. A run on an earlier machine would tell."
        )

    days = f"On {first}" if first == last else f"From {first} to {last}"
    moved = f"{days}, the job's unrelated timings moved with this one ({size})"
    are_left_out = f"{words.count(len(spell.times), 'point')} put down to the machine"
    if spell.excuse == Excuse.CAME_BACK:
        return f"{moved}, and came back with it: {are_left_out}."
    if spell.excuse == Excuse.ON_TOP:
        return (
            f"{days}, the job's unrelated timings moved too, and then came back. "
            f"So the change that began then is given by what was left of its {size}."
        )
    if spell.excuse == Excuse.AT_START:
        return f"{moved}, and came back without it. So its own change may have begun then, or just after."
    if spell.excuse == Excuse.PROPPED_UP:
        return f"{moved}, and too few other points show that level: {are_left_out}."
    return (
        f"{moved}, as they have before without lasting: {are_left_out}. "
        f"Such a move is reported once it lasts over {LONGEST_SPELL} runs."
    )
