"""A step's script as the commands that it would run, with its loops unrolled and its variables filled in.

It knows only the plain shell of most workflows. A variable that it cannot work out keeps its `$`.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ingest.parsers.logs.benchmarks.expansions import Variables, words_in
from ingest.parsers.logs.causes.steps import LoggedStep
from ingest.parsers.logs.passages import Passage
from ingest.parsers.patterns import Match, Pattern

MAX_STATEMENTS = 2000  # once unrolled
MAX_DEPTH = 8

_TOKEN = Pattern(r""""(?:[^"\\]|\\.)*"|'[^']*'|\$\([^()]*\)|\(\([^()]*\)\)|(?:^|\s)#.*|&&|\|\||;+|[^"'$(#&|;\s]+|.""")
_OPENING_WORD = Pattern(r"^(?:(?:do|then|else|\{)(?:\s+|$))+")
_ARRAY = Pattern(r"=\([^()]*\)")
_LOOP = Pattern(r"(?:for|while|until|select)[ (]")
_FOR = Pattern(r"for (\w+) in (.*)")
_RANGE = Pattern(r"\{(\d{1,3})\.\.(\d{1,3})\}|\$\(seq (\d{1,3}) (\d{1,3})\)")
_FUNCTION = Pattern(r"function [\w-]+|[\w-]+ *\(\)")
_ASSIGNMENT = Pattern(r"(?:(?:export|local|readonly|declare)(?: -\w+)? )?(\w+)(\+?)=(.*)")
_CHANGES_VARIABLES = Pattern(r"(?:read|unset|let) |IFS=|\(\(|\w+\[[^\]]*\]\+?=")
_EXPORTED = Pattern(r" *(\w+): (.+)")
_STOPS_AT_ERRORS = Pattern(r"(?m)(?:^\S*sh|^\s*set) (?:.* )?-[a-z]*e")


class _Statement(NamedTuple):
    text: str
    is_guarded: bool  # by a test on its line
    is_fallback: bool  # it follows `||`
    is_tolerated: bool  # the script goes on if it fails


class Command(NamedTuple):
    text: str
    is_conditional: bool
    is_fallback: bool
    is_counted: bool  # it is known when it runs, and how often
    ends_script_if_it_fails: bool


class Script:
    def __init__(self, step: LoggedStep) -> None:
        echo = step.script.partition("\n")[2]  # the first line is there twice
        surroundings = Passage.of(step.surroundings)
        shell, *exported = [*surroundings.texts(1, surroundings.last), ""]

        environment = {match[1]: match[2] for match in map(_EXPORTED.fullmatch, exported) if match}
        self._variables = Variables(echo, environment)
        self._is_strict = bool(_STOPS_AT_ERRORS.search(f"{shell}\n{echo}")) and "set +e" not in echo
        self._has_pipefail = "pipefail" in shell + echo
        self._steps_left = MAX_STATEMENTS
        self.commands: list[Command] = []

        statements = list(_statements(echo))
        self._follow(statements, branches=0, is_counted=True, depth=0)
        self.is_whole = self._steps_left > 0

    def _follow(self, statements: Sequence[_Statement], branches: int, is_counted: bool, depth: int) -> None:
        position = 0
        function_depth = 0
        while position < len(statements) and self._steps_left > 0:
            self._steps_left -= 1
            statement = statements[position]
            text = statement.text
            word = text.split()[0]
            position += 1

            if _LOOP.match(text):
                body = _body_of_loop(statements[position:])
                position += len(body) + 1
                self._loop(text, body, branches, is_counted and not function_depth, depth + 1)
                continue

            if word in ("if", "case"):
                branches += 1
            elif word in ("fi", "esac"):
                branches = max(branches - 1, 0)
            elif _FUNCTION.match(text):
                function_depth += 1
            elif word == "}":
                function_depth = max(function_depth - 1, 0)

            is_conditional = bool(branches) or statement.is_guarded or statement.is_fallback
            if not self._assign(text, is_certain=not (is_conditional or function_depth)):
                is_fatal = self._is_strict and not statement.is_tolerated and (self._has_pipefail or "|" not in text)
                is_placed = is_counted and not function_depth
                filled = self._variables.filled(text)
                self.commands.append(Command(filled, is_conditional, statement.is_fallback, is_placed, is_fatal))

    def _loop(self, head: str, body: Sequence[_Statement], branches: int, is_counted: bool, depth: int) -> None:
        if depth > MAX_DEPTH:
            self._steps_left = 0
            return

        loop = _FOR.fullmatch(head)
        values = words_in(_RANGE.sub(_counted_out, self._variables.filled(loop[2]))) if loop else None
        if not (loop and values):
            # Its variables differ from one pass to the next.
            self._variables.forget(loop[1] if loop else head)
            for statement in body:
                self._assign(statement.text, is_certain=False)
            self._follow(body, branches + 1, False, depth)
            return

        may_be_cut_short = any(statement.text.split()[0] in ("break", "continue") for statement in body)
        for value in values[:MAX_STATEMENTS]:
            self._variables.values[loop[1]] = value
            self._follow(body, branches + may_be_cut_short, is_counted, depth)

    def _assign(self, text: str, is_certain: bool) -> bool:
        """Returns whether that is all that the statement does."""
        if _CHANGES_VARIABLES.match(text):
            self._variables.forget(text)
        assignment = _ASSIGNMENT.fullmatch(text)
        if not assignment:
            return False

        name, adds, written = assignment.groups()
        is_array = written.startswith("(")
        value = self._variables.filled(written.strip("()") if is_array else written)
        words = words_in(value)
        if words and len(words) > 1 and not is_array and not text.startswith("export"):
            return False  # it is set for the command that follows it

        self._variables.forget(name)
        if words and is_certain and not adds and (is_array or len(words) == 1):
            self._variables.values[name] = value if is_array else words[0]
        return bool(words) or "$(" not in written


def _statements(script: str) -> Iterator[_Statement]:
    joined = _ARRAY.sub(lambda array: " ".join(array[0].split()), script.replace("\\\n", " "))
    for line in joined.splitlines():
        text = ""
        before = ";"
        is_test = False
        for token in [*_TOKEN.findall(line), ";"]:
            if token.lstrip().startswith("#") and (token[0] != "#" or not text):
                continue
            if token not in ("&&", "||") and token[0] != ";":
                text += token
                continue

            text = _OPENING_WORD.sub("", text.strip())
            if text:
                yield _Statement(text, is_guarded=is_test, is_fallback=before == "||", is_tolerated=token[0] != ";")
            is_test = token[0] != ";" and (is_test or text.startswith(("[", "test ")))
            text = ""
            before = token


def _body_of_loop(following: Sequence[_Statement]) -> Sequence[_Statement]:
    depth = 1
    for position, statement in enumerate(following):
        depth += bool(_LOOP.match(statement.text)) - (statement.text.split()[0] == "done")
        if not depth:
            return following[:position]
    return following


def _counted_out(bounds: Match[str]) -> str:
    first, last = (int(bound) for bound in bounds.groups() if bound)
    return " ".join(map(str, range(first, last + 1))) or bounds[0]
