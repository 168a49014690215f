import re
import shutil
import subprocess
import sys

import pytest

from ciwatch.home import ROOT
from tests.support.processes import Installation
from tests.support.servers import until

PAGES = "/ /nightly /failures /flaky /flaky/slow /queue /queue/now /queue/waste /benchmarks /status /definitions"
PAGES += " /digests/preview /accounts/login/ /api/v1/docs"


def copy_as_the_dockerfile_does(folder):
    for *sources, target in map(str.split, re.findall(r"(?m)^COPY (.*)", (ROOT / "deploy/Dockerfile").read_text())):
        (into := folder / target.strip("/")).mkdir(parents=True, exist_ok=True)
        for source in (ROOT / name for name in sources):
            shutil.copytree(source, into, dirs_exist_ok=True) if source.is_dir() else shutil.copy(source, into)
    return folder / "source"


@pytest.mark.slow
def test_the_installed_wheel_serves_the_demo_from_an_empty_folder(tmp_path):
    source = copy_as_the_dockerfile_does(tmp_path)
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, source], check=True)
    shutil.rmtree(source)
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    install = [tmp_path / "venv/bin/pip", "install", "-q", "--no-compile", "-c", ROOT / "requirements.txt"]
    subprocess.run([*install, *tmp_path.glob("*.whl")], check=True)
    with Installation(tmp_path / "empty", program=[tmp_path / "venv/bin/ciwatch"]) as ciwatch:
        ciwatch.serve("demo")
        until(lambda: ciwatch.api("flaky")["tests"], 300, pause=1)
        pages = [ciwatch.get(path) for path in PAGES.split()]
        files = {path for page in pages for path in re.findall(r'"(/static/[^"]+)"', page.text)}
        assert {"/static/plotly/plotly.min.js", "/static/ciwatch/app.js"} <= files
        assert {reply.status_code for reply in (*pages, *map(ciwatch.get, files))} == {200}
