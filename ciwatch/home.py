"""The data folder. Settings use this, so it imports nothing of Django."""

import os
import secrets
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

ROOT = Path(__file__).resolve().parent.parent
IS_CHECKOUT = (ROOT / "manage.py").exists() and (ROOT / "templates").exists()


def folder() -> Path:
    default = (ROOT if IS_CHECKOUT else Path.home()) / ".ciwatch"
    return Path(os.environ.get("CIWATCH_HOME") or default).expanduser().resolve()


def secret_key() -> str:
    path, fresh = folder() / "secret-key", secrets.token_urlsafe(50)
    try:
        if not path.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
                draft.write(fresh)
                draft.flush()
                os.link(draft.name, path)  # whole, and only if no other process was first
        return path.read_text().strip() or fresh
    except OSError:
        return fresh  # commands that need the folder say what is wrong with it
