"""The little that ciwatch reads in a workflow file. Strangers can write these, so nothing here raises."""

import re
from typing import Any

import yaml

Cron = tuple[str, str]  # the expression and its time zone
DEFAULT_TIMEOUT_S = 360 * 60


def _document(text: str) -> dict[Any, Any] | None:
    try:
        document = yaml.load(text, yaml.BaseLoader)  # every scalar stays text, so `on` is not read as true
    except (yaml.YAMLError, RecursionError):
        return None
    return document if isinstance(document, dict) else None


def crons(text: str) -> tuple[Cron, ...] | None:
    """Empty if the file has no schedule, and None if it cannot be read."""
    if (document := _document(text)) is None:
        return None
    triggers = document.get("on")
    entries = triggers.get("schedule") if isinstance(triggers, dict) else None
    return tuple(
        (entry["cron"].strip(), zone if isinstance(zone := entry.get("timezone", "UTC"), str) else "UTC")
        for entry in (entries[:50] if isinstance(entries, list) else ())
        if isinstance(entry, dict) and isinstance(entry.get("cron"), str)
    )


def timeout_s(text: str, job_name: str) -> float | None:
    jobs = (_document(text) or {}).get("jobs")
    for key, job in jobs.items() if isinstance(jobs, dict) else ():
        name = job.get("name", key) if isinstance(job, dict) and "uses" not in job else None
        stem = name.partition("${{")[0].strip() if isinstance(name, str) else ""
        if stem and (re.sub(r" \(.*\)$", "", job_name) == stem or (name != stem and job_name.startswith(stem))):
            minutes = job.get("timeout-minutes")
            if minutes is None:
                return DEFAULT_TIMEOUT_S
            return 60 * float(minutes) if isinstance(minutes, str) and minutes.isdecimal() else None
    return None
