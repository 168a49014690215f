"""GitHub and OIDC sign-in, against a provider on loopback, through a real web process."""

import re
from urllib.parse import parse_qs, urlsplit

import pytest
import requests

from tests.support.processes import Installation
from tests.support.stand_ins import Http

pytestmark = pytest.mark.slow


class Provider(Http):
    member = True

    def answer(self, request):
        url, person = urlsplit(request.path), {"id": 7, "sub": "7", "login": "simulated-user", "email_verified": True}
        if url.path.endswith("/authorize"):
            query = parse_qs(url.query)
            return 302, "", {"Location": f"{query['redirect_uri'][0]}?code=1&state={query['state'][0]}"}
        endpoints = {
            f"{name}_endpoint": f"{self.root}/{path}"
            for name, path in (("authorization", "authorize"), ("token", "token"), ("userinfo", "user"))
        }
        documents = {
            "openid-configuration": endpoints | {"issuer": self.root},
            "token": {"access_token": "granted"},
            "user": person | {"email": f"user@{'example.com' if self.member else 'elsewhere.example'}"},
            "emails": [],
            "orgs/acme": {"state": "active" if self.member else "pending"},
        }
        return (
            200,
            next(body for end, body in documents.items() if url.path.endswith(end)),
            {"Content-Type": "application/json"},
        )


@pytest.mark.parametrize("kind", ["GITHUB", "OIDC"])
def test_only_members_get_in_and_as_viewers(tmp_path, kind):
    with Provider() as provider:
        limits = {"ORG": "acme"} if kind == "GITHUB" else {"URL": provider.root, "DOMAIN": "Example.com"}
        variables = {
            f"CIWATCH_{kind}_{name}": value
            for name, value in (limits | {"CLIENT_ID": "id", "CLIENT_SECRET": "s"}).items()
        }
        with Installation(
            tmp_path, CIWATCH_LOGIN="1", GITHUB_API_URL=f"{provider.root}/api/v3", **variables
        ) as ciwatch:
            ciwatch.serve("web")

            def sign_in():
                browser = requests.Session()
                action = re.search(r'action="(/accounts/[^"]+)"', browser.get(ciwatch.url).text)[1]
                browser.post(ciwatch.url + action, {"csrfmiddlewaretoken": browser.cookies["ciwatch_csrf"]})
                return browser.get(f"{ciwatch.url}/api/v1/summary").status_code

            assert sign_in() == 200
            assert "viewer" in ciwatch.run("user").stdout
            provider.member = False
            assert sign_in() == 401
