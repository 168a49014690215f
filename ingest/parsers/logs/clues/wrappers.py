"""Lines that only report that something else failed. They are the cause only when nothing behind them is known."""

import string

from ingest.parsers.logs.clues.forms import Kind, form_of
from ingest.parsers.patterns import Pattern, PatternSet

MAX_WORDS_OF_EMPTY_REPORT = 14
MIN_WORDS_OF_REASON = 4  # beside the empty ones, before a line that sends its reader to a log is worth reading itself

_WRAPPERS = PatternSet(
    (
        # It gives a process's exit status.
        r"(?i)\bexit(?:ed)?(?: with)?(?: an?)?(?: non-?zero| error)?(?: exit)?[ _-]?(?:code|status|value)\b",
        r"(?i)\bnon-?zero (?:exit|code|status|return)|\breturn(?:ed)? ?code\b",
        r"(?i)\bexit(?:ed|ing)? (?:with )?(?:code )?\(?\d",
        r"(?i)\b(?:failed|finished|terminated|ended) with (?:error )?(?:code|status|errors?\W*$)|\bexit_code\b",
        r"^traceback : Signal \d|^\S+\.py FAILED$",  # torchrun's table of ranks
        # It points elsewhere.
        r"(?i)\b(?:see|check|review|look at) [a-z() ]{0,50}\b(?:above|below|output for)\b",
        r"(?i)\b(?:see|for|for the) root cause|\blook up to see|: for help,? (?:visit|see) ",
        r"(?i)\b(?:errors?|failures?) (?:is reported as )?(?:above|below)|\babove errors?\b",
        # It counts failures.
        r"(?i)^\W*(?:found |total:? )?\d+ (?:\w+ )?(?:errors?|problems?|fail\w+|issues?)\b|\bprevious errors?\b",
        r"(?i)^(?:error: )?\d+ (?:\w+ ){1,2}found\W*$|^found \d+ warnings? and \d+ errors?",
        r"^\W*\d+ of \d+ failed\b|^\d+ tests? passed, \d+ failed|^!+ stopping after|\d tests?, listed below",
        r"(?i)^\W*(?:tests?|test (?:suites|files|result)|specs?|suites|results?)(?: run)?:? .*\d+ (?:fail|pass)",
        r"^Tests run: \d|^FAILED \(|^\d+ (?:tests?|examples?|runs?)\b.*\d+ fail|^=+ .*\d+ (?:failed|errors?)\b",
        # Python's launchers and pools.
        r"ChildFailedError|Process(?:Raised|Exited)Exception|CalledProcessError|RayTaskError|BrokenProcessPool",
        r"Maximum number of attempts|Worker \d+ (?:exited|killed)|SystemExit|RemoteTraceback|ExceptionGroup: ",
        r"EngineDeadError|ActorDiedError|failed when called with args|InvocationError|ConftestImportFailure",
        r"cannot pickle 'traceback' object",
        r"(?i)\b(?:server|engine|worker|process|child|proc)\w*(?: \S+){0,3} (?:failed to start|(?:died|exited) un)",
        r"(?i)\b(?:engine|worker)\w*(?: core| process)? (?:initialization failed|encountered an? )",
        r"^ImportError while (?:loading|importing)|^(?:FAILED|ERROR) \S+\.py\b|^_+ .* _+$",
        # Build tools and task runners.
        r"make(?:\[\d+\])?: (?:\*\*\* (?:\[|Waiting)|Target .* not remade)|^ninja: build stopped|^FAILED: \S",
        r"^(?:> )?Task \S+ FAILED|^Execution failed for task|^FAILURE: Build|^> (?:A failure occurred|There were fail)",
        r"Compilation (?:fail|error)|COMPILATION ERROR|There (?:are|were) test failures|Command execution failed",
        r"forked VM terminated without|Failed to build gem native extension|ProjectBuildingException: Some problems",
        r"(?:TaskExecution|LifecycleExecution|MojoFailure|LocationAware|MultipleBuildFailures)Exception",
        r"could not compile|failed to run custom build command|linking with .* failed|[Ll]inker command failed",
        r"Build did NOT complete|failed: \(Exit \d|^Target \S+ failed to build|Configuring incomplete",
        r"Error (?:building extension|compiling objects)|Failed (?:building wheel|to build (?:installable|[\w -]+$))",
        r"subprocess-exited-with-error|did not run successfully|metadata-generation-failed|while generating package",
        r"ELIFECYCLE|ERR_PNPM_RECURSIVE|Command failed(?::|\.?$)|Lifecycle script|^Failed at the .* script",
        r"^(?:code|errno|syscall|path|cwd|workspace|location|signal) \S+$|^command (?:failed|sh |C:)|^gyp ERR! [^s]",
        r"^\S+: (?:FAIL code|commands failed)|^evaluation failed|^(?:nox > )?(?:Session|Command) .* failed",
        r"^Failed to compile|^error during build:$|Errors while running CTest|^The following tests FAILED",
        r"^FAIL\t|^FAIL +\S+ +(?:[\d.]+s|\[\w+ failed\])$|test failed, to rerun|^failed to build app|^Execution halted",
        r"^tar: (?:Child returned|Error is not recov|Exiting with)|^Automatic merge failed|failed to push some refs",
        r"^\S+@\S+ \S+: `|^(?:node|npm) +v\d|^argv |Analysis of target .* build aborted|\*\* [A-Z]+ FAILED \*\*",
        r"^\S*(?:make|scons)\S*: \*\*\* .*Error \d|Recipe `\S+` failed|^task: Failed to run task|^\S+: Error \d+$",
        r"(?i)^[\w.]*(?:Error|Exception): (?:the |some )?(?:build|command|tests?|process|script|step|job)s? failed\W*$",
        r"custom container implementation failed|failed to run script step|^Unable to process file command",
        r"^buildx (?:bake )?failed with: |^Done Building Project .* -- FAILED|Failed to collect page data for",
    )
)

_SENDS_TO_LOG = Pattern(r"(?i)\b(?:see|check|review|look at)\b.{0,50}\b(?:logs?|report|stack ?trace)\b")

# A reason may stand before `, exiting`, or after the exit status.
_AROUND_STATUS = Pattern(r"(?i)^(.*)[,.;] exiting\b|(?:code|status|value)(?: was|:)? ?\(?-?\d+\b\W*(.{12,})")

# It names what could not be done, and gives no reason.
_VAGUE = PatternSet(
    (
        r"(?i)^\W*(?:error:? )?(?:(?:failed|unable) to [a-z]+(?: the)? [a-z]+\W*)+$",
        r"(?i)^\W*(?:error:? )?(?:[a-z]+ ){1,3}(?:failed|failure)\W*$",
    )
)

# What the other processes say once the first has died.
_ECHOES = PatternSet(
    (
        r"Connection (?:closed|reset) by peer|remote process exited|ncclRemoteError|Broken ?[Pp]ipe|SIGTERM",
        r"got signal: 15|^EOFError|CancelledError|^KeyboardInterrupt|APIConnectionError|leaked \w+ objects",
    )
)

# A shell, a launcher or a test runner reports how a process died.
_ABORT = Pattern(r"(?:^|\d )Aborted\b|Abort trap|SIGABRT|Subprocess aborted")
_DEATH = Pattern(r"core dumped|SIG(?:SEGV|BUS|ILL)|Exception: SegFault")

# An exception with none of these words is not how a script passes on the failure of a tool that it ran.
_SPEAKS_OF_A_TOOL = Pattern(
    r"(?i)fail|build|compil|link|make|ninja|nvcc|extension|command|install|import|module|\.so\b|no such file"
    r"|lint|check|test|found|\berrors?\b|^[\w.]+:?$"
)

# A line that has no other words than these says that something failed, and nothing more.
_EMPTY_WORDS = frozenset(
    """
    a aborted aborting action after all an and are at been build builds but check checks ci command commands
    compilation complete completed detected did due during encountered err error errored errors execute executing
    execution exit exiting fail failed failing failure failures fatal finished fix following for found had has have
    in is issues it job jobs least lint linting m more ms not occurred of on one or pass please problems process ran
    result run running s script sec seconds some something stage status step steps stopped successfully suite summary
    target task tasks terminated test testing tests the them there these this to total unsuccessful unsuccessfully
    validation was went were while with wrong x
    """.split()  # noqa: SIM905
)
_WORDS_APART = bytes.maketrans((string.punctuation + string.digits).encode(), b" " * 42)


def is_wrapper(text: str) -> bool:
    if _WRAPPERS.matching(text):
        return not _gives_reason_too(text)
    if says_nothing(text):
        return True

    may_send = "log" in text or "report" in text or "trace" in text
    sending = _SENDS_TO_LOG.search(text) if may_send else None
    if not sending:
        return False
    return len(set(_words(text[: sending.start()])) - _EMPTY_WORDS) < MIN_WORDS_OF_REASON


def _gives_reason_too(text: str) -> bool:
    around = _AROUND_STATUS.search(text)
    if not around:
        return False

    reason = around[1] or around[2] or ""
    is_trouble = form_of(reason).kind not in (Kind.PLAIN, Kind.NOISE, Kind.SUCCESS)
    return is_trouble and not _WRAPPERS.matching(reason) and not is_wrapper(reason)


def is_vague(text: str) -> bool:
    return bool(_VAGUE.matching(text))


def is_echo(text: str) -> bool:
    return bool(_ECHOES.matching(text))


def is_abort(text: str) -> bool:
    return bool(_ABORT.search(text))


def is_death_notice(text: str) -> bool:
    return is_abort(text) or bool(_DEATH.search(text))


def speaks_of_a_tool(text: str) -> bool:
    return bool(_SPEAKS_OF_A_TOOL.search(text))


def says_nothing(text: str) -> bool:
    """Such as `Build failed in 3s` or `❌ Some checks did not pass`."""
    if text.count(" ") > 2 * MAX_WORDS_OF_EMPTY_REPORT:
        return False
    if not text.isascii() and any(character.isalpha() and not character.isascii() for character in text):
        return False

    words = _words(text)
    return len(words) <= MAX_WORDS_OF_EMPTY_REPORT and _EMPTY_WORDS.issuperset(words)


def _words(text: str) -> list[str]:
    return text.encode("ascii", "ignore").lower().translate(_WORDS_APART).decode().split()
