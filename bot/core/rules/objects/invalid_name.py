"""The API server refuses an object's name or namespace, as it does `app_settings` for a ConfigMap.

Schema checkers accept such names. The rule for a name depends on the kind. The fix renames the object together with
the references to it.

Bad:

    # apps/settings.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: app_settings, namespace: default}  # <- error, fixable

Good:

    @@ apps/settings.yaml
    -metadata: {name: app_settings, namespace: default}
    +metadata: {name: app-settings, namespace: default}
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec.structs import replace

from bot.core.fixes.fix import Fix, fix_of
from bot.core.fixes.rename import Renaming, cleaned
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object
from bot.core.kube.validation.names import LABEL_NAME, NAME, NAMESPACE, NameForm, name_form
from bot.core.kube.violation import Check, Violation
from bot.core.message import Message, msg
from bot.core.model.inventory import inventory_of
from bot.core.model.mentions import Mention
from bot.core.model.violations import violations_of
from bot.core.rules.finding import Effect, Finding, span_of
from bot.core.rules.objects.support.invalid_object import finding_for
from bot.core.rules.rule import Rule
from bot.core.source.values import text_at


def check(rendered: Object, cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    for violation in (each for each in violations_of(rendered, cluster) if each.source is Check.NAME):
        if violation.field == NAME:
            yield _bad_name(violation, rendered, cluster, fleet)
        # Where the Namespace is in Git too, its name is the one cause.
        elif all(each.name != rendered.namespace for each in inventory_of(cluster).of_kind("", "Namespace")):
            yield _bad_namespace(violation, rendered, cluster, fleet)


def _bad_name(violation: Violation, rendered: Object, cluster: Cluster, fleet: Fleet) -> Finding:
    form = name_form(rendered.data)
    message = msg("{} has a name that the API server refuses", rendered.title)
    finding = _finding(violation, message, form, rendered, fleet)
    if violation.doubt:
        return replace(finding, message=msg("{} has a name that starts with a digit", rendered.title), label=None)
    renaming = Renaming(rendered, form.clean, cluster, fleet)

    def reference(mention: Mention) -> Effect:
        """It repeats the bad name, and may be refused for that too."""
        return Effect(mention.by.id, lambda: span_of(renaming.place_of(mention.by, mention.field), mention.by))

    effects = map(reference, renaming.mentions)
    return replace(finding, fixes=() if "$" in rendered.name else renaming.fixes, effects=tuple(effects))


def _bad_namespace(violation: Violation, rendered: Object, cluster: Cluster, fleet: Fleet) -> Finding:
    namespace, clean = rendered.namespace, LABEL_NAME.clean

    def fixes() -> tuple[Fix, ...]:
        place = fleet.locate.field(rendered, NAMESPACE, re.compile(LABEL_NAME.forbidden).search)
        inside = [each for each in cluster.objects if each.namespace == namespace]
        return fix_of(msg("use {}", clean(namespace)), cleaned(place, clean), changes=inside)

    message = msg("{} cannot be the name of a namespace", namespace)
    return replace(_finding(violation, message, LABEL_NAME, rendered, fleet), fixes=fixes)


def _finding(violation: Violation, message: Message, form: NameForm, rendered: Object, fleet: Fleet) -> Finding:
    # A name may be joined from a prefix, a variable and more. Blame the part with a bad character.
    is_bad = re.compile(form.forbidden).search
    blame = is_bad if is_bad(text_at(rendered.data, *violation.field)) else None
    finding = finding_for(
        violation, rendered, message, lambda: span_of(fleet.locate.field(rendered, violation.field, blame), rendered)
    )
    advice = msg("choose another name, and update all that refers to it")
    return replace(finding, field=str(violation.field[-1]), label=violation.detail, help=advice)


RULE = Rule("invalid-name", msg("Most names may hold only lower-case letters, digits, dashes and dots."), invalid=check)
