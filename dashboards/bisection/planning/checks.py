"""Whether a workflow can be dispatched on old commits, and what else that would set off. It is pure."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from dashboards.bisection.config import BisectSettings
from dashboards.bisection.planning import declared, effects, side_effects, snippets
from dashboards.bisection.planning.declared import DeclaredJob, Json, Start
from dashboards.bisection.planning.expressions import Context, holds
from dashboards.bisection.planning.provenance import COMMIT, Provenance, Source, Trust
from dashboards.bisection.terms import Caution, Target, Way, Yielding
from dashboards.kit import words
from ingest.models.dispatches import TRIAL_BRANCHES
from ingest.parsers.workflow_file import ReadFile

BRANCH = f"{TRIAL_BRANCHES}1-1-{COMMIT}"
DISPATCH = "workflow_dispatch"

_NO_ANSWER = "If every run then gives the same verdict, it will not be able to tell why."
_OR_ALLOW = "If that is harmless, set `allow_publishing = true` under [[bisect]] in ciwatch.toml."


@dataclass
class Setting:
    """All that the checks look at."""

    repository: str
    default_branch: str
    name: str  # the workflow's
    target: Target
    settings: BisectSettings
    today: Json  # its file, on the default branch
    versions: Mapping[str, Json]  # that the runs would use, by where they are from
    read_file: ReadFile
    others: list[tuple[str, Json]]  # the other workflows' names and files


def _ends(targets: list[DeclaredJob]) -> list[DeclaredJob]:
    """Without the jobs that only call them."""
    return [job for job in targets if "uses" not in job.body] or targets


@dataclass
class Checks:
    setting: Setting
    way: Way = field(default_factory=Way)
    obstacles: list[Caution] = field(default_factory=list)
    warnings: list[Caution] = field(default_factory=list)

    def run(self) -> "Checks":
        settings = self.setting.settings
        self.way.cancels_rest = settings.cancel_rest
        self.way.input = settings.input
        if self._has_trigger():
            for where, file in self.setting.versions.items():
                self._check_version(where, file)
            self._check_what_follows()
        self.obstacles = list(dict.fromkeys(self.obstacles))
        self.warnings = list(dict.fromkeys(self.warnings))
        return self

    def _refuse(self, text: str, snippet: str = "") -> None:
        self.obstacles.append(Caution(text, snippet))

    def _warn(self, text: str, snippet: str = "") -> None:
        self.warnings.append(Caution(text, snippet))

    @property
    def _start(self) -> Start:
        if self.way.input:
            return Start(DISPATCH, self.setting.default_branch, run="trial")
        return Start(DISPATCH, BRANCH, COMMIT, run="trial")

    def _context(self, start: Start, name: str = "") -> Context:
        return start.context(self.setting.repository, self.setting.default_branch, name or self.setting.name)

    def _by_input(self, cure: str) -> str:
        """Old commits keep their old file, so a branch cannot be cured by editing it."""
        if self.way.input:
            return cure
        return f"{cure} Old commits keep their old file, so also let it take the commit as an input, as below."

    def _snippet(self, own: str = "") -> str:
        return own if self.way.input else "\n\n".join(filter(None, (own, snippets.by_input(self.setting.name))))

    def _has_trigger(self) -> bool:
        files = {f"on {self.setting.default_branch}": self.setting.today, **self.setting.versions}
        for where, file in files.items():
            if DISPATCH not in declared.triggers_of(file):
                self._refuse(
                    f"{self.setting.name} cannot be dispatched: it has no `workflow_dispatch` trigger {where}. "
                    "Give it one with an input for the commit, check that out, and name the input in ciwatch.toml.",
                    snippets.by_input(self.setting.name),
                )
                return False
        return True

    def _check_version(self, where: str, file: Json) -> None:
        inputs = declared.inputs_of(file)
        given = self._given(where, inputs)
        context = declared.with_inputs(self._context(self._start), inputs, given)
        jobs = declared.jobs_of(file, context, self.setting.read_file, self.setting.target.shown_job)
        targets = [job for job in jobs if job.is_target]

        if self.setting.target.shown_job and not targets:
            name = self.setting.target.shown_job
            self._warn(f"The job `{name}` was not found in the file {where}, so what it tests there was not checked.")
        self._check_guards(targets)
        self._check_sources(jobs, [job for job in _ends(targets) if not job.guard])
        self._check_concurrency(file, context, jobs)
        if how := effects.publishing(jobs):
            self._note_publishing(f"{self.setting.name} seems to publish or deploy ({how})", snippets.UNLESS_TRIED)
        elif how := effects.sending(jobs):
            self._warn(f"Each run may send an old commit's files somewhere ({how}).", snippets.UNLESS_TRIED)
        if key := effects.telling(jobs):
            self._warn(f"The job `{key}` seems to open an issue or post to a chat, and may do so for each bad commit.")

    def _given(self, where: str, inputs: Mapping[str, Json]) -> dict[str, str]:
        """ciwatch.toml's keys have lost their case and their hyphens."""
        spellings = {name.lower().replace("-", "_"): name for name in inputs}
        wanted = dict(self.setting.settings.inputs)
        if self.way.input:
            wanted[self.way.input] = COMMIT

        given = {}
        for name, value in wanted.items():
            if spelling := spellings.get(name.lower().replace("-", "_")):
                given[spelling] = value
            else:
                snippet = snippets.by_input(self.setting.name, name) if name == self.way.input else ""
                self._refuse(f"The settings name the input `{name}`, which the workflow lacks {where}.", snippet)
        self.way.input = next((name for name, value in given.items() if value == COMMIT), self.way.input)
        self.way.inputs = {name: value for name, value in given.items() if name != self.way.input}

        for name, spec in inputs.items():
            if spec.get("required") == "true" and "default" not in spec and name not in given:
                self._refuse(
                    f"The workflow requires the input `{name}`, which has no default. Give it a value in "
                    "ciwatch.toml, or name it as `input` there if it takes the commit.",
                    snippets.fixed_input(self.setting.name, name),
                )
        return given

    def _check_guards(self, targets: list[DeclaredJob]) -> None:
        ends = _ends(targets)
        if ends and all(job.guard for job in ends):
            text = f"The job `{ends[0].key}` would be skipped, because of `if: {ends[0].guard}`."
            self._refuse(f"{text} {self._by_input('Let a dispatch through.')}", self._snippet(snippets.OR_DISPATCHED))
            return

        target = self.setting.target
        for job in ends:
            for step in job.all_steps:
                is_needed = step.get("name") in (target.step, *target.test_steps)
                if is_needed and not job.guard and holds(step.get("if"), job.context) is False:
                    text = f"The step `{step['name']}` would be skipped, because of `if: {step['if']}`."
                    cure = self._by_input("Let a dispatch through.")
                    self._refuse(f"{text} {cure}", self._snippet(snippets.OR_DISPATCHED))

    def _check_sources(self, jobs: list[DeclaredJob], targets: list[DeclaredJob]) -> None:
        provenance = Provenance(self.setting.repository, self.setting.default_branch, bool(self.way.input), jobs)
        of_each = [provenance.of(job) for job in targets]
        # A name that is all expression fits several jobs, of which only one is meant.
        is_fixed = all(any(source.trust == Trust.FIXED for source in sources) for sources in of_each)
        firsts = {source.trust: source for sources in reversed(of_each) for source in reversed(sources)}
        if is_fixed and targets:
            firsts = {Trust.FIXED: firsts[Trust.FIXED]}
        for source in firsts.values():
            self._note_source(source, is_fixed)

    def _note_source(self, source: Source, is_fixed: bool) -> None:
        snippet = snippets.checkout(self.way.input) if self.way.input else self._snippet()
        if source.trust == Trust.FIXED and is_fixed:
            cure = self._by_input("Check out the commit that is asked for.")
            self._refuse(f"{source.how}, so every run would test the same commit. {cure}", snippet)
        elif source.trust in (Trust.FIXED, Trust.DOUBTFUL):
            self.way.doubt = source.how
            self._warn(f"{source.how}, so a run may not test the commit that is tried. {_NO_ANSWER}")
        elif source.trust == Trust.BY_HAND:
            self.way.is_checkout_told = False
            self._warn(f"{source.how}, so that is taken on trust. {_NO_ANSWER}")
        elif source.trust == Trust.UNSEEN:
            self._warn(f"{source.how}, so unless its log shows one, the commit is taken on trust. {_NO_ANSWER}")

    def _check_concurrency(self, file: Json, context: Context, jobs: list[DeclaredJob]) -> None:
        groups = side_effects.groups_of(file, context, jobs)
        own_run = Start(self.setting.target.event, self.setting.default_branch)
        shared = {
            Yielding.ALL: groups & self._groups_under(file, Start("pull_request", "change", "merge")),
            Yielding.DEFAULT_BRANCH: groups & self._groups_under(file, own_run),
        }
        for yielding, names in shared.items():
            if names:
                self.way.yields_to = yielding
                self._warn(
                    f"Its runs share the concurrency group `{min(names)}` with the workflow's own. It waits while one "
                    "of those goes, but one that begins later may cancel its run, or wait for it.",
                    snippets.OWN_GROUP,
                )
                break

        for name, other in self.setting.others:
            if names := groups & self._groups_under(other, own_run, name):
                text = f"Its runs share the concurrency group `{min(names)}` with {name}, and could cancel its runs."
                self._refuse(f"{text} {self._by_input('Give them their own.')}", self._snippet(snippets.OWN_GROUP))
                return

    def _groups_under(self, file: Json, start: Start, name: str = "") -> set[str]:
        context = self._context(start, name)
        return side_effects.groups_of(file, context, declared.jobs_of(file, context, self.setting.read_file))

    def _check_what_follows(self) -> None:
        started: dict[str, list[str]] = {event: [] for event in side_effects.WORDING}
        own = [(self.setting.name, file) for file in self.setting.versions.values()]
        for name, file in [*own, *self.setting.others]:
            for start in side_effects.starts_of(file, self.setting.name, self._start, self.setting.default_branch):
                jobs = declared.jobs_of(file, self._context(start, name), self.setting.read_file)
                if not (jobs and all(job.guard for job in jobs)):
                    started[start.event].append(name)
                if how := effects.publishing(jobs):
                    cause = "Each run" if start.event == "workflow_run" else "The temporary branch"
                    snippet = "" if start.event == "workflow_run" else snippets.by_input(self.setting.name)
                    self._note_publishing(f"{cause} would start {name}, which seems to publish ({how})", snippet)

        for event, names in started.items():
            if names:
                self._warn(side_effects.WORDING[event].format(words.listing(dict.fromkeys(names))))

    def _note_publishing(self, what: str, snippet: str) -> None:
        if self.setting.settings.allow_publishing:
            self._warn(f"{what}. The settings allow that.")
        else:
            self._refuse(f"{what}, and might do so from an old commit. {_OR_ALLOW}", snippet)
