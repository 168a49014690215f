"""EMAIL_URL, encryption and refused addresses, against a real mail server."""

import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from urllib.parse import quote, urlsplit

import pytest
from aiosmtpd.smtp import AuthResult
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from dashboards.notify import digest
from dashboards.notify.channels import email
from dashboards.notify.config import Channel
from dashboards.notify.message import Item, Message, Undeliverable
from dashboards.notify.subscriptions import unsubscribe_url
from dashboards.notify.wording import Occasion
from ingest.errors import UserError, in_words
from tests.support.building import NOW, command
from tests.support.stand_ins import Mail

PASSWORD = "12/p#s?s[@%41"
NO_SUCH_USER = "550 5.1.1 No such user"


@pytest.fixture
def certificate(tmp_path):
    key, name, now = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string("CN=mail"),
        datetime.now(UTC),
    )
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (tmp_path / "mail.pem").write_bytes(private + builder.sign(key, hashes.SHA256()).public_bytes(pem))
    return tmp_path / "mail.pem"


def server_with(certificate):
    def check(_server, _session, _envelope, _mechanism, login):
        return AuthResult(success=login.password == PASSWORD.encode(), handled=False)

    context = None
    if certificate:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate)
    return Mail(tls_context=context, authenticator=check, auth_require_tls=bool(certificate))


@pytest.fixture
def send_to_587(monkeypatch):
    """Only root may listen on 587, so the server's port stands for it."""

    def send(server, password=None, scheme="smtp"):
        login = f"me@example.com:{password}@" if password else ""
        monkeypatch.setattr(email, "SUBMISSION_PORT", server.controller.port)
        monkeypatch.setenv("EMAIL_URL", f"{scheme}://{login}127.0.0.1:{server.controller.port}")
        email.mail(["team@example.com"], "Subject", "Text")

    return send


def test_port_587_uses_starttls_and_a_password_goes_only_to_a_proven_server(certificate, send_to_587, monkeypatch):
    with server_with(certificate) as server:
        send_to_587(server)
        with pytest.raises(Undeliverable, match=r"certificate.*SSL_CERT_FILE"):
            send_to_587(server, quote(PASSWORD, safe=""))

        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        send_to_587(server, quote(PASSWORD, safe=""))
        with pytest.raises(Undeliverable, match=r"refused the login.*%25"):
            send_to_587(server, "p%41ss")
    assert server.encrypted == [True, True]


def test_a_server_without_starttls_gets_a_password_only_if_that_is_asked_for(send_to_587):
    with server_with(None) as server:
        send_to_587(server)
        with pytest.raises(Undeliverable, match=r"STARTTLS.*smtp\+plain"):
            send_to_587(server, quote(PASSWORD, safe=""))
        send_to_587(server, quote(PASSWORD, safe=""), "smtp+plain")
    assert server.encrypted == [False, False]


@pytest.mark.parametrize("password", ["xy/zzy", "xy#zzy", "xy?zzy", "12/zzy", "xy[zzy", "xy@zz/y", "/zzy", "12#zzy"])
def test_a_password_that_needs_percent_encoding_is_explained_and_not_shown(password, monkeypatch):
    monkeypatch.setenv("EMAIL_URL", f"smtp+tls://me:{password}@127.0.0.1:587")
    with pytest.raises(Undeliverable, match="percent-encode") as caught:
        email.connection()  # which does not connect yet
    assert "zz" not in str(caught.value)
    assert in_words(caught.value) == str(caught.value), "redaction leaves the cure whole"


def test_an_at_sign_needs_no_encoding_and_other_alphabets_are_explained(monkeypatch):
    monkeypatch.setenv("EMAIL_URL", "smtp://me@example.com:p@ss@127.0.0.1:465/?from=me@example.com")
    backend = email.connection()
    assert (backend.username, backend.password, backend.use_ssl) == ("me@example.com", "p@ss", True)

    monkeypatch.setenv("EMAIL_URL", "smtp://me:pässword@127.0.0.1")
    with pytest.raises(Undeliverable, match="ASCII"):
        email.connection()


def test_a_channel_names_the_one_address_that_is_refused(smtp, caplog):
    smtp.unknown["gone@example.com"] = NO_SUCH_USER
    channel = Channel(type="email", to=("gone@example.com", "ada@example.com"))
    email.send(channel, Message([Item(Occasion.TEST, "Hello")], "en"))
    assert len(smtp.letters) == 1
    assert f"refused gone@example.com ({NO_SUCH_USER})" in caplog.text


@pytest.fixture
def readers(project, smtp, monkeypatch):
    monkeypatch.setenv("CIWATCH_DIGEST_TO", "gone@example.com, ada@example.com, bob@example.com")
    project.sync()
    return lambda: sorted(letter["To"].partition("@")[0] for letter in smtp.letters)


def test_a_refused_reader_is_named_and_neither_fails_nor_repeats_the_others(project, readers, smtp, client, capsys):
    smtp.unknown["gone@example.com"] = NO_SUCH_USER
    command("digest")
    said = capsys.readouterr().err
    assert "mailed to 2 readers" in said
    assert "refused gone@example.com" in said
    assert "Not mailed to gone@example.com" in client.get("/digests").text

    smtp.unknown.clear()
    project.sync(at=NOW + timedelta(hours=2))
    assert readers() == ["ada", "bob"]


def test_a_malformed_address_is_refused_like_any_other(readers, monkeypatch, capsys):
    monkeypatch.setenv("CIWATCH_DIGEST_TO", "gone@, ada@example.com")
    command("digest")
    assert "refused gone@" in capsys.readouterr().err
    assert readers() == ["ada"]


def test_a_full_mailbox_is_tried_again_later(project, readers, smtp):
    smtp.unknown["gone@example.com"] = "452 4.2.2 Mailbox full"
    command("digest")
    smtp.unknown.clear()
    project.sync(at=NOW + timedelta(hours=2))
    assert readers() == ["ada", "bob", "gone"]


def test_a_server_that_refuses_everyone_is_at_fault_and_the_letters_wait(project, readers, smtp):
    smtp.unknown = {f"{name}@example.com": "554 5.7.1 Relay access denied" for name in ("gone", "ada", "bob")}
    with pytest.raises(UserError, match=r"refused \w+@example.com \(554 5.7.1 Relay access denied\)"):
        command("digest")

    smtp.unknown.clear()
    project.sync()
    assert readers() == ["ada", "bob", "gone"]


def test_correcting_the_only_address_ends_its_error(project, readers, smtp, monkeypatch):
    smtp.unknown["gone@example.com"] = NO_SUCH_USER
    monkeypatch.setenv("CIWATCH_DIGEST_TO", "gone@example.com")
    with pytest.raises(UserError, match=r"gone@example\.com"):
        command("digest")

    monkeypatch.setenv("CIWATCH_DIGEST_TO", "ada@example.com")
    project.sync()
    assert readers() == []


def test_unsubscribing_stops_a_letter_that_is_queued(project, readers, client):
    digest.write("queued")
    client.post(urlsplit(unsubscribe_url("gone@example.com")).path)
    project.sync()
    assert readers() == ["ada", "bob"]
    assert "Not mailed" not in client.get("/digests").text
