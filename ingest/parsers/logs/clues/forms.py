"""The forms that errors take, whatever they are about. Patterns see a line without its prefix and indentation."""

from enum import StrEnum, auto
from typing import NamedTuple

from ingest.parsers.patterns import PatternSet
from ingest.parsers.types import Category


class Kind(StrEnum):
    NOISE = auto()  # it may hold frightening words, but reports no error
    DIAGNOSTIC = auto()  # a compiler or linter points at a place in a file
    VERDICT = auto()  # a build tool's own account of what went wrong
    FATAL_WARNING = auto()  # of a tool that was told to allow none
    EXCEPTION = auto()
    ASSERTION = auto()
    COMPLAINT = auto()  # of a shell or a small program, which then stops
    LABELLED = auto()  # it calls itself an error
    FAILED_TEST = auto()
    LOGGED = auto()  # a running program's error, which it often outlives
    DIFFERENCE = auto()  # git shows that a file has changed
    WORDED = auto()  # only its words suggest trouble
    PLAIN = auto()  # nothing suggests trouble
    SUCCESS = auto()  # a tool says that it ended well, so it outlived whatever it printed

    # These are no errors themselves, but say where one is.
    TRACEBACK = auto()
    WHAT_WENT_WRONG = auto()
    FAILED_HOOK = auto()
    POWERSHELL = auto()
    NO_WARNINGS_ALLOWED = auto()


class Form(NamedTuple):
    kind: Kind
    pattern: str
    category: Category | None = None  # if the form alone tells


_FILE = r"(?:[A-Za-z]:)?[^\s:()\[\]'\x22]*[\w\]]\.[A-Za-z][\w+]{0,9}"
_PLACE = r"(?::\d+(?::\d+)?(?:-[\d:]+)?|\(\d+(?:, ?\d+)*\)|:\[\d+(?:,\d+)?\])"
_SCRIPT_FILE = r"\S+\.(?:pyi?|ipynb|md|ya?ml|sh|rb|toml|css|scss)"
_EXCEPTION_NAME = (
    r"(?:[A-Za-z_][\w$]*(?:\.|::|\\))*"
    r"(?:[A-Z_][\w$]*(?:Error|Exception|Expired|Exit|Failure|Fault|Timeout|Interrupt|NotFound|Denied)\d*|Exception)"
    r"|(?:\w+\.)+(?:[Ee]rror|\w+Failed)"
)
_SYSTEM_ERROR = (
    r"[Nn]o such file or directory|[Pp]ermission denied|[Ii]s a directory|[Nn]ot a directory|File exists"
    r"|Operation not permitted|Argument list too long|Exec format error|Text file busy|Directory not empty"
)
_FAILED_CHECK = r"in \x22|-\[|\w+\.\w+ : |CHECK\w*\("  # Boost.Test, XCTest and doctest write it as a compiler would
_FAILURE_SIGN = "[✖✗✘×❌⨯🚨⛔💥🛑]"
_SUCCESS = (
    r"^Successfully (?:installed|built)|^BUILD SUCCESS|^Build succeeded|^-- Configuring done|^test result: ok"
    r"|^Tests run: \d+, Failures: 0, Errors: 0, Skipped: \d+$|^Tests:? +\d+ passed|^added \d+ packages"
    r"|Compiled successfully|^✓ built in|^Finished .* target\(s\)|^100% tests passed"
    r"|^Passed! +- Failed: +0|^All checks passed|^Success: no issues|Build completed successfully|^Build complete!"
    r"|^\d+ examples?, 0 failures(?:$|, \d+ pending$)|^OK \(\d+ tests?|^=+ \d+ passed(?:, \d+ [dswx]\w+)* in "
)

# The first form that fits is the line's.
FORMS = (
    Form(Kind.TRACEBACK, r"Traceback \(most recent call last\)(?::$| ─)"),
    Form(Kind.WHAT_WENT_WRONG, r"^\* What went wrong:"),
    Form(Kind.FAILED_HOOK, r"\.{4}Failed$", Category.LINT),
    Form(Kind.POWERSHELL, r"^[\w.-]+: \S+\.ps1:\d+$"),
    Form(Kind.DIFFERENCE, r"^diff --git a/|^--- [a-z./].*\x00\+\+\+ ", Category.LINT),
    Form(Kind.NO_WARNINGS_ALLOWED, r"warnings? (?:treated as errors\)|in strict mode|found and -Werror)"),
    Form(Kind.NO_WARNINGS_ALLOWED, r"found too many warnings|^Code style issues found", Category.LINT),
    Form(Kind.SUCCESS, _SUCCESS),
    Form(Kind.FAILED_TEST, r"^##\[group\]❌ .* \(failed\)$", Category.TEST),
    Form(Kind.DIAGNOSTIC, r"^\^-*\^? SC\d{4}", Category.LINT),
    Form(Kind.EXCEPTION, r"^# +(?:SIG[A-Z]+|EXCEPTION_\w+) \(0x|^# There is insufficient memory"),  # Java's last words
    # Commands, source code, stack frames and differences.
    Form(Kind.NOISE, r"^\++ |^\[command\]|^##\[|^::|^[$#%] |^// |^/?\* [a-z@]|^[-+](?:$|[\s+]{2}|[A-Za-z_#/<}])|^@@ "),
    Form(Kind.NOISE, r"^(?:>|❯)? ?\d+ *[|│]|^[|^~]|^at \S+(?: ?\(| \[|:\d+|$)|^at (?:async|new) |^File \x22|^❯ "),
    Form(Kind.NOISE, r"^(?:raise|except|if|elif|with|def|class|return|throw|catch|import|from|echo|const|let|self)\b"),
    Form(Kind.NOISE, r"^[\w.]+\(.*[(,{]$|^(?:print|console\.\w+|log(?:ger|ging)?\.\w+)\(|^\w+ = |^[\w-]+=\S*$"),
    Form(Kind.NOISE, rf"^{_FILE}:\d+: (?:in \S+|\w*(?:Error|Exception|Failed))$|^{_FILE}:\d+:?$|^\.\.\. \d+ more"),
    Form(Kind.NOISE, r"^[a-z]\w*: (?:\[[A-Z][\w/: ]*\]|undefined|null|true|false|[\[{]),?$|^Serialized Error: "),
    Form(Kind.NOISE, r"^Error (?:Trace|Context):|^Error Message:$"),
    Form(Kind.NOISE, r"^> \[.*\d+/\d+\] [A-Z]+ .*:$"),  # Docker names the failed instruction, and repeats its output
    # torchrun's table of ranks.
    Form(Kind.NOISE, r"^(?:time|host|rank) {2,}: |^error_file: |^<NO_OTHER_FAILURES>|^Root Cause \(first observed"),
    # Warnings and advice.
    Form(Kind.NOISE, r"^(?i:\W{0,4}(?:warn(?:ing)?|deprecat\w+|notice|note|hint|help|info|debug|tip)\b)|^⚠|^[wW]: "),
    Form(
        Kind.NOISE, r"^(?:\S+ ){0,2}\w*Warning: |^\S+ ?:? (?:warning|note|remark)\b|^\d+:\d+ +warning|^CMake \w* ?Warn"
    ),
    Form(Kind.NOISE, r"^(?:> )?(?:Run with|Re-run|To see|For more|For a full|See |Learn more|Read more|Get more help)"),
    Form(Kind.NOISE, r"^(?:-> )?\[Help \d|^After correcting|^mvn <|^A complete log|^Please (?:refer|see|report|file)"),
    Form(Kind.NOISE, r"^If you |^This (?:error originates|is probably not|usually)|^Some errors have|^Log files were"),
    Form(Kind.NOISE, r"^During handling of the|^The above exception|^Exception ignored|^Errors? +\d+ errors?$"),
    Form(Kind.NOISE, r"^(?:found )?\d+ (?:\w+ severity )?vulnerabilit(?:y|ies)(?:$| \()|^\W*YN000[07]"),
    Form(Kind.NOISE, r"pip's dependency resolver does not|^Treating warnings as errors|^https?://\S+(?: -- .*)?$"),
    Form(Kind.NOISE, r"^(?:\{.*\x22(?:level|severity)\x22: ?\x22|(?:time=.* )?level=)(?i:debug|info|warn)"),
    # What went well.
    Form(Kind.NOISE, r"^(?:[✓✔√✅]|ok\b|PASS|SKIP|XFAIL|RERUN|--- (?:PASS|SKIP)|=== [A-Z]+ |\[ +(?:RUN|OK) +\])"),
    Form(
        Kind.NOISE, r" (?:PASSED|SKIPPED|XFAIL|STARTED)\b|\.\.\. ?(?:ok|ignored|skipped)\b|\.(?: +)?Passed\b|\[ pass \]"
    ),
    Form(Kind.NOISE, r"^-- [A-Z]|^checking |^debconf: |/_logs/\S+\.log$|^(?:Failed|Errors?|Failures?)\b[\w ]*:? +0$"),
    # Compilers and linters.
    Form(
        Kind.DIAGNOSTIC, rf"^{_SCRIPT_FILE}:(?:cell \d+:)?\d+(?::\d+)?(?:-[\d:]+)?(?::| -)? \[?error\b", Category.LINT
    ),
    Form(Kind.DIAGNOSTIC, rf"^{_FILE}:\d+(?::\d+)?:? (?:\[?[A-Z]{{1,5}}\d{{3,4}}\b|[CWEF]: )", Category.LINT),
    Form(Kind.DIAGNOSTIC, r"^\d+:\d+:? +(?:\[?error\]?|Error:|✖) ", Category.LINT),
    Form(Kind.DIAGNOSTIC, rf"^{_FILE}:\d+:\d+:? (?:lint|assist)/|^{_FILE} format ━|^\S+:\d+: \S+ ==> ", Category.LINT),
    Form(Kind.DIAGNOSTIC, r"^\S+\.(?:go|java|kt):\d+(?::\d+)?: .*(?: \([a-z]+\d*\)| \[[A-Z]\w+\])$", Category.LINT),
    Form(Kind.DIAGNOSTIC, r"^(?:[Ww]ould reformat:? |Diff in )\S|^\S+ Imports are incorrectly", Category.LINT),
    Form(Kind.DIAGNOSTIC, r"^\S+\.py:\d+:\d+(?:-[\d:]+)?: \S|^Line \d+:\d+: |^>> Issue: \[", Category.LINT),
    Form(Kind.DIAGNOSTIC, r"^error [•-] .* [•-] |^\S+:\d+(?::\d+)?:? [A-Z]{2}\d{4} ", Category.LINT),
    Form(
        Kind.ASSERTION,
        rf"^{_FILE}{_PLACE}: (?:fatal )?(?i:error): (?:{_FAILED_CHECK})",
        Category.TEST,
    ),
    Form(Kind.DIAGNOSTIC, rf"^{_FILE}{_PLACE} ?(?::| -) (?:[Ff]atal )?(?:[Ee]rror|ERROR)\b", Category.BUILD),
    Form(Kind.DIAGNOSTIC, r"^[^:]*(?::\\[^:]*)?\.\w+(?:\(\d+(?:,\d+)*\) ?| ): error ?:", Category.BUILD),
    Form(Kind.DIAGNOSTIC, rf"^{_FILE}:\[\d+,\d+\] |^e: \S|^\S+\.go:\d+:\d+: |^\S+\.scala:\d+:\d+: ", Category.BUILD),
    Form(Kind.DIAGNOSTIC, r"^error\[E\d+\]|(?:^|: )(?:fatal )?error [A-Z]{1,6}\d{3,5} ?:|^CMake Error", Category.BUILD),
    Form(
        Kind.DIAGNOSTIC,
        r"undefined reference to|multiple definition of|^duplicate symbol|^Undefined symbols"
        r"|^\S*\bld(?:\.\w+)?: (?:error|cannot)|^(?:nvcc|ptxas|nvlink) (?:fatal|error) +: ",
        Category.BUILD,
    ),
    Form(
        Kind.DIAGNOSTIC,
        r"^Type error: |^Module not found: |^ERROR in \S|^configure: error|^! (?:\w+ ){1,2}(?:Error: |control)",
        Category.BUILD,
    ),
    Form(Kind.DIAGNOSTIC, r"^error(?:\[[\w-]+\])?: .*\x00-->|^Error: \S+:\d+:\d+: ", Category.BUILD),
    Form(Kind.DIAGNOSTIC, r"^[x×] .*\x00(?:,-|╭─)\[|^error: TS\d{4}|^ld: (?:library|framework) ", Category.BUILD),
    Form(Kind.DIAGNOSTIC, r"^(?:[A-Z]{1,5}\d{3,4}|invalid-syntax:) .*\x00-->", Category.LINT),
    Form(Kind.DIAGNOSTIC, r"^\*\* \((?:Compile|Syntax)Error\)|^Rollup failed", Category.BUILD),
    Form(Kind.DIAGNOSTIC, r"^Severity: (?:moderate|high|critical)$|^Vulnerability #\d+: ", Category.DEPENDENCY),
    # A tool's own last word.
    Form(Kind.VERDICT, r"^\S+: line \d+: (?:\S+: unbound variable|syntax error|unexpected EOF)", Category.SCRIPT),
    Form(
        Kind.VERDICT,
        r"^[\w. -]+: error: (?:unrecognized arguments: |the following arguments are required: |argument \S+: )",
        Category.SCRIPT,
    ),
    Form(Kind.VERDICT, r"^Failed to execute goal "),
    Form(
        Kind.VERDICT,
        r"(?i)coverage.*(?:is below|not met|does not meet|less than fail-under|not reached)",
        Category.TEST,
    ),
    # Exceptions and panics.
    Form(
        Kind.EXCEPTION, rf"^(?:Caused by: |Uncaught |Unhandled exception\. )?(?:{_EXCEPTION_NAME})(?: \[\w+\])?(?::|$)"
    ),
    Form(Kind.EXCEPTION, rf"^(?:{_EXCEPTION_NAME})(?: at \S+:\d+$| : |\(\w+\): )|^Exception in thread \x22.*\x22 \w"),
    Form(Kind.EXCEPTION, r"^Error(?: \[\w+\])?: .*\x00(?:at|❯) |^\S+:\d+:in .*\([\w:]+\)$"),
    Form(Kind.EXCEPTION, r"^\*\* \([\w.]+\) |^Error in .*: "),
    Form(Kind.EXCEPTION, r"^panic: |^fatal error: |^thread '.* panicked at |^(?:PHP )?(?:Fatal|Parse) error: "),
    Form(Kind.EXCEPTION, r"^what\(\): |Fatal Python error: |^=+\d+=+ ?ERROR: |^Failed: |^WARNING: DATA RACE"),
    Form(
        Kind.ASSERTION,
        r"^(?:Error: )?expect\(.*\)\.|^Failure/Error: |^Failed asserting |^Assert\.\w+\(\) Fail",
        Category.TEST,
    ),
    Form(Kind.ASSERTION, r"[Aa]ssertion (?:.* )?failed|^\S+:\d+: (?:Failure$|FAILED:)|Check failed: ", Category.TEST),
    # What was shrugged off. Above, the same words are only part of a message.
    Form(
        Kind.NOISE,
        r"(?i)\(ignored\)|\bnon-?fatal\b|\bretrying\b|\bwill retry\b|\bfalling back\b|, (?:continu|skipp|ignor)ing",
    ),
    Form(
        Kind.LABELLED, r"^(?:\S*[/-])?(?:clang|gcc|cc|(?:clang|g|c)\+\+)(?:-\d+)?: (?:fatal )?error: ", Category.BUILD
    ),
    # Shells and small programs.
    Form(
        Kind.COMPLAINT,
        r"^\S+: (?:-c: |eval: )?(?:line )?\d+: \S|: command not found|^Command not found|is not recognized as ",
    ),
    Form(Kind.COMPLAINT, rf"^[\w./\\-]+: .*(?:{_SYSTEM_ERROR})|^fatal: |^curl: \(\d+\)|^(?:gh|jq|ssh|scp|rsync): "),
    Form(Kind.COMPLAINT, r"^[a-z][\w.-]*: (?:cannot|can't|could not|unable to|invalid|unrecognized|unknown|missing) "),
    Form(Kind.COMPLAINT, r"^\S*make(?:\[\d+\])?: \*\*\* [^\[]|^\S+: No module named|^! \[(?:remote )?rejected\]"),
    Form(Kind.COMPLAINT, r"^An error occurred trying to start process "),
    Form(Kind.COMPLAINT, r"^CONFLICT \(|^(?:nothing|no changes)(?: added)? to commit|^[a-z][\w.-]*: [\w./-]+: not \w"),
    # Tests of runners that no reader knows.
    Form(
        Kind.FAILED_TEST,
        r"^(?:--- )?FAIL(?:ED)?:? +[^\s(]|^not ok\b|\[ (?:fail| FAILED ) \]|<<< (?:FAIL|ERR)",
        Category.TEST,
    ),
    Form(
        Kind.FAILED_TEST,
        r"^[✕●] |^\d+\) \S|(?: > .*|\.\.\.|\(\)) FAILED$|\*\*\* FAILED \*\*\*|TEST FAIL",
        Category.TEST,
    ),
    Form(Kind.FAILED_TEST, r"^Failed \S+ \[.*s\]$|^\[FAIL(?:ED)?\] |^\S+#test_\S+(?: \[.*\])?:$", Category.TEST),
    # Anything that calls itself an error.
    Form(
        Kind.LABELLED,
        r"^(?:[\w./@\[\]-]+:? ){0,2}\W{0,8}(?i:error|fatal|fatal error|err|critical)(?: ?[\[(][\w .-]+[\])])?\]?[:!]",
    ),
    Form(Kind.LABELLED, rf"^(?:error|Error|E:|ERR_\w+|ERR!) |^\[?{_FAILURE_SIGN}|^An error occurred|\blevel=fatal"),
    Form(Kind.LABELLED, r"^go: .*(?:: |requires|updates to)|^Because \S+ depends|^Your requirements could not"),
    Form(Kind.LABELLED, r"^[Nn]o tests? (?:ran|found|files found|were found)"),
    Form(Kind.LOGGED, r"^=+ (?:no tests ran|\d+ deselected in )"),  # weaker than the reason, which pytest gives next
    Form(Kind.LABELLED, r"^[Mm]issing script", Category.SCRIPT),
    Form(Kind.LABELLED, r"^Total: [1-9]\d* \(.*(?:HIGH|CRITICAL): ", Category.DEPENDENCY),
    Form(Kind.LABELLED, r"\bleaks found: [1-9]", Category.LINT),
    Form(Kind.LOGGED, r"\blevel=error|^\{.*\x22(?:level|severity)\x22: ?\x22(?i:error|fatal|critical)"),
    # Progress, where a frightening word is only part of a name.
    Form(Kind.NOISE, r"^(?:Compiling|Download(?:ing|ed)|Collecting|Checking|Installing|Building|Running|Requirement) "),
    Form(Kind.NOISE, r"^(?:Unpacking|Setting up|Selecting|Preparing|copying|creating|adding|inflating|Removing|Get:)"),
    Form(Kind.NOISE, r"(?i)(?:^|[ (])(?:0|no|without) (?:errors?|fail\w+|problems)\b[^1-9]*$"),
    Form(
        Kind.WORDED,
        r"(?i)(?:^|[\s(\[])(?:errors?|fail(?:s|ed|ures?|ing)?|fatal|cannot|can't|could ?n[o']t|unable to|not found"
        r"|denied|refused|invalid|missing|unexpected|unknown|unsupported|unrecognized|unauthorized|forbidden|no such"
        r"|(?:does|do|did|is|are|was|were) ?n[o']t|not (?:set|met|allowed|supported|available|installed|formatted)"
        r"|must|is required|timed out|aborted|mismatch|conflicts?|exceed(?:s|ed)|out of (?:date|sync)|violations?"
        r"|vulnerabilit(?:y|ies)|rejected|expired|already exists|too (?:many|large|long|low|old)|below"
        r"|regress(?:ion|ed)s?|illegal|incorrect(?:ly)?|incompatible|insufficient|undefined|unresolved|unhealthy|broken"
        r"|malformed|outdated|differs?|duplicated?|not (?:a|an|in|valid|up.to.date|installable)|only supports?|requires"
        r"|no \S+(?: \S+)? (?:found|given|provided|specified|available|matched)|unavailable|uncommitted"
        r"|is empty|is nan)"
        r"(?:$|[\s:.,;!)\]])|, (?:stopping|aborting|giving up)\W*$|失败|错误|失敗|エラー|실패|[Оо]шибка",
    ),
)
PLAIN = Form(Kind.PLAIN, "")

# A form may look at how the next line begins, which follows this mark.
NEXT_LINE = "\0"

_FORM_PATTERNS = PatternSet(form.pattern for form in FORMS)


def form_of(body: str) -> Form:
    found = _FORM_PATTERNS.matching(body)
    return FORMS[found[0]] if found else PLAIN


# Hyperscan looks for these in raw text. They may find too much, but a line that they miss is never classified.
LOUD_WORDS = (
    r"(?:Error|ERROR|Exception|FAIL|FATAL|Traceback|CRITICAL|SEVERE|panic|Expired|Failure|Failed|ERR[!_])",
    r"(?:error|fatal)[ :\[\]!]|E[EILZ]\d{4}: ",
    r"\.[a-z]{1,5}:\d+:\d+|\.[a-z]{1,5}:\d+:? (?:[A-Z]+\d|\S+ ==>)|\.[a-z]{1,5}:\[\d|:in .*\)$|\^ SC\d",
    r"^E(?: |$)|\] ?E  |^[eE]: |What went wrong|#\d+ DONE|not ok |\[ fail \]|\*\* \(|what\(\): ",
    r"ould reformat|Diff in |undefined reference|Undefined symbols|ssertion .*failed|Check failed|expect\(rec",
    r"not found|o such file|ermission denied|: line \d+: |\*\*\* |exit (?:code|status)|--> ",
    r"^--- [a-z./]|  x [A-Za-z]",
    r"diff --git a/|\.ps1:\d|Successfully (?:inst|built)|BUILD SUCCESS|Build succeeded|Configuring done|result: ok",
    r"added \d+ packages|Compiled successfully|multiple definition|CONFLICT \(|Issue: \[|many warnings|strict mode",
    r"Severity: [mhc]|Vulnerability #|Passed! |All checks passed|Success: no|Build complete|, 0 failures|OK \(\d",
    "✖|✗|✘|×|❌|⨯|✕|●",
)
STACK_FRAME = r"(?:  |\t)(?:at \S|File \x22|\d+: +0x|#\d+ +0x)|frame #\d"
