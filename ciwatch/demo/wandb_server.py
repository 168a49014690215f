"""A simulated Weights & Biases on loopback. The real client can read it too.

It knows the few queries that reading runs takes, and is as awkward as the service: JSON within strings, NaN as text,
times without a zone, short pages, histories that are sampled at other steps for each run, and errors within a 200.
"""

import base64
import json
import math
import random
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler
from typing import Any, NamedTuple

from ciwatch.demo.answers import Answer
from ciwatch.demo.loopback import LoopbackServer
from ciwatch.demo.training import SimulatedRun
from ciwatch.demo.world import Json
from ingest.parsers.patterns import Pattern

_WORD = Pattern(r"\w+")
_VIEWER = {"id": "VXNlcjox", "name": "Simulated", "username": "simulated", "entity": "simulated"}


class Query(NamedTuple):
    text: str
    variables: Json
    authorization: str


def error(message: str) -> Answer:
    return Answer(200, {"errors": [{"message": message, "path": ["project"]}], "data": {"project": None}})


class SimulatedWandb(LoopbackServer):
    def __init__(self, runs: Sequence[SimulatedRun], page_size: int = 50, port: int = 0) -> None:
        self.runs = runs
        self.page_size = page_size  # whatever is asked for
        self.key = "simulated-" + "0" * 40
        self.empty_projects: set[str] = set()
        # Sees each query with its answer, and may return another.
        self.meddle: Callable[[Query, Answer], Answer | None] = lambda _query, _answer: None
        self.queries: list[Query] = []

        handler = type("Handler", (_Handler,), {"wandb": self})
        super().__init__(handler, port)

    def respond(self, query: Query) -> Answer:
        self.queries.append(query)
        answer = self._answer(query)
        return self.meddle(query, answer) or answer

    def _answer(self, query: Query) -> Answer:
        if query.authorization != "Basic " + base64.b64encode(f"api:{self.key}".encode()).decode():
            return Answer(401, {"errors": [{"message": "user is not logged in"}]})

        asked = set(_WORD.findall(query.text))
        if "viewer" in asked:
            return Answer(200, {"data": {"viewer": dict.fromkeys(asked) | _VIEWER}})
        if "project" not in asked:
            return error("The simulated W&B does not know this query")

        now = datetime.now(UTC)
        path = f"{query.variables.get('entity')}/{query.variables.get('project')}".lower()
        own = [run for run in self.runs if run.project.lower() == path]
        if not own and path not in self.empty_projects:
            return Answer(200, {"data": {"project": None}})

        begun = [run for run in own if run.created <= now]
        if "edges" in asked:
            return Answer(200, {"data": {"project": self._page(begun, query.variables, asked, now)}})
        run = next((run for run in begun if run.name == query.variables.get("name")), None)
        return Answer(200, {"data": {"project": {"run": _node(run, query.variables, asked, now) if run else None}}})

    def _page(self, runs: Sequence[SimulatedRun], variables: Json, asked: set[str], now: datetime) -> Json:
        filters = json.loads(variables.get("filters") or "{}")
        fitting = [run for run in runs if _fits(_about(run, now), filters)]
        fitting.sort(key=lambda run: (run.created, run.name), reverse=str(variables.get("order")).startswith("-"))

        start = int(variables.get("cursor") or 0)
        end = start + min(variables.get("perPage") or self.page_size, self.page_size)
        edges = []
        for place, run in enumerate(fitting[start:end], start + 1):
            edges.append({"node": _node(run, variables, asked, now), "cursor": str(place)})
        page_info = {"endCursor": edges[-1]["cursor"] if edges else None, "hasNextPage": end < len(fitting)}
        return {"runCount": len(fitting), "readOnly": True, "runs": {"edges": edges, "pageInfo": page_info}}


def _time(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%S}"


def _about(run: SimulatedRun, now: datetime) -> Json:
    return {
        "id": base64.b64encode(f"Run:v1:{run.name}".encode()).decode(),
        "projectId": 1,
        "name": run.name,
        "displayName": f"simulated-{run.name}",
        "state": run.state(now),
        "tags": run.tags,
        "commit": run.commit,
        "createdAt": _time(run.created),
        "heartbeatAt": _time(min(now, run.ended)),
        **dict.fromkeys(["sweepName", "group", "jobType", "description", "notes", "systemMetrics"]),
        "user": _VIEWER,
    }


def _fits(about: Json, filters: Json) -> bool:
    """A part of MongoDB's language."""
    for name, wanted in filters.items():
        if name in ("$and", "$or"):
            holds = (all if name == "$and" else any)(_fits(about, each) for each in wanted)
        else:
            values = about[name] if name == "tags" else [about.get(name)]
            conditions = wanted if isinstance(wanted, dict) else {"$in": [wanted]}
            holds = all(_holds(values, operator, operand) for operator, operand in conditions.items())
        if not holds:
            return False
    return True


def _holds(values: Sequence[Any], operator: str, operand: Any) -> bool:
    if operator == "$gte":
        return values[0] >= operand.removesuffix("Z")
    return operator == "$in" and any(value in operand for value in values)


def _as_written(row: Json) -> Json:
    """JSON has no NaN."""
    return {key: json.dumps(value) if _is_not_finite(value) else value for key, value in row.items()}


def _is_not_finite(value: object) -> bool:
    return isinstance(value, float) and not math.isfinite(value)


def _node(run: SimulatedRun, variables: Json, asked: set[str], now: datetime) -> Json:
    node = {name: value for name, value in _about(run, now).items() if name in asked}
    if "config" in asked:
        config = run.config | {"_wandb": {"cli_version": "0.32.0"}}
        node["config"] = json.dumps({key: {"value": value, "desc": None} for key, value in config.items()})
    if not asked & {"summaryMetrics", "sampledHistory", "history"}:
        return node

    rows = run.history(now)
    if "summaryMetrics" in asked:
        last = {key: value for row in rows for key, value in row.items()}
        histogram = {"_type": "histogram", "bins": [0, 1, 2], "values": [3, 4], "size": 7}
        others = {"_wandb": {"runtime": last.get("_runtime", 0)}, "ppo/policy/ratio": histogram}
        node["summaryMetrics"] = json.dumps(_as_written(last | others | run.summary))
    if "sampledHistory" in asked:
        specs = map(json.loads, variables["specs"])
        node["sampledHistory"] = [_sampled(run, rows, spec["keys"], spec["samples"]) for spec in specs]
    if "history" in asked:
        node["history"] = [json.dumps(row) for row in _sampled(run, rows, [], variables.get("samples", 500))]
    return node


def _sampled(run: SimulatedRun, rows: Sequence[Json], keys: Sequence[str], samples: int) -> list[Json]:
    """Only rows that hold all the keys."""
    holding = [row for row in rows if all(key in row for key in keys)]
    places = sorted(random.Random(run.name).sample(range(len(holding)), min(samples, len(holding))))
    return [_as_written({key: holding[place][key] for key in keys or holding[place]}) for place in places]


class _Handler(BaseHTTPRequestHandler):
    wandb: SimulatedWandb

    def do_GET(self) -> None:
        self._send(Answer(200, b"In a real installation, this link leads to Weights & Biases."), "text/plain")

    def do_POST(self) -> None:
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path != "/graphql":
            self._send(Answer(404, b"Not found"), "text/plain")
            return
        document = json.loads(sent)
        query = Query(document["query"], document.get("variables") or {}, self.headers.get("Authorization", ""))
        self._send(self.wandb.respond(query), "application/json")

    def _send(self, answer: Answer, content_type: str) -> None:
        body = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        with suppress(ConnectionError):  # the client has read enough, or was killed
            self.send_response(answer.status)
            for name, value in (answer.headers | {"Content-Type": content_type}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_arguments: object) -> None:
        """Silent: `queries` is the record."""
