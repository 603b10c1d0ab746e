"""A container has `runAsNonRoot` but would run as root, or as a user given by name, so it cannot start.

The kubelet refuses to start it. With `runAsUser: 0` that is plain from the manifest. With no `runAsUser` the image's
own user decides, which preflux reads from the registry for the images that a change brings, or newly puts under
`runAsNonRoot`. It is a warning where a policy or OpenShift may set a user, or if only some platforms run as root.

In this example `v1.1.0` runs as the user 1000, and `v1.2.0` as root.

Before:

    # apps/web.yaml
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, namespace: default}
    spec:
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          securityContext: {runAsNonRoot: true}
          containers:
            - name: web
              image: registry.example.com/vendor/web:v1.1.0

Bad:

    @@ apps/web.yaml
    -          image: registry.example.com/vendor/web:v1.1.0
    +          image: registry.example.com/vendor/web:v1.2.0  # <- error

Good:

    @@ apps/web.yaml
    -      securityContext: {runAsNonRoot: true}
    +      securityContext: {runAsNonRoot: true, runAsUser: 1000}
"""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object
from bot.core.message import Message, msg
from bot.core.model.images import Pull, images_of, is_root
from bot.core.rules.finding import Finding, at_field
from bot.core.rules.images.pulls import image_finding, may_be_rebuilt, pull_finding, sets_user
from bot.core.rules.rule import Rule


def check(rendered: Object, cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    for use in images_of(rendered):
        if use.forbids_root and type(user := use.security("runAsUser")[1]) is int and user == 0:
            message = msg("{} has both {} and {}", use.title, "runAsNonRoot", "runAsUser: 0")
            place = at_field(rendered, use.security("runAsUser")[0], fleet)
            advice = msg("set another {}, or {} on this container", "runAsUser", "runAsNonRoot: false")
            found = image_finding(use, cluster, message, place, help=advice, mutated="runAsUser")
            yield replace(found, merge_key="runAsUser", group_key="runAsUser")


def check_image(pull: Pull) -> Iterator[Finding]:
    # If the base's image fails in the same way, the fault is old, or something that is not in Git sets a user.
    if not (pull.users and is_root(pull.users[0])) or (pull.earlier_users and all(map(is_root, pull.earlier_users))):
        return
    use, user = pull.use, pull.users[0].partition(":")[0]
    is_named = user not in ("", "root") and not user.isdigit()
    runs = msg("as {}, which is not a numeric user", user) if is_named else msg("as root")
    message = msg("{} runs {}, and {} has {}", use.text, runs, use.title, "runAsNonRoot")
    found = pull_finding(pull, message, help=msg("set {} to a number that the image can run as", "runAsUser"))
    if pull.earlier and pull.earlier.name == use.name:
        place = at_field(use.holder, use.security("runAsNonRoot")[0], pull.change.after.fleet)
        found = replace(found, place=place)
    yield found.doubted(*_doubts(pull))


def _doubts(pull: Pull) -> Iterator[Message | None]:
    yield may_be_rebuilt(pull)
    if setter := sets_user(pull.change.after.cluster):
        yield msg("{} suggests that the cluster gives pods a user", setter.title)
    if not all(map(is_root, pull.users)):
        yield msg("that holds only for some of its platforms")
    if pull.earlier_users is None:
        yield msg("the user of the previous image could not be read, so the fault may be old")


RULE = Rule(
    "runs-as-root",
    msg("Under {} the kubelet starts a container only if its user is a number other than 0.", "runAsNonRoot"),
    object=check,
    image=check_image,
)
