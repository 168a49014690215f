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
from dashboards.notify.digest_of_owners import Whose
from dashboards.notify.models import Letter
from ingest.errors import UserError


class Command(base.Command):
    """Send the weekly digest now. The scheduled one still goes on its own day."""

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--dry-run", action="store_true", help="print its text, and send nothing")
        parser.add_argument("--owner", default="", help="only this owner's digest, such as @acme/kernels")

    def handle(self, dry_run: bool, owner: str, **_options: Any) -> None:
        if dry_run:
            content = digest.content_for(Scope.of({}), Whose((owner,)) if owner else Whose())
            print(digest.rendered(content, "txt", unsubscribe=""))
            return

        if owner and not digest.has_readers(owner):
            cure = "set `owners` for one of [[digest.recipients]] in ciwatch.toml, or use --dry-run"
            raise UserError(f"The digest for {owner} has no readers; {cure}.")
        if not digest.has_readers():
            raise UserError("The digest has no readers; set CIWATCH_DIGEST_TO and EMAIL_URL, or use --dry-run.")
        letters = digest.write(f"manual {timezone.now().isoformat()}", owner)
        catch_up(only=[SEND_LETTER, DELIVER])

        ours = Letter.objects.filter(pk__in=[letter.pk for letter in letters])
        say(f"The digest was mailed to {words.count(ours.exclude(sent_at=None).count(), 'reader')}.")
        if refused := sorted(set(ours.filter(sent_at=None).values_list("address", flat=True))):
            say(f"The mail server refused {', '.join(refused)}; check the list of readers.")
