"""The fields that the Flux Operator's kinds take, as of its release 0.58. No installable package holds them.

They agree with the Flux project's flux-schema (https://github.com/fluxcd/flux-schema), which ends at 0.55.
"""

from __future__ import annotations

from bot.core.source.values import Data
from scripts.schemas.notation import LABEL_SELECTOR, TEXTS, schema_of

_API_VERSION = "fluxcd.controlplane.io/v1"
_DURATION = r"^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$"


def _all(kind: type, names: str) -> Data:
    return dict.fromkeys(names.split(), kind)


_COMMON_METADATA = {"labels": TEXTS, "annotations": TEXTS}
_PATCH = {"patch!": str, "target": _all(str, "group version kind name namespace labelSelector annotationSelector")}
_INSTANCE = {
    "distribution!": {
        **_all(str, "version! registry! imagePullSecret artifactPullSecret"),
        "artifact": "^oci://.*$",
        "variant": ("upstream-alpine", "enterprise-alpine", "enterprise-distroless", "enterprise-distroless-fips"),
    },
    "components": [str],  # the rule missing-controller judges these names, by the cluster's release
    "cluster": {
        **_all(bool, "multitenant multitenantWorkloadIdentity objectLevelWorkloadIdentity networkPolicy"),
        **{f"tenantDefault{each}ServiceAccount": str for each in ("", "Decryption", "KubeConfig")},
        "domain": str,
        "size": ("small", "medium", "large"),
        "type": ("kubernetes", "openshift", "aws", "azure", "gcp"),
    },
    "sync": {
        **_all(str, "url! ref! path! name pullSecret"),
        "kind!": ("GitRepository", "OCIRepository", "Bucket"),
        "interval": _DURATION,
        "provider": ("generic", "aws", "azure", "gcp", "github"),
        "?": {
            "the provider github is for a GitRepository": "self.provider != 'github' || self.kind == 'GitRepository'"
        },
    },
    "sharding": {"key": str, "shards!": [str], "storage": ("ephemeral", "persistent")},
    "storage": _all(str, "class! size!"),
    "kustomize": {"patches": [_PATCH]},
    "commonMetadata": _COMMON_METADATA,
    **_all(bool, "wait migrateResources"),
    "?": {"persistent shards need spec.storage": "has(self.storage) || self.sharding.storage != 'persistent'"},
}

_TEMPLATES = {"resources": [object], "resourcesTemplate": str}
_RESOURCE_SET = {
    **_TEMPLATES,
    "steps": [{"name!": str, "timeout": _DURATION, **_TEMPLATES}],
    "inputs": [{"*": object}],
    "inputsFrom": [
        {
            "apiVersion": (_API_VERSION,),
            "kind": ("ResourceSetInputProvider",),
            "name": str,
            "selector": LABEL_SELECTOR,
            "?": {"give either a name or a selector": "has(self.name) != has(self.selector)"},
        }
    ],
    "inputStrategy": {"name!": ("Flatten", "Permute"), "includeEmptyProviders": bool},
    "dependsOn": [{**_all(str, "apiVersion! kind! name! namespace readyExpr"), "ready": bool}],
    "commonMetadata": _COMMON_METADATA,
    "serviceAccountName": str,
    "wait": bool,
    "?": {"steps stand in for resources": "!has(self.steps) || !(has(self.resources) || has(self.resourcesTemplate))"},
}

_FORGES = ("GitHub", "Gitea", "AzureDevOps", "AWSCodeCommit")
_PROVIDER = {
    "type!": (
        *(forge + each for forge in _FORGES for each in ("Branch", "Tag", "PullRequest")),
        *(f"GitLab{each}" for each in ("Branch", "Tag", "MergeRequest", "Environment")),
        *(f"{each}ArtifactTag" for each in ("OCI", "ACR", "ECR", "GAR")),
        *("Static", "ExternalService", "ExternalArtifact"),
    ),
    "url": "^((http|https|oci)://.*)?$",
    "filter": {
        **{verb + each: str for verb in ("include", "exclude") for each in ("Branch", "Tag", "Environment")},
        "labels": [str],
        "limit": int,
        "semver": str,
    },
    "skip": {"labels": [str]},
    "selectors": [{"name": str, "namespace": str, **LABEL_SELECTOR}],
    "schedule": [{"cron!": str, "timeZone": str, "window": _DURATION}],
    "defaultValues": {"*": object},
    "secretRef": {"name!": str},
    "certSecretRef": {"name!": str},
    "serviceAccountName": str,
    "insecure": bool,
    "?": {
        "only Static and ExternalArtifact lack a url": "has(self.url) != (self.type in ['Static', 'ExternalArtifact'])",
        "the url of a Git host is HTTP or HTTPS": "!self.type.startsWith('Git') || self.url.startsWith('http')",
        "the url of a registry starts with oci://": "!self.type.endsWith('ArtifactTag') || self.url.startsWith('oci')",
    },
}


def operator_schemas() -> Data:
    """By API version and kind. A FluxReport is left out, since only the operator writes one."""
    kinds = {
        "FluxInstance": {"spec": _INSTANCE, "?": {"a FluxInstance is named flux": "self.metadata.name == 'flux'"}},
        "ResourceSet": {"spec": _RESOURCE_SET},
        "ResourceSetInputProvider": {"spec": _PROVIDER},
    }
    return {_API_VERSION: {kind: schema_of(stated) for kind, stated in kinds.items()}}
