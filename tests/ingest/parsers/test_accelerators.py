"""The vendors' tools need their hardware to run, so their tables are laid out here."""

from io import BytesIO

import pytest

from ingest.parsers.logs import read_log
from ingest.parsers.types import JobContext


def read(lines):
    text = "".join(f"2026-03-02T04:00:00.0000000Z {line}\n" for line in lines)
    return read_log(BytesIO(text.encode()), JobContext("failure"))


def npu_smi(name, cards, chips_per_card):
    lines = [
        "| npu-smi 24.1.rc2          Version: 24.1.rc2                  |",
        "| NPU   Name       | Health        | Power(W)    Temp(C)       |",
        "| Chip             | Bus-Id        | AICore(%)   HBM-Usage(MB) |",
    ]
    for card in cards:
        for chip in range(chips_per_card):
            lines.append(f"| {card}     {name:10} | OK            | 91.0        40            |")
            lines.append(f"| {chip}     3          | 0000:C1:00.0  | 0           10 / 65536    |")
    lines.append("| NPU     Chip     | Process id    | Process name              |")
    lines.append(f"| {cards[0]}       0        | 4711          | python                    |")
    return lines


def rocminfo_agent(name, marketing_name):
    return [f"  Name:           {name}  ", "  Uuid:           GPU-XX", f"  Marketing Name: {marketing_name}  "]


ROCM_SMI = [
    "=========== ROCm System Management Interface ===========",
    "Device  Node  IDs            Temp    Power   VRAM%  GPU%",
    "0       2     0x74a1,  1111  41.0°C  130.0W  0%     0%",
    "1       3     0x74a1,  2222  40.0°C  131.0W  0%     0%",
    "Driver version: 6.10.5",
    "GPU[0]\t\t: Card Series: \t\tAMD Instinct MI300X",
    "GPU[1]\t\t: Card Series: \t\tAMD Instinct MI300X",
    "================= End of ROCm SMI Log ==================",
    "7 tests done, 50%",
]
AMD_SMI = [
    "| AMD-SMI 26.0.0+abc    amdgpu version: 6.10.5   ROCm version: 7.0.1 |",
    "| BDF                        GPU-Name | Mem-Uti   Temp   Power-Usage |",
    "|=====================================+==============================|",
    "| 0000:05:00.0    AMD Instinct MI300X | 0 %      41 °C     130/750 W |",
    "|   0       0       1        SPX/NPS1 | 0 %        N/A   9/196592 MB |",
    "|-------------------------------------+------------------------------|",
    "| 0000:1b:00.0    AMD Instinct MI300X | 0 %      40 °C     131/750 W |",
    "|   1       1       2        SPX/NPS1 | 0 %        N/A   9/196592 MB |",
    "+-------------------------------------+------------------------------+",
]
AMD_SMI_STATIC = [
    "AMDSMI Tool: 25.1.0 | AMDSMI Library version: 25.1.0 | ROCm version: 7.0.1 | amdgpu version: 6.10.5",
    *("GPU: 4", "    ASIC:", "        MARKET_NAME: AMD Instinct MI300X"),
    *("GPU: 5", "    ASIC:", "        MARKET_NAME: AMD Instinct MI300X"),
]
ROCMINFO = [
    "ROCk module version 6.10.5 is loaded",
    "HSA Agents",
    *rocminfo_agent("gfx942", "AMD Instinct MI300X"),
    "      Name:       amdgcn-amd-amdhsa--gfx942",
    *rocminfo_agent("gfx942", "AMD Instinct MI300X"),
    *rocminfo_agent("AMD EPYC 9554", "AMD EPYC 9554"),
    "  Name:           gfx942",  # from a later `rocminfo | grep gfx`
]


@pytest.mark.parametrize(
    ("lines", "model", "count"),
    [
        (npu_smi("910B3", [4, 5, 6], 1), "Ascend 910B3", 3),
        (npu_smi("Ascend910", [7], 2), "Ascend 910", 2),
        (npu_smi("310P3", [15], 1), "Ascend 310P3", 1),
    ],
)
def test_npus_are_counted_by_chip_however_often_they_are_listed(lines, model, count):
    found = read(lines * 2).environment
    assert (found.gpu_model, found.gpu_count, found.driver) == (model, count, "24.1.rc2")


def test_canns_own_word_wins_over_its_folder():
    home = "  ASCEND_TOOLKIT_HOME: /usr/local/Ascend/cann-8.5"
    assert read([home]).environment.cann == "8.5"
    assert read(["package_name=Ascend-cann-toolkit", "version=8.5.RC1", home]).environment.cann == "8.5.RC1"
    assert read(["ASCEND_HOME_PATH=/usr/local/Ascend/ascend-toolkit/latest"]).environment.cann == ""


@pytest.mark.parametrize(
    ("lines", "rocm"), [(ROCM_SMI, ""), (AMD_SMI, "7.0.1"), (AMD_SMI_STATIC, "7.0.1"), (ROCMINFO, "")]
)
def test_amds_tools_agree(lines, rocm):
    found = read(lines * 2).environment
    assert (found.gpu_model, found.gpu_count, found.driver, found.rocm) == ("AMD Instinct MI300X", 2, "6.10.5", rocm)


def test_a_card_without_a_name_goes_by_its_architecture():
    assert read(rocminfo_agent("gfx1100", "AMD Radeon Graphics")).environment.gpu_model == "gfx1100"


@pytest.mark.parametrize(
    ("category", "line"),
    [
        ("gpu", "RuntimeError: NPU function error: c10_npu::SetDevice(device_id_), error code is 507033"),
        ("gpu", "RuntimeError: ACL stream synchronize failed, error code:507054"),
        ("gpu", "dcmi module initialize failed. ret is -8005"),
        ("gpu", "Unable to open /dev/kfd read-write: Cannot allocate memory"),
        ("oom", "RuntimeError: NPU function error: aclrtMalloc, error code is 207001"),
        ("oom", "Memory_Allocation_Failure(EL0004): Failed to allocate memory."),
        ("nccl", "RuntimeError: HCCL function error: HcclCommInitRootInfo(numRanks), error code is 4"),
        ("nccl", "RuntimeError: RCCL error: unhandled system error"),
        ("crash", "RuntimeError: NPU function error: AclrtSynchronizeDevice, error code is 507015"),
        ("crash", "RuntimeError: ACL stream synchronize failed, error code:507035"),
        ("crash", "Memory access fault by GPU node-2 (Agent handle: 0x55d0) on address (nil). Reason: Unknown."),
        ("crash", "Queue aborting with error : HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION"),
    ],
)
def test_only_a_fault_of_the_device_is_the_machines(category, line):
    assert read([line, "##[error]Process completed with exit code 1."]).cause.category == category


def test_a_number_that_equals_an_error_code_is_none():
    cause = read(["ValueError: expected 507033 rows", "##[error]Process completed with exit code 1."]).cause
    assert cause.category != "gpu"


def test_hips_version_stands_in_for_that_of_rocm():
    hip = "HIP runtime version: 6.2.41133"
    assert read([hip]).environment.rocm == "6.2"
    assert read([*AMD_SMI_STATIC, hip]).environment.rocm == "7.0.1"
