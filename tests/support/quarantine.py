"""Real pytest, run with a quarantine plugin."""

import os
import subprocess
import sys

from dashboards.flaky.quarantine.output import plugin_for

FIRST_RELEASE = """import pytest

QUARANTINED = frozenset(NAMES)


def pytest_collection_modifyitems(items):
    for item in items:
        if item.nodeid in QUARANTINED:
            item.add_marker(pytest.mark.xfail(reason="quarantined in ciwatch", strict=False))
"""
PLUGINS = {
    "-n2": "xdist.plugin",
    "--forked": "pytest_forked",
    "--report-log": "pytest_reportlog.plugin",
    "--json-report": "pytest_jsonreport.plugin",
}


def first_release_plugin_for(names):
    return FIRST_RELEASE.replace("NAMES", repr(names))


BOTH_PLUGINS = {"today": plugin_for, "first release": first_release_plugin_for}


def run_pytest(folder, source, plugin, options="", columns=80):
    (folder / "test_it.py").write_text(source)
    (folder / "ciwatch_quarantine.py").write_text(plugin)
    command = [sys.executable, "-B", "-m", "pytest", "-p", "ciwatch_quarantine", *options.split()]
    for flag, module in PLUGINS.items():
        if flag in options:
            command += ["-p", module]
    env = {"PATH": os.environ["PATH"], "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "COLUMNS": str(columns)}
    return subprocess.run(command, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
