import logging

from bot.server.logs import Formatter


def test_a_record_holds_no_token_and_cannot_forge_another():
    token = "ghs_1_" + "aB3-_." * 80
    error = ValueError(f"\n2030-01-01 INFO forged {token}")
    record = logging.LogRecord("bot", logging.INFO, "", 0, "a\nb\x1b %s", (token,), (ValueError, error, None))
    first, *rest = Formatter().format(record).split("\n")
    assert first.endswith("INFO a\\nb\\x1b [token]")
    assert rest == ["  ValueError: ", "  2030-01-01 INFO forged [token]"]
