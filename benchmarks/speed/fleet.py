"""A seeded fleet in the layout that Flux's guides give, and one-file changes to it.

A cluster depends on the seed and its own number only, so a larger fleet starts with the smaller one.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from random import Random

from benchmarks.speed import templates

Files = dict[str, bytes]

FEWEST_KUSTOMIZATIONS = 4
_NOT_APPS = 3  # the root, `infrastructure` and `policies`
_TEAMS = ("billing", "catalog", "identity", "logistics", "media", "payments", "search", "support")
_ROLES = ("api", "worker", "gateway", "indexer", "portal", "scheduler")
_REGIONS = ("eu-west", "eu-north", "us-east", "us-west", "ap-south")
_STAGES = ("prod", "prod", "staging")


@dataclass(frozen=True)
class _App:
    name: str
    team: str
    is_chart: bool


def fleet(
    clusters: int = 5, kustomizations: int = 100, seed: int = 1, controllers: bytes = templates.CONTROLLERS.encode()
) -> Files:
    """`kustomizations` counts those of one cluster, with its root.

    `controllers` is each cluster's gotk-components.yaml. The default is a few lines; `flux install --export`
    gives the real one, which is most of what a root builds.
    """
    if clusters < 1 or kustomizations < FEWEST_KUSTOMIZATIONS:
        raise ValueError(f"a fleet needs a cluster with at least {FEWEST_KUSTOMIZATIONS} Kustomizations")
    count, random = kustomizations - _NOT_APPS, Random(seed)
    # No cluster runs every app.
    apps = [_app(number, random) for number in range(count + count // 5)]
    texts = dict(_shared())
    for app in apps:
        texts.update(_base(app, random))
    files = {}
    for number in range(clusters):
        random = Random(f"{seed}/{number}")
        name = f"{_STAGES[number % len(_STAGES)]}-{_REGIONS[number % len(_REGIONS)]}-{number + 1:02}"
        chosen = [apps[index] for index in sorted(random.sample(range(len(apps)), count))]
        texts.update(_cluster(name, chosen, random, is_outdated=number % 3 == 1))
        files[f"clusters/{name}/flux-system/gotk-components.yaml"] = controllers
    return files | {path: text.encode() for path, text in texts.items()}


def overlay_change(files: Mapping[str, bytes], seed: int) -> Files:
    """One cluster's Deployment gets more memory. Each seed gives other bytes."""
    patches = sorted(path for path in files if re.fullmatch(r"apps/overlays/.*/deployment\.yaml", path))
    path = Random(seed).choice(patches)
    return {path: re.sub(rb"(limits:\s+memory: )\d+", rb"\g<1>%d" % (4096 + seed), files[path])}


def base_change(files: Mapping[str, bytes], seed: int) -> Files:
    """A Deployment changes in every cluster that runs it. Each seed gives other bytes."""
    used = {name for data in files.values() for name in re.findall(rb"\.\./base/([\w-]+)", data)}
    bases = sorted(files.keys() & {f"apps/base/{name.decode()}/deployment.yaml" for name in used})
    path = Random(seed).choice(bases)
    return {path: re.sub(rb"(terminationGracePeriodSeconds: )\d+", rb"\g<1>%d" % (100 + seed), files[path])}


def _app(number: int, random: Random) -> _App:
    team = random.choice(_TEAMS)
    return _App(f"{team}-{random.choice(_ROLES)}-{number + 1}", team, is_chart=number % 5 == 2)


def _kustomization(*resources: str, more: str = "") -> str:
    return templates.KUSTOMIZATION + "".join(f"  - {each}\n" for each in resources) + more


def _shared() -> Iterator[tuple[str, str]]:
    yield "infrastructure/base/namespaces.yaml", "".join(templates.NAMESPACE.format(team=each) for each in _TEAMS)
    yield "infrastructure/base/charts.yaml", templates.HELM_REPOSITORY
    yield "infrastructure/base/kustomization.yaml", _kustomization("namespaces.yaml", "charts.yaml")
    for team in _TEAMS:  # with no kustomization file, so Flux scans the directory
        yield f"policies/{team}.yaml", templates.POLICIES.format(team=team)
    for name, text in templates.COMPONENTS.items():
        yield f"components/{name}/kustomization.yaml", text


def _base(app: _App, random: Random) -> Iterator[tuple[str, str]]:
    values = {"app": app.name, "team": app.team, "port": random.randrange(8000, 9000), "version": _version(random)}
    if app.is_chart:
        manifests, more = {"release.yaml": templates.HELM_RELEASE}, ""
    else:
        manifests = {"deployment.yaml": templates.DEPLOYMENT, "service.yaml": templates.SERVICE}
        manifests |= {name: text for name, text in templates.EXTRAS.items() if random.random() < 0.45}
        more = templates.BASE_GENERATOR.format(**values)
        yield f"apps/base/{app.name}/app.properties", templates.PROPERTIES.format(**values)
    for name, text in manifests.items():
        yield f"apps/base/{app.name}/{name}", text.format(**values)
    yield f"apps/base/{app.name}/kustomization.yaml", _kustomization(*manifests, more=f"namespace: {app.team}\n{more}")


def _cluster(name: str, apps: list[_App], random: Random, *, is_outdated: bool) -> Iterator[tuple[str, str]]:
    home = f"clusters/{name}"
    yield f"{home}/flux-system/gotk-sync.yaml", templates.SYNC.format(cluster=name)
    bootstrap = _kustomization("gotk-components.yaml", "gotk-sync.yaml", more=templates.CONCURRENCY)
    yield f"{home}/flux-system/kustomization.yaml", bootstrap
    yield f"{home}/settings.yaml", templates.SETTINGS.format(cluster=name, zone=random.randrange(100))
    yield f"{home}/policies.yaml", _flux_kustomization("policies", "policies", ["infrastructure"])
    yield f"{home}/infrastructure.yaml", _flux_kustomization("infrastructure", f"infrastructure/{name}", [])
    labels = templates.OUTDATED_LABELS if is_outdated else templates.LABELS
    yield f"infrastructure/{name}/kustomization.yaml", _kustomization("../base", more=labels.format(cluster=name))
    for position, app in enumerate(apps):
        path = f"apps/base/{app.name}"
        if position % 7 != 6:
            path = f"apps/overlays/{name}/{app.name}"
            yield from ((f"{path}/{file}", text) for file, text in _overlay(app, name, random))
        needs = ["infrastructure", *([random.choice(apps[:position]).name] if position % 3 == 2 else [])]
        more = templates.SUBSTITUTION + (templates.SECRET_VARIABLES if position % 12 == 3 else "")
        yield f"{home}/apps/{app.name}.yaml", _flux_kustomization(app.name, path, needs) + more


def _flux_kustomization(name: str, path: str, needs: list[str]) -> str:
    depends_on = "".join(f"    - name: {each}\n" for each in needs)
    return templates.FLUX_KUSTOMIZATION.format(name=name, path=path) + (depends_on and f"  dependsOn:\n{depends_on}")


def _overlay(app: _App, cluster: str, random: Random) -> Iterator[tuple[str, str]]:
    values = {
        "app": app.name,
        "team": app.team,
        "cluster": cluster,
        "version": _version(random),
        "replicas": random.randint(1, 6),
        "cpu": 50 * random.randint(1, 20),
        "memory": 128 * random.randint(2, 16),
    }
    if app.is_chart:
        yield "release.yaml", templates.RELEASE_PATCH.format(**values)
        more = "patches:\n  - path: release.yaml\n"
    else:
        yield "deployment.yaml", templates.DEPLOYMENT_PATCH.format(**values)
        components = random.sample(sorted(templates.COMPONENTS), random.randint(1, 2))
        more = "components:\n" + "".join(f"  - ../../../../components/{each}\n" for each in components)
        more += templates.OVERLAY + (templates.JSON_PATCH if random.random() < 0.4 else "")
    yield "kustomization.yaml", _kustomization(f"../../../base/{app.name}", more=more.format(**values))


def _version(random: Random) -> str:
    return f"{random.randint(1, 4)}.{random.randrange(30)}.{random.randrange(10)}"
