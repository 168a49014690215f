"""Filling in the forms of Settings as a browser would: with what the page holds, and no more."""

import lxml.html


def text_of(reply):
    return " ".join(lxml.html.fromstring(reply.text).get_element_by_id("main").text_content().split())


def _words(element):
    return " ".join(element.text_content().split())


def _within(page, within):
    """The smallest item of a list that holds this text."""
    items = [item for item in page.iterfind(".//li") if within in _words(item)]
    return min(items, key=lambda item: len(_words(item))) if within else page


class Browser:
    def __init__(self, client):
        self.client = client
        self.seen = []

    def _arrive(self, reply):
        self.reply = reply
        self.seen.append(reply.text)
        self.page = lxml.html.fromstring(reply.text)
        self.path = reply.wsgi_request.get_full_path()
        return text_of(reply)

    def open(self, path):
        return self._arrive(self.client.get(path, follow=True))

    def follow(self, text, within=""):
        links = _within(self.page.get_element_by_id("main"), within).iterfind(".//a")
        return self.open(next(link for link in links if _words(link).startswith(text)).get("href"))

    def press(self, text, within="", /, **typed):
        buttons = _within(self.page, within).iterfind(".//button")
        button = next(each for each in buttons if _words(each).startswith(text) and each.get("type") != "button")
        form = next(button.iterancestors("form"))
        assert set(typed) <= set(form.fields), f"The form has no {set(typed) - set(form.fields)}"

        values = {}
        for name, value in form.form_values():
            values.setdefault(name, []).append(value)
        values |= typed
        if button.get("name"):
            values[button.get("name")] = button.get("value", "")
        values = {name: value for name, value in values.items() if value is not False}
        action = button.get("formaction") or form.get("action") or self.path
        return self._arrive(self.client.post(action, values, follow=True))

    def add(self, slug, **typed):
        self.open(f"/settings/lists/{slug}")
        return self.press("Save", **typed)
