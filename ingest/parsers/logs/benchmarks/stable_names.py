"""Names of models, data and programs, without what changes from night to night."""

from ingest.parsers.patterns import Pattern

MAX_NAME = 200

_CACHED_MODEL = Pattern(r"(?:models|datasets)--([^/]+?)--([^/]+)")  # in Hugging Face's cache
_HUB_ID = Pattern(r"\w[\w.-]*(?:/[\w.-]+)?")
_TEMPORARY = Pattern(r"(?:^|/)tmp\.?\w{6,}$|/(?:tmp|_?temp|shm)/[^/]*\w{8}$")
_VOLATILE = Pattern(
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"|20\d\d[-_.]?[01]\d[-_.]?[0-3]\d(?:[T_-]?\d\d(?:[-_:]?\d\d){1,2})?"
    r"|[0-9a-f]{7,}"
)

_WORD = Pattern(r"[a-z]{2,}")
# A folder whose name has only such words could be any model's.
_FORMS = {
    *("hf", "huggingface", "transformers", "model", "models", "weights", "checkpoint", "checkpoints", "ckpt", "ckpts"),
    *("final", "best", "last", "latest", "current", "merged", "converted", "export", "exported", "saved", "pretrained"),
    *("global", "step", "iter", "epoch", "actor", "policy", "adapter", "lora", "sft", "base", "chat", "instruct"),
    *("quantized", "quant", "fp", "bf", "int", "nvfp", "awq", "gptq", "gguf", "onnx", "engine", "engines", "tp", "gpu"),
    *("out", "output", "outputs", "safetensors", "pt", "bin", "data", "dataset", "train", "test", "json", "jsonl"),
}
# And one with only these says where a run worked, which may change.
_PLACES = {"run", "runs", "runner", "job", "jobs", "build", "pr", "attempt", "work", "home", "tmp", "temp", "mnt"}


def stable_text(text: str) -> str:
    """With a star for each date, hash and long number."""
    return _VOLATILE.sub(lambda match: match[0] if match[0].isalpha() else "*", text[:MAX_NAME])


def stable_name(path: str) -> str:
    """A name on the hub, or as much of a path's end as says what it holds. Empty for a temporary file."""
    path = path.replace("\\", "/").rstrip("/")
    if cached := _CACHED_MODEL.search(path):
        return f"{cached[1]}/{cached[2]}"[:MAX_NAME]
    if _TEMPORARY.search(path):
        return ""
    return stable_text(path if _HUB_ID.fullmatch(path) else _telling_end(path))


def _telling_end(path: str) -> str:
    folder, _, name = path[-4 * MAX_NAME :].rpartition("/")
    words = _words(name)
    while folder and words <= _FORMS and not _TEMPORARY.search(folder):
        folder, _, part = folder.rpartition("/")
        if not _words(part) <= _PLACES:
            name = f"{part}/{name}"
            words = _words(part)
    return name


def _words(name: str) -> set[str]:
    return set(_WORD.findall(stable_text(name).lower()))
