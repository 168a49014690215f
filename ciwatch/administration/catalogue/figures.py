"""The editors of what shapes figures: pools, nodes, benchmarks and training runs."""

from ciwatch.administration.catalogue.common import PATTERNS, how_many
from ciwatch.administration.editors import EntryList, Input, SingleValue
from dashboards import config
from dashboards.node_rules import NodeRule
from dashboards.queue.models import PoolDay
from dashboards.queue.pools import is_matched
from ingest.config import matches
from ingest.models import Job, Repository, Series
from ingest.pools.labels import for_people
from ingest.wandb.config import WANDB, Wandb

RECENT_JOBS = 5000  # on whose runners a new rule for nodes is tried


def _pools_matching(pool: config.Pool) -> str:
    raw_names = PoolDay.objects.values_list("pool", flat=True).distinct()
    return how_many((for_people(name) for name in raw_names if is_matched(pool, name)), "pool")


def _nodes_found(rule: NodeRule) -> str:
    runners = set(Job.objects.order_by("-id").values_list("runner", flat=True)[:RECENT_JOBS])
    return how_many(filter(None, map(rule.node_of, runners)), "node")


def _series_matching(benchmark: config.Benchmark) -> str:
    titles = map(str, Series.objects.only("benchmark", "metric", "parameters", "hardware").iterator())
    return how_many((title for title in titles if matches(benchmark.match, title)), "series", "series")


def _limits_cross(benchmark: config.Benchmark) -> str:
    if benchmark.at_least is not None and benchmark.at_most is not None and benchmark.at_least > benchmark.at_most:
        return "The lower limit is above the upper one, so every value would break one; swap them."
    return ""


def _repositories_covered(project: Wandb) -> str:
    covered = (each.full_name for each in Repository.objects.all() if project.covers(each))
    return how_many(covered, "repository", "repositories")


POOLS = EntryList(
    slug="pools",
    title="Names, sizes and prices",
    about="The first entry that matches a pool applies, to the stored history too.",
    noun="pool entry",
    empty="None, so each pool goes by its labels, and has no price.",
    section=config.POOLS,
    model=config.Pool,
    is_ordered=True,
    remark=_pools_matching,
    inputs=[
        Input("match", "Labels", f"As the queue page spells them. {PATTERNS}", example="*,v100"),
        Input("name", "Name", "Pools with one name are merged."),
        Input("gpus", "GPUs in each runner", "0 for a pool that has none."),
        Input("price", "Price of an hour", "For one runner, with all its GPUs."),
        Input("slots", "Slots", "How many one-job runners can run at once, if ciwatch cannot infer it."),
        Input("wait_minutes", "Alert at a wait of (minutes)"),
        Input("gpu", "It is a GPU pool", "Overrules the guess, if you do not know how many it has.", is_folded=True),
    ],
)
NODES = EntryList(
    slug="nodes",
    title="Nodes",
    about="A runner that takes one job has no history. If its name says which machine it ran on, that can be judged.",
    noun="node rule",
    empty="None.",
    section=config.NODES,
    model=NodeRule,
    is_ordered=True,
    remark=_nodes_found,
    inputs=[
        Input("pattern", "Pattern", "RE2, with the node's name in round brackets.", r"^(gpu-\d+)-", is_exact=True),
        Input("name", "Name of the node", "Needed if the pattern has several groups.", "rack {1} node {2}"),
    ],
)
BENCHMARKS = EntryList(
    slug="benchmarks",
    title="Thresholds",
    about="The first entry that matches a series applies, and the stored points are judged again.",
    noun="threshold for",
    empty="None, so a lasting change of 2% or more that stands out from the noise is reported.",
    section=config.BENCHMARKS,
    model=config.Benchmark,
    is_ordered=True,
    objection=_limits_cross,
    remark=_series_matching,
    inputs=[
        Input("match", "Series", f"The benchmark, metric, parameters and hardware. {PATTERNS}", "llama* ips*"),
        Input("min_change_percent", "Least change (%)", "A smaller one is not reported."),
        Input("better", "Which way is better", "If ciwatch cannot tell, or is wrong."),
        Input("at_least", "Lower limit", "In the series' unit. One point is enough to break a limit."),
        Input("at_most", "Upper limit"),
        Input("alert", "Open problems and alert", "Without this, it keeps its chart."),
    ],
)
TRAINING = EntryList(
    slug="wandb",
    title="Weights & Biases",
    about="ciwatch reads training runs only from the projects that are allowed here.",
    noun="project",
    empty="None is allowed.",
    section=WANDB,
    model=Wandb,
    remark=_repositories_covered,
    inputs=[
        Input("project", "Project", example="huggingface/trl"),
        Input("repositories", "Repositories", f"By default, those with the project's own name. {PATTERNS}"),
        Input("curves", "Curves", "The logged keys to judge, one on each line.", is_folded=True),
        Input("by_commit", "Tie runs to commits by the commit that they recorded", is_folded=True),
        Input("baseline_tags", "Tags of baseline runs", is_folded=True),
        Input("experiment_keys", "Config keys that tell experiments apart", is_folded=True),
        Input("ignored_keys", "Config keys that do not", is_folded=True),
        Input("wait_days", "Days to wait for a run to appear", is_folded=True),
    ],
)
TIME_ZONE = SingleValue(
    slug="time-zone",
    title="Time zone",
    about="For the pages, quiet hours and the digest.",
    section=config.TIME_ZONE,
    inputs=[Input("time_zone", "Time zone", "A name such as Asia/Shanghai or America/Los_Angeles.")],
)
CURRENCY = SingleValue(
    slug="currency",
    title="Currency",
    about="It stands before every price and cost. Nothing is converted.",
    section=config.CURRENCY,
    inputs=[Input("currency", "Sign")],
)
