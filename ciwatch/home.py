"""The data folder. Settings use this, so it imports nothing of Django."""

import os
import secrets
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

ROOT = Path(__file__).resolve().parent.parent
IS_CHECKOUT = (ROOT / "manage.py").exists() and (ROOT / "templates").exists()


def folder() -> Path:
    parent = ROOT if IS_CHECKOUT else Path.home()
    chosen = os.environ.get("CIWATCH_HOME") or parent / ".ciwatch"
    return Path(chosen).expanduser().resolve()


def secret_key() -> str:
    path = folder() / "secret-key"
    fresh = secrets.token_urlsafe(50)
    try:
        if not path.exists():
            _write_once(path, fresh)
        return path.read_text().strip() or fresh
    except OSError:
        return fresh  # commands that need the folder say what is wrong with it


def _write_once(path: Path, text: str) -> None:
    """The file appears whole, and only if no other process was first."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
        draft.write(text)
        draft.flush()
        os.link(draft.name, path)
