"""GitHub masks secrets in job logs only. Every other file is masked here before it is stored."""

import re2

_OPTIONS = re2.Options()
_OPTIONS.encoding = re2.Options.Encoding.LATIN1  # files may be in any encoding
_NAME = rb"[\w-]*(?:token|secret|passw(?:or)?d|api[_-]?key|access[_-]?key(?:[_-]?id)?|secret[_-]?key|private[_-]?key)"
# What each pattern's first group matches is kept, and the rest becomes three asterisks.
_SECRETS = [
    re2.compile(pattern, _OPTIONS)
    for pattern in (
        rb"(-----BEGIN [A-Z ]*PRIVATE KEY-----)[A-Za-z0-9+/=\s\\]+",
        rb"()\b(?:gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|hf_[A-Za-z0-9]{20,}|sk-[\w-]{20,}|xox[a-z]-[\w-]{10,})",
        rb"()\b(?:(?:AKIA|ASIA)[A-Z0-9]{16}|LTAI[A-Za-z0-9]{12,}|ALTAK[A-Za-z0-9]{16,}|AIza[\w-]{35}|pypi-[\w-]{50,})",
        rb"()\beyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]{10,}",
        rb"(hooks\.slack\.com/services/|/bot/v2/hook/)[\w/-]+",
        rb"(?i)(authorization[\"']?[:=] *[\"']?(?:bearer |basic |token )?)[\w.+/=~-]{8,}",
        rb"(?i)([?&;](?:sig|signature|x-amz-(?:signature|credential|security-token)|authorization)=)[^\s&\"'<]+",
        # A plain number is left alone, so that `time_per_output_token: 0.0123456` stays a result.
        rb"(?i)("
        + _NAME
        + rb"[\"']? ?[:=] ?[\"']?|\b[AS]K=|--"
        + _NAME
        + rb" )[\d.+-]*[A-DF-Z_/][\w.+/=~!@#$%^*-]{5,}",
    )
]
_URL_CREDENTIALS = re2.compile(rb"(://)[^\s/@\"'<>]+@", _OPTIONS)
_PLACEHOLDER = b"://USER:PASSWORD@"  # as in ciwatch's own advice


def redact(data: bytes) -> bytes:
    for pattern in _SECRETS:
        data = pattern.sub(lambda match: match[1] + b"***", data)
    return _URL_CREDENTIALS.sub(lambda match: match[0] if match[0] == _PLACEHOLDER else b"://***@", data)


def redact_text(text: str) -> str:
    return redact(text.encode(errors="replace")).decode(errors="replace")
