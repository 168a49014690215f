"""Steps that print a vendor's table. The tools need their hardware to run, so the tables are laid out here."""

from ciwatch.demo.world import Step


def npu_smi_step(chips=4, model="910B3"):
    lines = ["| npu-smi 24.1.rc2          Version: 24.1.rc2                  |"]
    for chip in range(chips):
        lines.append(f"| {chip}     {model:10} | OK            | 91.0        40            |")
    return Step("Show the devices", 60, lines)


def rocm_smi_step(cards=4):
    """As `rocm-smi --showproductname` prints it, with no driver."""
    lines = ["=========== ROCm System Management Interface ==========="]
    for card in range(cards):
        lines.append(f"GPU[{card}]\t\t: Card Series: \t\tAMD Instinct MI300X")
    lines.append("================= End of ROCm SMI Log ==================")
    return Step("Show the devices", 60, lines)
