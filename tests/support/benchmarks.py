"""Short ways to give a project benchmark results."""

import json
import random

from tests.support.building import ago, report


def results(ms, names=("prefill",)):
    return json.dumps([{"name": name, "unit": "ms", "value": ms} for name in names]).encode()


def measured(project, *levels, last_day=0, names=("prefill",), steps=()):
    """One point a day, the last of them `last_day` days ago."""
    dice = random.Random(last_day)
    for day, level in enumerate(reversed(levels), last_day):
        project.push(ago(day, hours=1), *steps, files={"r": results(level * dice.gauss(1, 0.004), names)})


def titles():
    return [finding["title"] for finding in report("findings")["findings"]]
