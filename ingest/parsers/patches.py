"""What a patch does to code, and where. Of its words only hashes are kept, since a patch can hold a secret."""

import zlib
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import Struct

from ingest.parsers.code_lines import code_of
from ingest.parsers.patterns import Pattern

MAX_PATCH = 40_000  # characters of one file's patch that are read
MAX_EDITS = 60  # a file with more is changed all over
SHORTEST_WORD = 3
SHORTEST_MOVED = 12  # characters; a shorter line recurs by chance

# A hyphen joins the parts of a flag or a package, but not a version to either: flash-attn-2.7 holds flash-attn.
_WORD = Pattern(r"[A-Za-z_]\w*(?:-[A-Za-z]\w*)*")
_HUNK = Pattern(r"@@ -\d+(?:,\d+)? \+(\d{1,9})(?:,\d+)? @@(.*)")
_OPENS_SCOPE = ("def ", "async def ", "class ")
_SCOPE = Pattern(r"\b(?:def|class|struct|fn|func|function) (\w+)|(\w+)\(")
_DEFINES = Pattern(r"\s*(?:(?:async )?def (\w+)|class (\w+)|self\.(\w+)(?: = |: \S))| {0,4}(\w+)(?: = |: \S|,$)")
_IMPORTS = Pattern(r" {0,4}(?:from \S+ )?import (.+)")


class Edit(Struct, array_like=True):
    """Changed lines of code that follow each other, as the file is numbered afterwards."""

    first: int
    last: int
    scopes: list[int]  # the functions and classes that it seems to lie in, as `name_key` gives them
    is_new: bool = False  # it replaces nothing, and was not moved here


class PatchFacts(NamedTuple):
    added: list[int]  # as `word_key` gives them
    removed: list[int]
    undefined: list[int]  # as `name_key` gives them
    edits: list[Edit]  # none if their places are not known
    is_cosmetic: bool


@dataclass
class _Block:
    first: int  # 0 in a patch without numbers
    last: int
    scopes: set[str]
    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)


def words_in(text: str) -> list[str]:
    return [word for word in _WORD.findall(text) if len(word) >= SHORTEST_WORD]


def word_key(word: str) -> int:
    """The same for `max_len`, `--max-len` and `MAX_LEN`."""
    return name_key(word.lower().replace("-", "_").strip("_"))


def name_key(name: str) -> int:
    return zlib.crc32(name.encode(errors="replace"))


def removed_lines(patches: Iterable[str]) -> set[str]:
    lines = {line[1:].strip() for patch in patches for line in patch.split("\n") if line.startswith("-")}
    return {line for line in lines if len(line) >= SHORTEST_MOVED}


def read_patch(path: str, patch: str, moved: Set[str]) -> PatchFacts:
    """`moved` are the lines that the same commit removes from any file."""
    every = [block for hunk in _hunks(patch) for block in _blocks(path, hunk)]
    blocks = [block for block in every if block.added != block.removed]
    added = {line.strip() for block in blocks for line in block.added}
    removed = {line.strip() for block in blocks for line in block.removed}

    is_placed = len(blocks) <= MAX_EDITS and all(block.first for block in blocks)
    gone = _defined_in((line for block in blocks for line in block.removed), path)
    kept = _defined_in((line for block in blocks for line in block.added), path) if gone else set()
    return PatchFacts(
        added=_keys_of(added - removed),
        removed=_keys_of(removed - added),
        undefined=sorted(map(name_key, gone - kept)),
        edits=[_edit(block, moved) for block in blocks] if is_placed else [],
        is_cosmetic=bool(every) and not blocks,
    )


def _hunks(patch: str) -> list[list[str]]:
    """Each begins with its header, which is empty if it has none."""
    hunks = [[""]]
    for line in patch.split("\n"):
        if line.startswith("@@"):
            hunks.append([line])
        elif not line.startswith("\\"):  # "No newline at end of file"
            hunks[-1].append(line)
    return hunks


def _blocks(path: str, hunk: Sequence[str]) -> Iterator[_Block]:
    header, *lines = hunk
    numbers = _HUNK.match(header)
    number = int(numbers[1]) if numbers else 0
    heading = numbers[2] if numbers else ""
    old = iter(code_of(path, [line[1:] for line in lines if not line.startswith("+")], heading))
    new = iter(code_of(path, [line[1:] for line in lines if not line.startswith("-")], heading))

    scopes = _entered({}, heading.removeprefix(" "))
    block = None
    for line in lines:
        before = "" if line.startswith("+") else next(old)
        after = "" if line.startswith("-") else next(new)
        if (after or before).lstrip().startswith(_OPENS_SCOPE):
            scopes = _entered(scopes, after or before)

        if line.startswith(("+", "-")):
            block = block or _Block(number, number, set())
            block.added += filter(None, [after])
            block.removed += filter(None, [before])
            if before or after:
                block.last = number
                block.scopes.update(scopes.values())
        elif block:
            yield block
            block = None
        if numbers and not line.startswith("-"):
            number += 1
    if block:
        yield block


def _entered(scopes: dict[int, str], line: str) -> dict[int, str]:
    """Names by their indentation, once this line has opened another."""
    depth = len(line) - len(line.lstrip())
    outer = {indent: name for indent, name in scopes.items() if indent < depth}
    opened = _SCOPE.search(line)
    return outer | {depth: opened[1] or opened[2]} if opened else outer


def _edit(block: _Block, moved: Set[str]) -> Edit:
    is_new = not block.removed and not any(line.strip() in moved for line in block.added)
    return Edit(block.first, block.last, sorted(map(name_key, block.scopes))[:MAX_EDITS], is_new)


def _defined_in(lines: Iterable[str], path: str) -> set[str]:
    """What is assigned or imported more deeply is a function's own."""
    names: set[str] = set()
    for line in lines if path.endswith((".py", ".pyi")) else ():
        if imported := _IMPORTS.match(line):
            names.update(part.strip("() ").rpartition(" ")[2] for part in imported[1].split(","))
        elif defined := _DEFINES.match(line):
            names.update(filter(None, defined.groups()))
    return names


def _keys_of(lines: Iterable[str]) -> list[int]:
    pieces = {piece for line in lines for piece in line.split()}
    return sorted({word_key(word) for word in words_in(" ".join(pieces))})
