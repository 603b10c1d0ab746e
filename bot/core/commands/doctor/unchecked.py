"""What preflux cannot see in a repository, gathered under the setting that would help."""

from __future__ import annotations

from collections.abc import Sequence

from bot.core.commands.doctor.observation import Level, Observation, Section
from bot.core.flux.summary import Gap
from bot.core.memo import grouped
from bot.core.message import Message, msg
from bot.core.settings.model import FILE_NAME

_MOST_SHOWN = 5
_REPAIR = msg("repair what {} reports", "preflux check")

# The first entry whose words stand in a gap's reason is its remedy. A test brings about a real gap for each phrase.
REMEDIES = {
    ("preflux is offline",): msg(
        "run without {} and {}; charts also bring the schemas of their CRDs", "--offline", "PREFLUX_OFFLINE"
    ),
    ("not among the allowed hosts", "not allowed by name"): msg(
        "add the host to {}, after {}", "PREFLUX_ALLOWED_HOSTS", "default"
    ),
    ("is private or does not exist", "not given the same credentials", "asks for fewer requests"): msg(
        "add a login to {}", "PREFLUX_CREDENTIALS"
    ),
    ("no TLS certificate",): msg("name the host's certificate authority in {}", "REQUESTS_CA_BUNDLE"),
    ("cannot be reached", "did not answer in time", "gave no connection", "the connection to"): msg(
        "check the network, and {} if there is a proxy", "HTTPS_PROXY"
    ),
    ("use its variables", "a variable that is made outside Git"): msg(
        "state the values that are no secret under {} in {}", "variables", FILE_NAME
    ),
    ("no schema for", "schemas at"): msg(
        "for a CRD that is made outside Git, give a location under {} in {}", "schemas", FILE_NAME
    ),
    ("no cluster reaches", "is said to start from"): msg(
        "list the directories that clusters start from under {} in {}", "entries", FILE_NAME
    ),
    ("does not build", "does not render, so", "was set aside"): _REPAIR,
}


def out_of_sight(gaps: Sequence[Gap]) -> Section:
    found = tuple(_gathered(*group) for group in grouped(gaps, lambda gap: _remedy(gap.reason)).items())
    return Section("Out of sight", found or (Observation("ok", msg("preflux sees all that the clusters apply")),))


def _remedy(reason: Message) -> Message:
    ours = reason.render(lambda _: "")
    found = (remedy for phrases, remedy in REMEDIES.items() if any(phrase in ours for phrase in phrases))
    return next(found, msg("no setting helps; each report lists this as not checked"))


def _gathered(remedy: Message, gaps: list[Gap]) -> Observation:
    lines = [msg("{}: {}", gap.path, gap.reason) for gap in gaps]
    level: Level = "mend" if remedy == _REPAIR else "note"
    if len(lines) == 1:
        return Observation(level, lines[0], remedy)
    rest = [msg("and {} more, which {} lists", len(lines) - _MOST_SHOWN, "preflux check")] * (len(lines) > _MOST_SHOWN)
    return Observation(level, msg("{} parts are not checked", len(lines)), remedy, (*lines[:_MOST_SHOWN], *rest))
