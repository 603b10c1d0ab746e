"""Custom resources with no CRD in view: the shipped schemas of add-ons, and the public catalog."""

import json
import time

import pytest

from bot.core.errors import PrefluxError
from bot.core.kube.schemas.catalog import Catalog
from bot.core.remote.access import read_access
from bot.core.remote.catalog import DEFAULT_CATALOG
from tests.hosts import LOGIN, hosts  # noqa: F401
from tests.repos import check, cluster, fixed, manifest, places

TEXT = {"type": "string"}
REFERENCE = {"type": "object", "required": ["name"], "properties": {"name": TEXT, "kind": TEXT}}
SPEC = {
    "type": "object",
    "additionalProperties": False,
    "x-kubernetes-validations": [{"rule": "!has(self.size) || self.size < 10"}],
    "properties": {
        "secretName": TEXT,
        "dnsNames": {"type": "array", "items": TEXT},
        "issuerRef": REFERENCE,
        "size": {"type": "integer"},
        "isCA": {"type": "boolean"},
        "hpa": TEXT,
        "Usages": TEXT,
        "preferIPv4": {"type": "boolean"},
        "rotation": {"type": "string", "enum": ["Never", "Always", "Modern2023"]},
    },
}
FILE, SCHEMA = "cert-manager.io/certificate_v1.json", json.dumps({"properties": {"spec": SPEC}})
ERROR, WARNING, UNCHECKED = "error", "warning", "unchecked"


def repository(body, kind="Certificate", api_version="cert-manager.io/v1", **files):
    return {**cluster(), "apps/a.yaml": manifest(kind, "a", "default", f"{body}\n", api_version), **files}


def reasons(report):
    return [str(each.reason) for each in report.unchecked]


def levels(report):
    return [each.severity for each in report.findings] + [UNCHECKED for _ in report.unchecked]


@pytest.fixture
def directory(tmp_path):
    (tmp_path / "catalog" / FILE).parent.mkdir(parents=True)
    (tmp_path / "catalog" / FILE).write_text(SCHEMA)
    return tmp_path / "catalog"


def offline_with(directory):
    return read_access({"PREFLUX_OFFLINE": "1", "PREFLUX_CATALOG": str(directory)})


def served_by(web, **more):
    return read_access({"PREFLUX_ALLOWED_HOSTS": "localhost:1", "PREFLUX_CATALOG": web.url, **more})


def paths(web):
    return sorted(path for path, _ in web.requests)


@pytest.mark.parametrize(
    ("body", "level"),
    [
        ("spec: {secretName: a, dnsNames: [a], issuerRef: {name: a}}", None),
        ("spec: {secretNme: a}", ERROR),
        ("spec: {secretname: a}", ERROR),
        ("spec: {secret_name: a}", ERROR),
        ("spec: {szie: 1}", ERROR),
        ("spec: {issuerRef: {nme: a}}", ERROR),
        ("spec: {rotation: Alwys}", ERROR),
        ("spec: {dnsNames: a}", ERROR),
        ("spec: {issuerRef: [{name: a}]}", ERROR),
        ("spec: {isCA: 'true'}", ERROR),
        ("spec: {issuerRef: {kind: Issuer}, name: a}", ERROR),
        ("spec: {size: 1}\nsecretName: a", ERROR),
        # Real releases have done each of these.
        ("spec: {issuerRefs: [{name: a}]}", WARNING),
        ("spec: {vpa: a}", WARNING),
        ("spec: {usages: a}", WARNING),
        ("spec: {isCa: true}", WARNING),
        ("spec: {preferIPv6: true}", WARNING),
        ("spec: {rotation: always}", WARNING),
        ("spec: {rotation: Modern2026}", WARNING),
        ("spec: {size: 1h}", WARNING),
        ("spec: {secretName: 1}", WARNING),
        ("spec: {issuerRef: {name: a, size: 1}}", WARNING),
        ("spec: {issuerRef: {name: a, size: 1}, size: 1}", WARNING),
        ("spec: {issuerRef: {kind: Issuer}}", WARNING),
        ("spec: {size: 11}", WARNING),
        ("spec: {signatureAlgorithm: a}", UNCHECKED),
        ("spec: {signatureAlgorithm: a, size: 11}", UNCHECKED),
        ("spec: {rotation: Weekly}", UNCHECKED),
    ],
)
def test_only_a_clear_slip_is_an_error(directory, body, level):
    assert levels(check(repository(body), access=offline_with(directory))) == ([level] if level else [])


def test_a_field_that_the_catalog_lacks_is_named_and_hides_no_slip(directory):
    report = check(repository("spec:\n  renewal: {a: b}\n  secretNme: a"), access=offline_with(directory))
    assert places(report.findings) == ["error unknown-field apps/a.yaml:8"]
    assert reasons(report) == [
        "`spec.renewal` of `Certificate` does not fit its schema, which may be for another version of its operator"
    ]


def test_the_settings_turn_it_off_and_the_cache_follows_them_and_the_catalog(directory, tmp_path):
    files, options = repository("spec: {secretNme: a}"), {"access": offline_with(directory), "cache": tmp_path / "c"}
    assert levels(check(files, **options)) == [ERROR]
    assert levels(check(files | {".preflux.yaml": "catalog: false\n"}, **options)) == [UNCHECKED]
    (directory / FILE).write_text(SCHEMA.replace("secretName", "secretNme"))
    assert levels(check(files, **options)) == []


@pytest.mark.parametrize("text", ["<html>", "[]", '{"properties": {"spec": {"properties": 1, "enum": {}}}}'])
def test_a_damaged_schema_proves_nothing(directory, text):
    (directory / FILE).write_text(text)
    assert not check(repository("spec: {secretNme: a}"), access=offline_with(directory)).findings


PRIVATE = {
    "apps/b.yaml": manifest("Payroll", "b", "default", api_version="corp.example.com/v1"),
    "apps/c.yaml": manifest("Merger", "c", "default", api_version="cert-manager.io/v1"),
    "apps/d.yaml": manifest("Plan", "d", "default", api_version="not-cert-manager.io/v1"),
}


def test_only_what_the_index_lists_is_asked_for_and_only_once(hosts, tmp_path):  # noqa: F811
    web = hosts.web()
    web.add_file(FILE, SCHEMA)
    web.add_file("index.yaml", f"cert-manager.io:\n  - filename: {FILE}\n    kind: Certificate\n")
    for slip in ("secretNme", "secretNam"):
        report = check(repository(f"spec: {{{slip}: a}}", **PRIVATE), access=served_by(web), cache=tmp_path)
        assert [each.severity for each in report.findings] == [ERROR]
    assert paths(web) == [f"/{FILE}", "/index.yaml"]


def test_with_no_index_only_well_known_groups_are_named_and_a_miss_is_kept(hosts, tmp_path):  # noqa: F811
    web = hosts.web()
    web.add_file(FILE, SCHEMA)
    for size in (1, 2):
        check(repository(f"spec: {{size: {size}}}", **PRIVATE), access=served_by(web), cache=tmp_path)
    assert paths(web) == [f"/{FILE}", "/cert-manager.io/merger_v1.json", "/index.yaml"]


def test_a_copy_is_renewed_after_a_day_and_serves_while_the_host_is_down(hosts, tmp_path, monkeypatch):  # noqa: F811
    web, files, now = hosts.web(), repository("spec: {secretNme: a}"), time.time()

    def after(days):
        monkeypatch.setattr(time, "time", lambda: now + days * 90_000)
        return levels(check(files, access=served_by(web), cache=tmp_path))

    assert after(0) == [UNCHECKED]
    web.add_file(FILE, SCHEMA)
    assert (after(0.5), after(1)) == ([UNCHECKED], [ERROR])
    web.intercept = lambda handler: handler.answer(503)
    assert after(2) == [ERROR]


def test_a_catalog_that_is_down_is_not_checked_and_is_asked_again(hosts, tmp_path):  # noqa: F811
    web, files = hosts.web(), repository("spec: {secretNme: a}")
    web.add_file(FILE, SCHEMA)
    web.intercept = lambda handler: handler.answer(503)
    report = check(files, access=served_by(web), cache=tmp_path)
    assert not report.findings
    assert reasons(report)[0] == f"the catalog of schemas was not read: `{web.host}` answered with HTTP 503"
    web.intercept = lambda handler: None
    assert levels(check(files, access=served_by(web), cache=tmp_path)) == [ERROR]


def test_a_private_catalog_takes_a_login(hosts):  # noqa: F811
    web = hosts.web(private=True)
    web.add_file(FILE, SCHEMA)
    access = served_by(web, PREFLUX_CREDENTIALS=web.url.replace("://", f"://{LOGIN.user}:{LOGIN.password}@"))
    assert levels(check(repository("spec: {secretNme: a}"), access=access)) == [ERROR]


def test_the_default_is_asked_through_a_mirror_and_never_without_its_index(hosts):  # noqa: F811
    web, files = hosts.web(), repository("spec: {secretNme: a}", **PRIVATE)
    web.add_file(f"{DEFAULT_CATALOG.path[1:]}/{FILE}", SCHEMA)
    access = read_access({"PREFLUX_ALLOWED_HOSTS": web.host, "PREFLUX_MIRRORS": f"{DEFAULT_CATALOG.host}={web.url}"})
    assert "has no index" in reasons(check(files, access=access))[0]
    assert paths(web) == [f"{DEFAULT_CATALOG.path}/index.yaml"]
    web.add_file(f"{DEFAULT_CATALOG.path[1:]}/index.yaml", f"a:\n  - filename: {FILE}\n")
    assert places(check(files, access=access).findings) == ["error unknown-field apps/a.yaml:6"]


def test_a_list_of_hosts_that_lacks_the_default_does_without_it():
    report = check(repository("spec: {}"), access=read_access({"PREFLUX_ALLOWED_HOSTS": "localhost:1"}))
    assert reasons(report) == ["no schema for `Certificate` of `cert-manager.io/v1` (1 object)"]


def test_the_operators_setting():
    assert read_access({}).catalog == DEFAULT_CATALOG
    assert read_access({}).allows(DEFAULT_CATALOG)
    assert read_access({"PREFLUX_CATALOG": "off"}).catalog is None
    assert read_access({"PREFLUX_CATALOG": "https://a.example", "PREFLUX_OFFLINE": "1"}).catalog is None
    for bad in ("no/such/directory", "ftp://a.example", "https://me:word@a.example", "https://a.example/{{.Group}}"):
        with pytest.raises(PrefluxError, match="PREFLUX_CATALOG"):
            read_access({"PREFLUX_CATALOG": bad})


ROUTE, INPUTS = ("HTTPRoute", "gateway.networking.k8s.io/v1"), ("ResourceSetInputProvider", "fluxcd.controlplane.io/v1")
GATEWAY, RESOURCES = ("Gateway", ROUTE[1]), ("ResourceSet", INPUTS[1])
LISTENER = "gatewayClassName: a, listeners: [{{name: a, port: 443, {}}}]".format


def shipped_levels(files):
    return [each.severity for each in check(files).findings if each.rule in ("unknown-field", "invalid-field")]


@pytest.mark.parametrize(
    ("kind", "spec", "level"),
    [
        (ROUTE, "hostnames: ['*.example.com'], rules: [{retry: {attempts: 2}, timeouts: {request: 5s}}]", None),
        (ROUTE, "hostname: example.com", ERROR),
        (ROUTE, "hostnames: example.com", ERROR),
        (ROUTE, "backendRefs: [{name: a, port: 80}]", ERROR),
        (ROUTE, "rules: [{backendRefs: [{name: a, port: http}]}]", ERROR),
        (ROUTE, "rules: [{matches: [{path: {type: Prefix}}]}]", ERROR),
        (ROUTE, "rules: [{matches: [{method: get}]}]", ERROR),
        (ROUTE, "rules: [{matches: [{method: QUERY}]}]", WARNING),
        (ROUTE, "rules: [{compression: {}}]", WARNING),
        (ROUTE, "hostnames: [Example_com]", WARNING),
        (ROUTE, "hostnames: ['a.${DOMAIN}']", None),
        (INPUTS, "type: Static, defaultValues: {a: [1]}", None),
        (ROUTE, "rules: [{backendRefs: [{name: a}]}]", WARNING),
        (ROUTE, "rules: [{backendRefs: [{name: a, port: 80}, {name: b, kind: Backend, group: a.io}]}]", None),
        (ROUTE, "rules: [{matches: [{path: {value: api}}]}]", WARNING),
        (ROUTE, "rules: [{matches: [{path: {value: /a}}, {path: {type: RegularExpression, value: ^a}}]}]", None),
        (ROUTE, "rules: [{filters: [{type: URLRewrite, requestRedirect: {}}]}]", WARNING),
        (ROUTE, "rules: [{filters: [{type: RequestRedirect, requestRedirect: {}}]}]", None),
        (GATEWAY, LISTENER("protocol: HTTP, tls: {certificateRefs: [{name: a}]}"), WARNING),
        (GATEWAY, LISTENER("protocol: HTTPS, tls: {mode: Terminate}"), WARNING),
        (GATEWAY, LISTENER("protocol: TLS, tls: {mode: Passthrough}"), None),
        (RESOURCES, "resources: [], timeout: 5m", WARNING),
        (RESOURCES, "resources: [], includeEmptyProviders: true", ERROR),
        (INPUTS, "type: GitHubTag", WARNING),
        (INPUTS, "type: OCIArtifactTag, url: 'https://example.com/a'", WARNING),
        (INPUTS, "type: OCIArtifactTag, url: 'oci://example.com/a'", None),
        (INPUTS, "type: GithubTag", ERROR),
        (INPUTS, "type: Static, schedule: [{cron: '* * * * *', window: 1d}]", ERROR),
        (INPUTS, "type: OCRArtifactTag, url: 'oci://example.com/a'", WARNING),
        (INPUTS, "type: Static, secretRefs: [{name: a}]", WARNING),
    ],
)
def test_the_shipped_schemas_of_add_ons(kind, spec, level):
    assert shipped_levels(repository(f"spec: {{{spec}}}", *kind)) == ([level] if level else [])


@pytest.mark.parametrize(("kind", "meant"), [("HttpRoute", "HTTPRoute"), ("Gateways", "Gateway"), ("SCTPRoute", None)])
def test_a_misspelt_kind_of_an_add_on(kind, meant):
    files = repository("spec: {}", kind, ROUTE[1])
    assert [each.rule for each in check(files).findings] == (["unserved-api"] if meant else [])
    assert meant is None or meant in str(check(files).findings[0].help)


@pytest.mark.parametrize(
    ("kind", "api_version", "expected"),
    [
        (*ROUTE, ["error missing-namespace apps/a.yaml:4"]),
        ("Certificate", "cert-manager.io/v1", ["error missing-namespace apps/a.yaml:4"]),
        ("Servicemonitor", "monitoring.coreos.com/v1", ["error unserved-api apps/a.yaml:2"]),
        ("ClusterIssuer", "cert-manager.io/v1", []),
        ("Certificate", "example.com/v1", []),
        ("CiliumNode", "cilium.io/v2", []),
    ],
)
def test_the_common_kinds_of_well_known_operators_are_known_with_no_catalog(kind, api_version, expected):
    files = cluster() | {"apps/a.yaml": manifest(kind, "a", None, "spec: {}\n", api_version)}
    assert places(check(files).findings) == expected


@pytest.mark.parametrize(("name", "expected"), [("flux", []), ("main", [WARNING])])
def test_the_name_of_a_flux_instance(name, expected):
    body = "spec: {distribution: {version: 2.x, registry: ghcr.io/fluxcd}}\n"
    files = cluster() | {"apps/a.yaml": manifest("FluxInstance", name, "flux-system", body, INPUTS[1])}
    assert shipped_levels(files) == expected


def test_a_slip_has_its_fix():
    files = repository("spec: {type: Static, defaultValue: {a: b}}", *INPUTS)
    assert fixed(files) == {"apps/a.yaml": files["apps/a.yaml"].replace("defaultValue", "defaultValues")}


@pytest.mark.parametrize(("kind", "api_version"), [ROUTE, INPUTS])
def test_a_crd_in_view_wins(kind, api_version):
    schema = {"type": "object", "properties": {"spec": {"type": "object", "properties": {"next": TEXT}}}}
    version = {"name": "v1", "served": True, "schema": {"openAPIV3Schema": schema}}
    crd = {"spec": {"group": api_version.partition("/")[0], "names": {"kind": kind}, "versions": [version]}}
    for catalog in (Catalog.stock().with_definitions([crd]), Catalog.stock().with_chart_definitions([crd], [], ())):
        assert list(catalog.schema(api_version, kind).shape.fields["spec"].fields) == ["next"]
