"""Where the secrets in a text are.

A secret is known by its shape (`ghp_…`), by its place (`https://user:…@`), or by the name that it is given
(`API_KEY=…`). In ML projects most things called a token are no secret, so a named value is judged too.
No span takes in the markup around it, so that XML and JSON still parse once it is masked.
"""

import html
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ingest.parsers.patterns import Match, Pattern

MASK = b"***"
MIN_SECRET_BYTES = 4
MIN_RANDOM_BYTES = 8  # anything shorter cannot be told from an abbreviation
MAX_NUMBER_BYTES = 24  # a float as Python prints it
MAX_WORDS_BYTES = 200  # no name or path that is given as a value is longer
MAX_VALUE_BYTES = 8192  # holds a cloud account's key file in base64


class Span(NamedTuple):
    start: int
    end: int


# Words as programmers join them: `left_side`, `StringLiteral`, `/run/secrets/db`, `utf8`.
_WORD = rb"(?:(?:[a-z]{1,16}|[A-Z]{1,12}|[A-Z][a-z]{1,15})(?:[A-Z][a-z]{2,15}|For|To|Of|Id)*[A-Z]{0,3}\d{0,3}|\d{1,3})"
_WORDS = Pattern(rb"[\W_]*" + _WORD + rb"(?:[\W_]+" + _WORD + rb")*[\W_]*")
_KEY_ALPHABET = Pattern(rb"[!-~]*[A-Za-z0-9][!-~]*")


def _looks_random(value: bytes) -> bool:
    if len(value) < MIN_RANDOM_BYTES or not _KEY_ALPHABET.fullmatch(value):
        return False
    return len(value) > MAX_WORDS_BYTES or not _WORDS.fullmatch(value)


# Named values

# A quote as it stands, escaped for JSON to any depth, or escaped for XML.
_QUOTE = rb"""(?:\\*["']|&(?:amp;)?(?:quot|apos|\#34|\#39|\#x22|\#x27);)"""
_NAME = (
    rb"(?:[\w.-]*(?:(?i:token|secret|passw(?:or)?d|passphrase|credentials?|_auth|[_-]pwd"
    rb"|(?:api|access|secret|private|account|app|auth|license|master|signing|encryption|subscription)[_.-]?key"
    rb"(?:[_-]?(?:id|base))?)|_KEY|_PASS|_PAT)|(?:\b|_)[AS]K)"
)
_SEPARATORS = (
    rb"(?:" + _QUOTE + rb"\]?)?[ \t]*(?:: ?str ?=|:=|=>|==|[:=])[ \t]*",
    _QUOTE + rb",?\s+(?:\w+=" + _QUOTE + rb"\w*" + _QUOTE + rb"\s+)?value=",  # <property name="…" value="…"/>
    _QUOTE + rb",\s*" + _QUOTE + rb"value" + _QUOTE + rb": ?",  # {"name": "…", "value": "…"}
    rb"\r?\n *value: ",  # a container's environment in YAML
    _QUOTE + rb"?>(?:<!\[CDATA\[)?",  # an element's text
    _QUOTE + rb", ?",  # a pair, or a command as a list
)
_NAMED = Pattern(rb"(--" + _NAME + rb") +|(" + _NAME + rb")(" + b"|".join(_SEPARATORS) + rb")")
_OPENING_QUOTE = Pattern(rb"\[?[bu]?(" + _QUOTE + rb")")
_BARE_VALUE = Pattern(rb"""[^\x00-\x20"'`<>,\\]*""")
_END_OF_BARE_VALUE = Pattern(_QUOTE + rb"|&\#(?:10|13|xA);|&[lg]t;|(?:&amp;|[&;])[A-Za-z_][\w-]*=[^=]")
# What follows a quote that closed a string, as in `"Enter password:", "next"`.
_AFTER_A_STRING = Pattern(rb"[\s,:>]|[/?]>|[)\]}]+(?:[,\s]|$)")
_END_OF_ENCLOSING_TEXT = Pattern(
    rb"""\n|</|\]\]>|"(?:/?>|\s+[\w:-]+=)"""  # a line, an element, or an attribute, where a backslash escapes nothing
    rb"""|(?:^|[^\\])(?:\\\\)*"[\s,:}\]]"""  # a JSON string
)
_ESCAPE = Pattern(rb"&\#?\w{1,8};?|\\+u[0-9a-fA-F]{4}")

# Whatever stands after one of these names is a secret, even a plain word. After others it has to look random.
_SURE_NAME = Pattern(
    rb"(?i:passw(?:or)?d|passphrase|secret|[_-]pwd|(?:api|access|secret|private)[_.-]?key(?:[_-]?id)?"
    rb"|(?:access|api|auth|bearer|bot|gh|github|hf|hub|private|refresh|session)[_.-]?token)$|_PASS$|^(?:--token|TOKEN)$"
    rb"|_TOKEN$"
)
_HARMLESS_NAME = Pattern(
    rb"(?i)(?:^|[_.-])(?:(?:[be]os|eo[dt]|pad|unk|sep|cls|mask|stop|image|video|audio|special|per|first)[_-]?token"
    rb"|(?:cache|primary|public|gpg|sort|partition)_key)$"
)
_NUMBER = Pattern(rb"[-+]?(?:\d{1,15}\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?(?:[mnu]?s|%)?")
_PLACEHOLDER = Pattern(
    rb"(?i:none|null|nil|true|false|nan|-?infinity|undefined|empty|unset|missing|required|optional|invalid|expired"
    rb"|redacted|string|bytes|bool|secretstr|await|read|write|x+|\*+|\.+)"
    rb"|(?:<|&lt;).*(?:>|&gt;)|\[.*\]|\{.*\}|\$[{(].*|\$(?:[A-Z_][A-Z0-9_]*|[a-z_]+)|%\w+%|%\(\w+\)s|\w+://.*"
    rb"|(?:~|\.\.?)?(?:/[a-z_.][a-z0-9_.:-]*){2,}|(?:[A-Z]+_)*(?:TOKEN|KEY|SECRET|PASSWORD)"
)
_CODE = Pattern(
    rb"[\[{(:=]|--|[A-Za-z_]+(?:\.[A-Za-z_]+)*[(\[]+(?:[A-Za-z_.(\[]*|[-\d.:]+)$|[a-z_]+(?:\.[A-Za-z_]+)+$"
    rb"|(?:[a-z_]*_)?(?:token|key|secret|password)$|[a-z]+(?:Token|Key|Secret|Password)$"
)
_SENTENCE_GOES_ON = Pattern(rb"""[:,]? +[A-Za-z("'|=]""")


class _Value(NamedTuple):
    offset: int
    text: bytes
    quoted: bool


def _named_secrets(data: bytes) -> Iterator[Span]:
    covered = 0
    for match in _NAMED.finditer(data):
        start = match.end()
        if start < covered:
            continue

        following = data[start : start + MAX_VALUE_BYTES]
        value = _value_at_start(following)
        after = following[value.offset + len(value.text) :]
        if _is_secret(match, value, after):
            covered = start + value.offset + len(value.text)
            yield Span(start + value.offset, covered)


def _value_at_start(text: bytes) -> _Value:
    opening = _OPENING_QUOTE.match(text)
    if not opening:
        return _Value(0, _bare_value(text), quoted=False)

    offset = opening.end()
    inside = text[offset:]
    if _AFTER_A_STRING.match(inside):
        return _Value(offset, b"", quoted=True)

    quote = opening[1]
    end = inside.replace(b"\\" + quote, b"_" * (len(quote) + 1)).find(quote)
    if end < 0 or _END_OF_ENCLOSING_TEXT.search(inside[: end + 1].removesuffix(quote)):
        return _Value(offset, _bare_value(inside), quoted=True)
    return _Value(offset, inside[:end], quoted=True)


def _bare_value(text: bytes) -> bytes:
    match = _BARE_VALUE.match(text)
    value = match[0] if match else b""
    end = _END_OF_BARE_VALUE.search(value)
    if end:
        value = value[: end.start()]
    return value.rstrip(b".:;)]}")


def _is_secret(match: Match[bytes], value: _Value, after: bytes) -> bool:
    flag, key, separator = match.groups(b"")
    name = flag or key
    text = _ESCAPE.sub(_unescaped, value.text)
    if len(text) < MIN_SECRET_BYTES or MASK in text:
        return False
    if _HARMLESS_NAME.search(name) or _PLACEHOLDER.fullmatch(text):
        return False
    if not value.quoted and _CODE.match(text):
        return False

    is_sure = _is_sure(name, separator, value, after)
    if _NUMBER.fullmatch(text) and len(text) <= MAX_NUMBER_BYTES:
        is_json_number = not value.quoted and b'"' in separator
        return is_sure and text.isdigit() and not is_json_number and not name.lower().endswith(b"token")
    return is_sure or _looks_random(text)


def _unescaped(escape: Match[bytes]) -> bytes:
    """A value is judged as it was written: `\\u4f60\\u597d` is a word, however random it looks."""
    text = escape[0].decode()
    if text.startswith("&"):
        return html.unescape(text).encode()
    return chr(int(text[-4:], 16)).encode(errors="replace")


def _is_sure(name: bytes, separator: bytes, value: _Value, after: bytes) -> bool:
    """Whether the name and the way that it is given its value leave no doubt."""
    if not _SURE_NAME.search(name):
        return False

    separator = separator.strip()
    if separator.endswith(b","):  # may be a list of names
        return name.startswith(b"--") and value.quoted and not value.text.startswith(b"-")
    if separator.endswith(b">") and separator != b"=>":  # may be the `<token>` of a usage line
        return after.startswith((b"</", b"]]>"))
    if value.quoted or separator == b"=" or not value.text.replace(b"_", b"").replace(b"-", b"").isalpha():
        return True
    return not _SENTENCE_GOES_ON.match(after)


# Shapes and places


class _Shape(NamedTuple):
    """The pattern's one group is the secret."""

    pattern: Pattern[bytes]
    confirms: Callable[[bytes], bool] = bool

    def spans(self, data: bytes) -> Iterator[Span]:
        for match in self.pattern.finditer(data):
            if MASK not in match[1] and self.confirms(match[1]):
                yield Span(match.start(1), match.end(1))


def _is_literal(value: bytes) -> bool:
    return not _PLACEHOLDER.fullmatch(value)


def _are_credentials(user_info: bytes) -> bool:
    user, colon, password = user_info.partition(b":")
    if colon and _is_literal(password):
        return True
    return _is_literal(user) and _looks_random(user)


# A word also starts after an escaped line end, a percent code or a colour code.
_WORD_START = rb"(?:\b|_|\\[nrt]|%[0-9A-F]{2}|\[[\d;]*m)"
_ARGUMENT = rb"""[^\x00-\x20"'<>\\&\]]+"""
# As in .netrc, and `aws configure set`.
_NAME_BEFORE_A_SPACE = rb"(?:\blogin \S+\s+password|\bconfig(?:ure)? set (?:\S+ )?" + _NAME + rb")"
_PRIVATE_KEY = _Shape(
    Pattern(
        rb"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----"
        rb"((?:(?:Proc-Type|DEK-Info): [\w,-]+|[A-Za-z0-9+/=\s]|\\+[nr/]|&\#1[03];)+)"
    ),
    lambda body: len(body.strip()) >= MIN_SECRET_BYTES,
)
_SHAPES = (
    _Shape(
        Pattern(
            _WORD_START + rb"(gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}|dckr_pat_[\w-]{20,}"
            rb"|(?:xox[a-z]|xapp)-[\w-]{10,}|wandb_v1_\w{20,}|nvapi-[\w-]{30,}|npm_[A-Za-z0-9]{36}|[sr]k_live_\w{20,}"
            rb"|(?:AKIA|ASIA)[A-Z0-9]{16}|LTAI[A-Za-z0-9]{12,}|ALTAK[A-Za-z0-9]{16,}|AIza[\w-]{35}|ya29\.[\w-]{30,}"
            rb"|eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]{10,})"
        )
    ),
    # These prefixes also begin ordinary names.
    _Shape(Pattern(_WORD_START + rb"(hf_[A-Za-z0-9]{20,}|sk-[\w-]{20,}|pypi-Ag[\w-]{50,})"), _looks_random),
    _Shape(Pattern(rb"(?:hooks\.slack\.com/(?:services|workflows|triggers)/|/bot/v2/hook/)([\w/-]+)")),
    _Shape(
        Pattern(
            rb"(?i)authorization(?:" + _QUOTE + rb"\]?)? ?[:=,] *b?" + _QUOTE + rb"?"
            rb"(?:bearer|basic|token) +([\w.+/=~-]{8,})"
        ),
        _is_literal,
    ),
    _Shape(
        Pattern(rb"(?i)(?:authorization" + _QUOTE + rb"? ?[:=] *" + _QUOTE + rb"?|\bbearer +)([\w.+/=~-]{8,})"),
        _looks_random,
    ),
    _Shape(Pattern(rb"(?i)\bcookie" + _QUOTE + rb"?: *" + _QUOTE + rb"?(\w[\w.-]*=(?:[\w.+/=~%:-]|; )+)")),
    _Shape(
        Pattern(
            rb"(?i)[?&;](?:sig|signature|x-(?:amz|goog)-(?:signature|credential|security-token)|authorization)="
            rb"([\w%.+/=~:-]+)"
        )
    ),
    _Shape(Pattern(rb"(?:[?&]key=|wandb login (?:--\w+ )*|login\(key=" + _QUOTE + rb")([\w-]{20,})"), _looks_random),
    _Shape(
        Pattern(rb"(?:\b(?:docker|podman|helm registry) login (?:\S+ ){0,6}?|sshpass )-p ['\"]?(" + _ARGUMENT + rb")"),
        _is_literal,
    ),
    _Shape(Pattern(rb"\bcurl (?:\S+ ){0,12}?(?:-u|--user) ['\"]?[\w.@-]*:(" + _ARGUMENT + rb")"), _is_literal),
    _Shape(Pattern(_NAME_BEFORE_A_SPACE + rb" +(" + _ARGUMENT + rb")"), _looks_random),
    _Shape(Pattern(rb"""://([^\s/"'<>\\]+)@"""), _are_credentials),
    _Shape(Pattern(rb'<\w+ value="([^"<]+)" (?:name|key)="' + _NAME + rb'"'), _looks_random),
)

# In the order in which to apply them: a named value may be longer than the shape that it starts with.
FINDERS: tuple[Callable[[bytes], Iterator[Span]], ...] = (
    _PRIVATE_KEY.spans,
    _named_secrets,
    *(shape.spans for shape in _SHAPES),
)

_SOURCES = [_NAMED.source, _PRIVATE_KEY.pattern.source, *(shape.pattern.source for shape in _SHAPES)]
_ANY_CANDIDATE = Pattern(b"|".join(b"(?:" + source + b")" for source in _SOURCES))


def may_hold_secret(data: bytes) -> bool:
    """One pass that clears nearly every line."""
    return _ANY_CANDIDATE.search(data) is not None
