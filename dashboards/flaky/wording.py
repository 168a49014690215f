"""Each reason for a judgement, as a clause."""

from dashboards.flaky.rules.terms import Reason
from dashboards.kit.languages import Text

# These reach channels too.
EVIDENCE_TEXT: dict[str, Text] = {
    Reason.RETRY: Text("it passed on a retry within the job", "在同一作业内重试后通过"),
    Reason.ATTEMPT: Text("it passed when the job was run again", "重跑作业后通过"),
    Reason.COMMIT: Text("it both passed and failed on one commit", "在同一提交上既有通过也有失败"),
    Reason.ISOLATED: Text(
        "one error keeps coming and going with no change to explain it", "同一错误时有时无，且没有改动可以解释"
    ),
    Reason.ALIKE: Text("it has the same error as the proven flakes", "错误与已证实的偶发失败相同"),
}

REASON_TEXT: dict[str, str] = {
    **{reason: text.en for reason, text in EVIDENCE_TEXT.items()},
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
