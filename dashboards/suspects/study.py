"""From all that is stored about one break to its ranking."""

from dashboards.kit.languages import Text
from dashboards.suspects import between, pulls
from dashboards.suspects.models import Inquiry
from dashboards.suspects.rules import files
from dashboards.suspects.rules.clues import Clues
from dashboards.suspects.rules.commits import Range
from dashboards.suspects.rules.leads import Case
from dashboards.suspects.rules.narrowing import narrow
from dashboards.suspects.rules.ranking import Ranking, rank
from dashboards.suspects.rules.search import MAX_DIFFS, search
from dashboards.suspects.rules.terms import Symptom
from dashboards.suspects.rules.weighing import Scales, Standing
from dashboards.suspects.rules.workflow import Reach
from dashboards.suspects.sources import LIMITS, Sources
from dashboards.suspects.symptoms import Break, break_of, with_traceback
from dashboards.verdicts.differences import RunDifferences, between_commits
from ingest.parsers.diffs import Diff

NO_PERMISSION = Text(
    "The token lacks Contents read, so commits and their files cannot be looked at.",
    "令牌缺少 Contents 读取权限，无法查看提交及其文件。",
)


def break_behind(inquiry: Inquiry) -> tuple[Break, RunDifferences]:
    changes = RunDifferences.model_validate(inquiry.differences)
    changes.commits = between_commits(inquiry.repository_id, inquiry.before_sha, inquiry.after_sha, None).commits
    return with_traceback(break_of(inquiry.repository, inquiry.subject, changes)), changes


def study(found: Break, changes: RunDifferences, sources: Sources, is_open: bool) -> Ranking:
    commits = Range(changes.before_sha, changes.after_sha, changes.commits, sources.history())
    whole = sources.whole()
    alike = between.failures_alike(found)
    trials = between.trials_of(found, commits, alike)
    narrowing = narrow(commits, trials, between.comes_and_goes(found, alike))

    clues = Clues(found.symptom, whole, changes.packages, _reach(found.symptom, whole, sources))
    undone = {*commits.undone, *commits.undone.values()}
    seen = search(commits, whole, clues, {*narrowing.ruled_out, *undone}, sources)
    sightings = {}
    if not narrowing.is_unsteady:
        sightings = pulls.sightings_of(found, commits, alike, narrowing.ruled_out.keys(), sources.commits_of)

    is_fetching = sources.wants and is_open
    weighed = Scales(commits, clues, seen, narrowing, sightings, is_fetching).weigh()
    standing = [each.sha for each in weighed if each.standing == Standing.CLUE and each.sha in seen.commits]
    case = Case(
        changes=changes.model_copy(update={"packages": clues.packages}),
        symptom=found.symptom,
        commits=commits,
        weighed=weighed,
        narrowing=narrowing,
        brought={name: sha for sha in standing[::-1] for name in clues.packages_in(seen.commits[sha])},
        caveats=_caveats(found, sources, is_open, any(each.standing == Standing.UNSEEN for each in weighed)),
        is_fetching=is_fetching,
        is_in_library=clues.traceback.ends_in_library,
        gap=between.gap_of(found, trials),
    )
    return rank(case)


def _reach(symptom: Symptom, whole: Diff | None, sources: Sources) -> Reach:
    reach = Reach()
    changed = [file.path for file in whole.files if not files.is_document(file.path)] if whole else []
    if not (changed and files.is_workflow(symptom.workflow_path)):
        return reach

    texts: dict[str, str | None] = {}
    while unread := sorted({symptom.workflow_path, *reach.called} - texts.keys()):
        if len(texts) == LIMITS["workflow"]:
            return reach
        text = texts[unread[0]] = sources.workflow(unread[0])
        reach.read(text or "", symptom.repository)
    reach.is_whole = all(texts.values())
    return reach


def _caveats(found: Break, sources: Sources, is_open: bool, has_unseen: bool) -> list[str]:
    caveats = []
    if not (found.symptom.error or found.series_id):
        caveats.append("No error of it is known, so there is little to match the commits with.")
    if not has_unseen:
        return caveats

    if not sources.is_permitted:
        caveats.append(NO_PERMISSION.en)
    elif sources.has_failures:
        caveats.append("GitHub failed to give the files of some commits. It will be asked again.")
    elif sources.was_refused:
        caveats.append("GitHub refused the files of some commits, which may be gone or too large.")
    elif sources.is_exhausted:
        caveats.append(f"Not every commit was looked at: a range gets {MAX_DIFFS} requests, for the likeliest first.")
    elif sources.wants and not is_open:
        caveats.append("Commits are fetched only for an open problem.")
    return caveats
