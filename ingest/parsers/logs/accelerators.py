"""A job's GPUs or NPUs, with their driver and toolkit, from what the vendors' tools print."""

from ingest.parsers.logs.scan import Log, Trigger
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Environment

MAX_TABLE_LINES = 300  # 64 devices at up to four lines each, and a header
MAX_FIELD_DISTANCE = 4  # lines between two fields of one record

_VERSION = r"(\d+\.\d[\w.]*)"

_NVIDIA_VERSIONS = Pattern(r"Driver Version: ([\d.]+) +CUDA Version: ([\d.]+)")
_NVIDIA_TABLE_ROW = Pattern(r"\| +(\d{1,4}) +(\S.*?) +(?:On|Off) +\|")
_NVIDIA_LIST_ROW = Pattern(r"GPU (\d{1,4}): (.+?) \(UUID")

_NPU_DRIVER = Pattern(rf"\| npu-smi \S+ +Version: {_VERSION}")
_NPU_ROW = Pattern(r"\| +\d+ +(?:Ascend ?)?(\w+) +\| (?:OK|Warning|Alarm|Critical|UNKNOWN) ")
_CANN_INSTALL_INFO = Pattern(rf"version={_VERSION}")
_CANN_HOME = Pattern(rf"ASCEND_(?:TOOLKIT_HOME|HOME_PATH)(?:: |=)\S*/(?:cann-|ascend-toolkit/){_VERSION}")

_ROCM_VERSION = Pattern(rf"ROCm [Vv]ersion: +{_VERSION}")
_HIP_VERSION = Pattern(r"HIP (?:runtime )?version: (\d+\.\d+)")
_AMD_DRIVER = Pattern(rf"(?i:amdgpu version: +|ROCk module version ){_VERSION}")
_ROCM_SMI_DRIVER = Pattern(r"Driver version: (\d\S*)")
_ROCM_SMI_ROW = Pattern(r"(\d+) .*%|GPU\[(\d+)\]")
_ROCM_SMI_MODEL = Pattern(r"GPU\[\d+\]\s*: Card [Ss]eries:\s*(.+)")
_AMD_SMI_ROW = Pattern(r"\| [0-9a-f]{4}:[0-9a-f:.]+ +(\S.*?) +\|")
_AMD_SMI_DEVICE = Pattern(r"GPU: (\d+)$")
_ROCMINFO_GPU = Pattern(r" *Name: +(gfx\w+)$")
# What AMD's tools print for a card that they do not know.
_NO_MODEL = Pattern(r"|N/A|0x[0-9a-f]+|AMD Radeon Graphics")


class AcceleratorReader:
    def __init__(self, log: Log, found: Environment) -> None:
        self.log = log
        self.found = found
        self._amd_smi_devices: set[str] = set()
        self._rocminfo_gpus: int | None = None  # None until a listing starts

    @property
    def triggers(self) -> list[Trigger]:
        return [
            (r"Driver Version: ", self._nvidia_versions),
            (r"(On|Off) +\| [0-9A-F]{4}|^GPU \d+: ", self._nvidia_gpu),
            (r"\| npu-smi ", self._npu_smi),
            (r"^package_name=Ascend-cann-toolkit", self._cann_install_info),
            (r"ASCEND_(TOOLKIT_HOME|HOME_PATH)", self._cann_home),
            (r"ROCm [Vv]ersion: |(amdgpu|AMDGPU) [Vv]ersion: |ROCk module version ", self._amd_versions),
            (r"HIP (runtime )?version: \d", self._hip_version),
            (r"= ROCm System Management Interface =", self._rocm_smi),
            (r"GPU-Name \| Mem-Uti", self._amd_smi_table),
            (r" MARKET_NAME: ", self._amd_smi_static),
            (r"^HSA Agents", self._rocminfo_start),
            (r" Name: +gfx", self._rocminfo_gpu),
        ]

    # NVIDIA

    def _nvidia_versions(self, text: str) -> None:
        match = _NVIDIA_VERSIONS.search(text)
        if match:
            self.found.driver = match[1]
            self.found.cuda = match[2]

    def _nvidia_gpu(self, text: str) -> None:
        row = _NVIDIA_TABLE_ROW.match(text) or _NVIDIA_LIST_ROW.match(text)
        if row:
            index, model = row.groups()
            self.found.gpu_model = model.removesuffix("...").strip()
            self.found.gpu_count = int(index) + 1

    # Ascend

    def _npu_smi(self, header: str) -> None:
        """There is a row for each chip. A container sees the host's numbers, so the rows are counted."""
        driver = _NPU_DRIVER.search(header)
        if not driver:
            return
        self.found.driver = driver[1]

        models = []
        for line in self.log.after(MAX_TABLE_LINES):
            if "Process id" in line or "| npu-smi " in line:
                break
            row = _NPU_ROW.search(line)
            if row:
                models.append(row[1])

        if models:
            self.found.gpu_model = f"Ascend {models[-1]}"
            self.found.gpu_count = len(models)

    def _cann_install_info(self, _package: str) -> None:
        for line in self.log.after(MAX_FIELD_DISTANCE):
            version = _CANN_INSTALL_INFO.match(line)
            if version:
                self.found.cann = version[1]
                return

    def _cann_home(self, text: str) -> None:
        """A folder's name may shorten the version, so it only stands in for the toolkit's own word."""
        if self.found.cann:
            return
        version = _CANN_HOME.search(text)
        if version:
            self.found.cann = version[1]

    # AMD

    def _amd_versions(self, text: str) -> None:
        rocm = _ROCM_VERSION.search(text)
        if rocm:
            self.found.rocm = rocm[1]

        driver = _AMD_DRIVER.search(text)
        if driver:
            self.found.driver = driver[1]

    def _amd_model(self, model: str) -> None:
        model = model.strip()
        if not _NO_MODEL.fullmatch(model):
            self.found.gpu_model = model

    def _hip_version(self, text: str) -> None:
        """HIP shares its first two numbers with the ROCm release that it comes in."""
        if hip := _HIP_VERSION.search(text):
            self.found.rocm = self.found.rocm or hip[1]

    def _rocm_smi(self, _title: str) -> None:
        devices = set()
        for line in self.log.after(MAX_TABLE_LINES):
            if "End of ROCm SMI Log" in line or "ROCm System Management Interface" in line:
                break

            row = _ROCM_SMI_ROW.match(line)
            if row:
                devices.add(row[1] or row[2])

            model = _ROCM_SMI_MODEL.match(line)
            if model:
                self._amd_model(model[1])

            driver = _ROCM_SMI_DRIVER.match(line)
            if driver:
                self.found.driver = driver[1]

        if devices:
            self.found.gpu_count = len(devices)

    def _amd_smi_table(self, _header: str) -> None:
        count = 0
        for line in self.log.after(MAX_TABLE_LINES):
            if not line.startswith("|") or "GPU-Name" in line:
                break
            row = _AMD_SMI_ROW.match(line)
            if row:
                self._amd_model(row[1])
                count += 1

        if count:
            self.found.gpu_count = count

    def _amd_smi_static(self, text: str) -> None:
        self._amd_model(text.partition("MARKET_NAME:")[2])

        for line in self.log.before(MAX_FIELD_DISTANCE):
            device = _AMD_SMI_DEVICE.match(line)
            if device:
                self._amd_smi_devices.add(device[1])
                self.found.gpu_count = len(self._amd_smi_devices)
                return

    def _rocminfo_start(self, _title: str) -> None:
        self._rocminfo_gpus = 0

    def _rocminfo_gpu(self, text: str) -> None:
        """Processors are agents too, but only a GPU is named after its architecture."""
        agent = _ROCMINFO_GPU.match(text)
        if not agent:
            return

        # Without its `Uuid`, the line was picked by grep, maybe from a listing that was counted already.
        if self._rocminfo_gpus is not None and "Uuid:" in next(self.log.after(1), ""):
            self._rocminfo_gpus += 1
            self.found.gpu_count = self._rocminfo_gpus

        self.found.gpu_model = self.found.gpu_model or agent[1]
        for line in self.log.after(MAX_FIELD_DISTANCE):
            label, _, value = line.strip().partition(":")
            if label == "Marketing Name":
                self._amd_model(value)
                return
