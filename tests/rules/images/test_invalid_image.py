"""What can be told of an image with no registry."""

import pytest

from bot.core.kube.image_name import ImageName, parse_image
from tests.charts.releases import gaps, local
from tests.repos import check, cluster, deployment, fixed, found, manifest

DIGEST = "sha256:" + "ab" * 32
PLAIN = "example.com/main:1"
ERROR, WARNING = (f"{level} invalid-image apps/web.yaml:15" for level in ("error", "warning"))


def running(image, **options):
    return cluster() | {"apps/web.yaml": deployment(**options).replace(PLAIN, image)}


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("nginx", ("docker.io", "library/nginx", "", "")),
        ("index.docker.io/nginx:1", ("docker.io", "library/nginx", "1", "")),
        ("team/app:V1_a.b-c", ("docker.io", "team/app", "V1_a.b-c", "")),
        ("localhost/a__b--c", ("localhost", "a__b--c", "", "")),
        ("host:5000", ("docker.io", "library/host", "5000", "")),
        ("Registry/app", ("registry", "app", "", "")),
        ("[::1]:5000/app", ("[::1]:5000", "app", "", "")),
        (f"ghcr.io/a/b:1@{DIGEST}", ("ghcr.io", "a/b", "1", DIGEST)),
    ],
)
def test_valid_names(text, parts):
    assert parse_image(text) == ImageName(*parts)


@pytest.mark.parametrize(
    "text",
    [
        *("ghcr.io/Team/app", "app:", ":1", "ghcr.io/", "/app", "ghcr.io//app", "a___b", "app-", "app:1:2", "app:-1"),
        *("app:1+2", "app:é", "app:1\n", " app", "app@", "app@1.0", f"app:{DIGEST}", f"app@{DIGEST[:-1]}", "ab" * 32),
        *(f"app@{DIGEST}@{DIGEST}", "https://ghcr.io/app", "host:port/app", "app:" + "1" * 129, "a" * 256, "a-" * 9999),
    ],
    ids=lambda text: text[:30],
)
def test_invalid_names(text):
    assert not isinstance(parse_image(text), ImageName)


@pytest.mark.parametrize("image", ["auto", "nginx", "${REGISTRY}/app:1"])
def test_what_is_filled_in_elsewhere_is_no_fault(image):
    spec = "postBuild: {substituteFrom: [{kind: Secret, name: by-hand}]}"
    assert "invalid-image" not in str(found(running(image) | cluster(spec=spec)))


def test_openshift_fills_in_the_image_of_a_trigger():
    files = running('" "')
    annotated = files["apps/web.yaml"].replace("spec:", "  annotations: {image.openshift.io/triggers: '[]'}\nspec:", 1)
    assert (found(files), found(files | {"apps/web.yaml": annotated})) == ([ERROR], [])


def test_an_idle_workload_gets_a_warning():
    files = running("app:1+2")
    assert found(files | {"apps/web.yaml": files["apps/web.yaml"] + "  replicas: 0\n"}) == [WARNING]


@pytest.mark.parametrize(("patch", "expected"), [("image: mirror/app", WARNING), ("(image): '*'", ERROR)])
def test_a_policy_may_rewrite_it(patch, expected):
    mutate = f"{{patchStrategicMerge: {{spec: {{containers: [{{{patch}}}]}}}}}}"
    rules = f"spec:\n  rules: [{{name: a, match: {{resources: {{kinds: [Pod]}}}}, mutate: {mutate}}}]\n"
    policy = manifest("ClusterPolicy", "mirror", None, rules, "kyverno.io/v1")
    assert [it for it in found(running("app:1+2") | {"apps/p.yaml": policy}) if "image" in it] == [expected]


def test_it_stands_at_the_part_that_is_wrong():
    images = "resources: [web.yaml]\nimages:\n  - name: app\n    newName: {}\n    newTag: '{}'\n"
    for name, tag, line in (("ghcr.io/a/b", "1+2", 5), ("ghcr.io/A/b", "12", 4)):
        files = running("app:1") | {"apps/kustomization.yaml": images.format(name, tag)}
        assert found(files) == [f"error invalid-image apps/kustomization.yaml:{line}"]


def test_in_a_chart_it_stands_at_the_value():
    template = deployment().replace(PLAIN, '"{{ .Values.image.repository }}:{{ .Values.image.tag }}"')
    values = "values:\n  image:\n    repository: example.com/app\n    tag: 1.0.0+7\n"
    assert found(local(values, {"templates/web.yaml": template})) == ["error invalid-image apps/web.yaml:16"]


def test_an_unset_variable_is_the_one_cause():
    assert found(running("app:${TAG}-slim") | cluster(spec="postBuild: {substitute: {OTHER: a}}")) == [
        "error unset-variable apps/web.yaml:15"
    ]


def test_a_scheme_is_removed():
    assert fixed(running("https://ghcr.io/a/b:1")) == {"apps/web.yaml": running("ghcr.io/a/b:1")["apps/web.yaml"]}


def test_an_old_fault_stays_old():
    assert found(running("app:1+2", container="args: [a]"), running("app:1+2")) == []
    assert found(running("app:1+3"), running("app:1+2")) == [ERROR]


@pytest.mark.parametrize(
    ("container", "expected"),
    [("{runAsUser: 0}", ["error runs-as-root apps/web.yaml:16"]), ("{runAsUser: 0, runAsNonRoot: false}", [])],
)
def test_user_0_under_the_pods_run_as_non_root(container, expected):
    pod = "securityContext: {runAsNonRoot: true, runAsUser: 1000}"
    assert found(running("app", container=f"securityContext: {container}", pod=pod)) == expected


def test_offline_a_bump_gets_one_line_and_counts_as_checked():
    report = check(running("app:2") | {"apps/b.yaml": deployment("b")}, running("app:1"))
    assert gaps(report) == ["it is not known whether 2 new images exist, since preflux is offline"]
    assert report.coverage.is_whole
    assert gaps(check(running("app:1", container="args: [a]"), running("docker.io/library/app:1"))) == []


def test_a_name_from_a_secret_is_not_shown():
    secret = manifest("Secret", "s", "flux-system", "stringData: {TAG: hush+1}\n")
    spec = "postBuild: {substituteFrom: [{kind: Secret, name: s}]}"
    report = check(running("app:${TAG}") | cluster(spec=spec) | {"clusters/prod/s.yaml": secret})
    assert [each.rule for each in report.errors] == ["invalid-image"]
    assert "hush" not in repr(report)


@pytest.mark.parametrize("odd", ["null", "7", "[a]", "{a: [b]}"])
def test_fields_of_any_type(odd):
    terms = f"{{requiredDuringSchedulingIgnoredDuringExecution: {{nodeSelectorTerms: [{odd}]}}}}"
    pod = f"nodeSelector: {odd}\nvolumes: [{odd}, {{image: {odd}}}]\ninitContainers: [{odd}, {{image: {odd}}}]\n"
    pod += f"securityContext: {{runAsNonRoot: true, runAsUser: {odd}}}\naffinity: {{nodeAffinity: {terms}}}"
    template = deployment(pod=pod, container=f"imagePullPolicy: {odd}").replace(PLAIN, "app:{{ .Values.tag }}")
    head, base = (local(f"values: {{tag: {tag}}}", {"templates/web.yaml": template}) for tag in "ba")
    assert "it is not known whether 1 new image exists, since preflux is offline" in gaps(check(head, base))
