"""An ImagePolicy cannot select a tag like the one that it governs.

preflux does not ask the registry. It takes the tags beside the policy's `$imagepolicy` markers as samples, and warns
if the filter matches none, or if what it extracts is not the number or version that the policy sorts. Placeholders
such as `latest` are no samples. It also warns of an `extract` that names no group of the pattern. A pattern that does
not compile is an error.

Bad:

    # apps/policy.yaml
    apiVersion: image.toolkit.fluxcd.io/v1
    kind: ImagePolicy
    metadata: {name: web, namespace: default}
    spec:
      imageRepositoryRef: {name: web}
      filterTags: {pattern: '^master-(?P<time>\\d+)$', extract: $time}  # <- warning
      policy: {numerical: {order: asc}}

    # apps/web.yaml
    apiVersion: image.toolkit.fluxcd.io/v1
    kind: ImageRepository
    metadata: {name: web, namespace: default}
    spec: {interval: 5m, image: registry.example.com/web}
    ---
    apiVersion: v1
    kind: Pod
    metadata: {name: web, namespace: default}
    spec:
      containers:
        - name: web
          image: registry.example.com/web:main-1760000000 # {"$imagepolicy": "default:web"}

Good:

    @@ apps/policy.yaml
    -  filterTags: {pattern: '^master-(?P<time>\\d+)$', extract: $time}
    +  filterTags: {pattern: '^main-(?P<time>\\d+)$', extract: $time}
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object
from bot.core.message import Message, msg
from bot.core.model.flux_objects import FLUX_IMAGES, is_suspended
from bot.core.model.inventory import inventory_of, is_applied_here
from bot.core.rules.finding import Consequence, Finding, at_field
from bot.core.rules.rule import Rule
from bot.core.source.tree import YAML_SUFFIXES, File
from bot.core.source.values import Field, holds_unknown, mapping_at, text_at

_MARKER = re.compile(r'#\s*\{\s*"\$imagepolicy"\s*:\s*"([\w.-]+):([\w.-]+)(:tag)?"')
_TAG = re.compile(r"\w[\w.-]{0,127}", re.ASCII)
_PLACEHOLDER = re.compile(r"\D*|v?[0.]+")
_GROUP = re.compile(r"\$(?:(\$)|\{(\w+)\}|(\w+))")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_VERSION = re.compile(r"v?\d+(\.\d+){0,2}([-+].+)?")
_PATTERN: Field = ("spec", "filterTags", "pattern")
_EXTRACT: Field = ("spec", "filterTags", "extract")


class _Fault(NamedTuple):
    field: Field
    message: Message
    flux_says: str = ""
    notes: tuple[Message, ...] = ()
    consequence: Consequence = Consequence.MISTAKE


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    own_tags = cache(lambda: _marked_tags(file for _, file in sorted(cluster.files.items()) if not file.is_foreign))
    all_tags = cache(lambda: _marked_tags(fleet.tree.yaml_files()))
    for policy in inventory_of(cluster).of_kind(FLUX_IMAGES, "ImagePolicy"):
        if not is_applied_here(policy) or holds_unknown(policy.data.get("spec")):
            continue
        name, fault = (policy.namespace, policy.name), _fault_in_filter(policy)
        # While a policy is suspended, people set its tags by hand.
        if not fault and not is_suspended(policy) and (own := own_tags().get(name)) and _fault_with(own, policy):
            # One tag that fits clears the policy, wherever it is: an overlay may replace the others.
            fault = _fault_with([*own, *all_tags().get(name, ())], policy)
        if fault:
            yield Finding(
                fault.consequence,
                fault.message,
                at_field(policy, fault.field, fleet),
                policy.owner,
                policy.id,
                outcome=msg("{} will never become ready", policy.title)
                if fault.consequence is Consequence.NOT_READY
                else None,
                flux_says=fault.flux_says,
                notes=fault.notes,
            )


def _fault_in_filter(policy: Object) -> _Fault | None:
    pattern, extract = text_at(policy.data, *_PATTERN), text_at(policy.data, *_EXTRACT)
    if (compiled := _compiled(pattern)) is None:
        message = msg("the filter of {} is not a regular expression that Go accepts", policy.title)
        return _Fault(_PATTERN, message, f"invalid regular expression pattern '{pattern}'", (), Consequence.NOT_READY)
    groups = {*compiled.groupindex, *map(str, range(compiled.groups + 1))}
    if absent := [name for found in _GROUP.finditer(extract) if (name := found[2] or found[3]) and name not in groups]:
        return _Fault(_EXTRACT, msg("{} extracts the group {}, which its pattern lacks", policy.title, absent[0]))
    return None


def _fault_with(marked: Sequence[tuple[str, str]], policy: Object) -> _Fault | None:
    """Set if the policy could select none of these tags, each of which comes with its file."""
    compiled, extract = _compiled(text_at(policy.data, *_PATTERN)), text_at(policy.data, *_EXTRACT)
    sample = (msg("it governs the tag {}, in {}", *marked[0]),)
    values = [_extracted(match, extract) if extract else tag for tag, _ in marked if (match := compiled.search(tag))]
    if not values:
        message = msg("the filter of {} does not match the tag that is in use", policy.title)
        return _Fault(_PATTERN, message, "version list argument cannot be empty", sample)
    order = mapping_at(policy.data, "spec", "policy")
    if "numerical" in order and not any(map(_NUMBER.fullmatch, values)):
        message = msg("{} sorts numbers, and {} is not one", policy.title, values[0])
        return _Fault(("spec", "policy"), message, f"failed to parse invalid numeric value '{values[0]}'", sample)
    if "semver" in order and not any(map(_VERSION.fullmatch, values)):
        message = msg("{} sorts versions, and {} is not one", policy.title, values[0])
        return _Fault(("spec", "policy"), message, "unable to determine latest version from provided list", sample)
    return None


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> Any:
    import re2  # type: ignore[import-untyped]  # many runs meet no pattern

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern.encode(errors="replace").decode(), options)
    except re2.error:
        return None


def _extracted(match: Any, template: str) -> str:
    def group(found: re.Match[str]) -> str:
        name = found[2] or found[3]
        return found[1] or match.group(int(name) if name.isdecimal() else name) or ""

    return _GROUP.sub(group, template)


def _marked_tags(files: Iterable[File]) -> dict[tuple[str, str], list[tuple[str, str]]]:
    """Each policy's tags, with their files."""
    marked = defaultdict(list)
    for file in (each for each in files if each.path.endswith(YAML_SUFFIXES) and "$imagepolicy" in each.text.chars):
        for line in file.text.lines:
            if (marker := _MARKER.search(line)) and "#" not in (before := line[: marker.start()]):
                value = before.rstrip().rpartition(" ")[2].strip("\"'").partition("@")[0]
                tag = value if marker[3] else value.rpartition("/")[2].partition(":")[2]
                if _TAG.fullmatch(tag) and not _PLACEHOLDER.fullmatch(tag):
                    marked[marker[1], marker[2]].append((tag, file.path))
    return dict(marked)


RULE = Rule(
    "unmatched-image-policy", msg("A policy that selects no tag stops updates, and nothing else fails."), cluster=check
)
