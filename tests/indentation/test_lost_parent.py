"""A parent key whose line was lost is put back, and its children stay where they are."""

import pytest

from bot.core.commands.fix import fixed_files
from tests.repos import check, cluster, deployment, fixed, manifest, tree

FILE, LISTING = "apps/it.yaml", "apps/kustomization.yaml"
DEPLOYMENT = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: default
  annotations:
    example.com/note: |
      some text

spec:
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web
    spec:
      containers:
        - name: main
          image: example.com/main:1
          resources:
            limits:
              cpu: 500m
              memory: 128Mi
            requests:
              cpu: 100m
              memory: 64Mi
          env:
            # The first.
            - name: A
              value: a
          volumeMounts:
            - name: cache
              mountPath: /cache
      volumes:
        - name: cache
          emptyDir: {}
"""
FLUSH = """\
apiVersion: v1
kind: Service
metadata:
  labels:
    app: web
  name: web
  namespace: default
spec:
  type: ClusterIP
  ports:
  - port: 80
"""
SETTINGS = manifest("ConfigMap", "c", body="  labels:\n    app: web\ndata:\n  greeting: hello there\n  level: low\n")
SECRET = manifest("Secret", "s", body="stringData:\n  token: not base64\n")
CUSTOM = manifest("Widget", "w", body="spec:\n  size: 1\n", api_version="example.com/v1")
SOURCE = manifest(
    "OCIRepository",
    "h",
    body="spec: {interval: 1h, url: oci://example.com/h}\n",
    api_version="source.toolkit.fluxcd.io/v1",
)
RELEASE = manifest(
    "HelmRelease",
    "h",
    api_version="helm.toolkit.fluxcd.io/v2",
    body="""\
spec:
  interval: 1h
  chartRef:
    kind: OCIRepository
    name: h
  values:
    replicas: 1
    image:
      tag: v1
      pullPolicy: Always
""",
)


def parents(text):
    return [line for line in text.splitlines(keepends=True) if line.endswith(":\n")]


def without(text, line):
    return text.replace("\n" + line, "\n", 1)


def repository(text):
    return cluster(flux="2.8.0") | {FILE: text, "clusters/prod/source.yaml": SOURCE}


@pytest.mark.parametrize(
    ("text", "line"),
    [
        *((text, line) for text in (DEPLOYMENT, FLUSH, SETTINGS, SECRET) for line in parents(text)),
        (CUSTOM, "metadata:\n"),
        (RELEASE, "spec:\n"),
        (RELEASE, "  values:\n"),
    ],
    ids=lambda each: each.split("\n")[1 if "kind" in each else 0],
)
def test_it_is_put_back(text, line):
    files = repository(without(text, line))
    (finding,) = check(files).findings
    assert f"the key `{line.strip(' :' + chr(10))}` is missing" in str(finding.message)
    assert 0 <= finding.line - 1 - text.splitlines(keepends=True).index(line) <= 1
    assert (fixed(files), fixed(files, unsafe=False)) == ({FILE: text}, {})


def test_line_endings_stay():
    files = repository(without(DEPLOYMENT, "spec:\n").replace("\n", "\r\n").encode())
    assert fixed(files) == {FILE: DEPLOYMENT.replace("\n", "\r\n")}


@pytest.mark.parametrize("above", ["commonAnnotations:\n  a: b\n", "", "\n"])
@pytest.mark.parametrize("entry", ["  - it.yaml\n", "- it.yaml\n"])
def test_in_a_kustomization(above, entry):
    text = f"apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n{above}resources:\n{entry}"
    assert fixed(repository(SETTINGS) | {LISTING: without(text, "resources:\n")}) == {LISTING: text}


def test_the_base_names_a_key_that_no_schema_does():
    head = repository(without(RELEASE, "    image:\n"))
    assert fixed_files(tree(head), tree(repository(RELEASE))) == {FILE: RELEASE.encode()}
    assert fixed(head, unsafe=False) == {}


def test_of_two_keys_that_fit_alike_only_the_base_can_choose():
    text = DEPLOYMENT.replace("            limits:\n              cpu: 500m\n              memory: 128Mi\n", "")
    head = repository(without(text, "            requests:\n"))
    (finding,) = check(head).findings
    assert ("`limits` or `requests`" in str(finding.message), finding.fix) == (True, None)
    assert fixed_files(tree(head), tree(repository(text))) == {FILE: text.encode()}


@pytest.mark.parametrize(
    ("text", "line", "slipped"),
    [
        (DEPLOYMENT, "  namespace: default\n", "    namespace: default\n"),
        (DEPLOYMENT, "              memory: 64Mi\n", "            memory: 64Mi\n"),
        (RELEASE + "  timeout: 1m\n", "  interval: 1h\n", "    interval: 1h\n"),
    ],
)
def test_a_line_that_slipped_gets_no_new_parent(text, line, slipped):
    assert fixed(repository(text.replace(line, slipped))) == {FILE: text}


def test_a_warning_that_the_base_had_may_come_back():
    base = cluster(flux="2.8.0") | {FILE: RELEASE}
    head = base | {FILE: without(RELEASE, "spec:\n")}
    assert [each.rule for each in check(base).findings] == ["missing-reference"]
    assert (fixed_files(tree(head), tree(base)), fixed(head)) == ({FILE: RELEASE.encode()}, {})


def test_a_key_above_a_list_is_put_back_at_the_usual_step():
    whole = deployment()
    assert fixed(cluster() | {FILE: whole.replace("      containers:\n", "")}) == {FILE: whole}
