"""Short ways to give a project benchmark results."""

import json
import random
from hashlib import sha1

from tests.support.building import ago, command, report


def results(ms, names=("prefill",)):
    return json.dumps([{"name": name, "unit": "ms", "value": ms} for name in names]).encode()


def measured(project, *levels, last_day=0, names=("prefill",), steps=()):
    """One point a day, the last of them `last_day` days ago."""
    dice = random.Random(last_day)
    for day, level in enumerate(reversed(levels), last_day):
        project.push(ago(day, hours=1), *steps, files={"r": results(level * dice.gauss(1, 0.004), names)})


def titles():
    return [finding["title"] for finding in report("findings")["findings"]]


def commit_of(index):
    return sha1(str(index).encode()).hexdigest()


def import_history(folder, levels, last_day=0, commits=True):
    """Uploads a table with one point a day."""
    rows = [
        [f"{ago(last_day + len(levels) - index):%F %T}", *[commit_of(index)] * commits, str(level)]
        for index, level in enumerate(levels)
    ]
    path = folder / "step.csv"
    path.write_text("\n".join(map(",".join, [["date", *["commit"] * commits, "latency (ms)"], *rows])))
    command("upload", path)
