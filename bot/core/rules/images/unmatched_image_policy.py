"""An ImagePolicy cannot select a tag like the one in use, so Flux will not update the image as intended.

preflux does not ask the registry. Its samples are the tags beside the policy's `$imagepolicy` markers. It warns if:

- the filter matches no sample, or extracts something other than the number or version that the policy sorts;
- the range lies below the tag, or admits no pre-release while the tag is one. A range above the tag is an upgrade;
- `extract` names a group that the pattern lacks.

A pattern or a range that does not parse is an error. Placeholders such as `latest` are not samples. If a change starts
to automate a tag, or changes how tags are sorted, an old tag of quite another form is left alone: Flux will replace it.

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
from functools import cache
from itertools import takewhile
from string import ascii_letters
from typing import Any

from msgspec.structs import replace

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object
from bot.core.go_regexp import go_regexp
from bot.core.kube.image_name import TAG
from bot.core.memo import once_for_each
from bot.core.message import Message, msg
from bot.core.model.change import cluster_changes
from bot.core.model.flux_objects import FLUX_IMAGES, is_suspended
from bot.core.model.inventory import inventory_of, is_applied_here
from bot.core.remote.versions import Version, parse_constraint, parse_full_version
from bot.core.rules.finding import Consequence, Finding, at_field
from bot.core.rules.images.markers import markers_in
from bot.core.rules.rule import Rule
from bot.core.source.tree import File
from bot.core.source.values import Field, dotted, holds_unknown, mapping_at, text_at

_PLACEHOLDER = re.compile(r"\D*|v?[0.]+")
_GROUP = re.compile(r"\$(?:(\$)|\{(\w+)\}|(\w+))")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_VERSION = re.compile(r"v?\d+(\.\d+){0,2}([-+].+)?")
_PATTERN: Field = ("spec", "filterTags", "pattern")
_EXTRACT: Field = ("spec", "filterTags", "extract")
_ORDER: Field = ("spec", "policy")
_RANGE: Field = (*_ORDER, "semver", "range")


def check(cluster: Cluster, fleet: Fleet, base: Fleet | None) -> Iterator[Finding]:
    all_tags = cache(lambda: _marked_tags(fleet.tree.yaml_files()))
    for policy in inventory_of(cluster).of_kind(FLUX_IMAGES, "ImagePolicy"):
        if not is_applied_here(policy) or holds_unknown(policy.data.get("spec")):
            continue
        name, fault = (policy.namespace, policy.name), _fault_in_filter(policy, fleet)
        # While a policy is suspended, people set its tags by hand.
        own = () if fault or is_suspended(policy) else _tags_in(cluster).get(name, ())
        if own and _fault_with(own, policy, fleet) and not (base and _awaits_first_tag(policy, own[0][0], fleet, base)):
            # One fitting tag anywhere in the repository is enough, since an overlay may replace the others.
            fault = _fault_with([*own, *all_tags().get(name, ())], policy, fleet)
        if fault:
            yield fault


def _awaits_first_tag(policy: Object, tag: str, fleet: Fleet, base: Fleet) -> bool:
    """Whether the change brings in a new form of tags, so that Flux is about to replace the one that a person set."""
    pattern = text_at(policy.data, *_PATTERN)
    # A tag that lacks only the right prefix, such as `v` or `main`, is of the same form.
    prefix = "".join(takewhile(str.isalpha, pattern.removeprefix("^")))
    forms = tag, prefix + tag.lstrip(ascii_letters)
    if any(map(go_regexp(pattern).search if pattern else _VERSION.fullmatch, forms)):
        return False
    change = cluster_changes(fleet, base)[policy.owner.cluster]
    if not (old := change.earlier(policy)):
        return True
    is_sorted_alike = mapping_at(old.data, *_ORDER).keys() == mapping_at(policy.data, *_ORDER).keys()
    return not is_sorted_alike or (policy.namespace, policy.name) not in _tags_in(change.before.cluster)


def _warning(policy: Object, fleet: Fleet, field: Field, message: Message, flux_says: str = "") -> Finding:
    place = at_field(policy, field, fleet)
    outcome = msg("{} will pick no new tag like the one in use", policy.title)
    advice = msg("make {} fit the tags of your images", dotted(field[1:]))
    found = Finding(Consequence.MISTAKE, message, place, policy.owner, policy.id, flux_says=flux_says)
    return replace(found, outcome=outcome, help=advice)


def _error(policy: Object, fleet: Fleet, field: Field, message: Message, flux_says: str) -> Finding:
    finding = _warning(policy, fleet, field, message, flux_says)
    outcome, advice = msg("{} will never become ready", policy.title), msg("correct {}", dotted(field[1:]))
    return replace(finding, consequence=Consequence.NOT_READY, outcome=outcome, help=advice)


def _fault_in_filter(policy: Object, fleet: Fleet) -> Finding | None:
    pattern, extract = text_at(policy.data, *_PATTERN), text_at(policy.data, *_EXTRACT)
    if (compiled := go_regexp(pattern)) is None:
        message = msg("the filter of {} is not a regular expression that Go accepts", policy.title)
        return _error(policy, fleet, _PATTERN, message, f"invalid regular expression pattern '{pattern}'")
    if (wanted := text_at(policy.data, *_RANGE)) and "${" not in wanted and not parse_constraint(wanted):
        message = msg("{} asks for {}, which is not a range of versions", policy.title, wanted)
        return _error(policy, fleet, _RANGE, message, f"improper constraint: {wanted}")
    groups = {*compiled.groupindex, *map(str, range(compiled.groups + 1))}
    if absent := [name for found in _GROUP.finditer(extract) if (name := found[2] or found[3]) and name not in groups]:
        message = msg("{} extracts the group {}, which its pattern lacks", policy.title, absent[0])
        return _warning(policy, fleet, _EXTRACT, message)
    return None


def _fault_with(marked: Sequence[tuple[str, str]], policy: Object, fleet: Fleet) -> Finding | None:
    """A finding if the policy could select none of the tags. `marked` has pairs of a tag and its file."""
    compiled, extract = go_regexp(text_at(policy.data, *_PATTERN)), text_at(policy.data, *_EXTRACT)
    values = [_extracted(match, extract) if extract else tag for tag, _ in marked if (match := compiled.search(tag))]
    field = _ORDER
    order = mapping_at(policy.data, *field)
    if not values:
        message = msg("the filter of {} does not match the tag that is in use", policy.title)
        field, said = _PATTERN, "version list argument cannot be empty"
    elif "numerical" in order and not any(map(_NUMBER.fullmatch, values)):
        message = msg("{} sorts numbers, and {} is not one", policy.title, values[0])
        said = f"failed to parse invalid numeric value '{values[0]}'"
    elif "semver" in order and not any(map(_VERSION.fullmatch, values)):
        message = msg("{} sorts versions, and {} is not one", policy.title, values[0])
        said = "unable to determine latest version from provided list"
    elif all(reasons := [_why_excluded(each, text_at(policy.data, *_RANGE)) for each in values]):
        message = msg("the range of {} {}", policy.title, next(filter(None, reasons)))
        field, said = _RANGE, ""
    else:
        return None
    finding = _warning(policy, fleet, field, message, said).noted(msg("the tag in use is {}, in {}", *marked[0]))
    return finding.noted(None if field == _RANGE else msg("this is fine if new images are tagged another way"))


def _why_excluded(tag: str, wanted: str) -> Message | None:
    """None also for a tag below the range, which Flux is about to raise."""
    version, constraint = parse_full_version(tag), parse_constraint(wanted)
    if version is None or constraint is None or constraint.accepts(version):
        return None
    bounds = [term.bound for terms in constraint.alternatives for term in terms]
    if not version.is_release and constraint.accepts(Version(version.numbers)) and all(it.is_release for it in bounds):
        return msg("admits no pre-release such as {}; a bound that ends in {} would", tag, "-0")
    is_above = all(version.numbers > each.numbers for each in bounds)
    return msg("lies below {}, so Flux will go back to an older tag", tag) if is_above else None


def _extracted(match: Any, template: str) -> str:
    def group(found: re.Match[str]) -> str:
        name = found[2] or found[3]
        return found[1] or match.group(int(name) if name.isdecimal() else name) or ""

    return _GROUP.sub(group, template)


@once_for_each
def _tags_in(cluster: Cluster) -> dict[tuple[str, str], list[tuple[str, str]]]:
    return _marked_tags(file for _, file in sorted(cluster.files.items()))


def _marked_tags(files: Iterable[File]) -> dict[tuple[str, str], list[tuple[str, str]]]:
    """Each policy's tags, with their files."""
    marked = defaultdict(list)
    for marker in (marker for file in files for marker in markers_in(file)):
        if re.fullmatch(TAG, marker.tag) and not _PLACEHOLDER.fullmatch(marker.tag):
            marked[marker.policy].append((marker.tag, marker.span.path))
    return dict(marked)


RULE = Rule(
    "unmatched-image-policy",
    msg("A policy that selects no tag stops updates, and nothing else fails."),
    cluster_with_base=check,
    beyond_example=("error",),
)
