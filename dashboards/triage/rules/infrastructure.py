"""Whether a fault is the machine's or the network's. A change can fill a disk, or misspell a host, all by itself."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from dashboards.kit import words
from dashboards.triage.labels import Assessment, Label, doubt
from dashboards.triage.rules import likeness
from dashboards.triage.terms import Fault, Record, Trial
from ingest import names
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import MACHINE_FAULTS, Category

AROUND = timedelta(days=2)  # on either side, in which others' faults bear on this one
MACHINES_AT_ONCE = 2  # so many do not break in one run and for nobody else
SHARE_OF_ONE_MACHINE = 0.75
FAILURES_OF_AN_OUTAGE = 2  # the newest trials elsewhere

_WHAT = {
    Category.GPU: "The accelerator or its driver failed",
    Category.DISK: "The disk was full",
    Category.RUNNER_LOST: "The runner was lost",
    Category.NETWORK: "The network or a server failed",
}
_OF_HOST = "One of the machine's own services failed"
# A change brings these about more often than a machine does.
_READ_ONLY = Pattern(r"Read-only file system")
_SHARED_MEMORY = Pattern(r"(?i)/dev/shm|</torch_\d|shared[ _]memory|\bshm")
_HOST_FAULT = Pattern(
    r"(?i)connect to the Docker daemon|docker\.sock: connect|Stale (?:NFS )?file handle|Transport endpoint is not"
    r"|Input/output error|Could not get lock /var/|dpkg frontend lock"
    r"|Unable to contact slurm|DUE TO (?:NODE FAILURE|PREEMPTION)|Node failure on|NODE_FAIL"
    r"|File was unable to be removed|Unable to clean or reset the repository|index\.lock': File exists"
)
# These steps fetch or send something, and run none of the change's code.
_SERVICE_STEP = Pattern(
    r"(?i)^(?:set up job|initialize containers|post )|check ?out|upload|download|\bcache\b|log ?in\b|codecov"
)
_SERVER_TROUBLE = Pattern(r"(?i)(?:status|code|http\S*|response|error)\W+(?:was )?(?:429|50[0234])\b|too many retries")
_LOCAL = Pattern(r"(?i)localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\]|testserver|DistNetworkError")
_REMOTE = Pattern(r"(?i)(?:https?://|host[=:] ?'?|resolve '?|connect to '?)[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}\b")
_PORT_TAKEN = Pattern(r"(?i)already in use|EADDRINUSE|already allocated")
_UNKNOWN_HOST = Pattern(r"(?i)could not resolve host|name or service not known|no such host|ENOTFOUND|UnknownHost")
_WELL_KNOWN_HOST = Pattern(
    r"\b(?:github|githubusercontent|huggingface|hf|pypi|pythonhosted|pytorch|nvidia|docker|ubuntu|anaconda|amazonaws)"
    r"\.(?:com?|org|io)\b"
)
_NEEDS_NEWER_DRIVER = Pattern(r"too old|version is insufficient|InsufficientDriver|unsatisfied condition: cuda")
_NO_SUCH_DEVICE = Pattern(r"invalid device ordinal")
_WITHOUT_ACCELERATOR = Pattern(r"(?i)(?:^|[^a-z])cpu(?:$|[^a-z])")


def assess(record: Record) -> Assessment | None:
    if _is_service_down(record.fault):
        record = replace(record, fault=replace(record.fault, category=Category.NETWORK))
    fault = record.fault
    if fault.category == Category.NO_RUNNER:  # no code ran, however often it happens
        return _assess_no_runner(record)
    if not _looks_external(record):
        return _assess_by_machine(record)

    what = _what_happened(fault)
    if _is_usually_the_changes(fault) and not _have_others_met_it(record):
        return doubt(f"{what}. A change usually causes that, and nobody else has met it.")
    if not _seen_around(record) and (why := _why_it_may_be_its_own(record)):
        return doubt(f"{what}, but {why}.")

    reason = f"{what}.{_on_machine(record)}"
    return Assessment(Label.INFRASTRUCTURE, reason, rerun_helps=_rerun_helps(record))


def _what_happened(fault: Fault) -> str:
    if fault.category == Category.DISK and _READ_ONLY.search(fault.symptom.text):
        return "It wrote to a read-only path"
    if fault.category == Category.DISK and _SHARED_MEMORY.search(fault.symptom.text):
        return "Shared memory ran out"
    return _WHAT.get(Category(fault.category), _OF_HOST)


def _is_usually_the_changes(fault: Fault) -> bool:
    if fault.category != Category.DISK or is_in_service_step(fault):
        return False
    return bool(_READ_ONLY.search(fault.symptom.text) or _SHARED_MEMORY.search(fault.symptom.text))


def _have_others_met_it(record: Record) -> bool:
    """Another path on another machine is another author's mistake."""
    fault = record.fault
    if not _READ_ONLY.search(fault.symptom.text):
        return bool(record.sightings_anywhere)
    if any(_machine_of(trial) == _machine_of(fault.trial) for trial in _seen_around(record)):
        return True
    seen = [trial.symptom for trial in record.sightings_anywhere if trial.symptom]
    return any(likeness.names_the_same(fault.symptom, other) for other in seen)


def suspicion(record: Record) -> str:
    return (
        f" It ran on {record.fault.trial.runner}, which was failing more than its peers." if record.on_suspect else ""
    )


def _assess_no_runner(record: Record) -> Assessment:
    fault = record.fault
    if record.has_pool_served:
        is_moving = any(trial.at > fault.trial.at for trial in record.passes)
        reason = f"No runner of {fault.pool or 'its pool'} took the job."
        return Assessment(
            Label.INFRASTRUCTURE, reason, rerun_helps=True if is_moving or not _is_outage(record.others) else None
        )
    return doubt(f"No runner took the job, and none has ever taken one for {fault.pool}. Check its `runs-on`.")


def is_plainly_external(fault: Fault) -> bool:
    """By its own words, with nothing to compare it with."""
    if _is_usually_the_changes(fault):
        return False
    return _is_service_down(fault) or _sounds_external(fault, is_port_shared=False)


def _looks_external(record: Record) -> bool:
    is_port_shared = bool(record.sightings_anywhere) and not record.is_known_flake
    return _sounds_external(record.fault, is_port_shared)


def _sounds_external(fault: Fault, is_port_shared: bool) -> bool:
    text = fault.symptom.text
    if _HOST_FAULT.search(text):
        return True
    if fault.category == Category.GPU:
        return _has_accelerator(fault) and not _NO_SUCH_DEVICE.search(text)
    if fault.category != Category.NETWORK:
        return fault.category in MACHINE_FAULTS

    if _PORT_TAKEN.search(text):
        return not fault.test or is_port_shared
    # A server on this machine, or any that a test does not name, may be the one that the change broke.
    if _LOCAL.search(text):
        return False
    return bool(_REMOTE.search(text)) or not (fault.test or _LOCAL.search(fault.detail))


def is_in_service_step(fault: Fault) -> bool:
    return bool(_SERVICE_STEP.search(fault.step))


def _is_service_down(fault: Fault) -> bool:
    said = f"{fault.detail}\n{fault.symptom.text}"
    return is_in_service_step(fault) and bool(_SERVER_TROUBLE.search(said)) and not _LOCAL.search(said)


def _has_accelerator(fault: Fault) -> bool:
    if names.names_accelerator(fault.pool) and not _WITHOUT_ACCELERATOR.search(fault.job):
        return True
    return not (names.is_hosted(fault.pool, "") or _WITHOUT_ACCELERATOR.search(f"{fault.job} {fault.pool}"))


def _seen_around(record: Record) -> list[Trial]:
    at = record.fault.trial.at
    return [trial for trial in record.sightings_anywhere if abs(trial.at - at) <= AROUND]


def _machine_of(trial: Trial) -> object:
    return trial.job_id if names.is_hosted("", trial.runner) else trial.runner


def _why_it_may_be_its_own(record: Record) -> str:
    """For an error that nobody else had at the time."""
    fault = record.fault
    repeats = record.repeats
    passed_between = [trial for trial in record.passes if repeats[0].at < trial.at < fault.trial.at]
    if fault.category == Category.NETWORK:
        if len(repeats) > 1 and record.pass_since_it_began:
            return f"it came {len(repeats)} times in a row here while others passed"
        if _UNKNOWN_HOST.search(fault.symptom.text) and not _WELL_KNOWN_HOST.search(fault.symptom.text):
            return "" if record.sightings_anywhere else "nobody else has failed to find that host"
        return ""

    if _NEEDS_NEWER_DRIVER.search(fault.symptom.text):
        return "nobody else has met it, and it may be this change that needs a newer driver"

    machines = {_machine_of(trial) for trial in repeats}
    if len(machines) > 1:
        return f"it came back on {len(machines)} machines, and only for this change"
    if fault.category != Category.GPU and any(trial.runner == fault.trial.runner for trial in passed_between):
        return "it came back here while others passed on the same machine"

    machines |= {_machine_of(sibling.trial) for sibling in record.siblings}
    # Runners are lost together when their host is, but not in the same test.
    stuck_in = fault.symptom.stuck_in
    may_be_one_event = fault.category == Category.RUNNER_LOST and not any(
        stuck_in & sibling.symptom.stuck_in for sibling in record.siblings
    )
    if len(machines) >= MACHINES_AT_ONCE and not may_be_one_event:
        return f"it struck {len(machines)} machines at once, and only for this change"
    return ""


def _on_machine(record: Record) -> str:
    runner = record.fault.trial.runner
    if (
        not runner
        or names.is_hosted("", runner)
        or (record.fault.category == Category.NETWORK and not record.on_suspect)
    ):
        return ""
    suspect = ", which was failing more than its peers" if record.on_suspect else ""
    if len(record.repeats) > 1 and all(trial.runner == runner for trial in record.repeats):
        return f" That happened {len(record.repeats)} times in a row on {runner}{suspect}."
    return f" It ran on {runner}{suspect}."


def _is_outage(trials: Sequence[Trial]) -> bool:
    """It has not ended, as far as anyone has tried."""
    newest = [trial for trial in trials if trial.passed or trial.symptom][-FAILURES_OF_AN_OUTAGE:]
    return len(newest) == FAILURES_OF_AN_OUTAGE and all(trial.symptom for trial in newest)


def _believed(record: Record, trials: Sequence[Trial]) -> Sequence[Trial]:
    """What only forks' logs show does not hold back the team's own runs."""
    if not record.fault.trial.run.is_the_teams:
        return trials
    return [trial for trial in trials if trial.passed or trial.run.is_the_teams]


def _rerun_helps(record: Record) -> bool | None:
    runner = record.fault.trial.runner
    is_outage = _is_outage(_believed(record, record.others))
    has_other_machines = any(trial.runner != runner for trial in record.passes)
    if record.fault.category != Category.NETWORK and has_other_machines:
        is_everywhere = any(trial.runner != runner for trial in _believed(record, _seen_around(record)))
        return None if is_everywhere and is_outage else True
    return None if is_outage or len(record.repeats) > 1 else True


def _assess_by_machine(record: Record) -> Assessment | None:
    """Any error is a machine's if others meet it there and hardly elsewhere, while other machines pass."""
    fault = record.fault
    runner = fault.trial.runner
    around = _seen_around(record)
    here = [trial for trial in around if trial.runner == runner]
    if not (here and runner) or names.is_hosted("", runner) or likeness.is_bare(fault):
        return None

    is_common_here = len({trial.run.sha for trial in here}) >= (1 if record.on_suspect else 2)
    is_only_here = len(here) >= SHARE_OF_ONE_MACHINE * len(around) and all(
        trial.runner == runner for trial in [*record.repeats, *(sibling.trial for sibling in record.siblings)]
    )
    if not (is_common_here and is_only_here) or likeness.difference(fault, here):
        return None

    # Passes that only come before or after the failures would fit a break that was mended just as well.
    times = [fault.trial.at, *(trial.at for trial in here)]
    meanwhile = [trial for trial in record.passes if min(times) < trial.at < max(times)]
    elsewhere = [trial for trial in meanwhile if trial.runner != runner]
    if len(elsewhere) <= len(meanwhile) / 2:
        return None

    jobs = words.count(len({trial.job_id for trial in here}), "other job")
    reason = f"It ran on {runner}, where {jobs} met this error while other machines passed."
    return Assessment(Label.INFRASTRUCTURE, reason, rerun_helps=True, witness_id=here[-1].job_id)
