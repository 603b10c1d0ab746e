"""A change names an image tag or digest that the registry does not have, so the new pods cannot start.

The registry is asked about each image that a change brings to a cluster: in workloads, in rendered charts, and in
custom resources. That needs a base and the network. An image is listed as not checked if its registry is down, private
or not allowed, and past the first 200 of a change. `imagePullSecrets` are never read.

It is a warning where the merge may publish the tag, since the image is named after this repository or after the
directory of a `Dockerfile` in it. So it is if the workload has no replicas, if the cluster rewrites images, or if the
registry lacks the old tag too. The fix writes the tag that was plainly meant, and never an older version.

An image that the cluster already names in the base is not asked about, nor is one with `imagePullPolicy: Never` or one
whose name comes from a Secret. In a custom resource that preflux does not know, a missing `image` outside a container
is a warning. A tag is looked up with a HEAD request, which Docker Hub does not count as a pull. The manifest is read
only where `missing-platform` or `runs-as-root` needs it.

In this example the repository has the tags `v1.0.0` and `v1.1.0`.

Before:

    # apps/web.yaml
    apiVersion: v1
    kind: Pod
    metadata: {name: web, namespace: default}
    spec:
      containers:
        - name: web
          image: registry.example.com/vendor/web:v1.0.0

Bad:

    @@ apps/web.yaml
    -      image: registry.example.com/vendor/web:v1.0.0
    +      image: registry.example.com/vendor/web:1.1.0  # <- error, fixable

Good:

    @@ apps/web.yaml
    -      image: registry.example.com/vendor/web:1.1.0
    +      image: registry.example.com/vendor/web:v1.1.0
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from bot.core.fixes.fix import Fix
from bot.core.kube.image_name import ImageName
from bot.core.message import Message, listing, msg
from bot.core.model.images import Pull
from bot.core.remote.results import AbsentImage
from bot.core.rules.finding import Finding
from bot.core.rules.images.near_tags import near_tag, newest_like, respelt, well_formed
from bot.core.rules.images.pulls import may_be_published, place_of, pull_finding, rewriting_fix
from bot.core.rules.rule import Rule

_MOST_SHOWN = 3


def check(pull: Pull) -> Iterator[Finding]:
    if not (pull.is_newly_named and isinstance(pull.found, AbsentImage)):
        return
    name, tags = pull.name, well_formed(pull.found.tags)
    newest = [] if name.digest else newest_like(name.version, tags)[:_MOST_SHOWN]
    notes = [msg("its newest tags of this form: {}", listing(newest))] if newest else []
    notes += [msg("beside a digest, the tag {} is ignored", name.tag)] if name.digest and name.tag else []
    notes += [msg("a pull-through mirror answered for {}", name.registry)] if pull.found.is_at_mirror else []
    yield pull_finding(
        pull,
        msg("{} has no {} {}", name.repository, msg("digest" if name.digest else "tag"), name.version),
        notes=tuple(notes),
        help=msg("name an image that exists, or publish this one first"),
        fixes=partial(_fixes, pull, tags),
    ).doubted(*_doubts(pull))


def _doubts(pull: Pull) -> Iterator[Message]:
    # Nobody knows the digest of an image that is yet to be built.
    if not pull.name.digest and may_be_published(pull):
        yield msg("it may be published once this is merged")
    if isinstance(pull.found_earlier, AbsentImage) and _earlier(pull):
        yield msg("the registry lacks the previous image too, so the nodes may pull from elsewhere")


def _earlier(pull: Pull) -> ImageName | None:
    """The base's image, if that is of the same repository."""
    name = pull.earlier and pull.earlier.name
    return name if isinstance(name, ImageName) and name.repository == pull.name.repository else None


def _fixes(pull: Pull, tags: list[str]) -> tuple[Fix, ...]:
    name, earlier, place = pull.name, _earlier(pull), place_of(pull)
    if name.digest:
        return rewriting_fix(pull, pull.digest_of_tag) if pull.digest_of_tag else ()
    if place and place.scalar and not isinstance(place.scalar.value(), str) and place.scalar.text in tags:
        return rewriting_fix(pull, place.scalar.text, safe=True)
    is_own = may_be_published(pull)
    if same := respelt(name.version, tags):
        return rewriting_fix(pull, same, safe=not is_own)
    near = near_tag(name.version, tags, earlier.tag if earlier else "", may_be_published=is_own)
    return rewriting_fix(pull, near) if near else ()


RULE = Rule(
    "missing-image", msg("Flux applies the change, and the new pods wait for an image that never comes."), image=check
)
