"""Phrases that a nightly's findings share."""

from collections.abc import Iterable, Sequence

from dashboards.findings.diagnosis import Diagnosis
from dashboards.kit import words
from dashboards.kit.languages import Text, verbatim
from dashboards.verdicts.runs import short_test_name
from ingest.names import readable

MAX_JOB_NAME = 80  # a matrix can spell out a hundred characters, of which the first tell it from the others


def job_name(name: str) -> str:
    return words.shortened(readable(name), MAX_JOB_NAME)


def jobs_of(workflow: str, names: Sequence[str]) -> Text:
    """The subject of a title. With no names, it is the whole workflow."""
    if not names:
        return verbatim(workflow)
    if len(names) == 1:
        return verbatim(f"{workflow} / {job_name(names[0])}")
    return Text(f"{len(names):,} jobs of {workflow}", f"{workflow} 的 {len(names):,} 个作业")


def tests_of(subject: Text, diagnosis: Diagnosis, others: Iterable[str]) -> Text:
    """The subject of a title, for one of several troubles in a job. `others` are tests to tell its own from."""
    count = diagnosis.test_count
    if count > 1:
        return Text(f"{subject.en}: {count:,} tests", f"{subject.zh}：{count:,} 个测试")

    full_name = diagnosis.tests[0].name
    short_name = short_test_name(full_name)
    has_namesake = any(other != full_name and short_test_name(other) == short_name for other in others)
    name = words.shortened(full_name if has_namesake else short_name, MAX_JOB_NAME)
    return Text(f"{subject.en}: {name}", f"{subject.zh}：{name}")


def in_jobs(title: Text, names: Sequence[str]) -> Text:
    """For a title that counts the streak of the whole workflow."""
    if len(names) == 1:
        return Text(f"{title.en}, in {job_name(names[0])}", f"{title.zh}，出错的作业是 {job_name(names[0])}")
    return Text(f"{title.en}, in {len(names):,} jobs", f"{title.zh}，涉及 {len(names):,} 个作业")


def said_of(subject: Text, english: str, chinese: str, times: int = 1, is_most: bool = False) -> Text:
    """`is_most` if the subject is several jobs, and the count holds only for some."""
    gap = " " if subject.zh[-1:].isascii() else ""
    if times == 1:
        return Text(f"{subject.en} {english}", f"{subject.zh}{gap}{chinese}")
    if is_most:
        return Text(
            f"{subject.en} {english}, up to {times:,} times in a row",
            f"{subject.zh}{gap}{chinese}，最多已连续 {times:,} 次",
        )
    return Text(f"{subject.en} {english}, {times:,} times in a row", f"{subject.zh}{gap}{chinese}，已连续 {times:,} 次")


def red_in_a_row(times: int) -> Text:
    if times == 1:
        return Text("red once", "失败 1 次")
    return Text(f"red {times:,} times in a row", f"连续失败 {times:,} 次")
