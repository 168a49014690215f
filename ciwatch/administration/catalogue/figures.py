"""The editors of what shapes figures: pools, nodes, benchmarks and training runs."""

from dataclasses import replace

from ciwatch.administration.catalogue.common import OF_REPOSITORIES, PATTERNS, REPOSITORIES
from ciwatch.administration.editors import EntryList, Input, SingleValue
from ciwatch.administration.reach import Reach
from dashboards import config
from dashboards.benchmarks import series
from dashboards.node_rules import NodeRule
from dashboards.queue import pools
from dashboards.queue.models import PoolDay
from ingest.config import matches
from ingest.models import Job, Series
from ingest.pools.labels import for_people
from ingest.wandb.config import WANDB, Wandb, allowed_for

RECENT_JOBS = 5000  # on whose runners a new rule for nodes is tried


def _gpus_contradict(pool: config.Pool) -> str:
    if pool.gpu is not None and pool.gpus is not None and pool.gpu != (pool.gpus > 0):
        return "Its number of GPUs contradicts whether it is a GPU pool; leave one of the two unset."
    return ""


def _limits_cross(benchmark: config.Benchmark) -> str:
    if benchmark.at_least is not None and benchmark.at_most is not None and benchmark.at_least > benchmark.at_most:
        return "The lower limit is above the upper one, so every value would break one; swap them."
    return ""


POOLS = EntryList(
    slug="pools",
    title="Names, sizes and prices",
    about="The first entry that matches a pool applies, to the stored history too.",
    noun="pool entry",
    empty="None, so each pool goes by its labels, and has no price.",
    section=config.POOLS,
    model=config.Pool,
    is_ordered=True,
    objection=_gpus_contradict,
    reach=Reach(
        noun="pool",
        things=lambda: PoolDay.objects.values_list("pool", flat=True).distinct(),
        name_of=for_people,
        is_matched=pools.is_matched,
        is_in_force=lambda entry, raw_name: pools.settings_of(raw_name) == entry,
    ),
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
    reach=Reach(
        noun="runner",
        things=lambda: set(Job.objects.order_by("-id").values_list("runner", flat=True)[:RECENT_JOBS]),
        is_matched=lambda rule, runner: bool(rule.node_of(runner)),
    ),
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
    reach=Reach(
        noun="series",
        plural="series",
        things=lambda: Series.objects.only("benchmark", "metric", "parameters", "hardware"),
        is_matched=lambda entry, each: matches(entry.match, str(each)),
        is_in_force=lambda entry, each: series.settings_of(each) == entry,
    ),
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
    reach=replace(
        OF_REPOSITORIES,
        is_matched=Wandb.covers,
        is_in_force=lambda entry, repository: allowed_for(repository).get(entry.path) == entry,
        is_narrow=bool,
    ),
    inputs=[
        Input("project", "Project", example="huggingface/trl"),
        replace(REPOSITORIES, help=f"By default, those with the project's own name. {PATTERNS}"),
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
