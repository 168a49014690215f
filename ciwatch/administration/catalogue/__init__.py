"""What Settings offers, page by page."""

from collections.abc import Sequence
from typing import NamedTuple

from ciwatch.administration.catalogue import figures, policies, reading, telling
from ciwatch.administration.credentials import MAIL_SENDER, MAIL_SERVER, WANDB_KEY, Credential
from ciwatch.administration.editors import EntryList, Table


class Topic(NamedTuple):
    title: str
    editors: Sequence[EntryList | Table] = ()
    credentials: Sequence[Credential] = ()


# In the order of the menu. One with more than editors and credentials has a view of its own.
TOPICS = {
    "repositories": Topic("Repositories"),
    "people": Topic("People and tokens"),
    "channels": Topic("Channels", [telling.MENTIONS]),
    "digest": Topic("Digest and mail", [telling.RECIPIENTS, telling.SCHEDULE], [MAIL_SERVER, MAIL_SENDER]),
    "owners": Topic("Owners and workflows", [telling.OWNERS, telling.WORKFLOWS]),
    "pools": Topic("Pools", [figures.POOLS, figures.NODES]),
    "benchmarks": Topic("Benchmarks", [figures.BENCHMARKS, figures.TRAINING], [WANDB_KEY]),
    "rules": Topic("Rules", reading.RULES),
    "policies": Topic("Policies", [policies.WRITE_BACK, policies.RERUNS, policies.QUARANTINE]),
    "storage": Topic("Retention and files", [reading.RETENTION, reading.ARTIFACTS, reading.LINKS]),
    "general": Topic("Time zone and currency", [figures.TIME_ZONE, figures.CURRENCY]),
    "changes": Topic("Changes"),
}
EDITORS = {editor.slug: editor for topic in TOPICS.values() for editor in topic.editors}
TOPIC_OF_EDITOR = {editor.slug: slug for slug, topic in TOPICS.items() for editor in topic.editors}
