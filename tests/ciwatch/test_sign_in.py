"""GitHub and OIDC sign-in, against a provider on loopback, through a real web process."""

import re
import time
from contextlib import contextmanager
from urllib.parse import parse_qs, urlsplit

import jwt
import pytest
import requests

from ciwatch.access.providers import from_environment
from ingest.errors import UserError
from tests.support.processes import Installation
from tests.support.stand_ins import Http

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("netrc")]
JSON = {"Content-Type": "application/json"}


class Provider(Http):
    """Its issuer ends in a slash, as Authentik's does. `faults` holds answers by the end of their path."""

    def __init__(self):
        super().__init__()
        self.issuer = f"{self.root}/application/o/ciwatch/"
        self.member, self.userinfo, self.id_token, self.faults = True, None, None, {}

    def answer(self, request):
        url = urlsplit(request.path)
        for end, fault in self.faults.items():
            if url.path.endswith(end):
                return fault
        if "//" in url.path:
            return 404, "", {}
        if url.path.endswith("/authorize"):
            query = parse_qs(url.query)
            return 302, "", {"Location": f"{query['redirect_uri'][0]}?code=1&state={query['state'][0]}"}
        return 200, next(body for end, body in self._documents().items() if url.path.endswith(end)), JSON

    def _documents(self):
        paths = {"authorization": "authorize", "token": "token", "userinfo": "user", "jwks": "keys"}
        endpoints = {f"{name}_endpoint": f"{self.root}/{path}" for name, path in paths.items()}
        verified = {"email": f"user@{'example.com' if self.member else 'elsewhere.example'}", "email_verified": True}
        claims = {"iss": self.issuer, "aud": "id", "sub": "7", "exp": int(time.time()) + 600}
        signed = {"id_token": jwt.encode(claims | self.id_token, "k" * 32)} if self.id_token else {}
        return {
            "openid-configuration": endpoints | {"issuer": self.issuer, "jwks_uri": endpoints["jwks_endpoint"]},
            "token": {"access_token": "granted"} | signed,
            "user": {"id": 7, "sub": "7", "login": "simulated-user"}
            | (verified if self.userinfo is None else self.userinfo),
            "emails": [],
            "orgs/acme": {"state": "active" if self.member else "pending"},
        }


@contextmanager
def serving(home, kind, **settings):
    with Provider() as provider:
        settings |= {"ORG": "acme"} if kind == "GITHUB" else {"URL": provider.issuer, "DOMAIN": "Example.com"}
        settings |= {"CLIENT_ID": "id", "CLIENT_SECRET": "s"}
        variables = {f"CIWATCH_{kind}_{name}": value for name, value in settings.items()}
        with Installation(home, CIWATCH_LOGIN="1", GITHUB_API_URL=f"{provider.root}/api/v3", **variables) as ciwatch:
            ciwatch.serve("web", "--processes", 1)
            yield provider, ciwatch


def sign_in(ciwatch):
    """The page on which it ends, and whether the visitor is then in."""
    with requests.Session() as browser:
        browser.trust_env = False  # the visitor has no .netrc
        action = re.search(r'action="(/accounts/[^"]+)"', browser.get(ciwatch.url).text)[1]
        page = browser.post(ciwatch.url + action, {"csrfmiddlewaretoken": browser.cookies["ciwatch_csrf"]})
        return page, {200: True, 401: False}[browser.get(f"{ciwatch.url}/api/v1/summary").status_code]


def refusal(ciwatch):
    page, is_in = sign_in(ciwatch)
    assert not is_in
    return page.status_code, page.text


@pytest.mark.parametrize("kind", ["GITHUB", "OIDC"])
def test_only_members_get_in_and_as_viewers_and_a_provider_that_fails_is_explained(tmp_path, closed_url, kind):
    with serving(tmp_path, kind) as (provider, ciwatch):
        assert sign_in(ciwatch)[1]
        assert "viewer" in ciwatch.run("user").stdout
        sent = {request.headers.get("Authorization", "granted") for request in provider.received}
        assert {header.split()[-1] for header in sent} == {"granted"}, "only the visitor's token is ever sent"

        steps = ["token", "user", "orgs/acme" if kind == "GITHUB" else "openid-configuration"]
        faults = [(step, fault) for step in steps for fault in [(503, "", {}), (307, "", {"Location": closed_url})]]
        faults += [(step, (200, "<html>", JSON)) for step in steps]
        if kind == "OIDC":
            faults += [("openid-configuration", fault) for fault in [(404, "", {}), (200, {}, JSON), (200, [], JSON)]]
        for step, fault in faults:
            provider.faults = {step: fault}
            status, text = refusal(ciwatch)
            assert (status, "did not answer as it should" in text) == (503, True), provider.faults

        provider.faults = {"token": (401, {"error": "invalid_client"}, JSON)}
        assert "client id and secret" in refusal(ciwatch)[1]
        assert "invalid_client" in ciwatch.output.read_text()
        assert "Traceback" not in ciwatch.output.read_text()

        provider.faults = {"orgs/acme": (403, {}, JSON)}
        provider.userinfo = {"email": "user@example.com", "email_verified": False}
        assert ("approve" if kind == "GITHUB" else "CIWATCH_OIDC_TRUSTED_CLAIM") in refusal(ciwatch)[1]

        provider.faults, provider.userinfo, provider.member = {}, None, False
        assert refusal(ciwatch)[0] == 403


def test_authentik_says_that_no_address_is_verified(tmp_path):
    with serving(tmp_path, "OIDC", TRUSTED_CLAIM="email") as (provider, ciwatch):
        for address, gets_in in [("ada@example.com", True), ("ada@notexample.com", False), ("example.com", False)]:
            provider.userinfo = {"email": address, "email_verified": False, "preferred_username": "a@example.com"}
            provider.id_token = provider.userinfo
            assert sign_in(ciwatch)[1] == gets_in, address


def test_entra_names_a_person_only_in_the_id_token(tmp_path):
    with serving(tmp_path, "OIDC", TRUSTED_CLAIM="preferred_username") as (provider, ciwatch):
        provider.userinfo, provider.id_token = {"name": "Ada Lovelace"}, {"preferred_username": "Ada@Example.com"}
        assert sign_in(ciwatch)[1]

        provider.userinfo, provider.id_token = {"email": "a@example.com"}, {"preferred_username": "a@guest.example"}
        assert refusal(ciwatch)[0] == 403


def test_no_claim_is_trusted_from_every_tenant_of_entra(monkeypatch):
    settings = {"CLIENT_ID": "id", "CLIENT_SECRET": "s", "DOMAIN": "example.com", "TRUSTED_CLAIM": "email"}
    for name, value in (settings | {"URL": "https://login.microsoftonline.com/common/v2.0"}).items():
        monkeypatch.setenv(f"CIWATCH_OIDC_{name}", value)
    with pytest.raises(UserError, match="your own tenant"):
        from_environment()  # which makes no request


def test_links_have_the_port_that_is_served(tmp_path):
    with Installation(tmp_path) as ciwatch, Installation(tmp_path) as other:
        first = ciwatch.serve("web", "--processes", 1)
        other.kill(other.serve("web", "--processes", 1))
        assert ciwatch.run("user", "add", "ada").stdout.startswith(f"{ciwatch.url}/accounts/")

        ciwatch.kill(first)
        assert f"ciwatch: {other.url}/" in ciwatch.run("digest", "--dry-run").stdout, "the last that was started"
        chosen = "https://ci.example.com"
        assert ciwatch.run("user", "link", "ada", CIWATCH_URL=chosen).stdout.startswith(f"{chosen}/accounts/")
