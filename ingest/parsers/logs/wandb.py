"""What a log says of Weights & Biases: links to runs, and the tags of runs that are yet to start."""

from urllib.parse import unquote

from ingest.parsers.logs.scan import Trigger
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import WandbLink, WandbMentions

MAX_LINKS = 200
MAX_TAG_SETS = 10
MAX_TAGS = 20  # in one set
MAX_TAG_LENGTH = 64  # as W&B allows
MAX_JOBS = 100

# The client prints `wandb: View run at URL`. Any host is kept, since the settings may name it only later.
_LINK = Pattern(
    r"https?://([\w.:-]{1,100})(?:/[\w-]{1,40})?/([\w.-]{1,100})/([^/\s?#]{1,300})/runs/([\w=+-](?:[\w.=+-]{0,126}[\w=+-])?)"
)


class WandbReader:
    def __init__(self) -> None:
        self.found = WandbMentions()

    @property
    def triggers(self) -> list[Trigger]:
        return [
            (r"/runs/[\w=+-]", self._links),
            (r"^WANDB_TAGS: ", self._tags),
            (r"^Job IDs: \d", self._jobs),
        ]

    def _links(self, text: str) -> None:
        if len(self.found.links) >= MAX_LINKS:
            return
        for match in _LINK.finditer(text):
            host, entity, project, name = match.groups()
            link = WandbLink(host.lower(), f"{entity}/{unquote(project)}".lower(), name)
            is_githubs = project == "actions" or link.host.endswith("github.com")
            if not is_githubs and link not in self.found.links and len(self.found.links) < MAX_LINKS:
                self.found.links.append(link)

    def _tags(self, text: str) -> None:
        """TRL's script parts them by commas, and its wrapper by spaces."""
        words = text.partition(": ")[2].replace(",", " ").split()
        tags = sorted({word[:MAX_TAG_LENGTH] for word in words[:MAX_TAGS]})
        if tags and tags not in self.found.tag_sets and len(self.found.tag_sets) < MAX_TAG_SETS:
            self.found.tag_sets.append(tags)

    def _jobs(self, text: str) -> None:
        """TRL submits one Slurm array for each experiment."""
        numbers = {word for word in text.split()[2:] if word.isdecimal()}
        self.found.experiments = min(len(numbers), MAX_JOBS)
