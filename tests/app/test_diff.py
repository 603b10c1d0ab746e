from tests.app.fleet import SYNC, flux_kustomization
from tests.repos import deployment

CLUSTERS = ("ap", "eu", "sa", "uk", "us")


def test_a_one_line_change_to_a_base_of_five_clusters_is_one_short_diff(server, author):
    files = {"base/web.yaml": deployment(), "base/kustomization.yaml": "resources: [web.yaml]\n"}
    for replicas, name in enumerate(CLUSTERS, 1):
        root = flux_kustomization("flux-system", f"./clusters/{name}")
        files[f"clusters/{name}/flux-system/gotk-sync.yaml"] = f"{SYNC}---\n{root}"
        files[f"clusters/{name}/shop.yaml"] = flux_kustomization("shop", f"./overlays/{name}")
        files[f"overlays/{name}/kustomization.yaml"] = (
            f"resources: [../../base]\nreplicas: [{{name: web, count: {replicas}}}]\n"
        )
    author.commit_to_main(files)
    run = server.verdict(author, author.open_pull({"base/web.yaml": deployment().replace("main:1", "main:1.1")}))
    assert run["conclusion"] == "success"
    assert run["output"]["summary"].partition("\n\n")[2].partition("\n\n### Not checked")[0] == (
        """\
preflux found none of the risks that it looks for.

### What changes

1 object changed on `clusters/ap`, `clusters/eu`, `clusters/sa`, `clusters/uk` and `clusters/us`.

- image `example.com/main`: `1` → `1.1`

**Changed** Deployment `default/web`

```diff
@@ spec.template.spec.containers[main] @@
- image: example.com/main:1
+ image: example.com/main:1.1
```"""
    )
