"""The editors of who is told of what: channels, mentions, the digest, owners, and how much a workflow matters."""

from dataclasses import replace

from ciwatch.administration.catalogue.common import OF_REPOSITORIES, PATTERNS, REPOSITORIES
from ciwatch.administration.editors import EntryList, Input, Table
from ciwatch.administration.reach import Reach
from dashboards import config as figures
from dashboards.notify import config, subscriptions
from dashboards.problems.owner_rules import OWNER_RULES, OwnerRule
from ingest.config import matches
from ingest.models import Workflow
from ingest.variables import variable

_ONE_A_LINE = "One on each line."


def _why_none_would_come(recipients: config.Recipients) -> str:
    remarks = []
    if not variable("EMAIL_URL"):
        remarks.append("No letter can go until a mail server is set.")
    if stopped := [address for address in recipients.to if subscriptions.is_stopped(address.lower())]:
        remarks.append(f"Unsubscribed, and so left out: {', '.join(stopped)}.")
    return " ".join(remarks)


def _entry_names(entry: figures.WorkflowImportance, workflow: Workflow) -> bool:
    return entry.covers(workflow.repository.full_name, workflow.name, workflow.path)


def _rule_covers(rule: OwnerRule, workflow: Workflow) -> bool:
    in_repository = matches(rule.repositories or ("*",), workflow.repository.full_name)
    return in_repository and matches(rule.workflows or ("*",), workflow.name)


_OF_WORKFLOWS = Reach(
    noun="workflow",
    things=lambda: Workflow.objects.select_related("repository"),
    name_of=lambda workflow: workflow.name,
    is_matched=_entry_names,
)

CHANNELS = EntryList(
    slug="channels",
    title="Channels",
    about="Each is told of the problems that it is routed.",
    noun="channel",
    empty="None, so no alert is sent.",
    section=config.CHANNELS,
    model=config.Channel,
    reach=OF_REPOSITORIES,
    inputs=[
        Input("name", "Name", "As Alerts and Status show it."),
        Input("type", "Type"),
        Input("to", "To", _ONE_A_LINE, "team@example.com", splits_at_commas=True),
        Input("language", "Language"),
        replace(REPOSITORIES, is_folded=True),
        Input("workflows", "Workflows", PATTERNS, is_folded=True),
        Input("kinds", "Kinds of problem", is_folded=True),
        Input(
            "owners",
            "Only the problems of",
            "Teams or people, one on each line. With none, it takes everyone's.",
            "@acme/kernels",
            is_folded=True,
            splits_at_commas=True,
        ),
        Input("unowned", "Problems that have no owner", "With no owner above, it takes only these.", is_folded=True),
        Input("mention", "Mention the owners", is_folded=True),
        Input("min_percent", "Least regression of a benchmark (%)", is_folded=True),
        Input("min_wait_minutes", "Least wait in a pool (minutes)", is_folded=True),
        Input("quiet_hours", "Quiet hours", "Alerts wait until they end.", "22:00-08:00", is_folded=True),
        Input("digest", "Send it the weekly digest too", is_folded=True),
        Input("keyword", "Keyword", "If the bot takes only messages that hold one.", is_folded=True),
    ],
)
MENTIONS = EntryList(
    slug="mentions",
    title="Mentions",
    about="Slack and Lark notify an owner only by their id there.",
    noun="mention of",
    empty="None, so owners are named and not notified.",
    section=config.MENTIONS,
    model=config.Mention,
    inputs=[
        Input("owner", "Owner", "As CODEOWNERS or a rule names them.", "@acme/kernels", splits_at_commas=True),
        Input("slack", "Ids in Slack", "Of members or groups.", "U012AB3CD", splits_at_commas=True),
        Input("lark", "Ids in Lark", "Open IDs or User IDs.", "ou_7d8a6e6d", splits_at_commas=True),
    ],
)
RECIPIENTS = EntryList(
    slug="recipients",
    title="Recipients",
    about="Each gets a letter of their own, with a link to unsubscribe.",
    noun="recipients",
    empty="None.",
    section=config.DIGEST,
    key="recipients",
    model=config.Recipients,
    remark=_why_none_would_come,
    reach=OF_REPOSITORIES,
    inputs=[
        Input("to", "Addresses", _ONE_A_LINE, "ann@example.com", splits_at_commas=True),
        REPOSITORIES,
        Input("owners", "Only the problems of", _ONE_A_LINE, "@acme/kernels", splits_at_commas=True),
    ],
)
SCHEDULE = Table(
    slug="digest",
    title="When the digest is sent",
    about="Once a week, in the time zone of the pages.",
    section=config.DIGEST,
    model=config.Digest,
    inputs=[Input("day", "Day"), Input("hour", "Hour", "From 0 to 23.")],
)
OWNERS = EntryList(
    slug="owners",
    title="Owners",
    about="The first rule that covers a problem gives its owners. Every condition that is set must hold.",
    noun="owner rule for",
    empty="None, so CODEOWNERS decides, and pools and machines have no owner.",
    section=OWNER_RULES,
    model=OwnerRule,
    reach=replace(_OF_WORKFLOWS, is_matched=_rule_covers, is_narrow=lambda rule: rule.repositories or rule.workflows),
    is_ordered=True,
    inputs=[
        Input("owners", "Owners", "Teams, people or addresses.", "@acme/kernels", splits_at_commas=True),
        REPOSITORIES,
        Input("workflows", "Workflows", example="Nightly*"),
        Input("jobs", "Jobs", example="*cuda*"),
        Input("tests", "Tests", "A test's id, or its folder, file or class.", "tests/kernels"),
        Input("pools", "Pools", "For jobs that wait.", is_folded=True),
        Input("runners", "Machines", "For one that is suspect.", is_folded=True),
        Input("benchmarks", "Benchmarks", is_folded=True),
        Input("kinds", "Kinds of problem", is_folded=True),
    ],
)
WORKFLOWS = EntryList(
    slug="workflows",
    title="How much a workflow matters",
    about="ciwatch tells tests from housekeeping by itself. The first entry that matches overrules it.",
    noun="workflow entry",
    empty="None.",
    section=figures.WORKFLOWS,
    model=figures.WorkflowImportance,
    is_ordered=True,
    reach=_OF_WORKFLOWS,
    inputs=[
        Input("match", "Workflows", f"By name, or by their file's. {PATTERNS}", "release.yml"),
        Input("importance", "Importance", "Critical ranks first, housekeeping last, and ignored is never alerted."),
        REPOSITORIES,
    ],
)
