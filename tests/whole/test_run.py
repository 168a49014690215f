"""`./run` in a checkout that needs one package, from a package index in a folder."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from ciwatch.home import ROOT

# The standard library is imported first, so that only `run` is deceived.
PRETENDING = """
import platform, runpy, subprocess, sys, tempfile
{pretence}
sys.argv = sys.argv[1:]
runpy.run_path(sys.argv[0], run_name="__main__")
"""
WINDOWS = "sys.platform = 'win32'; sys.modules['fcntl'] = None"


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout")
    shutil.copy(ROOT / "run", folder)
    (folder / "manage.py").write_text("import sys, scanner; print(scanner.VERSION, *sys.argv[1:])")
    return folder


@pytest.fixture
def index(tmp_path):
    return tmp_path / "index"


@pytest.fixture
def run(checkout, index, tmp_path):
    def run(version, pretence="", **variables):
        (checkout / "requirements.txt").write_text(f"scanner=={version} ; python_version >= '3'\n")
        environment = {name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "UV_"))}
        environment.update(PIP_CONFIG_FILE=os.devnull, PIP_INDEX_URL=index.as_uri(), PIP_RETRIES="0", no_proxy="*")
        environment.update(variables, PATH=str(tmp_path))  # where there is no uv, unless the test puts one there
        command = [sys.executable, "-c", PRETENDING.format(pretence=pretence), checkout / "run", "doctor"]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    return run


def publish(index, version, tag):
    folder = index / "scanner"
    folder.mkdir(parents=True)
    path = folder / f"scanner-{version}-{tag}.whl"
    about = f"scanner-{version}.dist-info"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr("scanner.py", f"VERSION = {version!r}")
        wheel.writestr(f"{about}/METADATA", f"Metadata-Version: 2.1\nName: scanner\nVersion: {version}\n")
        wheel.writestr(f"{about}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
        wheel.writestr(f"{about}/RECORD", "")
    (folder / "index.html").write_text(f'<!DOCTYPE html><a href="{path.name}">{path.name}</a>')
    return path


def test_it_installs_once_and_then_needs_no_index(run, index):
    publish(index, "1.0", "py3-none-any")
    assert run("1.0").stdout == "1.0 doctor\n"

    shutil.rmtree(index)
    again = run("1.0")
    assert (again.stdout, again.stderr) == ("1.0 doctor\n", "")


def add_uv(folder, script):
    (folder / "uv").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "uv").chmod(0o755)


def test_uv_installs_where_there_is_one_from_the_index_that_pip_would_use(run, checkout, index, tmp_path):
    packages = checkout / ".venv/lib/python{}.{}/site-packages".format(*sys.version_info)
    add_uv(tmp_path, f"""echo "VERSION = '$UV_INDEX_URL $*'" > '{packages}/scanner.py'""")

    done = run("1.1")

    assert done.stdout.startswith(f"{index.as_uri()} pip install --python {checkout}/.venv/bin/python ")
    assert done.stdout.endswith(f"-r {checkout}/requirements.txt doctor\n")


def test_pip_installs_what_uv_cannot(run, index, tmp_path):
    add_uv(tmp_path, "exit 1")
    publish(index, "1.2", "py3-none-any")
    done = run("1.2")
    assert done.stdout == "1.2 doctor\n"
    assert "trying pip" in done.stderr


def test_uv_is_not_used_where_pip_may_ask_no_index(run, index, tmp_path):
    add_uv(tmp_path, "exit 0")
    wheel = publish(index, "1.3", "py3-none-any")
    assert run("1.3", PIP_NO_INDEX="1", PIP_FIND_LINKS=str(wheel.parent)).stdout == "1.3 doctor\n"


def test_windows_is_sent_to_wsl_or_docker(run):
    done = run("2.0", WINDOWS)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "WSL" in done.stderr
    assert "deploy/Dockerfile" in done.stderr


def test_the_installed_command_says_the_same_on_windows():
    code = f"from ciwatch.cli import main; import sys; {WINDOWS}; main()"
    done = subprocess.run([sys.executable, "-c", code, "sync"], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "WSL" in done.stderr


def test_an_old_python_is_told_which_to_use(run):
    done = run("2.0", "sys.version_info = (3, 8, 10)")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "python3.11 run" in done.stderr


@pytest.mark.parametrize("python_is_too_new", [False, True])
def test_a_missing_wheel_is_named_with_the_ways_round(run, index, tmp_path, python_is_too_new):
    publish(index, "2.0", "py3-none-manylinux_2_28_x86_64")
    # This is how a Linux tells pip that manylinux wheels do not fit it (PEP 600).
    (tmp_path / "_manylinux.py").write_text("def manylinux_compatible(*_): return False")
    minor = 99 if python_is_too_new else min(sys.version_info.minor, 13)

    done = run("2.0", f"sys.version_info = (3, {minor}, 0)", PYTHONPATH=str(tmp_path))

    assert done.returncode == 1
    assert f"scanner==2.0 has no wheel for CPython 3.{minor}" in done.stderr
    assert "deploy/Dockerfile" in done.stderr
    assert ("python3.13 run" in done.stderr) == python_is_too_new
    assert "check the network" not in done.stderr


def test_an_index_that_does_not_answer_is_no_missing_wheel(run, closed_url):
    done = run("2.0", PIP_INDEX_URL=closed_url)
    assert done.returncode == 1
    assert "check the network" in done.stderr
    assert "has no wheel" not in done.stderr


def test_another_failure_is_left_in_pips_words(run, index):
    publish(index, "2.0", "py3-none-any").write_bytes(b"half a download")
    done = run("2.0")
    assert done.returncode == 1
    assert "the reason that pip gives above" in done.stderr.splitlines()[-1]
