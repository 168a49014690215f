"""Run real test runners on small projects. `python -m tests.support.runners NAME...` keeps their output as samples."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.support.programs import TOOLS, require, require_file

FOLDER = Path(__file__).parents[1] / "ingest" / "parsers" / "runners"
PROJECTS = FOLDER / "projects"
SAMPLES = FOLDER / "samples"

# With only these, a runner cannot tell what started the tests, and prints the same everywhere.
INHERITED = ("PATH", "HOME", "JAVA_HOME", "CARGO_HOME", "RUSTUP_HOME")
SETTINGS = {"CI": "true", "LANG": "C.UTF-8", "GOPROXY": "off", "GOFLAGS": "-vet=off", "CARGO_NET_OFFLINE": "true"}

JUNIT = ("/usr/share/java/junit4.jar", "/usr/share/java/junit-jupiter-engine.jar")
SUREFIRE = (*JUNIT, "/usr/share/maven-repo/org/apache/maven/plugins/maven-surefire-plugin/2.22.3")
GOOGLETEST = ("/usr/include/gtest/gtest.h",)

MAVEN = "mvn --offline --fail-at-end -Dmaven.repo.local=/usr/share/maven-repo test"
GRADLE = "gradle --offline --no-daemon --continue --gradle-user-home=.home test"
BAZEL = (
    "bazel --batch --output_user_root=../bazel-root test //:all --experimental_repository_disable_download"
    " --spawn_strategy=local --test_timeout=5,300,300,300 --test_env=PROJECT --test_env=PATH"
)
JEST_JUNIT = "--runInBand --reporters=default --reporters=jest-junit"
GOTESTSUM = "gotestsum --format=standard-verbose --junitfile=junit.xml"
CMAKE = ("cmake .", "cmake --build .")


@dataclass(frozen=True)
class Run:
    project: str
    command: str
    before: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()
    reports: str = ""  # a glob for the JUnit XML that the command writes


RUNS = {
    "jest": Run("jest", "jest --runInBand"),
    "jest-verbose": Run("jest", "jest --runInBand --verbose --colors"),
    "jest-summary": Run(
        "jest", """jest --runInBand --config '{"reporters":["default",["summary",{"summaryThreshold":0}]]}'"""
    ),
    "jest-junit": Run("jest", f"jest {JEST_JUNIT}", reports="junit.xml"),
    "jest-namesakes": Run("namesakes", f"jest {JEST_JUNIT}", reports="junit.xml"),
    "vitest-namesakes": Run(
        "namesakes",
        "vitest run --globals --reporter=default --reporter=junit --outputFile=junit.xml",
        reports="junit.xml",
    ),
    "mocha-namesakes": Run(
        "namesakes", "mocha --reporter=xunit --reporter-option=output=junit.xml '*.test.js'", reports="junit.xml"
    ),
    "vitest": Run(
        "vitest", "vitest run --globals --reporter=default --reporter=junit --outputFile=junit.xml", reports="junit.xml"
    ),
    "vitest-verbose": Run("vitest", "vitest run --globals --reporter=verbose"),
    "vitest-dot": Run("vitest", "vitest run --globals --reporter=dot --no-color"),
    "mocha": Run("mocha", "mocha --color"),
    "mocha-dot": Run("mocha", "mocha --reporter=dot"),
    "mocha-xunit": Run("mocha", "mocha --reporter=xunit --reporter-option=output=junit.xml", reports="junit.xml"),
    "playwright": Run("playwright", "playwright test --reporter=list"),
    "playwright-line": Run("playwright", "playwright test --reporter=line"),
    "node-tap": Run("node", "node --test --test-reporter=tap"),
    "node-spec": Run("node", "node --test --test-reporter=spec"),
    "rspec": Run("rspec", "rspec"),
    "phpunit": Run("phpunit", "phpunit CartTest.php"),
    "surefire": Run(
        "jvm", f"{MAVEN} -Dsurefire.rerunFailingTestsCount=1", libraries=SUREFIRE, reports="*/target/*/TEST-*.xml"
    ),
    "gradle": Run("jvm", GRADLE, libraries=JUNIT, reports="*/build/test-results/test/*.xml"),
    "gradle-verbose": Run("jvm", f"{GRADLE} -Pverbose", libraries=JUNIT),
    "bazel": Run("bazel", BAZEL),
    "bazel-errors": Run("bazel", f"{BAZEL} --test_output=errors"),
    "cargo": Run("cargo", "cargo test --no-fail-fast"),
    "cargo-quiet": Run("cargo", "cargo test --lib --quiet"),
    "nextest": Run(
        "cargo", "cargo-nextest nextest run --no-fail-fast --retries=1", reports="target/nextest/*/junit.xml"
    ),
    "nextest-final": Run("cargo", "cargo-nextest nextest run --no-fail-fast --failure-output=final --color=always"),
    "go": Run("go", "go test -timeout=2s ./cart ./slow ./stock"),
    "go-verbose": Run("go", "go test -timeout=2s -v ./cart ./slow ./stock"),
    # One package at a time: it prints those that run together as their lines come, and no line names its package.
    "gotestsum": Run("go", f"{GOTESTSUM} -- -p 1 ./cart ./stock", reports="junit.xml"),
    "gotestsum-reruns": Run("go", f"{GOTESTSUM} --rerun-fails=2 --packages=./pool", reports="junit.xml"),
    "gotestsum-count": Run("go", f"{GOTESTSUM} -- -count=3 ./pool", reports="junit.xml"),
    "go-broken": Run("go", "go test ./broken"),
    "googletest": Run(
        "cpp", "./shop --gtest_filter=*Cart* --gtest_output=xml:junit.xml", CMAKE, GOOGLETEST, "junit.xml"
    ),
    "ctest": Run("cpp", "ctest --output-on-failure --output-junit junit.xml", CMAKE, GOOGLETEST, "junit.xml"),
    "ctest-both": Run("cpp", "ctest --verbose --output-on-failure", CMAKE, GOOGLETEST),
    "ctest-verbose": Run("cpp", "ctest --verbose --repeat until-pass:2", CMAKE, GOOGLETEST),
}


def execute(run: Run, folder: Path) -> bytes:
    """What the command printed, in a copy of the project at `folder/project`."""
    for library in run.libraries:
        require_file(library)

    project = shutil.copytree(PROJECTS / run.project, folder / "project")
    for command in run.before:
        _output_of(command, project)
    return _output_of(run.command, project)


def _output_of(command: str, project: Path) -> bytes:
    program, *arguments = shlex.split(command)
    if "/" not in program:
        program = require(program)

    environment = {name: os.environ[name] for name in INHERITED if name in os.environ}
    environment |= SETTINGS | {"PROJECT": str(project), "GOCACHE": str(TOOLS / "go-cache")}
    environment["NODE_PATH"] = str(TOOLS / "node" / "node_modules")  # where Jest finds jest-junit
    finished = subprocess.run(
        [program, *arguments], cwd=project, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    return finished.stdout


def record(name: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        output = execute(RUNS[name], Path(folder))

    tools_from_project = os.path.relpath(TOOLS.resolve(), Path(folder) / "project")
    for path in (folder, tools_from_project, TOOLS.resolve(), Path.home()):
        output = output.replace(os.fsencode(path), b"/build")
    (SAMPLES / f"{name}.log").write_bytes(output)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        record(name)
