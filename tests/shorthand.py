"""Pieces for tests that each need one small, odd repository."""

from tests.repos import check, cluster, deployment, manifest

HEADER = "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n"
RESOURCES = "resources:\n  - d.yaml\n"
LISTING = "apps/kustomization.yaml"
COMPONENT = "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n"
SETTINGS = manifest("ConfigMap", "c", body="data:\n  a: b\n")  # what is appended starts on line 8
UNPLACED = manifest("ConfigMap", "c", None)
PATCH = manifest("Deployment", "web", body="spec:\n  replicas: 2\n", api_version="apps/v1")
ENC = "ENC[AES256_GCM,data:YQ==,iv:YQ==,tag:YQ==,type:str]"
SOPS = f"sops:\n  mac: {ENC}\n  version: 3.8.1\n"
DECRYPT = "decryption: {provider: sops}"
RBAC = "rbac.authorization.k8s.io/v1"


def variables(text):
    return f"postBuild: {{substitute: {{{text}}}}}"


def with_manifest(text, spec="", flux=None):
    return cluster(spec=spec, flux=flux) | {"apps/d.yaml": text}


def with_listing(text, more=None, spec=""):
    return with_manifest(deployment(), spec) | {LISTING: HEADER + text} | (more or {})


def errors(files, base=None):
    return [f"{error.path}:{error.line}" for error in check(files, base).errors]


def indented(text, by):
    return "".join(" " * by + line + "\n" for line in text.splitlines())
