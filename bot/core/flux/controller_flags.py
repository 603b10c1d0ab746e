"""The flags that Flux's controllers run with."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from bot.core.flux.build.builder import build
from bot.core.flux.build.kustomize import Kustomize
from bot.core.flux.objects import shown
from bot.core.flux.versions.installed import manager_of
from bot.core.source.document import read_documents
from bot.core.source.nodes import to_data
from bot.core.source.round_trip import as_json
from bot.core.source.tree import ROOT, Tree
from bot.core.source.values import Data, holds_unknown, leaves, list_at, text_at, value_at

CONTROLLERS = (
    "kustomize-controller",
    "helm-controller",
    "notification-controller",
    "image-reflector-controller",
    "image-automation-controller",
    "source-watcher",
    "source-controller",
)
_GATES = "feature-gates"
_BEARS_ON_FLAGS = re.compile(r"/spec/template/spec/containers(/[^/]+(/args(/.*)?)?)?|/metadata/.*")


def flags_of(deployment: Data) -> dict[str, str]:
    """Without their dashes. The last value holds, except that feature gates add up."""
    arguments = [each if isinstance(each, str) else "" for each in list_at(manager_of(deployment), "args")]
    flags: dict[str, str] = {}
    for argument, following in zip(arguments, [*arguments[1:], ""], strict=False):
        if argument.startswith("--"):
            name, equals, value = argument[2:].partition("=")
            flags[name] = f"{flags.get(name, '')},{value if equals else following}" if name == _GATES else value
    return flags


def operated_controllers(instance: Data, kustomize: Kustomize) -> Mapping[str, Data]:
    """Their Deployments as the Flux Operator makes them, as far as flags go. kustomize applies the patches."""
    is_multitenant = value_at(instance, "cluster", "multitenant") is True
    deployments = [_deployment(name, is_multitenant) for name in CONTROLLERS]
    patches = [each for patch in list_at(instance, "kustomize", "patches") for each in _parts_about_flags(patch)]
    if any("--" in each["patch"] for each in patches) or (patches and is_multitenant):
        built = build(kustomize, Tree.of({"controllers.yaml": as_json(*deployments)}), ROOT, {"patches": patches})
        deployments = [printed.data for printed in built.printed]
    return {text_at(each, "metadata", "name"): each for each in deployments}


def _parts_about_flags(patch: Any) -> Iterator[Data]:
    """Each operation by itself, since one that fails on a stand-in must not take the others with it."""
    text, target = shown(patch, "patch"), value_at(patch, "target")
    if holds_unknown(target):
        return
    aim = {"target": target} if target else {}
    for document in read_documents(text):
        content = to_data(document.root) if document.root and not document.problem else None
        parts: list[Any]
        if isinstance(content, list):
            parts = [[each] for each in content if _BEARS_ON_FLAGS.fullmatch(text_at(each, "path"))]
        else:
            parts = [content] if any("args" in field for field, _ in leaves(content)) else []
        yield from (aim | {"patch": as_json(part).decode()} for part in parts)


def _deployment(name: str, is_multitenant: bool) -> Data:
    """With as many arguments as the real one, since a patch may address one by its position."""
    arguments = ["--watch-all-namespaces", "--log-level=info", "--log-encoding=json", "--enable-leader-election"]
    if name != "notification-controller":
        arguments.insert(0, "--events-addr=")
    if is_multitenant and name != "source-controller":
        arguments.append("--no-cross-namespace-refs=true")
    if is_multitenant and name == "kustomize-controller":
        arguments.append("--no-remote-bases=true")
    labels = {
        "app.kubernetes.io/component": name,
        "app.kubernetes.io/part-of": "flux",
        "control-plane": "controller",
    }
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "labels": labels},
        "spec": {"template": {"spec": {"containers": [{"name": "manager", "args": arguments}]}}},
    }
