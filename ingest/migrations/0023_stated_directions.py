"""A stored direction that earlier releases could not have inferred was stated, by a file or a rule."""

from django.db import migrations

from ingest.parsers.patterns import Pattern

# Their rules, as they were.
PER_SECOND = Pattern(r"/(s|sec|second)$|^[kmgtp]?flops$|^(ops|fps|qps|rps)$")
PER_OTHER_TIME = Pattern(r"/([pnuµμm]s|secs|(nano|micro|milli)?seconds|min|minute|h|hour|hr)$")
HIGHER = Pattern(
    r"per.sec|throughput|goodput|bandwidth|speedup|accuracy|reward|coverage"
    r"|\b(ips|[fqrt]ps|ops|mfu|[tg]flops|acc|f1|bleu|rouge\w*|auc|precision|recall|score)\b"
)
LOWER = Pattern(
    r"latency|duration|runtime|elapsed|memory|perplexity|instruction|alloc"
    r"|\b(time|loss|mem|wer|cer|ppl|ttft|tpot|itl|error|size|cycles|bytes)\b"
)
NO_WORD = Pattern(r"[^a-z0-9]+")


def inferred(series):
    """Whatever any of them could have made of it."""
    unit = series.unit.lower()
    if PER_SECOND.search(unit):
        return {"higher"}
    if series.unit in ("s", "B"):
        return {"lower"}

    words = NO_WORD.sub(" ", (series.benchmark if series.metric == "value" else series.metric).lower())
    higher = HIGHER.search(words)
    lower = LOWER.search(words)
    found = {"higher"} if PER_OTHER_TIME.search(unit) else set()
    if higher and (not lower or higher.start() > lower.start()):
        found.add("higher")
    elif lower:
        found.add("lower")
    return found


def mark_stated(apps, _editor):
    every = apps.get_model("ingest", "Series").objects
    stated = [series.pk for series in every.exclude(better="").iterator() if series.better not in inferred(series)]
    for start in range(0, len(stated), 900):
        every.filter(pk__in=stated[start : start + 900]).update(is_better_stated=True)


class Migration(migrations.Migration):
    dependencies = [("ingest", "0022_unmeasured")]

    operations = [migrations.RunPython(mark_stated, migrations.RunPython.noop)]
