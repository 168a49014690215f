"""deploy/, as far as it can be checked with no Docker engine. test_wheel.py builds from what the Dockerfile copies."""

import json
import re
import subprocess
import sys

import yaml
from django.core.management import load_command_class

from ciwatch.home import ROOT
from tests.support.processes import Installation
from tests.support.programs import require

DEPLOY = ROOT / "deploy"
VARIABLES = dict(re.findall(r"(?m)^(\w+)=(.*)", (DEPLOY / "ciwatch.env.example").read_text()))
SERVICES = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]


def test_the_containers_run_commands_that_exist():
    commands = [service["command"] for service in SERVICES.values() if "build" in service]
    commands.append(json.loads((DEPLOY / "Dockerfile").read_text().rpartition("CMD")[2]))
    for name, *arguments in commands:
        load_command_class("ciwatch", name).create_parser("ciwatch", name).parse_args(arguments)
    assert [command[0] for command in commands] == ["web", "worker", "beat", "up"]


def test_the_variables_exist():
    documented = set(re.findall(r"`(\w+)`", (ROOT / "docs/configuration.md").read_text()))
    assert {*VARIABLES, *SERVICES["web"]["environment"]} - documented == {"POSTGRES_PASSWORD"}


def test_the_example_environment_passes_djangos_deployment_check(tmp_path):
    ciwatch = Installation(tmp_path, **VARIABLES | {"DATABASE_URL": "", "REDIS_URL": ""})
    assert "no issues" in ciwatch.run("check", "--deploy").stdout


def test_systemd_accepts_the_units(tmp_path):
    for name in ("ciwatch@.service", "ciwatch.target"):
        (tmp_path / name).write_text((DEPLOY / name).read_text().replace("/opt/ciwatch/bin/ciwatch", sys.executable))
    units = [tmp_path / "ciwatch.target", tmp_path / "ciwatch@web.service"]
    done = subprocess.run([require("systemd-analyze"), "verify", *units], capture_output=True, text=True)
    assert (done.returncode, [line for line in done.stderr.splitlines() if "ciwatch" in line]) == (0, [])
