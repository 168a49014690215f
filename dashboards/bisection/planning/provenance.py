"""Whether the code that a job tests is that of the commit which is tried. It is pure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from dashboards.bisection.planning.declared import DeclaredJob, Json
from dashboards.bisection.planning.expressions import filled, is_told
from ingest.parsers.patterns import Pattern, escape
from ingest.parsers.workflow_file import mapping

COMMIT = "c0ffee"  # stands for the one that is tried

_MOVES = Pattern(r"\bgit\b[^\n]* (?:checkout|switch|reset)\b")
_MOVES_HERE = Pattern(r"\bgit (?:pull\b|(?:checkout|switch|reset --hard) (?:-[fq] |--detach )*[^-.\s])")
_PULLS = Pattern(r"\bgit pull\b")
_GOES_ELSEWHERE = Pattern(r"\b(?:cd|pushd|git clone) ")
_OWN_REF = Pattern(r"\$\{?GITHUB_(?:SHA|REF)")
_INSTALLS_CHECKOUT = Pattern(r"""\binstall\b[^\n]* ["']?\.(?:[\s\["'/]|$)|setup\.py (?:install|develop)|\buv sync""")
_INSTALLS_BUILD = Pattern(r"\binstall\b[^\n]*(?:\.whl|\.tar\.gz|\bdist/|--find-links)|\bdocker load\b|\bdpkg -i\b")
_BUILDS = Pattern(
    r"-m build\b|bdist_wheel|\bpip3? wheel|\b(?:uv|poetry|hatch|maturin|cargo|docker|buildx|bazel) build|cibuildwheel"
    r"|cmake --build|\bninja\b|build-push-action"
)
_MAKES_IMAGE = Pattern(r"\bdocker (?:buildx )?build|build-push-action")
_OF_ANOTHER_RUN = Pattern(r"action-download-artifact|\bgh (?:run|release) download")


class Trust(Enum):
    SHOWN = auto()  # it checks the commit out, and its log will say so
    UNSEEN = auto()  # the files do not show how it gets the code, though its log may
    BY_HAND = auto()  # its log will not show the commit, or will show another
    DOUBTFUL = auto()  # whatever it checks out, what it tests may come from elsewhere
    FIXED = auto()  # every run would test the same code


class Source(NamedTuple):
    trust: Trust
    how: str = ""  # a sentence, without its full stop


def script_of(job: DeclaredJob, step: Json) -> str:
    """Without comments, and with each command on one line."""
    lines = filled(step.get("run"), job.context).replace("\\\n", " ").splitlines()
    return "\n".join(line for line in lines if not line.lstrip().startswith("#"))


def _text_of(job: DeclaredJob) -> str:
    return "\n".join(f"{step.get('uses', '')}\n{script_of(job, step)}" for step in job.steps)


@dataclass
class Provenance:
    repository: str
    default_branch: str
    by_input: bool
    jobs: Sequence[DeclaredJob]

    def of(self, job: DeclaredJob) -> list[Source]:
        """Of its own code, and of whatever it takes from elsewhere."""
        return [self._of_checkout(job), *self._of_builds(job), *self._of_installs(job)]

    def _of_checkout(self, job: DeclaredJob) -> Source:
        subject = f"The job `{job.key}`"
        refs = [_option(job, step, "ref") for step in job.steps if self._is_own_checkout(job, step)]
        wrong = [is_told(ref) and not self._is_tried(ref) for ref in refs]
        if refs and not wrong[-1]:
            return Source(Trust.SHOWN)

        text = _text_of(job)
        is_given_commit = self._is_given_commit(job)
        if not all(wrong) or (is_given_commit and _MOVES.search(text)):
            return Source(Trust.BY_HAND, f"The log of `{job.key}` will not show which commit it tests")
        if refs:
            what = f"`{refs[-1]}`" if refs[-1] not in ("", "tip") else f"the tip of {self.default_branch}"
            return Source(Trust.FIXED, f"{subject} checks out {what}")

        has_action = any(str(step.get("uses", "")).startswith("./") for step in job.steps)  # which needs a checkout
        if (self._clones_itself(text) or _PULLS.search(text)) and not (is_given_commit or has_action):
            if not any("${{" in line and "git " in line for line in text.splitlines()):
                return Source(Trust.FIXED, f"{subject} clones or pulls a branch by itself")
        return Source(Trust.UNSEEN, f"No checkout of this repository was found in the job `{job.key}`")

    def _is_own_checkout(self, job: DeclaredJob, step: Json) -> bool:
        is_checkout = str(step.get("uses", "")).startswith("actions/checkout")
        return is_checkout and _option(job, step, "repository").lower() in ("", self.repository.lower())

    def _is_tried(self, ref: str) -> bool:
        return COMMIT in ref or not (ref or self.by_input)

    def _is_given_commit(self, job: DeclaredJob) -> bool:
        text = _text_of(job)
        told = [str(value) for name, value in job.context.items() if name.startswith("env.")]
        told += [filled(value, job.context) for step in job.steps for value in mapping(step.get("env")).values()]
        return any(COMMIT in each for each in (text, *told)) or bool(not self.by_input and _OWN_REF.search(text))

    def _clones_itself(self, script: str) -> bool:
        own = rf"(?:{escape(self.repository)}|\$\{{?GITHUB_REPOSITORY\}}?)(?:\.git)?(?:[\s@#;&\"']|$)"
        return bool(Pattern(rf"(?i)(?:\bclone\b|git\+)[^\n]*?{own}").search(script))

    def _of_builds(self, job: DeclaredJob) -> Iterator[Source]:
        """A wheel or an image that an earlier job makes is of that job's commit."""
        text = _text_of(job)
        downloads = "download-artifact" in text
        for earlier in self._needed_by(job):
            made = _text_of(earlier)
            is_built = bool(_BUILDS.search(made))
            is_taken = _MAKES_IMAGE.search(made) or (downloads and (is_built or _INSTALLS_BUILD.search(text)))
            is_maker = is_built or "upload-artifact" in made or ("uses" in earlier.body and not earlier.calls_own)
            source = self._of_checkout(earlier)
            if not (is_taken and is_maker) or source.trust in (Trust.SHOWN, Trust.BY_HAND):
                continue
            if source.trust == Trust.FIXED and is_built and downloads and _INSTALLS_BUILD.search(text):
                yield Source(Trust.FIXED, f"{source.how}, and builds what `{job.key}` installs")
            else:
                yield Source(Trust.DOUBTFUL, f"`{job.key}` may test what `{earlier.key}` builds from another commit")

    def _needed_by(self, job: DeclaredJob) -> list[DeclaredJob]:
        """However indirectly, and with the jobs of the files that those call."""
        wanted = set(job.needs)
        found: dict[str, DeclaredJob] = {}
        while more := [each for each in self.jobs if each.path not in found and wanted & each.paths]:
            found |= {each.path: each for each in more}
            wanted.update(path for each in more for path in each.needs)
        return [each for each in found.values() if not each.guard and each is not job]

    def _of_installs(self, job: DeclaredJob) -> Iterator[Source]:
        text = _text_of(job)
        project = escape(self.repository.partition("/")[2])
        has_checkout = self._of_checkout(job).trust == Trust.SHOWN
        image = filled(mapping(job.body.get("container")).get("image") or job.body.get("container"), job.context)
        is_own_image = Pattern(rf"(?i)(?:^|/){project}[^/]*$").search(image) and is_told(image) and COMMIT not in image
        released = Pattern(rf"(?im)\b(?:pip3?|conda) install\b[^\n;&|]* [\"']?{project}(?:[\s\[=<>\"']|$)")
        other_run = any(_option(job, step, "run-id") not in ("", "trial") for step in job.steps)

        doubts = {
            "moves its checkout to other commits": has_checkout and self._moves_away(job),
            "also fetches this repository by itself": has_checkout and self._clones_itself(text) and COMMIT not in text,
            "installs what another run built": (other_run or _OF_ANOTHER_RUN.search(text))
            and _INSTALLS_BUILD.search(text),
            "installs a released version of this project": released.search(text)
            and not _INSTALLS_CHECKOUT.search(text),
            f"runs in the image `{image}`, and is not seen to install the commit there": is_own_image
            and not _INSTALLS_CHECKOUT.search(text),
        }
        for how, holds in doubts.items():
            if holds:
                yield Source(Trust.DOUBTFUL, f"The job `{job.key}` {how}")

    def _moves_away(self, job: DeclaredJob) -> bool:
        for step in job.steps:
            script = script_of(job, step)
            move = _MOVES_HERE.search(script)
            is_here = move and not step.get("working-directory") and not _GOES_ELSEWHERE.search(script[: move.start()])
            if is_here and COMMIT not in script and not _OWN_REF.search(script):
                return True
        return False


def _option(job: DeclaredJob, step: Json, name: str) -> str:
    return filled(mapping(step.get("with")).get(name), job.context)
