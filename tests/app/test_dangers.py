from tests.repos import deployment
from tests.rules.changes.pieces import claim


def test_renamed_claim_gets_a_warning_that_names_the_data_at_risk(server, author):
    author.commit_to_main({"workloads/uploads.yaml": claim("uploads", size="250Gi")})
    run = server.verdict(author, pull := author.open_pull({"workloads/uploads.yaml": claim("media", size="250Gi")}))
    (annotation,) = run["annotations"]
    assert (run["conclusion"], annotation["annotation_level"], annotation["start_line"]) == ("success", "warning", 4)
    (comment,) = pull.comments
    for part in ("PersistentVolumeClaim `uploads`", "the data on its volume of `250Gi`", "prune: disabled"):
        assert part in comment["body"]


def test_changed_selector_fails_the_check(server, author):
    author.commit_to_main({"workloads/web.yaml": deployment()})
    pull = author.open_pull({"workloads/web.yaml": deployment().replace("app: web", "app: site")})
    run = server.verdict(author, pull)
    (annotation,) = run["annotations"]
    assert (run["conclusion"], annotation["path"], annotation["start_line"]) == ("failure", "workloads/web.yaml", 8)
    assert "`spec.selector` of Deployment `web` cannot be changed" in pull.comments[0]["body"]
