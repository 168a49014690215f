"""The grid of commits by jobs, as the page draws it."""

from collections import Counter
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

from django.http import HttpRequest
from django.utils.safestring import SafeString

from dashboards.branch import folding
from dashboards.branch.folding import GridColumn
from dashboards.branch.report import Results
from dashboards.branch.standing import CommitBrief, workflow_names
from dashboards.branch.terms import RED, JobKey, JobState
from dashboards.branch.wording import JOB_SIGNS, Sign, commit_sign
from dashboards.kit import words
from dashboards.kit.reports import Paging
from dashboards.kit.scope import Scope, link
from dashboards.roles.lookup import Roles

MAX_LABEL = 32
_WORST_FIRST = list(JobState)
_TROUBLE = (*RED, JobState.FLAKY)


class Heading(NamedTuple):
    column: GridColumn
    label: str
    url: str  # that opens or closes it
    keeps_house: bool


class GridRow(NamedTuple):
    commit: CommitBrief
    sign: Sign
    cells: str


class Grid:
    def __init__(self, request: HttpRequest, scope: Scope, results: Sequence[Results]) -> None:
        self.request = request
        self.results = results
        self.roles = Roles.within(scope)
        names = workflow_names(scope)

        wanted = Paging(search=scope.get("job"))
        every_job = {key for each in results for key in each.cells}
        jobs = {key for key in every_job if wanted.finds(names[key[0]], key[1])}
        runs = Counter(workflow_id for each in results for workflow_id in each.run_ids)
        in_order = sorted({key[0] for key in jobs}, key=lambda pk: (not self.roles.may_test(pk), -runs[pk], names[pk]))

        self.job_count = len(jobs)
        self.opened = folding.opened_by(request.GET.getlist("open"), jobs, len(in_order))
        troubled = [key for key in self._troubled() if key in jobs]
        self.columns = folding.columns_of({pk: names[pk] for pk in in_order}, jobs, troubled, self.opened)

        # Reversing a route for each cell would take longer than all the rest.
        self.job_path = link("job", 0).removesuffix("0")
        self.run_path = link("run", 0).removesuffix("0")

    def _troubled(self) -> list[JobKey]:
        """Those that failed last come first."""
        keys = [key for each in self.results for key, cell in sorted(each.cells.items()) if cell.state in _TROUBLE]
        return [key for key in dict.fromkeys(keys) if self.roles.may_test(key[0])]

    def headings(self) -> list[Heading]:
        return [
            Heading(column, self._label(column), self._toggle(column), not self.roles.may_test(column.jobs[0][0]))
            for column in self.columns
        ]

    def rows(self) -> list[GridRow]:
        rows = []
        for each in self.results:
            cells = SafeString("".join(self._cell(each, column) for column in self.columns))
            commit = CommitBrief.of(each.commit)
            rows.append(GridRow(commit, commit_sign(commit), cells))
        return rows

    @property
    def has_groups(self) -> bool:
        return any(column.token for column in self.columns)

    def _label(self, column: GridColumn) -> str:
        """Jobs of one matrix often differ only at the end."""
        label = column.label
        if column.is_workflow or len(label) <= MAX_LABEL:
            return words.shortened(label, MAX_LABEL - 4 * bool(column.token))
        return f"{label[:6]}…{label[7 - MAX_LABEL :]}"

    def _toggle(self, column: GridColumn) -> str:
        if not column.token:
            return ""
        in_use = {each.token for each in self.columns if each.is_open}
        query = self.request.GET.copy()
        query.setlist("open", sorted(in_use ^ {column.token}) or [folding.NOTHING])
        return f"?{query.urlencode()}#grid"

    def _cell(self, results: Results, column: GridColumn) -> str:
        start = '<td class="first">' if column.is_workflow else "<td>"
        found = [(key, results.cells[key]) for key in column.jobs if key in results.cells]
        if not found:
            return f'{start}<span class="cell quiet blank" role="img" aria-label="not run">·</span></td>'

        key, worst = min(found, key=lambda each: _WORST_FIRST.index(each[1].state))
        sign = JOB_SIGNS[worst.state]
        if worst.state in _TROUBLE and not self.roles.may_test(key[0]):
            sign = sign._replace(style="quiet", words=f"{sign.words} (housekeeping)")
        run_url = f"{self.run_path}{results.run_of(key[0], worst)}"
        url = f"{self.job_path}{worst.id}" if worst.id else run_url
        text = f"{column.place}: {sign.words}. {worst.note}"
        symbol = sign.symbol
        if column.token:
            counts = Counter(cell.state for _key, cell in found)
            tally = ", ".join(f"{counts[state]} {JOB_SIGNS[state].words}" for state in _WORST_FIRST if counts[state])
            text = f"{column.place}: {tally}. {f'{worst.shown_name}: {worst.note}' if worst.note else ''}"
            if worst.state not in _TROUBLE or counts[worst.state] > 1:
                url = run_url
            if worst.state in RED and counts[worst.state] > 1:
                symbol += f"<sub>{counts[worst.state]}</sub>"
        return f'{start}<a class="cell {sign.style}" href="{url}" aria-label="{escape(text.strip())}">{symbol}</a></td>'
