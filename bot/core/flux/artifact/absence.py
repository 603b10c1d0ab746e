"""The failure of a source whose host has no such revision."""

from __future__ import annotations

from collections.abc import Sequence

from bot.core.flux.artifact.addresses import pin_of
from bot.core.flux.artifact.same_owner import doubt_of_absence
from bot.core.flux.fleet import RefusedObject, Stage
from bot.core.flux.objects import Object
from bot.core.message import Message
from bot.core.remote.results import Absent


class AbsentRevision(RefusedObject, frozen=True, eq=False, kw_only=True):
    """Its `message` is the revision."""

    absent: Absent
    doubt: Message | None

    @classmethod
    def of(cls, source: Object, absent: Absent, our_urls: Sequence[str]) -> AbsentRevision:
        pin, doubt = pin_of(source.data["spec"]), doubt_of_absence(source, our_urls)
        field, revision = (("spec", "ref", pin[0]), pin[1]) if pin else (("spec", "url"), "")
        return cls(source, field, Stage.ARTIFACT, revision, doubt is None, absent=absent, doubt=doubt)
