"""What is known of how an object is applied, and to which API server."""

from __future__ import annotations

from bot.core.flux.fleet import Cluster
from bot.core.flux.objects import Object
from bot.core.kube.schemas.serving import Apis
from bot.core.rules.shared.violations import validator_of


def apis_for(rendered: Object, cluster: Cluster) -> Apis:
    return validator_of(cluster).apis(rendered)
