"""The public hosts that are allowed unless the operator says otherwise.

One that is written in full is also followed wherever it redirects.
"""

_CODE = """
    github.com *.github.com *.githubusercontent.com *.github.io gitlab.com *.gitlab.com *.gitlab.io bitbucket.org
    codeberg.org *.codeberg.page dev.azure.com
"""
_REGISTRIES = """
    ghcr.io docker.io *.docker.io quay.io registry.k8s.io gcr.io *.gcr.io *.pkg.dev public.ecr.aws mcr.microsoft.com
    *.azurecr.io code.forgejo.org docker.gitea.com oci.external-secrets.io registry.istio.io xpkg.upbound.io
    registry-1.docker.io
"""
# Where those send a client for the bytes.
_DELIVERY = """
    *.docker.com docker-images-prod.6aa30f8b08e16409b46e0173d6de2f56.r2.cloudflarestorage.com *.quay.io
    storage.googleapis.com *.storage.googleapis.com *.cloudfront.net *.data.mcr.microsoft.com *.blob.core.windows.net
    cdn.registry.k8s.io cdn.registry.gitlab-static.net *.s3.amazonaws.com
"""
_REGIONS = """
    us-east-1 us-east-2 us-west-1 us-west-2 eu-central-1 eu-south-1 eu-west-1 eu-west-2 eu-west-3 ap-northeast-1
    ap-south-1 ap-southeast-1
"""
_BUCKETS = (
    "prod-registry-k8s-io-{0}.s3.dualstack.{0}.amazonaws.com",
    "docker-images-prod.s3.dualstack.{0}.amazonaws.com",
)
_CHARTS = """
    charts.helm.sh charts.bitnami.com repo.broadcom.com charts.jetstack.io charts.external-secrets.io helm.cilium.io
    helm.releases.hashicorp.com charts.longhorn.io charts.rook.io charts.gitlab.io helm.elastic.co helm.traefik.io
    helm.linkerd.io charts.crossplane.io charts.goauthentik.io helm.goharbor.io helm.datadoghq.com helm.nginx.com
    helm.ngc.nvidia.com docs.tigera.io releases.rancher.com charts.rancher.io pkgs.tailscale.com charts.min.io
    operator.min.io strimzi.io charts.dexidp.io charts.fairwinds.com charts.jenkins.io dl.gitea.com charts.karpenter.sh
    helm.vector.dev repos.emqx.io valkey.io kiali.org hub.jupyter.org charts.zitadel.com charts.loft.sh piraeus.io
    cloudnative-pg.io flagger.app fluxcd.io kubernetes-schemas.pages.dev json.schemastore.org www.schemastore.org
    external-secrets.io
"""

WELL_KNOWN_HOSTS = (
    *(_CODE + _REGISTRIES + _DELIVERY + _CHARTS).split(),
    *(bucket.format(region) for bucket in _BUCKETS for region in _REGIONS.split()),
)
