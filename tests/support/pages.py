"""A little of everything under one name, and a way to visit every page that shows it."""

import html
import json
import re
from urllib.parse import parse_qs, urljoin, urlsplit

from ciwatch.demo.output import Case, install_step, junit, pytest_step
from ciwatch.demo.world import Step
from dashboards.kit.scope import CARRIED
from tests.support.building import ago, midnight

MARKUP = "=1+1<img src=x onerror=alert(1)>\"'&\x1b[2J"


def fill(project, name):
    """Tests, errors, jobs, machines, pools, workflows, benchmarks and pull requests, all with `name` in theirs."""
    remote, printable = project.remote, name.partition("\x1b")[0]
    nightly, ci = remote.workflow(f"{name} nightly", "0 0 * * *"), remote.workflow(f"{name} ci")

    def job(at, failing=None, ms=None):
        cases = [
            Case(f"t.py::test_{word}[{printable}]", 30, f"ValueError: {printable} {word}" * (word == failing))
            for word in "ab"
        ]
        files = {
            f"{name} files": {
                "r.json": json.dumps([{"name": name, "unit": "ms", "value": ms}]).encode(),
                "r.xml": junit(cases),
            }
        }
        steps = install_step({"torch": str(bool(failing) + 1)}, "A100"), pytest_step(cases, name)
        return project.job(at, *steps, name=name, runner=name, labels=(name, "gpu"), files=files if ms else {})

    for day in range(8, -1, -1):
        remote.commit(midnight(day), name, name)
        remote.run(nightly, "schedule", midnight(day), [job(midnight(day), "a" * (day < 2), 10 + (day < 3))])
    for day in (2, 1):
        run = remote.run(ci, "pull_request", ago(day), [job(ago(day), "b", 12)], remote.pull(ago(day), name))
        remote.rerun(run, [job(ago(day - 0.1))])
    remote.run(ci, "pull_request", ago(hours=3), [job(ago(hours=3), "b")], remote.pull(ago(hours=3), name))
    run = remote.run(
        ci, "push", ago(3), [project.job(ago(3), Step(name, 9, [f"curl: (6) {printable}"], "failure"), name=name)]
    )
    remote.rerun(run, [job(ago(2.9))])
    remote.run(ci, "push", ago(minutes=1), [job(ago(minutes=1))])
    project.sync()


def crawl(client, each_shape=2, sorted_too=True):
    """Follows links from the home page, a few of each shape, and returns the pages by their address."""
    pages, shapes, waiting = {}, [], ["/", "/search?q=1", "/benchmarks/compare?head=101"]
    while waiting:
        path = waiting.pop(0)
        page = pages[path] = client.get(path)
        assert page.status_code == 200, path
        for link in re.findall(r'<a [^>]*href="([/?][^"#]*)', page.text):
            link = urljoin(path, html.unescape(link))
            query = parse_qs(urlsplit(link).query)
            if not sorted_too and any(key.endswith(("sort", "csv")) for key in query):
                continue
            own = sorted(query.keys() - CARRIED)  # kit/test_scope.py walks the pages with those
            shape = re.sub(r"\w*\d\w*", "N", urlsplit(link).path), own, query.get("sort")
            if link not in (*pages, *waiting) and shapes.count(shape) < (1 if own else each_shape) and len(query) <= 3:
                shapes.append(shape)
                waiting.append(link)
    return pages
