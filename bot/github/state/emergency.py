"""The label with which someone who has write access lets one head of a pull request pass, whatever preflux finds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from bot.github.client.api import Api
from bot.github.client.errors import RefusedError
from bot.github.state.check_runs import CheckRun
from bot.github.state.external_ids import label_event_of
from bot.github.state.pulls import Pull, is_emergency_label
from bot.github.state.repo import has_write_access


@dataclass(frozen=True)
class Label:
    event_id: int = 0
    setter: str = ""
    flaw: Literal["untraced", "no access", "other head"] | None = None

    @property
    def passes(self) -> bool:
        return self.flaw is None


def read_label(api: Api, pull: Pull, runs: Sequence[CheckRun], labelled_head: str = "") -> Label | None:
    """None if it is not on. `runs` are those on the head; `labelled_head` is what the label's webhook gave, if any."""
    if not pull.has_emergency_label:
        return None
    try:
        return _traced(api, pull, runs, labelled_head)
    except RefusedError:  # that must not cost the head its check
        return Label(flaw="untraced")


def _traced(api: Api, pull: Pull, runs: Sequence[CheckRun], labelled_head: str) -> Label:
    events = api.get_all(f"{pull.repo.path}/issues/{pull.number}/events")
    own = [event for event in events if is_emergency_label(event.get("label"))]
    if not own or own[-1]["event"] != "labeled":  # as when another label was given this name
        return Label(flaw="untraced")
    event_id, set_at, setter = own[-1]["id"], own[-1]["created_at"], (own[-1].get("actor") or {}).get("login", "")
    if not has_write_access(api, pull.repo, setter):
        return Label(event_id, setter, "no access")
    # GitHub records no head with a label, and a commit's date is its author's to choose. But a head that had a run
    # before the label was set, with no force push since that run, was the head when it was set.
    forced_at = max((event["created_at"] for event in events if event["event"] == "head_ref_force_pushed"), default="")
    is_for_head = labelled_head == pull.head or any(
        label_event_of(run.external_id) == event_id or forced_at < run.started_at < set_at
        for run in runs
        if run.pull_number == pull.number
    )
    return Label(event_id, setter, None if is_for_head else "other head")
