import pytest

from bot.core.kube.schemas.catalog import Catalog
from bot.core.kube.schemas.serving import Apis
from tests.schemas.objects import UNKNOWN, crd, stating

OWN = [crd({}, "backup.example.com", "BackupPlan"), crd({}, "backup.example.com", "VMAgent")]
SOURCE, IMAGE = "source.toolkit.fluxcd.io", "image.toolkit.fluxcd.io"


def verdict(api, flux=None, kubernetes=None, crds=OWN):
    """What was meant, with a question mark if the fault is not certain."""
    found = Apis(Catalog.stock().with_definitions(crds), stating(flux, kubernetes)).unserved(*api.split())
    return found and "".join(each.value for each in found.remedies[:1]) + ("" if found.certain else "?")


@pytest.mark.parametrize(
    ("api", "meant"),
    [
        ("apps/v2 Deployment", "apps/v1"),
        ("v1 Deployment", "apps/v1"),
        ("app/v1 Deployment", "apps/v1"),
        ("core/v1 Service", "v1"),
        ("apps/v1 Deploymnet", "Deployment"),
        ("v1 Certificate", ""),
        ("networking.k8.io/v1 Ingress", "networking.k8s.io/v1"),
        ("rbac.k8s.io/v1 Role", "rbac.authorization.k8s.io/v1?"),
        ("helm.toolkit.fluxcd.io/v2 HelmRepository", f"{SOURCE}/v1"),
        ("sources.toolkit.fluxcd.io/v1 Bucket", f"{SOURCE}/v1"),
        ("notification.toolkit.fluxcd.io/v1beta4 Alert", "notification.toolkit.fluxcd.io/v1beta3"),
        (f"{SOURCE}/v1 HelmRepo", "HelmRepository"),
        (f"{SOURCE}/v1 HelmRepositories", "HelmRepository"),
        (f"{SOURCE}/v2 Bucket", f"{SOURCE}/v1"),
        (f"{SOURCE}/v2beta1 Bucket", f"{SOURCE}/v1"),
        ("backup.example.com/v2 BackupPlan", "backup.example.com/v1"),
        ("backup.example.com/v1 BackupPlans", "BackupPlan"),
        ("backup.exmaple.com/v1 BackupPlan", "backup.example.com/v1"),
    ],
)
def test_slips(api, meant):
    assert verdict(api) == meant


@pytest.mark.parametrize(
    "api",
    [
        "serving.knative.dev/v1 Service",
        "scheduling.x-k8s.io/v1alpha1 PodGroup",
        "autoscaling.k8s.io/v1 VerticalPodAutoscaler",
        "gateway.networking.k8s.io/v1 Gateway",
        "crd.projectcalico.org/v1 NetworkPolicy",
        "fluxcd.controlplane.io/v1 ResourceSet",
        "backup.example.com/v1 ClusterBackupPlan",
        "backup.example.com/v1 VLAgent",
        "backups.example.com/v1 BackupPlan",
    ],
)
def test_what_a_chart_may_define_is_left_alone(api):
    assert verdict(api) is None


@pytest.mark.parametrize(
    ("api", "flux", "kubernetes", "meant"),
    [
        (f"{SOURCE}/v1beta2 Bucket", None, None, "?"),
        (f"{SOURCE}/v1beta2 Bucket", (2, 8), None, f"{SOURCE}/v1"),
        ("autoscaling/v2beta2 HorizontalPodAutoscaler", None, (1, 30), "autoscaling/v2"),
        ("policy/v1beta1 PodSecurityPolicy", None, (1, 30), ""),
        ("notification.toolkit.fluxcd.io/v1 Alert", (2, 9), None, "notification.toolkit.fluxcd.io/v1beta3"),
        ("notification.toolkit.fluxcd.io/v1 Alert", (2, 10), None, None),
        ("source.extensions.fluxcd.io/v1 ArtifactGenerator", None, None, "?"),
        ("source.extensions.fluxcd.io/v1 ArtifactGenerator", (2, 10), None, "source.extensions.fluxcd.io/v1beta1"),
        ("helm.toolkit.fluxcd.io/v3alpha1 HelmRelease", None, None, "?"),
        (f"{SOURCE}/v2beta1 Bucket", (2, 99), None, "?"),
        (f"{SOURCE}/v1beta7 Bucket", (2, 99), None, f"{SOURCE}/v1"),
        (f"{SOURCE}/v1 Hologram", None, None, "?"),
        ("scheduling.k8s.io/v1 Workload", None, None, "?"),
        (f"{SOURCE}/v1beta2 Bucket", (2, 7), None, None),
        (f"{SOURCE}/v1 OCIRepository", (2, 5), None, f"{SOURCE}/v1beta2"),
        (f"{SOURCE}/v1 GitRepository", (0, 41), None, None),
        (f"{SOURCE}/v1 Hologram", (2, 9), None, ""),
        (f"{SOURCE}/v1 Hologram", (2, 99), None, "?"),
        (f"{IMAGE}/v1beta2 ImagePolicy", None, None, "?"),
        (f"{IMAGE}/v1beta2 ImagePolicy", (2, 8), None, None),
        (f"{IMAGE}/v1beta2 ImagePolicy", (2, 9), None, f"{IMAGE}/v1"),
        ("batch/v1beta1 CronJob", None, (1, 25), "batch/v1"),
        ("batch/v1beta1 CronJob", None, None, "?"),
        ("batch/v1beta1 CronJob", None, (1, 24), None),
        ("networking.k8s.io/v1 ServiceCIDR", None, (1, 32), "networking.k8s.io/v1beta1"),
        ("networking.k8s.io/v1beta1 ServiceCIDR", None, None, "?"),
        ("apps/v2 Deployment", None, (1, 40), "?"),
    ],
)
def test_releases(api, flux, kubernetes, meant):
    assert verdict(api, flux, kubernetes) == meant


def test_a_crd_in_the_repository_outranks_the_assumed_flux():
    old = crd({}, SOURCE, "Bucket", versions=[{"name": "v1beta1", "served": True}, {"name": "v1", "served": False}])
    assert verdict(f"{SOURCE}/v1beta1 Bucket", crds=[old]) is None
    assert verdict(f"{SOURCE}/v1 Bucket", crds=[old]) == f"{SOURCE}/v1beta1"


def test_versions_that_cannot_be_told_prove_nothing():
    hidden = crd({}, versions=[{"name": "v2", "served": UNKNOWN}])
    assert verdict("example.com/v2 Widget", crds=[hidden]) is None
    assert verdict("example.com/v3 Widget", crds=[crd({}), crd({}, versions=[{"name": "v2", "served": True}])]) is None


def test_a_crd_that_flux_does_not_update_may_differ_from_the_live_one():
    kept = crd({}) | {"metadata": {"annotations": {"kustomize.toolkit.fluxcd.io/ssa": "IfNotPresent"}}}
    assert verdict("example.com/v2 Widget", crds=[kept]) is None


def test_a_switch_that_a_variable_hides_may_keep_the_live_crd():
    hidden = crd({}) | {"metadata": {"annotations": {"kustomize.toolkit.fluxcd.io/ssa": UNKNOWN}}}
    assert verdict("example.com/v2 Widget", crds=[crd({})]) is not None
    assert verdict("example.com/v2 Widget", crds=[hidden]) is None
