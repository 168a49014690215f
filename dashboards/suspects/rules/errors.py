"""What an error's own words say of where to look."""

from dashboards.suspects.rules import files
from dashboards.suspects.rules.terms import Symptom
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import MACHINE_FAULTS, Category

_OF_GPU = Pattern(
    r"(?i)(?:^|[^a-z])(?:cuda|cudnn|cublas|cufft|cusparse|cusolver|nccl|hccl|rccl|nvrtc|nvcc|nvidia|triton|rocm|miopen)"
    r"|\b(?:gpus?|npus?|hip|acl|cann|xid|sm_\d+)\b|device-side|illegal memory access"
)
_OF_DRIVER = Pattern(
    r"(?i)\bptx|nvml|libcud|libnv|no kernel image|forward compatibility|compute capability"
    r"|(?:cuda|nvidia|gpu|npu|hip)\W+driver|driver(?: version|/library| initiali[sz]ation)"
    r"|no cuda(?: gpus|-capable)|busy or unavailable"
)
_OF_INTERFACE = Pattern(
    r"ImportError|ModuleNotFoundError|unexpected keyword argument|positional argument|undefined symbol"
    r"|module '[\w.]+' has no attribute|binary incompatibility|(?i:deprecat|(?:was|been) removed)"
)
_OF_TEXT = Pattern(r"SyntaxError|IndentationError|(?i:doctest|docstring|__doc__)")
_ASSERTION = Pattern(r"(?i)^(?:\S*Assertion|assert |Failed: )")
# A neighbour, a slow disk or a lost link gives these as readily as code does.
_OF_MACHINE = frozenset({*MACHINE_FAULTS, Category.OOM, Category.NCCL, Category.TIMEOUT, Category.CANCELLED})


def is_of_gpu(symptom: Symptom) -> bool:
    is_said = bool(_OF_GPU.search(symptom.error)) or is_of_driver(symptom)
    return is_said or symptom.category in (Category.GPU, Category.NCCL)


def is_of_driver(symptom: Symptom) -> bool:
    return bool(_OF_DRIVER.search(symptom.error))


def is_of_interface(symptom: Symptom) -> bool:
    """As when a library has dropped or changed something."""
    return bool(_OF_INTERFACE.search(symptom.error))


def is_assertion(symptom: Symptom) -> bool:
    return bool(_ASSERTION.search(symptom.error))


def may_be_machines(symptom: Symptom) -> bool:
    """Or the network's."""
    is_outside = symptom.is_outside and symptom.category != Category.DEPENDENCY
    return is_outside or strikes_anywhere(symptom)


def strikes_anywhere(symptom: Symptom) -> bool:
    """Its traceback shows only what was running at the time."""
    return symptom.category in _OF_MACHINE or is_of_driver(symptom)


def reads_comments(symptom: Symptom) -> bool:
    is_job_for_text = files.checks_text(symptom.place) or files.builds_documents(symptom.place)
    return is_job_for_text or symptom.category == Category.LINT or bool(_OF_TEXT.search(symptom.error))
