"""Which packages a traceback names. It spells them as they are imported, and pip as they are installed."""

import sys
from collections.abc import Collection, Iterator

from ingest.parsers.patterns import Pattern

MAX_PARTS = 3  # of a module's path that can belong to its package's name, as in azure.storage.blob

# Packages whose modules no rule could guess. Both are spelled canonically.
_MODULES = {
    "apache-airflow": "airflow",
    "apache-tvm": "tvm",
    "attrs": "attr",
    "beautifulsoup4": "bs4",
    "biopython": "bio",
    "cffi": "cffi-backend",
    "djangorestframework": "rest-framework",
    "dm-haiku": "haiku",
    "dm-tree": "tree",
    "dnspython": "dns",
    "gitpython": "git",
    "google-api-python-client": "googleapiclient",
    "grpcio": "grpc",
    "grpcio-tools": "grpc-tools",
    "hydra-core": "hydra",
    "matplotlib": "mpl-toolkits pylab",
    "mysqlclient": "mysqldb",
    "nvidia-ml-py": "pynvml",
    "openai-whisper": "whisper",
    "opencv": "cv2",
    "opencv-contrib": "cv2",
    "paddlepaddle": "paddle",
    "pillow": "pil",
    "pillow-simd": "pil",
    "protobuf": "google-protobuf",
    "pycryptodome": "crypto",
    "pycryptodomex": "cryptodome",
    "pygobject": "gi",
    "pymongo": "bson gridfs",
    "pymupdf": "fitz",
    "pytorch-triton": "triton",
    "pywavelets": "pywt",
    "pywin32": "win32api win32com pywintypes",
    "scikit-image": "skimage",
    "scikit-learn": "sklearn",
    "setuptools": "pkg-resources distutils-hack",
    "tf": "tensorflow",
    "torch": "functorch torchgen",
    "transformer-engine-torch": "transformer-engine",
    "websocket-client": "websocket",
}
# What a package's name says of its language or its build, and its module's does not.
_AFFIXES = (
    Pattern(r"(.+)-(?:python|py|binary|headless|nightly|cpu|gpu|cu\d+|cuda\d+x?|rocm\d*|ascend|xpu)"),
    Pattern(r"(?:python|pytest|django)-(.+)"),
    Pattern(r"py-?(.{3,})"),
)
_NOBODYS = {*sys.stdlib_module_names, "test"}
# Every test is called through these, so their outer frames accuse nobody.
_HARNESS = {"pytest", "pluggy", "xdist", "execnet"}

_MODULE = r"[\pL\pN_-]+(?:\.[\pL\pN_]+)*"
_IN_QUOTES = Pattern(r"['\"`]([\pL\pN_-]+)")
_IMPORTED = Pattern(rf"(?:[Mm]odule(?: named)?|' from) ['\"]({_MODULE})")  # No module named 'torch'
_INSTALLED_PATH = Pattern(r"-packages/([\pL\pN_/-]+)")  # site-packages/torch/nn.py
_FRAME = Pattern(r"\.py(?:\", line |:)\d")
_WORD = Pattern(r"[\pL\pN_./-]+:?")
_DOTTED_ERROR = Pattern(r"(?i)([\pL\pN_-]+(?:\.[a-z_]+)*)\.[\pL\pN_]*(?:Error|Exception|:)")  # torch.OutOfMemoryError


def packages_named_in(traceback: str, installed: Collection[str]) -> set[str]:
    """Of the `installed`, by canonical name. A bare word does not count, since many packages are named by one."""
    modules = _modules_in(traceback.replace("\\", "/"))
    quoted = {_canonical(match[1]) for match in _IN_QUOTES.finditer(traceback)}

    named = set()
    for package in installed:
        listed, guessed = _modules_of(package)
        # `arrow` is pyarrow's only where no package is called so.
        own = {package, *listed, *(module for module in guessed if module not in installed)}
        if package in quoted or own & modules:
            named.add(package)
    return named


def spellings_of(package: str) -> set[str]:
    """Its name, and those of its modules, all canonical."""
    listed, guessed = _modules_of(package)
    return {package, *listed, *guessed}


def _modules_of(package: str) -> tuple[set[str], set[str]]:
    """Those that it is known to have, and those that its name suggests."""
    names = [package]
    for name in names:  # the list grows, since a name can have several affixes
        names.extend(match[1] for affix in _AFFIXES if (match := affix.fullmatch(name)))

    listed = {module for name in names for module in _MODULES.get(name, "").split()}
    return listed, set(names) - _NOBODYS


def _modules_in(traceback: str) -> set[str]:
    modules: set[str] = set()
    for match in _IMPORTED.finditer(traceback):
        modules.update(_spellings(match[1].split(".")))
    for word in _WORD.findall(traceback):
        if (error := _DOTTED_ERROR.match(word)) and not word.endswith(".py:"):
            modules.update(_spellings(error[1].split(".")))

    lines = traceback.splitlines()
    outer_frames = [line for line in lines if _FRAME.search(line)][:-1]
    for line in lines:
        for path in _INSTALLED_PATH.finditer(line):
            spellings = set(_spellings(path[1].split("/")))
            if not (spellings & _HARNESS and line in outer_frames):
                modules |= spellings
    return modules


def _spellings(parts: list[str]) -> Iterator[str]:
    """Packages can share a namespace, so `ruamel.yaml` may be `ruamel` or `ruamel-yaml`."""
    for length in range(1, min(len(parts), MAX_PARTS) + 1):
        yield _canonical("-".join(parts[:length]))


def _canonical(name: str) -> str:
    """A leading underscore marks a package's private half, as in `_pytest`."""
    return name.lstrip("_").lower().replace("_", "-")
