"""Servers on loopback that stand for hosts with real names. No name is looked up, and nothing leaves loopback.

`internet.host("charts.example.com")` gives a `Web` that answers to that name, over HTTPS on the usual port.
"""

import socket
import ssl
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.hosts import Hosts

_PUBLIC, _PRIVATE = "127.1.0.", "127.2.0."


class Internet:
    def __init__(self, hosts, directory):
        self._hosts, self._directory = hosts, directory
        self._numbers, self._ports = {}, {}
        self.authorities = directory / "authorities.pem"
        self.looked_up = set()

    def host(self, name, public=True):
        web = self._hosts.web(tls=self._certified(name))
        self._numbers[name] = f"{_PUBLIC if public else _PRIVATE}{len(self._numbers) + 1}"
        self._ports[self._numbers[name]] = int(web.host.rpartition(":")[2])
        web.host, web.url = name, f"https://{name}"
        return web

    def redirect(self, name, target):
        """A host that sends every request on to the same path of another."""
        web = self.host(name)
        web.intercept = lambda handler: handler.answer(301, Location=target.url + handler.path)
        return web

    def getaddrinfo(self, host, port, *_, **__):
        if host in self._ports or host == "127.0.0.1":
            found = ("127.0.0.1", self._ports.get(host, port))
        else:
            self.looked_up.add(host)
            if host not in self._numbers:
                raise socket.gaierror(socket.EAI_NONAME, "no such host in this test")
            found = (self._numbers[host], port)
        return [(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP, "", found)]

    def _certified(self, host):
        key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
        name = x509.Name.from_rfc4514_string(f"CN=host {len(self._numbers)}")
        builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
        pem = serialization.Encoding.PEM
        certificate = builder.sign(key, hashes.SHA256()).public_bytes(pem)
        secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        (path := self._directory / f"{host}.pem").write_bytes(certificate + secret)
        with self.authorities.open("ab") as authorities:
            authorities.write(certificate)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(path)
        return context


@pytest.fixture
def internet(tmp_path_factory, monkeypatch):
    with Hosts(directory := tmp_path_factory.mktemp("internet")) as hosts:
        made = Internet(hosts, directory)
        monkeypatch.setattr(socket, "getaddrinfo", made.getaddrinfo)
        monkeypatch.setattr("bot.core.remote.access.is_public", lambda number: number.startswith(_PUBLIC))
        monkeypatch.setattr("requests.utils.get_environ_proxies", lambda _: {})
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(made.authorities))
        yield made
