"""Who ciwatch is to GitHub: an App if one is set, else GITHUB_TOKEN, the token of Settings, or that of `gh`."""

import os
import shutil
import subprocess
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from ingest.errors import UserError
from ingest.variables import check_decryptable, variable

if TYPE_CHECKING:
    from github.Auth import Auth

GH_TIMEOUT_S = 10


def credentials(api_url: str) -> "Auth":
    if app_id := os.environ.get("GITHUB_APP_ID"):
        return _app(api_url, app_id)
    return _token(urlsplit(api_url).hostname or "")


def _app(api_url: str, app_id: str) -> "Auth":
    from ingest.github.app_token import SharedAppToken

    try:
        key = Path(os.environ["GITHUB_APP_PRIVATE_KEY_FILE"]).read_text()
        installation_id = int(os.environ["GITHUB_APP_INSTALLATION_ID"])
        return SharedAppToken(api_url, app_id, installation_id, key)
    except (KeyError, ValueError, OSError, AssertionError):
        raise UserError(
            "A GitHub App needs GITHUB_APP_INSTALLATION_ID and a readable GITHUB_APP_PRIVATE_KEY_FILE; set both."
        ) from None


def _token(api_host: str) -> "Auth":
    from github.Auth import Token

    check_decryptable("GITHUB_TOKEN")
    token = variable("GITHUB_TOKEN") or _token_of_gh(api_host)
    if not token:
        raise UserError(
            "There is no GitHub token; set GITHUB_TOKEN to one that can read Actions, run `gh auth login`, "
            "or start `ciwatch up` with no repository and enter one in the browser."
        )
    if not (token.isascii() and token.isprintable()):
        raise UserError("GITHUB_TOKEN holds characters that no token has; copy it again.")
    return Token(token)


@cache
def _token_of_gh(api_host: str) -> str:
    if not shutil.which("gh"):
        return ""
    command = ["gh", "auth", "token", "--hostname", api_host.removeprefix("api.")]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=GH_TIMEOUT_S, check=True)
    except (subprocess.SubprocessError, OSError):
        return ""
    return done.stdout.strip()
