"""What real pytest prints and writes with today's quarantine plugin, and with the first release's."""

from io import BytesIO

import pytest

from dashboards.flaky.quarantine.output import plugin_for
from ingest.parsers import quarantine
from ingest.parsers.files import read_file
from ingest.parsers.logs import read_log
from ingest.parsers.logs.novelty import line_form
from ingest.parsers.types import Category, Correction, Excuse, JobContext
from tests.support.quarantine import BOTH_PLUGINS, first_release_plugin_for, run_pytest

SUITE = """
import pytest

def test_flake(): raise ConnectionError("the stream closed early")
def test_mended(): pass
def test_steady(): pass
@pytest.fixture
def port(): raise OSError("Address already in use")
@pytest.mark.parametrize("text", ["a - b"])
def test_setup(port, text): pass
@pytest.mark.xfail(reason="not built yet")
def test_own(): assert False
@pytest.mark.xfail(reason="not built yet")
class TestOwn:
    def test_muted_too(self): assert False
"""
FLAKE = "test_it.py::test_flake"
ERRORS = {
    FLAKE: "ConnectionError: the stream closed early",
    "test_it.py::test_setup[a - b]": "OSError: Address already in use",
}
LISTED = [*ERRORS, "test_it.py::test_mended"]
STYLES = ["", "-q", "-v", "-vv", "-vs", "-q --tb=no", "-rA --color=yes", "-v -n2", "-q -n2", "-q --forked"]


def read(done, conclusion="success", **context):
    return read_log(BytesIO(done.stdout), JobContext(conclusion, **context))


def failures(reading):
    return {test.id: test.error and test.error.text for test in reading.tests if test.failed_in_quarantine}


@pytest.mark.parametrize("options", STYLES)
def test_todays_plugin_says_what_failed_and_why(tmp_path, options):
    plugin = plugin_for([*LISTED, "test_it.py::TestOwn::test_muted_too"])
    done = run_pytest(tmp_path, SUITE, plugin, options, columns=50)
    reading = read(done)

    assert done.returncode == 0
    assert failures(reading) == ERRORS
    assert [test.id for test in reading.tests if test.outcome == "xpassed"] == ["test_it.py::test_mended"]
    (session,) = reading.sessions
    assert (quarantine.unexplained_xfails(session), quarantine.unnamed_xfails(session)) == ([], 0)
    assert (session.counts["failed"], reading.cause) == (0, None)


@pytest.mark.parametrize(
    ("options", "columns", "named", "unexplained", "unnamed"),
    [
        ("-v", 120, 2, 0, 0),
        ("-v", 60, 1, 1, 0),
        ("-v", 40, 0, 4, 0),
        ("-q -rx", 80, 2, 0, 0),
        ("-v -n2", 120, 0, 4, 0),
        ("-q", 80, 0, 0, 4),
    ],
)
def test_the_first_releases_plugin_is_read_as_far_as_it_speaks(tmp_path, options, columns, named, unexplained, unnamed):
    reading = read(run_pytest(tmp_path, SUITE, first_release_plugin_for(LISTED), options, columns))
    (session,) = reading.sessions
    assert list(failures(reading)) == list(ERRORS)[:named]
    assert (len(quarantine.unexplained_xfails(session)), quarantine.unnamed_xfails(session)) == (unexplained, unnamed)


@pytest.mark.parametrize(
    ("plugin", "option", "says_why"),
    [
        ("today", "--junitxml=report", True),
        ("today", "-n2 --junitxml=report", True),
        ("today", "--report-log=report", True),
        ("today", "--json-report --json-report-file=report", True),
        ("first release", "--junitxml=report", False),
        ("first release", "--report-log=report", True),
    ],
)
def test_reports(tmp_path, plugin, option, says_why):
    run_pytest(tmp_path, SUITE, BOTH_PLUGINS[plugin](LISTED), option)
    reading = read_file(BytesIO((tmp_path / "report").read_bytes()), "report")
    assert failures(reading) == (ERRORS if says_why else dict.fromkeys(ERRORS))


def test_the_error_has_the_signature_that_it_had_before_quarantine(tmp_path):
    source = """
def test_flake():
    print("Traceback (most recent call last):\\nTypeError: load() needs 'rope_base'")
    raise RuntimeError("Engine core initialization failed. See root cause above.")
"""
    (before,) = read(run_pytest(tmp_path, source, plugin_for([]), "-q"), "failure").tests
    (after,) = read(run_pytest(tmp_path, source, plugin_for([FLAKE]), "-q")).tests
    assert after.error.signature == before.error.signature == "TypeError: load() needs 'rope_base'"


@pytest.mark.parametrize("options", ["-q", "-vv -rA"])
def test_it_is_never_the_cause_even_where_someone_marked_that_error(tmp_path, options):
    done = run_pytest(tmp_path, SUITE, plugin_for(LISTED), options)
    done.stdout += b"./upload.sh: line 3: rsync: command not found\n"
    marked = Correction(line_form(f"E   {ERRORS[FLAKE]}"), Category.NETWORK)
    assert "rsync: command not found" in read(done, "failure", corrections=(marked,)).cause.text


def test_what_another_plugin_prints_after_the_list_can_still_be_marked(tmp_path):
    complaint = "Leaked 3 CUDA contexts"
    (tmp_path / "conftest.py").write_text(
        "import pytest\n@pytest.hookimpl(trylast=True)\n"
        f"def pytest_terminal_summary(terminalreporter): terminalreporter.write_line({complaint!r})"
    )
    done = run_pytest(tmp_path, SUITE, plugin_for(LISTED), "-q")
    marked = Correction(line_form(complaint), Category.GPU)
    assert read(done, "failure", corrections=(marked,)).cause.text == complaint


@pytest.mark.parametrize(
    ("shown", "excuse"),
    [
        (" (quarantined in ciw...) [ 50%]", Excuse.QUARANTINE),
        (" (quarantined...) [ 50%]", Excuse.UNKNOWN),
        (" (quarantined", Excuse.UNKNOWN),
        (" (...) [ 50%]", Excuse.UNKNOWN),
        ("      [ 50%]", Excuse.UNKNOWN),
        (" (quarantined) [ 50%]", Excuse.OWN_MARK),
        (" (quarantined by Ann...) [ 50%]", Excuse.OWN_MARK),
    ],
)
def test_a_cut_reason_is_trusted_only_as_far_as_it_goes(shown, excuse):
    assert quarantine.excuse_on_line(shown) == excuse
