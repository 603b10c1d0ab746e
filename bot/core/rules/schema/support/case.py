"""TEMPORARY: for missing_decryption."""

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object
from bot.core.rules.shared.violations import violations_of


class Case:
    def __init__(self, rendered: Object, cluster: Cluster, fleet: Fleet) -> None:
        self.misfits = violations_of(rendered, cluster)

    @classmethod
    def of(cls, rendered: Object, cluster: Cluster, fleet: Fleet) -> "Case":
        return cls(rendered, cluster, fleet)
