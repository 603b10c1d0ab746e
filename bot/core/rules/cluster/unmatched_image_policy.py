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
      filterTags: {pattern: '^master-(?P<time>\\d+)$', extract: $time}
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

    # apps/policy.yaml
    apiVersion: image.toolkit.fluxcd.io/v1
    kind: ImagePolicy
    metadata: {name: web, namespace: default}
    spec:
      imageRepositoryRef: {name: web}
      filterTags: {pattern: '^main-(?P<time>\\d+)$', extract: $time}
      policy: {numerical: {order: asc}}
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object
from bot.core.memo import once_for_each
from bot.core.message import Message, msg
from bot.core.rules.finding import Consequence, Finding, span_of
from bot.core.rules.references.support.census import is_judged
from bot.core.rules.references.support.links import FLUX_IMAGES
from bot.core.rules.rule import Rule
from bot.core.source.tree import Tree
from bot.core.source.values import Field, holds_unknown, mapping_at, text_at, value_at

_MARKER = re.compile(r'#\s*\{\s*"\$imagepolicy"\s*:\s*"([\w.-]+):([\w.-]+)(:tag)?"')
_TAG = re.compile(r"\w[\w.-]{0,127}", re.ASCII)
_PLACEHOLDER = re.compile(r"\D*|v?[0.]+")
_GROUP = re.compile(r"\$(?:(\$)|\{(\w+)\}|(\w+))")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_VERSION = re.compile(r"v?\d+(\.\d+){0,2}([-+].+)?")
_PATTERN: Field = ("spec", "filterTags", "pattern")
_EXTRACT: Field = ("spec", "filterTags", "extract")


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    for policy in cluster.objects:
        if (policy.group, policy.kind) != (FLUX_IMAGES, "ImagePolicy") or not is_judged(policy):
            continue
        is_known = not holds_unknown(policy.data.get("spec"))
        if is_known and not value_at(policy.data, "spec", "suspend") and (finding := _judge(policy, cluster, fleet)):
            yield finding


def _judge(policy: Object, cluster: Cluster, fleet: Fleet) -> Finding | None:
    def finding(field: Field, message: Message, said: str, *notes: Message) -> Finding:
        span = span_of(fleet.locate.field(policy, field), policy)
        return Finding(Consequence.MISTAKE, message, span, policy.owner, policy.id, flux_says=said, notes=notes)

    pattern, extract = text_at(policy.data, *_PATTERN), text_at(policy.data, *_EXTRACT)
    if (compiled := _compiled(pattern)) is None:
        message = msg("the filter of {} is not a regular expression that Go accepts", policy.title)
        refused = finding(_PATTERN, message, f"invalid regular expression pattern '{pattern}'")
        return replace(
            refused, consequence=Consequence.FAILURE, outcome=msg("{} will never become ready", policy.title)
        )
    groups = {*compiled.groupindex, *map(str, range(compiled.groups + 1))}
    if absent := [name for found in _GROUP.finditer(extract) if (name := found[2] or found[3]) and name not in groups]:
        return finding(_EXTRACT, msg("{} extracts the group {}, which its pattern lacks", policy.title, absent[0]), "")
    marked = _marked_tags(fleet.tree).get((policy.namespace, policy.name), [])
    # One tag that fits clears the policy, wherever it is: an overlay may replace the others.
    if not any(path in cluster.files for _, path in marked):
        return None
    sample = msg("it governs the tag {}, in {}", *next(each for each in marked if each[1] in cluster.files))
    values = [_extracted(match, extract) if extract else tag for tag, _ in marked if (match := compiled.search(tag))]
    if not values:
        message = msg("the filter of {} does not match the tag that is in use", policy.title)
        return finding(_PATTERN, message, "version list argument cannot be empty", sample)
    order = mapping_at(policy.data, "spec", "policy")
    if "numerical" in order and not any(map(_NUMBER.fullmatch, values)):
        message = msg("{} sorts numbers, and {} is not one", policy.title, values[0])
        return finding(("spec", "policy"), message, f"failed to parse invalid numeric value '{values[0]}'", sample)
    if "semver" in order and not any(map(_VERSION.fullmatch, values)):
        message = msg("{} sorts versions, and {} is not one", policy.title, values[0])
        return finding(("spec", "policy"), message, "unable to determine latest version from provided list", sample)
    return None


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


@once_for_each
def _marked_tags(tree: Tree) -> dict[tuple[str, str], list[tuple[str, str]]]:
    """Each policy's tags, with their files."""
    marked = defaultdict(list)
    for file in tree.yaml_files():
        for line in file.text.lines if "$imagepolicy" in file.text.chars else ():
            if (marker := _MARKER.search(line)) and "#" not in (before := line[: marker.start()]):
                value = before.rstrip().rpartition(" ")[2].strip("\"'").partition("@")[0]
                tag = value if marker[3] else value.rpartition("/")[2].partition(":")[2]
                if _TAG.fullmatch(tag) and not _PLACEHOLDER.fullmatch(tag):
                    marked[marker[1], marker[2]].append((tag, file.path))
    return dict(marked)


RULE = Rule(
    "unmatched-image-policy", msg("A policy that selects no tag stops updates, and nothing else fails."), cluster=check
)
