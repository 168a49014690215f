"""Finding English in what a Chinese channel was sent."""

import re

# Two words in a row, or one that only a sentence has. A name has no spaces, or is known.
_ENGLISH = re.compile(
    r"(?<![\w./:-])(?:[A-Za-z]+,? [A-Za-z]+|the|and|of|in|on|more|since|days?|h|min|nights?|jobs?|runs?|failed|passed"
    r"|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(?![\w./:-])",
    re.ASCII,
)


def shown_lines(document):
    """Of a Slack message or a Lark card, without its blocks of code."""
    if isinstance(document, list):
        return [line for part in document for line in shown_lines(part)]
    if not isinstance(document, dict):
        return []

    texts = [text for key in ("text", "content") if isinstance(text := document.get(key), str)]
    lines = [line for text in texts if not text.startswith("```") for line in text.splitlines()]
    return lines + shown_lines(list(document.values()))


def english_in(lines, names):
    """The lines that have some beside these names, commands in backticks, and quotations, as of a commit's title."""
    found = set()
    for line in lines:
        rest = re.sub(r"`.*?`|“.*?”", "·", line)
        for name in sorted(filter(None, names), key=len, reverse=True):
            rest = rest.replace(name, "·")
        if _ENGLISH.search(rest):
            found.add(line)
    return sorted(found)
