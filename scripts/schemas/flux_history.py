"""How the CRDs of Flux 2.2 to 2.9 differ, which no installable package tells. Paths start below `spec`."""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.kube.schemas.shape import MEMBERS_SINCE, REQUIRED_SINCE, RULES, SINCE
from bot.core.source.values import Data

# By kind and minor release: new fields, and as `path=member` the new members of enums.
_ADDED = {
    "Alert": {8: "eventSources.kind=ArtifactGenerator eventSources.kind=ExternalArtifact"},
    "ArtifactGenerator": {
        8: "artifacts.copy.strategy=Extract sources.kind=ExternalArtifact sources.kind=HelmChart",
        9: "commonMetadata pathPattern",
    },
    "Bucket": {7: "serviceAccountName"},
    "GitRepository": {
        4: "provider",
        5: "provider=github",
        6: "sparseCheckout",
        7: "serviceAccountName",
        9: "provider=aws",
    },
    "HelmRelease": {
        4: "install.disableSchemaValidation upgrade.disableSchemaValidation",
        5: "install.disableTakeOwnership upgrade.disableTakeOwnership",
        7: "commonMetadata dependsOn.readyExpr install.strategy upgrade.strategy kubeConfig.configMapRef"
        " chartRef.kind=ExternalArtifact",
        8: "healthCheckExprs waitStrategy install.serverSideApply rollback.serverSideApply upgrade.serverSideApply",
        9: "postRenderStrategy upgrade.chartNameChangeStrategy valuesFrom.literal",
    },
    "ImagePolicy": {6: "digestReflectionPolicy interval", 7: "suspend"},
    "ImageRepository": {4: "proxySecretRef"},
    "ImageUpdateAutomation": {5: "git.commit.messageTemplateValues", 9: "git.commit.signingKey.type"},
    "Kustomization": {
        3: "namePrefix nameSuffix",
        5: "deletionPolicy healthCheckExprs",
        6: "decryption.serviceAccountName deletionPolicy=WaitForTermination",
        7: "dependsOn.readyExpr ignoreMissingComponents kubeConfig.configMapRef sourceRef.kind=ExternalArtifact",
        9: "buildMetadata ignore postBuild.substituteStrategy",
    },
    "OCIRepository": {9: "verify.trustedRootSecretRef"},
    "Provider": {
        6: "commitStatusExpr serviceAccountName",
        7: "proxySecretRef type=otel type=zulip",
        8: "type=giteapullrequestcomment type=githubpullrequestcomment type=gitlabmergerequestcomment",
    },
    "Receiver": {
        3: "type=cdevents",
        5: "resourceFilter",
        8: "resources.kind=ArtifactGenerator resources.kind=ExternalArtifact",
        9: "oidcProviders resources.filter type=generic-oidc",
    },
}
_REQUIRED_FROM_2_4 = {
    "HelmRelease": "chart.spec.sourceRef.kind",
    "ImageRepository": "image interval",
    "ImageUpdateAutomation": "git.commit.signingKey.secretRef",
    "Receiver": "secretRef",
}


def add_history(schemas: Data) -> None:
    for kind, releases in _ADDED.items():
        for release, entries in releases.items():
            for path, _, member in (entry.partition("=") for entry in entries.split()):
                for node in _nodes(schemas, kind, path):
                    if not member:
                        node[SINCE] = release
                    elif member in node["enum"]:
                        node.setdefault(MEMBERS_SINCE, {})[member] = release
    for kind, paths in _REQUIRED_FROM_2_4.items():
        for node in (node for path in paths.split() for node in _nodes(schemas, kind, path)):
            node[REQUIRED_SINCE] = 4
    _amend_rules(schemas)


def _amend_rules(schemas: Data) -> None:
    sources = schemas["source.toolkit.fluxcd.io/v1"]
    (verification,) = sources["HelmChart"]["properties"]["spec"][RULES]
    verification[SINCE] = 8
    # Flux 2.9 loosens this rule for a provider that earlier releases lack, so one rule serves all.
    (identity,) = sources["GitRepository"]["properties"]["spec"][RULES]
    identity["rule"] += " || (has(self.provider) && self.provider == 'aws')"
    identity["message"] = "serviceAccountName can only be set when provider is 'azure' or 'aws'"
    # Likewise, it requires a Receiver's secretRef by a rule, which exempts only a new type.
    schemas["notification.toolkit.fluxcd.io/v1"]["Receiver"]["properties"]["spec"][RULES] = [
        {
            "rule": "(self.type == 'generic-oidc') != has(self.secretRef)",
            "message": "secretRef must be set, unless type is generic-oidc, which forbids it",
        }
    ]


def _nodes(schemas: Data, kind: str, path: str) -> Iterator[Data]:
    """The field in each version of the kind that has it."""
    nodes = [kinds[kind]["properties"]["spec"] for kinds in schemas.values() if kind in kinds]
    for name in path.split("."):
        parents = (node.get("items", node)["properties"] for node in nodes)
        nodes = [fields[name] for fields in parents if name in fields]
    if not nodes:
        raise ValueError(f"{kind} has no field {path}")
    return iter(nodes)
