"""What a table's cells say where they hold no number: nothing, or that a run failed."""

from collections.abc import Mapping

from ingest.parsers.patterns import Pattern
from ingest.parsers.unmeasured import shortened, with_message

_EMPTY = ("", "n/a", "na", "#n/a", "-", "--", "–", "—", "?", "null", "none")
_FAILURE = Pattern(
    r"(?i)\b(?:(?:\w+_)?(?:fail(?:ed|ure)?|oom|timeout)|\w*fail_\w+|\w*(?:error|exception)|errored|err|skip(?:ped)?"
    r"|out[ _]of[ _]memory|timed[ _]out|crash(?:ed)?|aborted|cancell?ed|killed|dnf|unsupported|traceback|segfault"
    r"|segmentation fault|not[ _](?:run|ok|supported|implemented))\b|^(?:失败|错误|超时|跳过)"
)
_SUCCESS = Pattern(r"(?i)(?:ok|pass(?:ed)?|success(?:ful)?|succeeded|no|without|0)(?:$|[ _,;:(])")  # "ok, 2 skipped"
_SPREADSHEET_ERROR = Pattern(r"#[¡¿]?\p{Lu}[\p{Lu}/0_. ]*[!?]?|###+")  # `#DIV/0!`, in any language

_STATUS_TITLES = ("status", "state", "outcome", "result", "verdict", "状态", "结果")
_FAULT_TITLES = ("error_occurred", "skipped", "failed", "error")  # the first is Google Benchmark's
_MESSAGE_TITLES = ("error", "error_message", "exception")
_SUCCESS_TITLES = ("success", "ok", "passed")


def is_empty(cell: str) -> bool:
    return cell.lower() in _EMPTY


def is_failure(cell: str) -> bool:
    if _SPREADSHEET_ERROR.fullmatch(cell):
        return True
    return bool(_FAILURE.search(cell)) and not _SUCCESS.match(cell)


def is_word(cell: str) -> bool:
    """Of a cell that holds no number: whether it could be a setting."""
    return not is_empty(cell) and not is_failure(cell)


def fault_of_cell(cell: str) -> str:
    return f"the cell says “{shortened(cell)}”"


def fault_of_row(row: Mapping[str, str]) -> str:
    """Why it measured nothing, if it says so."""
    for title, cell in row.items():
        is_fault = (
            (title in _STATUS_TITLES and is_failure(cell))
            or (title in _FAULT_TITLES and cell.lower() in ("true", "yes"))
            or (title in _SUCCESS_TITLES and cell.lower() in ("false", "no"))
            or (title in _MESSAGE_TITLES and is_failure(cell))
        )
        if is_fault:
            message = None if title == "error_message" else row.get("error_message")
            return with_message(f"the row says {title}={shortened(cell)}", message)
    return ""
