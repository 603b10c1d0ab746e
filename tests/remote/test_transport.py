"""The rules that hold for every fetch. Every address here is that of a listener which the test starts."""

import gzip
import socket
import ssl
import threading
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from bot.core.remote import limits
from bot.core.remote.access import Access, read_access
from bot.core.remote.results import Absent, Unavailable
from tests.hosts import LOGIN


@pytest.fixture
def tls(tmp_path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=localhost")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (tmp_path / "ca.pem").write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem) + secret)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "ca.pem")
    return context


def redirect(web, path, location):
    web.routes[path] = lambda handler: handler.answer(302, Location=location)
    return web.url + path


def any_host_at(web):
    return f"*:{web.host.partition(':')[2]}"


def test_a_file_is_fetched_once_and_is_absent_only_on_a_404(hosts, remote):
    web = hosts.web()
    url, fetcher = web.add_file("a b.yaml", "one"), remote()
    assert fetcher.file(url) == b"one"
    web.add_file("a b.yaml", "two")
    assert (fetcher.file(url), remote().file(url)) == (b"one", b"two")
    web.routes["/busy"] = lambda handler: handler.answer(503)
    assert [type(fetcher.file(f"{web.url}/{name}")) for name in ("none", "busy")] == [Absent, Unavailable]


def test_offline_nothing_is_asked(hosts, remote):
    web = hosts.web()
    fetcher = remote(read_access(hosts.environment() | {"PREFLUX_OFFLINE": "1"}))
    spec = {"url": f"oci://{web.host}/a", "insecure": True}
    answers = fetcher.file(web.url), fetcher.git(web.url, {}), fetcher.chart(web.url, "a", ""), fetcher.artifact(spec)
    assert ({str(each.reason) for each in answers}, web.requests) == ({"preflux is offline"}, [])


def test_a_host_must_be_allowed_and_a_private_one_by_name_also_after_a_redirect(hosts, remote):
    front, back = hosts.web(), hosts.web()
    direct = back.add_file("a", "one")
    for url in (direct, redirect(front, "/a", direct)):
        assert "not among the allowed hosts" in str(remote(Access((front.host,))).file(url).reason)
        assert "private address" in str(remote(Access((front.host, any_host_at(back)))).file(url).reason)
    by_name = direct.replace("127.0.0.1", "localhost")
    assert "private address" in str(remote(Access((back.host, any_host_at(back)))).file(by_name).reason)
    assert "private address" in str(remote(Access((any_host_at(back),))).git(back.url, {}).reason)
    assert back.requests == []
    assert remote().file(f"{front.url}/a") == b"one"
    assert "more than 5 times" in str(remote().file(redirect(front, "/loop", "/loop")).reason)


def test_the_address_that_was_checked_is_the_one_connected_to(hosts, remote, monkeypatch):
    web, asked, look_up = hosts.web(), [], socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *a, **k: asked.append(host) or look_up(host, *a, **k))
    url = web.add_file("a", "one").replace("127.0.0.1", "localhost")
    assert remote(Access((host := web.host.replace("127.0.0.1", "localhost"),))).file(url) == b"one"
    assert (asked, web.requests[0][1]["Host"]) == (["localhost", "127.0.0.1"], host)


def test_a_login_is_sent_only_when_asked_for_and_never_to_another_host(hosts, remote):
    private, other = hosts.web(private=True), hosts.web()
    target = other.add_file("a", "one")
    private.routes["/a"] = lambda it: it.answer(302 if it.headers["Authorization"] else 401, Location=target)
    fetcher = remote(hosts.access(logins=True).with_login(other.url, LOGIN))
    assert fetcher.file(f"{private.url}/a") == fetcher.file(target) == b"one"
    assert [fetcher.file_needed_credentials(url) for url in (f"{private.url}/a", target)] == [True, False]
    assert ["Authorization" in headers for _, headers in private.requests] == [False, True]
    assert not any("Authorization" in headers for _, headers in other.requests)


def test_a_login_in_a_manifest_is_neither_used_nor_shown(hosts, remote):
    web = hosts.web(private=True)
    url, fetcher = web.url.replace("://", f"://{LOGIN.user}:{LOGIN.password}@") + "/a?token=s3cret", remote()
    spec = {"url": url.replace("http", "oci"), "insecure": True}
    for answer in (fetcher.file(url), fetcher.git(url, {}), fetcher.chart(url, "a", ""), fetcher.artifact(spec)):
        assert isinstance(answer, Unavailable)
        assert "s3cret" not in repr(answer)


def test_tls_is_verified_against_the_name(hosts, remote, tls, tmp_path, monkeypatch):
    web, plain = hosts.web(tls=tls), hosts.web()
    url = web.add_file("a", "one")
    assert "TLS certificate" in str(remote().file(url).reason)
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    assert remote().file(url) == b"one"
    by_number = Access((web.host.replace("localhost", "127.0.0.1"),))
    assert "TLS certificate" in str(remote(by_number).file(url.replace("localhost", "127.0.0.1")).reason)
    assert "not HTTPS" in str(remote().file(redirect(web, "/down", plain.add_file("a", "one"))).reason)


@pytest.mark.parametrize(
    "url", ["ssh://git@localhost/org/app.git", "ssh://localhost:22/org/app", "git@localhost:org/app"]
)
def test_an_ssh_address_is_tried_as_https(remote, monkeypatch, url):
    def stop(_, method, address, *__):
        raise LookupError(address.url)

    monkeypatch.setattr("bot.core.remote.transport.Transport.send", stop)
    with pytest.raises(LookupError, match=r"^https://localhost/org/app(\.git)?/info/refs"):
        remote(Access(("localhost",))).git(url, {})


def test_the_proxy_variables_apply(hosts, remote, monkeypatch):
    web, proxy = hosts.web(), hosts.web()
    url = web.add_file("a", "direct")
    proxy.routes[url] = lambda handler: handler.answer(200, "by proxy")
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "")
    assert remote().file(url) == b"by proxy"
    assert "private address" in str(remote(Access((any_host_at(web),))).file(url).reason)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert remote().file(url) == b"direct"


@pytest.mark.parametrize("start", [None, b"HTTP/1.0 200 OK\r\nSlow: ", b"HTTP/1.0 200 OK\r\n\r\n"])
def test_a_host_that_is_silent_or_drips_is_waited_for_once(hosts, remote, monkeypatch, start):
    monkeypatch.setattr(limits, "REQUEST_SECONDS", 0.3)
    web, ended = hosts.web(), threading.Event()

    def drip(handler):
        handler.wfile.write(start or b"")
        while not ended.wait(0.02):
            handler.wfile.write(b"a" if start else b"")

    web.routes["/slow"], fetcher = drip, remote()
    answers = [fetcher.file(url) for url in (f"{web.url}/slow", web.add_file("quick", "one"))]
    ended.set()
    assert {str(each.reason) for each in answers} == {f"`{web.host}` did not answer in time"}


def test_a_body_is_whole_and_within_the_limit(hosts, remote, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 1 << 20)
    web, packed = hosts.web(), {"Content-Encoding": "gzip"}
    web.routes["/small"] = lambda handler: handler.answer(200, gzip.compress(bytes(1 << 19)), **packed)
    web.routes["/bomb"] = lambda handler: handler.answer(200, gzip.compress(bytes(9 << 20)), **packed)
    web.routes["/cut"] = lambda handler: handler.answer(200, "half", **{"Content-Length": 8})
    assert remote().file(f"{web.url}/small") == bytes(1 << 19)
    for url in (web.add_file("large", bytes(2 << 20)), f"{web.url}/bomb"):
        assert "limit of 1 MB" in str(remote().file(url).reason)
    assert isinstance(remote().file(f"{web.url}/cut"), Unavailable)


@pytest.mark.parametrize(("limit", "amount"), [("ALL_REQUESTS", 2), ("ALL_BYTES", 25)])
def test_an_analysis_has_a_budget(hosts, remote, monkeypatch, limit, amount):
    monkeypatch.setattr(limits, limit, amount)
    web = hosts.web()
    *first, last = map(remote().file, [web.add_file(name, "ten bytes.") for name in "abc"])
    assert first == [b"ten bytes."] * 2
    assert "reached its limit" in str(last.reason)


def test_a_public_review_reaches_no_private_address_even_of_a_listed_host(hosts, remote):
    web = hosts.web()
    answer = remote(hosts.access().for_the_public()).file(web.add_file("a", "one"))
    assert ("anyone can read this review" in str(answer.reason), web.requests) == (True, [])
