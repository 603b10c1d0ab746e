"""Pure functions: nothing here resolves a name or opens a socket."""

import pickle
import subprocess
import sys

import pytest

from bot.core.errors import PrefluxError
from bot.core.remote.access import Access, Login, read_access
from bot.core.remote.address import is_public, parse_address


@pytest.mark.parametrize(
    ("setting", "url", "allowed", "named"),
    [
        ("", "https://ghcr.io/x", True, False),
        ("", "https://org.github.io/charts", True, False),
        ("", "https://github.com:8443/x", False, False),
        ("", "https://github.com.example.com/x", False, False),
        ("", "https://github.com@example.com/x", False, False),
        ("", "https://default/x", False, False),
        ("a.example", "https://ghcr.io/x", False, False),
        ("default, A.example,", "https://ghcr.io/x", True, False),
        ("default\nA.example", "http://a.EXAMPLE/x", True, True),
        ("a.example", "http://a.example:443/x", False, False),
        ("a.example:8443", "https://a.example/x", False, False),
        ("a.example:*", "https://a.example:8443/x", True, True),
        ("*.example", "https://b.a.example/x", True, False),
        ("*.a.example", "https://ba.example/x", False, False),
        ("*", "https://a.example/x", True, False),
        ("[fd00::1]:5000", "http://[fd00::1]:5000/x", True, True),
    ],
)
def test_which_hosts_are_allowed(setting, url, allowed, named):
    access, address = read_access({"PREFLUX_ALLOWED_HOSTS": setting}), parse_address(url)
    assert (access.allows(address), access.names(address)) == (allowed, named)


def test_which_addresses_are_public():
    private = """127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.0.1 169.254.1.1 100.64.0.1 224.0.0.1 :: ::1 fe80::1
        fd00::1 fec0::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1::"""
    assert not any(map(is_public, private.split()))
    assert all(map(is_public, ["93.184.216.34", "2606:2800:220::1", "64:ff9b::5db8:d822"]))


@pytest.mark.parametrize(
    ("url", "user"),
    [
        ("https://a.example/org/app/index.yaml", "app"),
        ("https://a.example:443/org/app.git", "app"),
        ("https://a.example/org/app.git/info/refs", "app"),
        ("https://a.example/org/apple", "org"),
        ("https://a.example/organ", None),
        ("https://a.example/org/../other", None),
        ("https://a.example/org/%2e%2E/other", None),
        ("https://a.example/org/%252e%252e/other", None),
        ("https://a.example:8443/org/app", None),
        ("http://a.example/org/app", None),
        ("https://b.a.example/org/app", None),
        ("http://b.example/any", "plain"),
    ],
)
def test_a_login_is_for_its_place_alone(url, user):
    setting = "https://org:x@a.example/org/ https://app:x@A.example/org/app\nhttp://plain:x@b.example"
    login = read_access({"PREFLUX_CREDENTIALS": setting}).login_for(parse_address(url))
    assert (login and login.user) == user


def test_a_password_is_read_as_typed_and_never_shown():
    access = pickle.loads(pickle.dumps(read_access({"PREFLUX_CREDENTIALS": "https://me%40x:se/c@r:et%20@a.example"})))
    assert access.login_for(parse_address("https://a.example")) == Login("me@x", "se/c@r:et ", https_only=True)
    assert "se/c" not in repr(access)
    assert not access.for_the_public().logins


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PREFLUX_ALLOWED_HOSTS", "https://me:secret@a.example/charts"),
        ("PREFLUX_ALLOWED_HOSTS", "a*.example"),
        ("PREFLUX_CREDENTIALS", "a.example=me:secret"),
        ("PREFLUX_CREDENTIALS", "https://secret@a.example"),
        ("PREFLUX_CREDENTIALS", "https://me:secret@*.example"),
        ("PREFLUX_CREDENTIALS", "https://me:secret@a.example,https://me:secret@b.example"),
        ("PREFLUX_OFFLINE", "maybe"),
    ],
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(PrefluxError, match=name) as raised:
        read_access({name: value})
    assert "secret" not in str(raised.value)


def test_no_later_login_ends_being_offline():
    assert Access().is_offline
    assert read_access({"PREFLUX_OFFLINE": "1"}).with_login("https://a.example", Login("me", "x")).is_offline


def test_what_fetches_unpacks_and_renders_a_chart_is_not_imported_until_it_is_needed():
    code = "import sys, bot.core.flux.toolchain; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"requests", "tarfile", "bot.core.flux.helm.installer"}.isdisjoint(loaded)


@pytest.mark.parametrize(
    ("host", "numbers", "in_private", "in_public"),
    [
        ("a.example", ["93.184.216.34"], True, True),
        ("a.example", ["93.184.216.34", "10.0.0.1"], True, False),
        ("a.example", [], True, False),
        ("ghcr.io", [], True, True),
        ("ghcr.io", ["10.0.0.1"], False, False),
    ],
)
def test_a_public_review_needs_a_host_that_is_known_to_be_public(host, numbers, in_private, in_public):
    access, address = Access(("default", "a.example")), parse_address(f"https://{host}")
    assert [each.may_connect(address, numbers) for each in (access, access.for_the_public())] == [in_private, in_public]
