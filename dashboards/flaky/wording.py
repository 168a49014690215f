"""Each reason for a judgement, as a clause."""

from dashboards.flaky.rules.terms import Reason

REASON_TEXT: dict[str, str] = {
    Reason.RETRY: "it passed on a retry within the job",
    Reason.ATTEMPT: "it passed when the job was run again",
    Reason.COMMIT: "it both passed and failed on one commit",
    Reason.ISOLATED: "one error keeps coming and going with no change to explain it",
    Reason.ALIKE: "it has the same error as the proven flakes",
    Reason.MACHINE: "the machine was at fault",
    Reason.HARDWARE: "it failed every time on this model of GPU, and passed on others",
    Reason.TRIGGER: "it failed every time in runs that were started this way, and passed in others",
    Reason.OUTAGE: "a service that it needs was down",
    Reason.INTERRUPTED: "the job was cancelled or timed out while the test ran",
    Reason.MASS: "over half of the session failed",
    Reason.FIXTURE: "a fixture that it shares with other tests failed",
    Reason.CASCADE: "this error only ever comes after another test has failed",
    Reason.SPELL: "the test was broken at the time",
    Reason.OWN_CHANGE: "the branch's own change may have caused it",
    Reason.UNEXPLAINED: "it has not recurred, so nothing shows it to be a flake",
}
