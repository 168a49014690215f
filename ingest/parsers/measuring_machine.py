"""What a benchmark's own file says of the machine that measured it."""

from collections.abc import Iterable

from ingest.parsers.documents import Json
from ingest.parsers.types import Metric

_CPU_NAMES = ("brand_raw", "brand")  # py-cpuinfo has renamed it
KIB = 1024


def note_machine(document: Json, metrics: Iterable[Metric]) -> None:
    """From pytest-benchmark's `machine_info`, or Google Benchmark's `context`."""
    info = _part(document, "machine_info")
    context = _part(document, "context")
    host = _text(info, "node") or _text(context, "host_name")
    cpu = _cpu_by_name(_part(info, "cpu")) or _cpu_by_shape(context)
    if not (host or cpu):
        return

    for metric in metrics:
        metric.host = host
        metric.cpu = cpu


def _part(document: Json, key: str) -> Json:
    part = document.get(key) if isinstance(document, dict) else None
    return part if isinstance(part, dict) else {}


def _text(part: Json, key: str) -> str:
    value = part.get(key)
    return " ".join(value.split()) if isinstance(value, str) else ""


def _cpu_by_name(cpu: Json) -> str:
    name = next(filter(None, (_text(cpu, key) for key in _CPU_NAMES)), "")
    return "" if name == "unknown" else name


def _cpu_by_shape(context: Json) -> str:
    """It names no model, and its clock rate is that of the moment. The caches tell models apart."""
    count = context.get("num_cpus")
    caches = context.get("caches")
    if not (isinstance(count, int) and isinstance(caches, list)):
        return ""

    sizes = [cache.get("size") for cache in caches if isinstance(cache, dict)]
    in_kib = [str(size // KIB) for size in sizes if isinstance(size, int)]
    return f"{count} CPUs with caches of {'/'.join(in_kib)} KiB" if in_kib else ""
