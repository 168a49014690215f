"""The words of the rules. A weight is like a likelihood ratio: a commit about which nothing is known has 1."""

from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto
from typing import NamedTuple

from dashboards.kit.languages import Text
from dashboards.verdicts.differences.types import STRONG_CLUE

NO_CLUE = 1.0
FAINT = 2.5
WEAK = 4.0
REAL = 8.0  # a lesser clue is one that innocent commits often have
STRONG = STRONG_CLUE
HEAVIEST = 60.0
DOUBT = 0.45  # what is left of a weight if the path may be another file's


class Role(Enum):
    """How a failure's output mentions a file."""

    STACK = auto()  # with a line number, in a traceback or a compiler's message
    MESSAGE = auto()  # in the error's own words


class Form(Enum):
    PATH = auto()  # as on the machine
    MODULE = auto()  # from the root of Python's imports
    CLASS = auto()  # from the root of a JVM's packages


class Frame(NamedTuple):
    path: str
    role: Role = Role.STACK
    form: Form = Form.PATH
    line: int = 0  # if it is known
    function: str = ""


@dataclass(frozen=True, kw_only=True)
class Symptom:
    """All that the rules know of what went wrong."""

    repository: str = ""  # its name, without its owner
    error: str = ""
    frames: tuple[Frame, ...] = ()  # nearest the raise first
    category: str = ""
    is_outside: bool = False  # such an error comes as readily with no change to the code
    tests: tuple[str, ...] = ()  # the ids of those that fail with it
    benchmark: str = ""
    workflow_path: str = ""
    place: str = ""  # the names of its workflow, job and failed step
    step: str = ""
    machine: str = ""  # its runner's name and labels, and its accelerator


class Proof(Enum):
    """The clues on which a person may be named."""

    OWN_PULL = auto()  # its pull request had the error, and could have it from no other commit
    REMOVAL = auto()  # it took away the very thing that the error says is missing
    NEW_LINE = auto()  # it added the very line that raises


class Clue(NamedTuple):
    weight: float
    why: Text
    proof: Proof | None = None
    is_elsewhere: bool = False  # the right file, but another part of it


class Trial(NamedTuple):
    """What another run showed on a commit of the range, or at one of its ends."""

    sha: str
    has_passed: bool  # or else it failed alike
    is_like_for_like: bool = True  # a pass in another job may only show that the fault needs this one
    is_manual: bool = False  # its inputs may have changed what it ran
    at: datetime | None = None


class Sighting(NamedTuple):
    """The same trouble on a pull request, before it was merged."""

    number: int
    is_before_range: bool  # it ran on none of the range's commits, but those that are cleared
    was_last: bool = True  # no later push to it passed
    was_alone: bool = True  # until it was merged, nothing else had the error
