"""What deploy/ installs, and that it fits the image."""

import re
from pathlib import Path

from tests.repos import SYNC, check, rendered

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
FLEET = {path.relative_to(DEPLOY).as_posix(): path.read_bytes() for path in DEPLOY.rglob("*.yaml")} | {
    "clusters/example/flux-system/gotk-sync.yaml": SYNC.replace("CLUSTER", "example")
}


def test_preflux_checks_all_of_it_and_finds_nothing():
    report = check(FLEET)
    assert (report.findings, report.unchecked, report.stats.kustomizations) == ((), (), 2)


def test_the_pod_has_the_user_port_and_writable_directories_of_the_image():
    image = (ROOT / "Dockerfile").read_text()
    pod = rendered(FLEET)["Deployment/preflux"]["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    assert container["image"].startswith("registry.example.com/preflux:")
    assert "USER {runAsUser}:{runAsGroup}\n".format(**pod["securityContext"]) in image
    assert f" PORT={container['ports'][0]['containerPort']} " in image
    volumes = re.findall('"(.*?)"', re.search("^VOLUME .*", image, re.MULTILINE)[0])
    assert [each["mountPath"] for each in container["volumeMounts"]] == volumes
