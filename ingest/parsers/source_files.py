"""Which of a repository's files a test's id may stand for.

An id seldom says. A path in it starts wherever the runner was started, and a class or a package is no path at all.
"""

from collections import defaultdict
from collections.abc import Iterable
from posixpath import basename, dirname, splitext

from ingest.parsers.identity import base_name
from ingest.parsers.patterns import Pattern

MAX_ID = 1000  # characters that are looked at

_NAMED_BY_CLASS = (".py", ".java", ".kt", ".scala", ".groovy", ".cs")
_JAVASCRIPT = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts")
_EXTENSIONS = (*_NAMED_BY_CLASS, *_JAVASCRIPT, ".go", ".rb", ".php", ".dart", ".ipynb")

_DOTTED_NAME = Pattern(r"[\w$-]+(?:\.[\w$-]+)+")
_OF_TESTS = Pattern(r"(?i:test|spec)|IT$")
_GO_TEST = Pattern(r"(\S+)::(?:Test|Fuzz|Example|Benchmark)")
_GO_MODULE = Pattern(r"^[\w-]+(?:\.[\w-]+)+/[^/]+/[^/]+(?:/v\d+)?(?:/|$)")  # as in github.com/acme/shop/v2


def is_source_file(path: str) -> bool:
    return path.endswith(_EXTENSIONS)


def path_in(test_id: str) -> str:
    """As the id has it, so perhaps not from the root. Nothing if the id does not begin with one."""
    path = test_id[:MAX_ID].partition("::")[0].replace("\\", "/")
    while path.startswith(("./", "../")):
        path = path.partition("/")[2]
    return path if is_source_file(path) else ""


class SourceFiles:
    def __init__(self, paths: Iterable[str]) -> None:
        self._by_name: dict[str, list[str]] = defaultdict(list)
        self._go_tests_by_folder: dict[str, list[str]] = defaultdict(list)
        for path in sorted(paths):
            self._by_name[basename(path)].append(path)
            if path.endswith("_test.go"):
                self._go_tests_by_folder[dirname(path)].append(path)

    def candidates(self, test_id: str) -> list[str]:
        """Every file that may hold the test."""
        if path := path_in(test_id):
            return self._ending_with(path)
        if go_test := _GO_TEST.match(test_id):
            return self._of_go_package(go_test[1])
        if dotted := _DOTTED_NAME.match(base_name(test_id[:MAX_ID])):
            return self._of_dotted_name(dotted[0])
        return []

    def _ending_with(self, path: str) -> list[str]:
        return [known for known in self._by_name.get(basename(path), ()) if f"/{known}".endswith(f"/{path}")]

    def _of_go_package(self, package: str) -> list[str]:
        if not _GO_MODULE.match(package):
            return []  # nothing says where its module is
        return self._go_tests_by_folder.get(_GO_MODULE.sub("", package), [])

    def _of_dotted_name(self, name: str) -> list[str]:
        """`shop.CartTest.addsTax` is in `shop/CartTest.java`, and `tests.test_cart.Cart.test_tax` in a module."""
        parts = [part.partition("$")[0] for part in name.split(".")]
        for length in range(len(parts) - 1, 0, -1):
            stem = "/".join(parts[:length])
            files = [path for extension in _NAMED_BY_CLASS for path in self._ending_with(stem + extension)]
            # A suite may be named after the code that it tests, which is not where the test is.
            if of_tests := [path for path in files if _OF_TESTS.search(splitext(basename(path))[0])]:
                return of_tests
        return []
