import re
from urllib.parse import urlsplit

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.urls import URLResolver, get_resolver

from ciwatch.access.views import first_administrator, one_time_link
from ciwatch.models import ApiToken
from dashboards.bisection import acts
from dashboards.bisection.planning.targets import of_problem
from dashboards.findings.models import Problem
from dashboards.notify.models import Digest
from ingest.errors import UserError
from ingest.models import Job, Run, Series, Signature, SourceFile, Test
from tests.support.building import Project, command, report
from tests.support.pages import crawl, fill

PASSWORD = "a long and unusual phrase"


def routes(resolver=None, prefix="/"):
    for each in (resolver or get_resolver()).url_patterns:
        path = prefix + str(each.pattern)
        yield from routes(each, path) if isinstance(each, URLResolver) else [path]


@pytest.fixture
def every_address(project, github, clock, settings, monkeypatch, smtp):
    """Each route, aimed at the things of a private repository that shares a machine with a public one."""
    hidden = Project(github, clock, "acme/classified", private=True)
    for day in range(1, 4):
        hidden.push(hidden.remote.commits[0].at.replace(year=2026, month=6, day=day), runner="open", name="classified")
    fill(hidden, "classified")
    fill(project, "open")
    monkeypatch.setenv("CIWATCH_DIGEST_TO", "team@example.com")
    command("digest")
    theirs = {"repository_id": hidden.remote.id}
    run = Run.objects.filter(**theirs, event="schedule").latest("created_at")
    values = {
        "workflow_id": run.workflow_id,
        "run_id": run.pk,
        "sha": run.sha,
        "owner": "acme",
        "name": "classified",
        "number": 101,
    }
    for name, model in {"job_id": Job, "test_id": Test, "series_id": Series, "file_id": SourceFile}.items():
        values[name] = model.objects.filter(**theirs).latest("pk").pk
    values |= {
        "signature_id": Signature.objects.filter(text__contains="classified")[0].pk,
        "digest_id": Digest.objects.get().pk,
    }
    values |= {"fleet_id": next(fleet["id"] for fleet in report("queue")["fleets"] if "open" in fleet["runners"])}
    values |= {"slug": "pools", "entry_id": "0", "topic": "rules", "type_name": "slack"}
    values |= {"token": "guess", "uidb64": "MQ", "correction_id": 1}
    values |= {"problem_id": Problem.objects.filter(**theirs).latest("pk").pk}
    subject = of_problem(Problem.objects.filter(**theirs, kind="benchmark").latest("pk"))
    values |= {"bisection_id": acts.ask(acts.unsaved(subject, "classified")).pk}
    query = f"?q=classif&pool=classified,gpu&name=classified&head=101&before={run.pk}&after={run.pk}"
    paths = [re.sub(r"<(?:\w+:)?(\w+)>", lambda part: str(values[part[1]]), route) for route in routes()]
    settings.LOGIN_REQUIRED = True
    return [path + ending for path in paths for ending in ("", query, "?csv=rows")]


def test_no_route_answers_without_a_login(every_address, client):
    assert len(every_address) > 150
    for path in every_address:
        for reply in (client.get(path), client.post(path)):
            assert reply.status_code in (302, 401, 403, 404, 405) or path.startswith("/accounts/"), path
            assert not re.search("acme/|test_a", reply.text), path
    assert client.get("/healthz").status_code == 200


def test_public_reading_shows_public_repositories_and_nothing_of_the_others(every_address, client, settings):
    settings.PUBLIC_READING = True
    for path in every_address:
        reply = client.get(path)
        assert reply.status_code < 500, path
        echoes = r'(?:value|href|hx-get)="[^"]*(?:q=classif|name=classified|login/\?next=)[^"]*"'
        echoes += r'|value="classified[^"]*"|<b>classified,gpu</b>|in the pool classified,gpu|“classified[^”]*”'
        assert "classified" not in re.sub(echoes, "", reply.text), path
    pages = crawl(client)
    assert "open nightly" in pages["/nightly"].text
    assert [path for path, page in pages.items() if "classified" in page.text] == []
    assert client.post("/mute").status_code == 302


@pytest.mark.parametrize("request_options", [{"REMOTE_ADDR": "192.0.2.7"}, {"HTTP_X_FORWARDED_FOR": "192.0.2.7"}])
def test_a_visitor_from_another_machine_needs_a_login_whatever_the_settings(db, home, client, request_options):
    assert (client.get("/").status_code, client.get("/", **request_options).status_code) == (200, 302)


@pytest.fixture
def sign_up(db, home, settings):
    settings.LOGIN_REQUIRED = True

    def sign_up(name, role):
        client, link = Client(), urlsplit(command("user", "add", name, "--role", role).strip()).path
        client.post(client.get(link).url, {"new_password1": PASSWORD, "new_password2": PASSWORD})
        assert "has been used" in Client().get(link, follow=True).text
        return client

    return sign_up


def test_viewers_read_editors_change_and_the_removed_do_neither(sign_up):
    viewer, editor = sign_up("reader", "viewer"), sign_up("writer", "editor")
    assert [client.get("/api/v1/summary").status_code for client in (viewer, editor)] == [200, 200]
    assert [client.post("/mute", {"key": "x", "action": "mute"}).status_code for client in (viewer, editor)] == [
        403,
        404,
    ]
    assert editor.post("/api/v1/results").status_code == 401
    command("user", "remove", "writer")
    assert editor.get("/").status_code == 302


def test_adding_an_account_again_keeps_its_role_unless_one_is_given(db, home):
    def is_editor_after(*options):
        command("user", "add", "Ada", *options)
        return User.objects.get().is_staff

    assert [is_editor_after(), is_editor_after("--role", "editor"), is_editor_after()] == [False, True, True]
    assert not is_editor_after("--role", "viewer")


def test_a_removed_account_has_no_link_until_it_is_added_anew(db, home, client):
    def opens(link):
        return "new_password1" in client.get(urlsplit(link.strip()).path, follow=True).text

    earlier = command("user", "add", "admin", "--role", "editor")
    command("user", "remove", "admin")
    with pytest.raises(UserError, match="was removed; `ciwatch user add admin`"):
        command("user", "link", "admin")
    assert not opens(earlier)
    assert not opens(one_time_link(User.objects.get()))  # as the last release printed it
    assert first_administrator() is None

    assert opens(command("user", "add", "admin"))
    assert not User.objects.get().is_staff


def test_login_attempts_are_throttled(sign_up):
    sign_up("reader", "viewer")

    def tries(*passwords):
        return [
            Client().post("/accounts/login/", {"login": "reader", "password": each}).status_code for each in passwords
        ]

    assert tries(PASSWORD) == [302]
    assert tries(*["wrong"] * 5, PASSWORD) == [200] * 6


def test_a_token_is_stored_hashed_kept_to_its_scope_and_revocable(db, home, client, settings):
    settings.LOGIN_REQUIRED = True
    tokens = {scope: command("token", "create", scope, "--scope", scope).strip() for scope in ("read", "upload")}

    def status(path, scope):
        return client.get(path, headers={"Authorization": f"Bearer {tokens[scope]}"}).status_code

    assert tokens["read"] not in str(list(ApiToken.objects.values()))
    assert [status("/metrics", "read"), status("/api/v1/flaky", "upload"), status("/status", "read")] == [200, 403, 302]
    command("token", "revoke", "read")
    assert status("/api/v1/flaky", "read") == 401
    assert not User.objects.exists()


def test_hosts_forms_and_scripts_are_checked(db, home, client):
    assert "set CIWATCH_URL" in client.get("/", headers={"Host": "rebound.example"}).text
    assert Client(enforce_csrf_checks=True).post("/mute").status_code == 403
    assert client.get("/")["Content-Security-Policy"].startswith("default-src 'self';")
