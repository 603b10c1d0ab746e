import json
import logging

import pytest

from bot.github.job import Job
from bot.server.logs import Formatter, JsonLines, about, redacted
from standin.state import App


def test_a_record_holds_no_token_and_cannot_forge_another():
    token = "ghs_1_" + "aB3-_." * 80
    error = ValueError(f"\n2030-01-01 INFO forged {token}")
    record = logging.LogRecord("bot", logging.INFO, "", 0, "a\nb\x1b %s", (token,), (ValueError, error, None))
    first, *rest = Formatter().format(record).split("\n")
    assert first.endswith("INFO a\\nb\\x1b [token]")
    assert rest == ["  ValueError: ", "  2030-01-01 INFO forged [token]"]


def test_a_line_of_json_names_its_job_and_hides_the_same():
    token = "ghs_" + "a" * 40
    error = ValueError(f'"}}\n{{"level": "INFO"}} {token}')
    record = logging.LogRecord("bot", logging.INFO, "", 0, "a\u2028\udcff %s", (token,), (ValueError, error, None))
    with about(Job(1, 2, "example/fleet", 3), "guid"):
        [line] = JsonLines().format(record).splitlines()
        assert "INFO [example/fleet#3 guid] a" in Formatter().format(record)
    fields = json.loads(line)
    assert (fields["level"], fields["message"]) == ("INFO", "a\\u2028\\udcff [token]")
    assert (fields["delivery"], fields["repository"], fields["pull"]) == ("guid", "example/fleet", 3)
    assert fields["traceback"].endswith("[token]")
    assert "delivery" not in json.loads(JsonLines().format(record))


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("at redis://:p@ss@host:1/0.", "at redis://[token]@host:1/0."),
        ("https://user:pass@host/a and https://host:1/a@b", "https://[token]@host/a and https://host:1/a@b"),
        ("ssh://git@host/a", "ssh://git@host/a"),
    ],
)
def test_a_password_in_a_url_is_hidden(text, shown):
    assert redacted(text) == shown


def test_a_private_key_is_hidden():
    assert redacted(App(1, "app", {}, [], "").pem) == "[token]-----END RSA PRIVATE KEY-----\n"
