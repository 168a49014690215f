"""The variables that can be entered in Settings, and how each is tried before it is kept."""

from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

from django.conf import settings
from django.core.mail.message import sanitize_address

from ciwatch.access.addresses import is_loopback
from dashboards.notify.channels import email
from ingest import variables
from ingest.errors import UserError
from ingest.github import client
from ingest.wandb import client as wandb
from ingest.wandb.config import WANDB


@dataclass(frozen=True)
class Credential:
    slug: str
    variable: str
    noun: str
    label: str
    help: str
    check: Callable[[], str]  # with the new value on trial; it says what it found, or raises the cure
    is_secret: bool = True
    overruled_by: str = ""  # another variable that wins over it

    @property
    def set_by(self) -> str:
        """The variable of the environment that is in force instead, if there is one."""
        return next(filter(variables.in_environment, filter(None, (self.overruled_by, self.variable))), "")

    @property
    def is_set(self) -> bool:
        return bool(variables.variable(self.variable))

    @property
    def is_undecryptable(self) -> bool:
        return variables.is_undecryptable(self.variable)

    @property
    def shown_value(self) -> str:
        return "" if self.is_secret else variables.variable(self.variable)


def check_stays_here(url: str) -> None:
    """The demo's simulated trouble must never reach a team's real chat or mail."""
    try:
        host = urlsplit(url).hostname or ""
    except ValueError:
        host = ""
    if settings.CIWATCH_DEMO and not is_loopback(host):
        raise UserError("The demo sends nothing beyond this machine; give an address on 127.0.0.1.")


def _check_token() -> str:
    token = variables.variable("GITHUB_TOKEN")
    if not (token.isascii() and token.isprintable()) or " " in token:
        raise UserError("That holds characters that no token has; copy the token again, and nothing around it.")
    client.try_token()
    return "GitHub accepts it."


def _check_mail_server() -> str:
    url = variables.variable("EMAIL_URL")
    if not (url.lower().startswith("smtp") and "://" in url):
        raise UserError("Write it as smtp+tls://USER:PASSWORD@HOST:587, or as smtp://HOST:25 for a relay.")
    check_stays_here(url)
    email.check_server()
    return "The mail server answers."


def _check_sender() -> str:
    sender = variables.variable("EMAIL_FROM")
    try:
        is_address = "@" in sanitize_address(sender, "utf-8")
    except ValueError:
        is_address = False
    if not is_address:
        raise UserError("That is no email address; give one such as ci@example.com.")
    return ""


def _check_wandb_key() -> str:
    if not WANDB.get():
        return "It is tried once there is a project."
    project = WANDB.get()[0].project
    try:
        wandb.runs(project, {}, size=1)
    except wandb.RateLimited:
        return "It could not be tried, since the server asks for a pause."
    return f"It can read {project}."


GITHUB_TOKEN = Credential(
    slug="github",
    variable="GITHUB_TOKEN",
    noun="GitHub token",
    label="GitHub token",
    help="It needs to read Actions. With Contents and Pull requests too, ciwatch names commits and owners.",
    check=_check_token,
    overruled_by="GITHUB_APP_ID",
)
MAIL_SERVER = Credential(
    slug="mail",
    variable="EMAIL_URL",
    noun="mail server",
    label="Mail server (EMAIL_URL)",
    help="As in smtp+tls://USER:PASSWORD@HOST:587. In the user and password, write / as %2F, # as %23 and % as %25.",
    check=_check_mail_server,
)
MAIL_SENDER = Credential(
    slug="sender",
    variable="EMAIL_FROM",
    noun="sender of mail",
    label="Sender (EMAIL_FROM)",
    help="ciwatch@localhost by default, which most servers refuse.",
    check=_check_sender,
    is_secret=False,
)
WANDB_KEY = Credential(
    slug="wandb",
    variable="WANDB_API_KEY",
    noun="key for Weights & Biases",
    label="Key for Weights & Biases (WANDB_API_KEY)",
    help="ciwatch only reads with it.",
    check=_check_wandb_key,
)

CREDENTIALS = {each.slug: each for each in (GITHUB_TOKEN, MAIL_SERVER, MAIL_SENDER, WANDB_KEY)}


def has_github_token() -> bool:
    """From any source, the `gh` command too."""
    try:
        client.check_credentials()
    except UserError:
        return False
    return True
