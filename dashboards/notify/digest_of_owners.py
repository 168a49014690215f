"""The digest for some owners. The areas' figures are of whole repositories, so it has only their problems."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Q

from dashboards.findings.models import Ending, Problem, State
from dashboards.kit import words
from dashboards.kit.languages import Text, zh_listing
from dashboards.kit.scope import Scope
from dashboards.notify.digest_content import MAX_NAME, Content, Part, Row, period_of, repositories_of, top_items
from dashboards.notify.message import tidy
from dashboards.problems.owner_rules import is_any_of

MAX_ROWS = 20

_SET_ASIDE = (State.ACKNOWLEDGED, State.MUTED, State.QUARANTINED, State.INTENDED)
_NEVER_THEIRS = Text(
    "No stored problem has ever been theirs. If one should be, check how the name is spelt.",
    "记录中没有任何问题归属于此负责人。如与预期不符，请检查名称的拼写。",
)


@dataclass(frozen=True)
class Whose:
    owners: tuple[str, ...] = ()
    unowned: bool = False

    def __bool__(self) -> bool:
        """With neither, the digest is everyone's."""
        return bool(self.owners) or self.unowned

    @property
    def name(self) -> Text:
        return Text(
            words.listing([*self.owners, *["what has no owner"] * self.unowned]),
            zh_listing([*self.owners, *["无负责人的问题"] * self.unowned]),
        )

    def includes(self, owners: Sequence[str], assignee: str = "") -> bool:
        """A team's problem stays in its digest when one person is given it."""
        names = [*owners, assignee] if assignee else owners
        return is_any_of(self.owners, names) if names else self.unowned


def compose_for(scope: Scope, whose: Whose, language: str = "en") -> Content:
    week = scope.whole_week()  # one that ended today would miss the rest of the day on which the last digest went
    in_scope = Problem.objects.filter(repository_id__in=scope.ids)
    current = in_scope.filter(Q(is_open=True) | Q(ending=Ending.RECOVERED, changed_at__gte=week.start))
    theirs = [problem for problem in current.by_harm() if whose.includes(problem.owners, problem.assignee)]

    still_open = [problem for problem in theirs if problem.state == State.OPEN]
    set_aside = [problem for problem in theirs if problem.state in _SET_ASIDE]
    resolved = [problem for problem in theirs if problem.state == State.RESOLVED]
    top = top_items(still_open, language)
    top_ids = {item.problem_id for item in top}

    notes = [
        Text(
            f"For {whose.name.en}: {len(still_open)} open, {len(set_aside)} set aside, {len(resolved)} resolved.",
            f"{whose.name.zh}：待处理 {len(still_open)} 项，已搁置 {len(set_aside)} 项，本周恢复 {len(resolved)} 项。",
        )
    ]
    ever = in_scope.values_list("owners", "assignee")
    if not (theirs or whose.unowned or any(whose.includes(*names) for names in ever.iterator())):
        notes.append(_NEVER_THEIRS)

    state = "nothing of theirs needs attention"
    if still_open:
        state = f"{words.count(len(still_open), 'thing needs', 'things need')} attention"
    return Content(
        subject=f"CI this week for {whose.name}: {state}",
        period=period_of(week),
        repositories=repositories_of(scope),
        top=top,
        headlines=[],
        notes=notes,
        parts=[
            _part("Also open", [problem for problem in still_open if problem.pk not in top_ids], scope),
            _part("Set aside", set_aside, scope),
            _part("Resolved this week", resolved, scope),
        ],
    )


def _part(title: str, problems: Sequence[Problem], scope: Scope) -> Part:
    rows = [_row(problem, scope) for problem in problems[:MAX_ROWS]]
    if len(problems) > MAX_ROWS:
        title += f" ({MAX_ROWS} of {len(problems):,})"
    return Part(title, rows, "None.")


def _row(problem: Problem, scope: Scope) -> Row:
    state = f"{problem.state}; began on {words.day(problem.began_at)}"
    if not problem.is_open:
        state = f"recovered on {words.day(problem.changed_at)}"

    facts = [scope.name(problem.repository_id), state]
    if problem.assignee:
        facts.append(f"assigned to {tidy(problem.assignee, MAX_NAME)}")
    return Row(tidy(problem.title, MAX_NAME), "; ".join(facts), problem.path)
