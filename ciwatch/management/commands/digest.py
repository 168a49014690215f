from typing import Any

from django.core.management.base import CommandParser
from django.utils import timezone

from ciwatch.management import base
from ciwatch.management.catch_up import catch_up
from ciwatch.terminal import say
from dashboards.kinds import DELIVER, SEND_LETTER
from dashboards.kit import words
from dashboards.kit.scope import Scope
from dashboards.notify import digest
from dashboards.notify.config import channels, digest_recipients
from dashboards.notify.digest_content import compose
from ingest.errors import UserError


class Command(base.Command):
    """Send the weekly digest now. The scheduled one still goes on its own day."""

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--dry-run", action="store_true", help="print its text, and send nothing")

    def handle(self, dry_run: bool, **_options: Any) -> None:
        if dry_run:
            content = compose(Scope.of({}))
            print(digest.rendered(content, "txt", unsubscribe=""))
            return

        goes_to_chat = any(channel.digest for channel in channels().values())
        if not (digest_recipients() or goes_to_chat):
            raise UserError("The digest has no readers; set CIWATCH_DIGEST_TO and EMAIL_URL, or use --dry-run.")
        letters = digest.write(f"manual {timezone.now().isoformat()}")
        catch_up(only=[SEND_LETTER, DELIVER])
        say(f"The digest was mailed to {words.count(len(letters), 'reader')}.")
