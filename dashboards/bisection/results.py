"""What the runs have shown, in words that claim no more than that."""

from collections.abc import Sequence

from dashboards.bisection import caveats
from dashboards.bisection.models import Bisection, Trial
from dashboards.bisection.search import anchors
from dashboards.bisection.search.belief import SILENCES_TO_GIVE_UP, Belief, Onsets
from dashboards.bisection.search.noise import Levels, Reading, Verdict
from dashboards.bisection.terms import Answer, Kind, Result, short
from dashboards.bisection.trials.judging import NO_BUILD
from dashboards.kit import words
from dashboards.kit.languages import NOTHING, Text, verbatim, zh_listing

MOST_NAMED = 4
WORTH_NAMING = 0.02
MAX_TITLE = 100

_FITFUL = Text(
    "A break that shows only in some runs could have misled it.", "如果问题只在部分运行中出现，结论可能有误。"
)
_NOISY = Text(
    "A benchmark that is noisier than its history could have misled it.", "如果该指标比以往波动更大，结论可能有误。"
)


def chance(probability: float) -> str:
    """The model is too rough for finer figures at either end."""
    if probability > 0.99:
        return "over 99%"
    return "under 1%" if probability < 0.01 else f"{100 * probability:.0f}%"


def _zh_chance(probability: float) -> str:
    return chance(probability).replace("over ", "大于 ").replace("under ", "小于 ")


def _joined(*texts: Text) -> Text:
    said = [text for text in texts if text]
    return Text(" ".join(text.en for text in said), "".join(text.zh for text in said))


def readings_of(trials: Sequence[Trial], is_final: bool = False) -> list[Reading]:
    """A commit that does not compile is not tried again. Nor, once the budget is spent, is any that said nothing."""
    readings = []
    for trial in trials:
        if trial.verdict and not trial.is_mishap:
            is_given_up = trial.verdict == Verdict.SILENT and (is_final or trial.why.startswith(NO_BUILD))
            reading = Reading(trial.position, Verdict(trial.verdict), trial.value)
            readings += [reading] * (SILENCES_TO_GIVE_UP if is_given_up else 1)
    return readings


def belief_of(bisection: Bisection, trials: Sequence[Trial]) -> Belief:
    return Belief(bisection.plan.question, readings_of(trials))


def narrowed(bisection: Bisection, trials: Sequence[Trial]) -> Result | None:
    """For one that can make no more runs: the answer, if only second tries of silent commits are still owed."""
    onsets = Belief(bisection.plan.question, readings_of(trials, is_final=True)).answer
    is_in_range = onsets and onsets.first > 0 and onsets.last <= len(bisection.plan.commits)
    return concluded(bisection, trials, onsets) if onsets and is_in_range else None


def concluded(bisection: Bisection, trials: Sequence[Trial], onsets: Onsets) -> Result:
    commits = len(bisection.plan.commits)
    first, last, probability = onsets
    if (last == 0 or first > commits) and (doubt := caveats.doubt(bisection, trials, belief_of(bisection, trials))):
        return _in_doubt(bisection, trials, onsets, doubt)
    if last == 0:
        result = _environment(bisection, trials)
    elif first > commits:
        result = _gone(bisection, trials)
    elif first == 0 or last > commits:
        spoke = {trial.position for trial in trials if trial.verdict != Verdict.SILENT}
        tried = {trial.position for trial in trials}
        silent = [position for position in range(first, last) if position in tried - spoke]
        untested = [short(bisection.sha_at(position)) for position in silent]
        reason = Text(f"{words.listing(untested)} could not be tested.", f"{zh_listing(untested)} 无法测试。")
        return undecided(bisection, trials, _joined(reason, _why_silent(trials, range(first, last))))
    else:
        result = _blamed(bisection, trials, first, last)
        result.evidence = _joined(result.evidence, _of_levels(bisection, trials, onsets))

    result.probability = probability
    odds = Text(f"Probability: {chance(probability)}.", f"概率：{_zh_chance(probability)}。")
    caveat = _NOISY if bisection.target.kind == Kind.BENCHMARK else _FITFUL
    result.evidence = _joined(result.evidence, odds, caveat)
    return result


def _seen(bisection: Bisection, trials: Sequence[Trial], position: int, verdict: Verdict, name: Text) -> Text:
    spoke = [trial for trial in trials if trial.position == position and trial.verdict in (Verdict.GOOD, Verdict.BAD)]
    times = sum(trial.verdict == verdict for trial in spoke)
    values = [words.quantity(each.value, bisection.target.unit) for each in spoke if each.value is not None]
    state = Text("bad", "异常") if verdict == Verdict.BAD else Text("good", "正常")
    return Text(
        f"{name.en} was {state.en} in {times} of {words.count(len(spoke), 'run')}"
        + (f" ({words.listing(values)})" if values else ""),
        f"{name.zh}运行 {len(spoke)} 次，{times} 次{state.zh}" + (f"（{zh_listing(values)}）" if values else ""),
    )


def _named(what: Text, sha: str) -> Text:
    return Text(f"{what.en}, {short(sha)},", f"{what.zh} {short(sha)} ")


def _blamed(bisection: Bisection, trials: Sequence[Trial], first: int, last: int) -> Result:
    commits = bisection.plan.commits[first - 1 : last]
    commit = commits[-1]
    is_one = first == last
    name = Text("It", "该提交") if is_one else Text(short(commit.sha), f"{short(commit.sha)} ")
    earlier = Text("its parent", "其父提交") if is_one else Text("the commit before them", "它们之前的提交")
    if first == 1 and commits[0].merged:  # the last good commit may lie anywhere inside it
        earlier = Text("the last good commit", "上次正常的提交")
    bad = _seen(bisection, trials, last, Verdict.BAD, name)
    good = _seen(bisection, trials, first - 1, Verdict.GOOD, _named(earlier, bisection.sha_at(first - 1)))
    evidence = Text(f"{bad.en}, and {good.en}.", f"{bad.zh}；{good.zh}。")
    elsewhere = caveats.of_first_bad(trials, last)
    arrival = caveats.of_last_good(trials, first - 1, is_in_job_next=not elsewhere)
    evidence = _joined(evidence, arrival.evidence, elsewhere)
    positions = list(range(first, last + 1))

    if not is_one:
        shas = [short(each.sha) for each in commits]
        untested = words.listing(shas[:-1])
        headline = Text(
            f"It began with one of {words.listing(shas, MOST_NAMED)}, since {untested} could not be tested",
            f"问题始于 {zh_listing(shas, MOST_NAMED)} 之一，因为 {zh_listing(shas[:-1])} 无法测试",
        )
        evidence = _joined(evidence, _why_silent(trials, range(first, last)))
        return Result(answer=Answer.SEVERAL, headline=headline, evidence=evidence, positions=positions)

    title = words.shortened(commit.title, MAX_TITLE)
    is_pull_named = not commit.pull_request or f"#{commit.pull_request}" in title
    pull = "" if is_pull_named else f" (#{commit.pull_request})"
    headline = Text(
        f"It began with {short(commit.sha)}, “{title}”{pull}" + (f", by {commit.author}" if commit.author else ""),
        f"问题始于提交 {short(commit.sha)}“{title}”{pull}" + (f"，作者 {commit.author}" if commit.author else ""),
    )
    headline = Text(headline.en + arrival.clause.en, headline.zh + arrival.clause.zh)
    if commit.merged:
        merge = Text(
            f"It merges {words.count(commit.merged, 'commit')}, which were not tried one by one.",
            f"它合并了 {commit.merged:,} 个提交，未逐一测试。",
        )
        evidence = _joined(evidence, merge)
    return Result(answer=Answer.COMMIT, headline=headline, evidence=evidence, positions=positions)


def _of_levels(bisection: Bisection, trials: Sequence[Trial], onsets: Onsets) -> Text:
    """Where a benchmark's runs differ from its history, or several commits share its change."""
    stored = bisection.plan.levels
    today = belief_of(bisection, trials).noise
    if not stored or not isinstance(today, Levels):
        return NOTHING

    said = []
    if today != stored:
        now, then = (words.quantity(levels.good, bisection.target.unit) for levels in (today, stored))
        said.append(
            Text(
                f"The last good commit now measures {now}, not {then}, so runs were judged by today's levels.",
                f"上次正常的提交现在测得 {now}，而非 {then}，因此按当前水平判断。",
            )
        )
    if share := anchors.share_of_change(today, readings_of(trials), onsets.first - 1, onsets.last):
        said.append(
            Text(
                f"This is only about {share:.0%} of the change; the rest lies in other commits.",
                f"这只占全部变化的约 {share:.0%}，其余来自其他提交。",
            )
        )
    return _joined(*said)


def _why_silent(trials: Sequence[Trial], positions: range) -> Text:
    for trial in reversed(trials):
        if trial.position in positions and trial.verdict == Verdict.SILENT and not trial.is_mishap:
            return caveats.quoted_why(trial)
    return NOTHING


def _in_doubt(bisection: Bisection, trials: Sequence[Trial], onsets: Onsets, doubt: Text) -> Result:
    """It has no probability, since that would rest on what is in doubt."""
    if onsets.last == 0:
        name = _named(Text("The last good commit", "上次正常的提交"), bisection.good_sha)
        seen = _seen(bisection, trials, 0, Verdict.BAD, name)
        headline = Text(
            "Can't tell: the environment changed, or the runs did not test their commits",
            "无法判断：可能是环境发生了变化，也可能是运行并未测试指定的提交",
        )
    else:
        name = _named(Text("The first bad commit", "首次异常的提交"), bisection.bad_sha)
        seen = _seen(bisection, trials, len(bisection.plan.commits), Verdict.GOOD, name)
        headline = Text(
            "Can't tell: the trouble is over, or the runs did not test their commits",
            "无法判断：可能是问题已消失，也可能是运行并未测试指定的提交",
        )
    return Result(headline=headline, evidence=_joined(Text(f"{seen.en}.", f"{seen.zh}。"), doubt))


def _environment(bisection: Bisection, trials: Sequence[Trial]) -> Result:
    seen = _seen(bisection, trials, 0, Verdict.BAD, Text(short(bisection.good_sha), f"{short(bisection.good_sha)} "))
    evidence = Text(
        f"{seen.en}, so look at packages, images, machines, data and services.",
        f"{seen.zh}，请检查依赖、镜像、机器、数据和外部服务。",
    )
    if bisection.way.input and bisection.plan.changes_workflow:
        own_file = Text(
            "The workflow's own file also changed, and may be the cause.", "工作流文件也有改动，可能就是原因。"
        )
        evidence = _joined(evidence, own_file)
    is_benchmark = bisection.target.kind == Kind.BENCHMARK
    how = Text("is now as bad", "现在同样变差") if is_benchmark else Text("fails too", "现在也会失败")
    return Result(
        answer=Answer.ENVIRONMENT,
        headline=Text(
            f"The environment changed: the last good commit {how.en}", f"环境发生了变化：上次正常的提交{how.zh}"
        ),
        evidence=evidence,
    )


def _gone(bisection: Bisection, trials: Sequence[Trial]) -> Result:
    name = _named(Text("The first bad commit", "首次异常的提交"), bisection.bad_sha)
    seen = _seen(bisection, trials, len(bisection.plan.commits), Verdict.GOOD, name)
    evidence = Text(
        f"{seen.en}. The cause may have been outside the repository, or may not show in a dispatched run.",
        f"{seen.zh}。原因可能在仓库之外，或在手动触发的运行中不会出现。",
    )
    is_benchmark = bisection.target.kind == Kind.BENCHMARK
    return Result(
        answer=Answer.GONE,
        headline=Text("The regression no longer shows", "性能回退已无法复现")
        if is_benchmark
        else Text("It no longer fails", "失败已无法复现"),
        evidence=evidence,
    )


def undecided(bisection: Bisection, trials: Sequence[Trial], reason: Text) -> Result:
    headline = Text("Undecided", "尚无结论")
    if all(reading.verdict == Verdict.SILENT for reading in readings_of(trials)):
        return Result(headline=headline, evidence=reason)
    belief = belief_of(bisection, trials)
    if doubt := caveats.doubt(bisection, trials, belief):
        return Result(headline=headline, evidence=_joined(reason, doubt))

    names = [
        Text("the environment", "环境变化"),
        *(verbatim(short(commit.sha)) for commit in bisection.plan.commits),
        Text("that it is over", "问题已消失"),
    ]
    chances = list(map(float, belief.of_onsets))
    likeliest = sorted(range(len(names)), key=lambda onset: -chances[onset])[:MOST_NAMED]
    likeliest = [onset for onset in likeliest if chances[onset] >= WORTH_NAMING or onset == likeliest[0]]
    left = Text(
        f"Likeliest so far: {', '.join(f'{names[onset].en} ({chance(chances[onset])})' for onset in likeliest)}.",
        f"目前最可能的是：{'、'.join(f'{names[onset].zh}（{_zh_chance(chances[onset])}）' for onset in likeliest)}。",
    )
    return Result(headline=headline, evidence=_joined(reason, left))
