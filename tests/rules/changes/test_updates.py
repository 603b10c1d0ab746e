import pytest

from benchmarks.conformance.updates.truth import DEFINITIONS
from tests.repos import check, cluster, deployment, manifest
from tests.rules.changes.pieces import FORCED, claim, said, words

FILE = "apps/it.yaml"
WEB = deployment()
RELABELLED = WEB.replace("app: web", "app: site")


def verdict(old, new, spec="", more=None):
    found = said(cluster(spec=spec) | {FILE: old} | (more or {}), {FILE: new})
    return [each.replace(f" {FILE}", "") for each in found]


def job(container="", spec="", metadata=""):
    pod = f"{{restartPolicy: Never, containers: [{{name: a, image: 'a:1', {container}}}]}}"
    return manifest(
        "Job", "j", body=f"{metadata}spec:\n  template: {{spec: {pod}}}\n  {spec}\n", api_version="batch/v1"
    )


def service(spec=""):
    return manifest("Service", "s", body=f"spec:\n  ports: [{{port: 80}}]\n  {spec}\n")


def secret(body):
    return manifest("Secret", "s", body=f"immutable: true\n{body}\n")


def archive(spec):
    return manifest("Archive", "a", body=f"spec: {{{spec}}}\n", api_version="backup.example.com/v1")


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        (WEB, RELABELLED, 8),
        (job(), job().replace("a:1", "a:2"), 7),
        (job(), job("imagePullPolicy: Always"), 7),
        (job(), job(spec="completions: 2"), 8),
        (job(), job("securityContext: {privileged: false}"), 7),
        (WEB, WEB + "  strategy: {type: Recreate}\n", 16),
        (claim(spec="storageClassName: slow"), claim(spec="storageClassName: fast"), 9),
        (claim(spec="storageClassName: slow"), claim(), 6),
        (claim(), claim(size="1Gi", spec="volumeMode: Block"), 9),
        (service(), service("clusterIP: None"), 8),
        (secret("data: {a: YQ==}"), secret("stringData: {a: b}"), 7),
    ],
)
def test_refused_edit_is_one_error_at_its_line(old, new, line):
    assert verdict(old, new) == [f"error immutable-field:{line}"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (WEB, WEB.replace("main:1", "main:2")),
        (WEB.replace("matchLabels: {app: web}", "matchLabels: {app: wbe}"), WEB),
        (WEB, WEB.replace("matchLabels: {app: web}", "matchLabels: {app: wbe}")),
        (job(), job("imagePullPolicy: IfNotPresent, args: [], tty: false", "completions: 1")),
        (job("resources: {limits: {cpu: 0.5}}"), job("resources: {limits: {cpu: 500m}}")),
        (job(spec="ttlSecondsAfterFinished: 60"), job("args: [b]", "ttlSecondsAfterFinished: 60")),
        (job(), job("args: [b]", metadata=FORCED.replace("force: enabled", "ssa: IfNotPresent"))),
        (job(metadata=FORCED.replace("force: enabled", "ssa: Ignore")), job("args: [b]")),
        (job(), job("misspelt: true")),
        (job().replace("Never,", "Never, serviceAccountName: a,"), job()),
        (claim(), claim(size="20Gi", spec="volumeMode: Filesystem")),
        (claim(), claim(spec="storageClassName: standard")),
        (service("clusterIP: None"), service()),
        (service(), service("clusterIP: 10.96.0.9")),
        (secret("data: {a: YQ==}"), secret("stringData: {a: a}\ntype: Opaque")),
    ],
)
def test_no_finding_where_the_server_accepts_it_or_another_rule_speaks(old, new):
    assert verdict(old, new) == []


def test_an_unknown_value_proves_nothing():
    variables = "postBuild: {substituteFrom: [{kind: Secret, name: outside}]}"
    assert verdict(claim(spec="storageClassName: slow"), claim(spec="storageClassName: ${CLASS}"), variables) == []


def test_force_turns_the_error_into_a_warning_of_what_is_lost():
    assert verdict(WEB, RELABELLED, "force: true") == ["warning immutable-field:8"]
    base = cluster() | {FILE: claim(metadata=FORCED)}
    assert "the data on its volume" in words(base, {FILE: claim(spec="volumeMode: Block")})
    assert "will delete the claim and its data" in words(base, {FILE: claim(size="1Gi")})


def test_a_base_that_flux_did_not_apply_proves_no_error():
    assert verdict(WEB, RELABELLED, "suspend: true") == ["warning immutable-field:8"]
    assert verdict(WEB, RELABELLED, more={"apps/bad.yaml": claim(size="1GB")}) == ["warning immutable-field:8"]


def test_a_revert_is_excused_by_a_comment():
    base = cluster() | {FILE: RELABELLED}
    assert "does not apply if the old value never reached the cluster" in words(base, {FILE: WEB})
    excused = WEB.replace(
        "matchLabels: {app: web}", "matchLabels: {app: web}  # preflux: ignore[immutable-field] revert"
    )
    assert verdict(RELABELLED, excused) == []


def test_one_line_that_reaches_many_objects_is_one_error():
    listed = "resources: [a.yaml, b.yaml]\n"
    base = cluster() | {"apps/a.yaml": WEB, "apps/b.yaml": deployment("api"), "apps/kustomization.yaml": listed}
    edits = {"apps/kustomization.yaml": listed + "labels:\n  - includeSelectors: true\n    pairs: {team: shop}\n"}
    assert said(base, edits) == ["error immutable-field apps/kustomization.yaml:4"]
    assert "does the same to Deployment `api`" in words(base, edits)


def test_the_fix_of_a_mismatch_leaves_the_selector_alone():
    base = cluster() | {FILE: WEB}
    (finding,) = check(base | {FILE: WEB.replace("matchLabels: {app: web}", "matchLabels: {app: wbe}")}, base).findings
    assert (finding.rule, finding.fix is not None) == ("selector-mismatch", True)


def test_a_field_is_frozen_only_in_the_releases_that_freeze_it():
    old, new = (
        manifest("CSIDriver", "d", None, f"spec: {{podInfoOnMount: {on}}}", "storage.k8s.io/v1")
        for on in ("true", "false")
    )
    assert verdict(old, new) == []
    assert verdict(old, new, more={".preflux.yaml": 'versions: {kubernetes: "1.28"}\n'}) == ["error immutable-field:5"]


def test_no_value_of_a_secret_is_shown():
    assert "hunter" not in words(
        cluster() | {FILE: secret("stringData: {a: hunter2}")}, {FILE: secret("stringData: {a: b}")}
    )


def test_a_claim_that_shrinks_is_a_warning():
    assert verdict(claim(), claim(size="10G")) == ["warning shrunk-claim:8"]
    assert verdict(claim(), claim(size="10240Mi")) == []


@pytest.mark.parametrize(
    ("old", "new", "severity"),
    [
        ("region: a", "region: b", "error"),
        ("region: a", "note: b", "error"),
        ("days: 2", "days: 1", "error"),
        ("", "format: zip", "error"),
        ("shards: 1", "shards: 2", "error"),
        ("copies: [{name: a, target: x}]", "copies: [{name: b}, {name: a, target: z}]", "error"),
        ("", "key: k", "warning"),
        ("", "region: b, format: tar", None),
        ("days: 1", "days: 2", None),
        ("zones: [a, b]", "zones: [b, a]", None),
        ("copies: [{name: a, target: x}]", "copies: [{name: b, target: z}]", None),
    ],
)
def test_transition_rules_of_a_crd(old, new, severity):
    found = verdict(archive(old), archive(new), more={"apps/crd.yaml": DEFINITIONS.read_text()})
    assert found == ([f"{severity} immutable-field:6"] if severity else [])


def test_a_claim_may_write_out_only_the_default_class():
    body = '  annotations: {storageclass.kubernetes.io/is-default-class: "true"}\nprovisioner: example.com/disk\n'
    more = {"apps/class.yaml": manifest("StorageClass", "slow", None, body, "storage.k8s.io/v1")}
    assert verdict(claim(), claim(spec="storageClassName: slow"), more=more) == []
    assert verdict(claim(), claim(spec="storageClassName: fast"), more=more) == ["warning immutable-field:9"]
