"""Sixty simulated days of seven projects, ending now. The same `end` always gives the same story."""

from datetime import datetime

from ciwatch.demo.projects import big_shard, gpt_forge, npu_serve, parallel_nlp, quant_kit, rlhf_lab, zero_chat
from ciwatch.demo.stage import Stage

PROJECTS = (zero_chat, big_shard, parallel_nlp, rlhf_lab, gpt_forge, npu_serve, quant_kit)
# The demo stores these as if they had been entered in Settings, so that a visitor can change them there.
IN_BROWSER = """\
[[pools]]
match = ["*v100*"]
name = "V100"
price = 6.0

[[owners]]
kinds = ["pool", "runner"]
owners = ["@simulated/machines"]
"""
IN_FILE = """\
[[pools]]
match = "group:Distribute"
name = "A100"
gpus = 8
price = 16.0

[[bisect]]
workflows = "GPU tests"
input = "commit"
"""
SETTINGS = IN_BROWSER + IN_FILE


def tell(end: datetime, more_days: int = 0) -> Stage:
    stage = Stage(end, more_days)
    for project in PROJECTS:
        project.tell(stage)
    stage.play()
    return stage
