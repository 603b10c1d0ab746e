import base64
import json
import re
import stat
from dataclasses import replace

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519

from bot.core.errors import PrefluxError
from bot.github.client.auth import Credentials
from bot.server.settings import CredentialStore, read_server_settings
from standin.state import App

APP = App(1, "app", {}, [], "")
CREDENTIALS = Credentials(1, APP.pem, "hush")
COMPLETE = {"GITHUB_APP_ID": "1", "GITHUB_PRIVATE_KEY": APP.pem, "GITHUB_WEBHOOK_SECRET": "hush\n"}


def pkcs8(key):
    form = serialization.PrivateFormat.PKCS8
    return key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()).decode()


def test_defaults_listen_on_loopback_and_name_no_app():
    settings = read_server_settings({"GITHUB_APP_ID": " "})
    assert (settings.host, settings.port, settings.credentials) == ("127.0.0.1", 8000, None)


@pytest.mark.parametrize(
    "key",
    [APP.pem.replace("\n", ending) for ending in ("\\n", "\r\n", "\\r\\n", " ")]
    + [f'"{APP.pem}"', pkcs8(APP.key), base64.encodebytes(APP.pem.encode()).decode()],
    ids=range(7),
)
def test_a_key_survives_what_hosting_platforms_do_to_it(key):
    assert read_server_settings(COMPLETE | {"GITHUB_PRIVATE_KEY": key}).credentials == CREDENTIALS


def test_a_key_may_be_a_file(tmp_path):
    (path := tmp_path / "app.pem").write_text(APP.pem)
    settings = read_server_settings(COMPLETE | {"GITHUB_PRIVATE_KEY": "", "GITHUB_PRIVATE_KEY_PATH": str(path)})
    assert settings.credentials == CREDENTIALS
    assert not re.search("hush|PRIVATE", repr(settings))


def test_an_app_need_not_have_a_webhook_secret():
    assert read_server_settings(COMPLETE | {"GITHUB_WEBHOOK_SECRET": ""}).credentials == Credentials(1, APP.pem, "")


@pytest.mark.parametrize(
    "url", ["redis://:hush%2F@host/0", "rediss://user:hush@host:1?ssl_cert_reqs=none", "unix://:hush@/run/redis.sock"]
)
def test_a_redis_url_is_taken_and_never_shown(url):
    settings = read_server_settings({"REDIS_URL": url})
    assert (settings.redis_url, "hush" in repr(settings)) == (url, False)


BAD = {
    "REDIS_URL must be": {"REDIS_URL": "hush"},
    "REDIS_URL must be a": {"REDIS_URL": "redis://:hush/hush@host"},
    "REDIS_URL must be a URL": {"REDIS_URL": "redis://hush:12#hush@host"},
    "REDIS_URL must be a URL such": {"REDIS_URL": "redis://host/0?hush=1"},
    "lack GITHUB_APP_ID and GITHUB_PRIVATE_KEY": {"GITHUB_APP_ID": "", "GITHUB_PRIVATE_KEY": ""},
    "GITHUB_APP_ID must be the number": {"GITHUB_APP_ID": "my-app"},
    "not both": {"GITHUB_PRIVATE_KEY_PATH": "app.pem"},
    "does not hold an RSA": {"GITHUB_PRIVATE_KEY": APP.pem[:200]},
    "not hold an RSA": {"GITHUB_PRIVATE_KEY": pkcs8(ed25519.Ed25519PrivateKey.generate())},
    "hold an RSA": {"GITHUB_PRIVATE_KEY": "é\udcff"},
    "cannot read the private key at absent.pem": {"GITHUB_PRIVATE_KEY": "", "GITHUB_PRIVATE_KEY_PATH": "absent.pem"},
    "must name a file": {"GITHUB_PRIVATE_KEY": "", "GITHUB_PRIVATE_KEY_PATH": APP.pem},
    "not http": {"PORT": "http"},
    "not 70000": {"PORT": "70000"},
    "PREFLUX_WORKERS must be a number from 1 to 64, not 0": {"PREFLUX_WORKERS": "0"},
    "PREFLUX_WORKERS .* not many": {"PREFLUX_WORKERS": "many"},
    "PREFLUX_HANG_SECONDS .* not 90s": {"PREFLUX_HANG_SECONDS": "90s"},
    "must be a URL": {"GITHUB_API_URL": "example.com"},
    "be a URL": {"GITHUB_API_URL": "http://127.0.0.1:port"},
}


@pytest.mark.parametrize("complaint", BAD)
def test_a_bad_setting_gets_one_sentence_that_holds_no_secret(complaint):
    with pytest.raises(PrefluxError, match=complaint) as raised:
        read_server_settings(COMPLETE | BAD[complaint])
    assert not re.search("\n|BEGIN|hush", str(raised.value))


@pytest.fixture
def settings(tmp_path):
    return read_server_settings({"PREFLUX_DATA_DIR": str(tmp_path)})


def test_stored_credentials_are_private_and_reach_other_processes(settings, tmp_path):
    other = CredentialStore(settings)
    assert other.current() is None
    CredentialStore(settings).save(CREDENTIALS)
    assert other.current() == CREDENTIALS
    assert [stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()] == [0o600]


def test_stored_credentials_are_never_replaced(settings):
    CredentialStore(settings).save(CREDENTIALS)
    with pytest.raises(FileExistsError):
        CredentialStore(settings).save(replace(CREDENTIALS, app_id=2))


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"format": 2}, "another version of preflux"),
        ({"api_url": "https://example.com/api/v3"}, "set GITHUB_API_URL"),
        ({"webhook_secret": None}, "damaged"),
        ({"private_key": None}, "damaged"),
    ],
)
def test_stored_credentials_that_do_not_fit_are_refused(settings, change, complaint):
    store = CredentialStore(settings)
    store.save(CREDENTIALS)
    store.path.write_text(json.dumps(json.loads(store.path.read_text()) | change))
    with pytest.raises(PrefluxError, match=complaint):
        store.current()
