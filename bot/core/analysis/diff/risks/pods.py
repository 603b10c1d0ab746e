"""Pods that get power over their node, and StatefulSets whose pods are replaced."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from bot.core.analysis.diff.differences import differences, is_half_known
from bot.core.analysis.diff.risks.compared import Compared
from bot.core.flux.helm.release import VALUES
from bot.core.flux.objects import Object, shown
from bot.core.kube.schemas.catalog import Catalog
from bot.core.message import Message, listing, msg
from bot.core.model.pods import POD_TEMPLATES
from bot.core.source.values import Field, Unknown, list_at, nodes, value_at

_SWITCHES = ("privileged", "hostNetwork", "hostPID", "hostIPC", "hostProcess")
_HARMLESS_CAPABILITIES = frozenset(
    [
        *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "NET_BIND_SERVICE"),
        *("SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
    ]
)
"""Those that the baseline of the Pod Security Standards allows."""
_TEMPLATE: Field = ("spec", "template")
_MOST_NAMES = 4


def privileged(compared: Compared) -> Iterator[Message]:
    """Where a chart was not rendered, its values are all there is to go by."""
    for old, new in compared.applied:
        if (template := POD_TEMPLATES.get((new.group, new.kind))) is None:
            continue
        if gained := _gained(old or compared.forerunner(new), new, (*template, "spec"), compared):
            yield msg("{} gets {}", compared.title(new), gained)
    for earlier, release in compared.releases:
        if release.objects is not None and (earlier is None or earlier.objects is not None):
            continue
        if gained := _gained(earlier.declaration if earlier else None, release.declaration, VALUES, compared):
            yield msg("the values of {} ask for {}", compared.title(release.declaration), gained)


def _gained(old: Object | None, new: Object, field: Field, compared: Compared) -> Message | None:
    held = set(_privileges(value_at(old.data, *field))) if old else set()
    if not (gained := set(_privileges(value_at(new.data, *field))) - held):
        return None
    public = set(_privileges(compared.masked(new, *field)))
    # A path or a capability that comes from a Secret goes without its name.
    names = {(key, text if (key, text) in public else "") for key, text in gained}
    ordered = sorted(names, key=lambda each: (each[0] not in _SWITCHES, each))
    return listing((": ".join(filter(None, each)) for each in ordered), _MOST_NAMES)


def _privileges(spec: Any) -> Iterator[tuple[str, str]]:
    """Each as a key and its value."""
    for field, value in nodes(spec):
        key = field[-1]
        if key in _SWITCHES and value is True:
            yield str(key), "true"
        elif key == "hostPath" and (path := shown(value, "path") or shown(value)):
            yield "hostPath", path
        elif key == "capabilities":
            names = (shown(each) for each in list_at(value, "add"))
            yield from (
                ("capability", it) for it in names if it.upper().removeprefix("CAP_") not in _HARMLESS_CAPABILITIES
            )
        elif key in ("seccompProfile", "appArmorProfile") and shown(value, "type") == "Unconfined":
            yield str(key), "Unconfined"


def restarts(compared: Compared) -> Iterator[Message]:
    """Any change to the template counts, also one that the diff folds away."""
    for old, new in compared.applied:
        if not (old and (new.group, new.kind) == ("apps", "StatefulSet") and new.is_applied):
            continue
        if any(value_at(each.data, "spec", "replicas") == 0 for each in (old, new)):
            continue
        if not (fields := list(_changed_fields(old, new, compared))):
            continue
        redactor, title = compared.secrets.redactor(new), compared.title(new)
        telling = [each for each in fields if each[2] != "metadata"] or fields
        cause = listing(dict.fromkeys(redactor.key(_named_part(each)) for each in telling), _MOST_NAMES)
        if shown(new.data, "spec", "updateStrategy", "type") == "OnDelete":
            yield msg("{} has {}: its pods get the change of {} only once deleted", title, "OnDelete", cause)
        else:
            yield msg("{} will restart its pods, for a change of {}", title, cause)


def _changed_fields(old: Object, new: Object, compared: Compared) -> Iterator[Field]:
    """Of the template as the API server stores it, so that a default which is now written out is no change."""
    from bot.core.kube.immutable import stored  # few changes touch a StatefulSet

    schema = Catalog.stock().schema("apps/v1", "StatefulSet")
    was, now = ({"spec": {"template": value_at(each.data, *_TEMPLATE)}} for each in (old, new))
    yield from (each for each in stored.differences(schema.shape if schema else None, was, now) if each[2:])
    is_one_sided = compared.change.why_variables_differ(new) or compared.change.why_variables_differ(old)
    for each in differences(was, now):
        is_unknown = isinstance(each.old, Unknown) or isinstance(each.new, Unknown)
        if is_unknown and each.field[2:] and not (is_one_sided and is_half_known(each)):
            yield each.field


def _named_part(field: Field) -> Field:
    """Up to the key that a reader knows it by: a label, or a field of the pod or of a container."""
    depth = 6 if field[3:4] in (("containers",), ("initContainers",)) else 5 if field[2] == "metadata" else 4
    part = field[:depth]
    return part[:-1] if isinstance(part[-1], int) else part
