"""Variables that can also be given in the browser. The environment wins."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from types import MappingProxyType

from ingest import stored_settings
from ingest.errors import UserError

_on_trial: ContextVar[Mapping[str, str]] = ContextVar("on_trial", default=MappingProxyType({}))


def in_environment(name: str) -> str:
    return os.environ.get(name, "").strip()


def variable(name: str) -> str:
    """Empty if it is not set."""
    return in_environment(name) or _on_trial.get().get(name) or stored_settings.current().secrets.get(name) or ""


def is_undecryptable(name: str) -> bool:
    secrets = stored_settings.current().secrets
    return name in secrets and not variable(name)


def check_decryptable(name: str) -> None:
    if is_undecryptable(name):
        raise UserError(
            "A secret that was entered in Settings cannot be decrypted, since the secret key is another now; "
            "enter it again, or give this host the CIWATCH_SECRET_KEY that the others have."
        )


def secret(name: str) -> str:
    check_decryptable(name)
    value = variable(name)
    if not value:
        raise UserError(f"The variable {name} is not set; set it wherever ciwatch runs.")
    return value


@contextmanager
def trying(values: Mapping[str, str]) -> Iterator[None]:
    """For this thread alone, so that a secret is checked before any worker uses it."""
    token = _on_trial.set(values)
    try:
        yield
    finally:
        _on_trial.reset(token)
