"""Where a first start stands: token, repository, channel."""

from enum import StrEnum
from urllib.parse import urlsplit

from django import forms

from ciwatch.administration.credentials import has_github_token
from dashboards.notify.config import channels
from ingest.config import repository_name
from ingest.models import FollowedName, LogMode, Repository

HISTORIES = [("7d", "7 days"), ("30d", "30 days"), ("90d", "90 days"), ("365d", "A year")]
LOGS = [(LogMode.ALL, "All"), (LogMode.FAILED, "Of failed jobs"), (LogMode.NONE, "None, and no artifacts")]


class Step(StrEnum):
    TOKEN = "token"
    REPOSITORY = "repository"
    CHANNEL = "channel"
    DONE = "done"


def next_step() -> Step:
    if not has_github_token():
        return Step.TOKEN
    if not (Repository.objects.exists() or FollowedName.objects.exists()):
        return Step.REPOSITORY
    return Step.DONE if channels() else Step.CHANNEL


def _without_subpage(text: str) -> str:
    """People paste the address of whichever of its pages they are on."""
    address = urlsplit(f"https://{text}" if text.lower().startswith("github.com/") else text)
    if address.scheme not in ("http", "https"):
        return text
    return "/".join(address.path.strip("/").split("/")[:2])


class RepositoryForm(forms.Form):
    name = forms.CharField(
        label="Repository",
        help_text="OWNER/REPO or its address. OWNER/* follows all of them, and new ones too.",
        max_length=300,
        widget=forms.TextInput({"placeholder": "For example: huggingface/trl", "spellcheck": "false"}),
    )
    history = forms.ChoiceField(label="History to pull", choices=HISTORIES, initial="30d")
    logs = forms.ChoiceField(label="Logs", choices=LOGS, initial=LogMode.ALL)

    def clean_name(self) -> str:
        try:
            return repository_name(_without_subpage(self.cleaned_data["name"]))
        except ValueError:
            # What was typed is not repeated, since it may be a token in the wrong field.
            raise forms.ValidationError("Write OWNER/REPO, or OWNER/* for all of an organisation's.") from None
