"""Finds every figure that links to a list, on any page, and compares it with the list that it opens."""

import json
import re
from collections import Counter
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode, urljoin, urlsplit

from django.urls import resolve
from lxml import html

COUNT = re.compile(r"(?:at least )?(\d[\d,]*)(?: (?!(?:s|min|h|days)$)[a-z -]+)?")  # 8, 8 jobs; not 8 min
MEASURE = re.compile(r"(?:at least )?\d[\d,.]*(?:%|(?: h \d+)? (?:s|min|h|days))?")
TIMES = re.compile(r"(\d[\d,]*)×\s*$")  # just before a link
HOVERED_COUNT = re.compile(r"(\d[\d,]*) (?:jobs?|runs?|tests?|push(?:es)?|problems?)\b")
MAXIMUM = re.compile(r"(?i)worst|longest|slowest")
JOB_LISTS = ("jobs", "waste-jobs")
HOLDER = "ancestor::*[self::tr or self::li or self::p or parent::*[contains(@class, 'figures')]][1]"


class Figure(NamedTuple):
    page: str
    label: str  # its column, its chart, or the words before it
    url: str
    totals: set[int]  # the list must have one of these: a count's own, or else those that stand beside the figure
    first: str = ""  # of a maximum: what the list's first row must show

    @property
    def kind(self):
        return f"{route(self.page).url_name} > {route(self.url).url_name}: {self.label}"


def route(url):
    return resolve(urlsplit(url).path)


def with_query(url, **changes):
    parts = urlsplit(url)
    query = {name: value for name, value in (dict(parse_qsl(parts.query)) | changes).items() if value}
    return f"{parts.path}?{urlencode(sorted(query.items()))}"


def words_of(element):
    return " ".join(" ".join(element.itertext()).split())


def _number(text):
    return int(text.replace(",", ""))


def _links(page, tree):
    for anchor in tree.xpath("//a[starts-with(@href, '/') or starts-with(@href, '?')]"):
        url = urljoin(page, anchor.get("href")).partition("#")[0]
        if not url.startswith(("/api/", "/accounts/")) and not re.search(r"[?&]csv=", url):
            yield anchor, url


def _may_be_list(url):
    """A route with an argument shows one thing."""
    return not route(url).kwargs


def _text_before(anchor):
    previous = anchor.getprevious()
    return (anchor.getparent().text if previous is None else previous.tail) or ""


def _label(anchor):
    if cells := anchor.xpath("ancestor::td[1]"):
        place = cells[0].getparent().index(cells[0])
        return words_of(cells[0].xpath("ancestor::table[1]//thead//th")[place]).strip(" ?\u2060")
    if anchor.getparent().tag == "b":
        return " ".join((anchor.getparent().getparent().text or "").split())
    return re.sub(r"[\d,.]*\d", "N", " ".join(_text_before(anchor).split()[-1:] + words_of(anchor).split()))


def _own_count(anchor):
    shown = "".join(anchor.xpath("*[@class='count']/text()")) or words_of(anchor)
    match = COUNT.fullmatch(shown) or TIMES.search(_text_before(anchor))
    return _number(match[1]) if match else None


def _counts_beside(anchor):
    texts = [text.strip() for holder in anchor.xpath(HOLDER) for text in holder.itertext()]
    return {_number(match[1]) for text in texts if (match := COUNT.fullmatch(text))}


def _linked_figures(page, tree):
    links = [(anchor, url, _own_count(anchor)) for anchor, url in _links(page, tree) if _may_be_list(url)]
    counted = {with_query(url, sort=""): count for _anchor, url, count in links if count is not None}

    for anchor, url, count in links:
        text = words_of(anchor)
        names_row = route(url).url_name in JOB_LISTS and anchor.xpath("ancestor::td")
        if count is not None:
            yield Figure(page, _label(anchor), url, {count})
        elif MEASURE.fullmatch(text) or names_row:
            same_list = counted.get(with_query(url, sort=""))
            totals = _counts_beside(anchor) if same_list is None else {same_list}
            label = _label(anchor)
            yield Figure(page, label, url, totals, first=text if MAXIMUM.search(label) else "")


def _flat(values):
    return [cell for value in values for cell in (value if isinstance(value, list) else [value])]


def _charted_figures(page, tree, points):
    for chart in tree.xpath("//*[@data-figure]"):
        for trace in json.loads(chart.get("data-figure"))["data"]:
            urls = _flat(trace.get("customdata") or [])
            values = _flat(trace.get("z") or trace.get("y") or [])
            hovered = _flat(trace.get("hovertext") or trace.get("text") or [])

            drawn = [n for n, url in enumerate(urls) if url and url[0] == "/" and values[n] is not None]
            drawn = [n for n in drawn if _may_be_list(urls[n])]
            for n in drawn[:: 1 + len(drawn) // points]:
                if match := HOVERED_COUNT.search(hovered[n] if hovered else ""):
                    totals = {_number(match[1])}
                else:
                    totals = {values[n]} if trace["type"] == "bar" else set()
                yield Figure(page, chart.get("aria-label"), urls[n], totals)


class Walk:
    """It visits `each_shape` pages of each kind, and tries up to `points` points of each of a chart's traces."""

    def __init__(self, client, each_shape=3, points=1000):
        self.client, self.each_shape, self.points = client, each_shape, points
        self.pages = set()  # that have a figure
        self.kinds = Counter()
        self.mismatches = []
        self._lists = {}

    def everywhere(self, **choice):
        """From the home page, with this window and repository on every page."""
        waiting, seen, shapes = ["/"], set(), Counter()
        while waiting:
            for url in self._visit(with_query(waiting.pop(0), **choice)):
                url = with_query(url, since="", until="", repo="")
                names = sorted(name for name, _value in parse_qsl(urlsplit(url).query))
                shape = (route(url).url_name, *names)
                only_rearranges = any(name.endswith(("sort", "page")) for name in names)
                is_known = url in seen or shapes[shape] >= self.each_shape or shape[0] in JOB_LISTS
                if not (only_rearranges or is_known):
                    seen.add(url)
                    shapes[shape] += 1
                    waiting.append(url)

    def again(self, **choice):
        """The pages that had a figure, with another window or repository."""
        for page in sorted(self.pages):
            self._visit(with_query(page, **choice))

    def _visit(self, page):
        response = self.client.get(page, follow=True)
        assert response.status_code in (200, 404), page
        if response.status_code == 404 or "html" not in response["Content-Type"]:
            return []

        tree = html.fromstring(response.text)
        for figure in (*_linked_figures(page, tree), *_charted_figures(page, tree, self.points)):
            self.pages.add(with_query(page, since="", until="", repo=""))
            self._compare(figure)
        return [url for _anchor, url in _links(page, tree)]

    def _compare(self, figure):
        if figure.url not in self._lists:
            self._lists[figure.url] = self._open(figure.url)
        total, first_row = self._lists[figure.url]

        self.kinds[figure.kind] += 1
        if total not in figure.totals:
            self.mismatches.append(f"{figure.kind}: {figure.totals or 'no count'} opens {total} at {figure.url}")
        elif figure.first and figure.first not in first_row:
            self.mismatches.append(f"{figure.kind}: {figure.first} is not in {first_row} at {figure.url}")

    def _open(self, url):
        response = self.client.get(url)
        assert response.status_code == 200, url
        table = response.context.get("table")
        cells = html.fromstring(response.text).xpath("(//table)[last()]/tbody/tr[1]/td")
        return table.total if table else None, [words_of(cell) for cell in cells]
