"""Check runs."""

from __future__ import annotations

from flask import Blueprint, Response, request
from flask.typing import ResponseReturnValue

from standin import shapes
from standin.protocol import REPOSITORY, body, checked, found, paged, repository_for, require, state
from standin.state import Json, Repository

routes = Blueprint("checks", __name__, url_prefix=REPOSITORY)

_CHANGEABLE = {"external_id": str, "status": str, "conclusion": str, "output": dict, "actions": list}
_CONCLUSIONS = ("success", "failure", "neutral", "cancelled", "skipped", "timed_out", "action_required")
_ANNOTATION = {"path": str, "start_line": int, "end_line": int, "annotation_level": str, "message": str}
_LARGEST_TEXT_BYTES = 65_535
_LONGEST_IN_ACTION = {"label": 20, "description": 40, "identifier": 20}


@routes.post("/check-runs")
def create_run(owner: str, name: str) -> ResponseReturnValue:
    repository = repository_for(owner, name, "checks")
    sent = _checked_change(body({"name": str, "head_sha": str}, _CHANGEABLE))
    require(repository.git.resolve(sent["head_sha"]) == sent["head_sha"], "No commit found for SHA")
    run = {"id": next(state().ids), "app": {"id": found(state().app).id}, "external_id": "", "annotations": []}
    run |= {"status": "queued", "conclusion": None, "output": {"title": None, "annotations_count": 0}}
    run |= {"started_at": state().now(), "completed_at": None, "actions": []}
    repository.check_runs.append(_apply(run, sent))
    state().echo("check_run", repository, {"action": "created", "check_run": shapes.check_run(run)})
    return shapes.check_run(run), 201


@routes.get("/check-runs/<int:run_id>")
def read_run(owner: str, name: str, run_id: int) -> Json:
    return shapes.check_run(_run_with(repository_for(owner, name, "checks"), run_id))


@routes.patch("/check-runs/<int:run_id>")
def update_run(owner: str, name: str, run_id: int) -> Json:
    repository = repository_for(owner, name, "checks")
    run = _run_with(repository, run_id)
    require(run["app"]["id"] == found(state().app).id, "Invalid app_id")
    sent = _checked_change(body({}, _CHANGEABLE))
    _apply(run, sent)
    if "conclusion" in sent:
        state().echo("check_run", repository, {"action": "completed", "check_run": shapes.check_run(run)})
        suite = shapes.check_suite(run, repository.git.describe(run["head_sha"]))
        state().echo("check_suite", repository, {"action": "completed", "check_suite": suite})
    return shapes.check_run(run)


@routes.get("/commits/<sha>/check-runs")
def list_runs(owner: str, name: str, sha: str) -> Response:
    runs = [
        run
        for run in reversed(repository_for(owner, name, "checks").check_runs)
        if run["head_sha"] == sha
        and run["name"] == request.args.get("check_name", run["name"])
        and run["status"] == request.args.get("status", run["status"])
        and run["app"]["id"] == request.args.get("app_id", run["app"]["id"], type=int)
    ]
    latest = [*{run["name"]: run for run in reversed(runs)}.values()]
    return paged(runs if request.args.get("filter") == "all" else latest, "check_runs", shapes.check_run)


def _run_with(repository: Repository, run_id: int) -> Json:
    return found(next((run for run in repository.check_runs if run["id"] == run_id), None))


def _checked_change(sent: Json) -> Json:
    require(sent.get("status", "queued") in ("queued", "in_progress", "completed"), "Unknown status")
    require(sent.get("conclusion", "success") in _CONCLUSIONS, "Unknown conclusion")
    require(sent.get("status") != "completed" or "conclusion" in sent, "A completed run needs a conclusion")
    require(len(sent.get("actions", [])) <= 3, "No more than 3 actions are allowed")
    for action in sent.get("actions", []):
        checked(action, dict.fromkeys(_LONGEST_IN_ACTION, str))
        require(all(len(action[key]) <= most for key, most in _LONGEST_IN_ACTION.items()), "An action is too long")
    if "output" in sent:
        output = checked(sent["output"], {"title": str, "summary": str}, {"text": str, "annotations": list})
        for key in ("summary", "text"):
            require(len(output.get(key, "").encode()) <= _LARGEST_TEXT_BYTES, f"{key} exceeds a maximum bytesize")
        require(len(output.get("annotations", [])) <= 50, "No more than 50 annotations are allowed")
        for annotation in output.get("annotations", []):
            _check_annotation(annotation)
    return sent


def _check_annotation(annotation: Json) -> None:
    checked(annotation, _ANNOTATION, {"title": str, "raw_details": str, "start_column": int, "end_column": int})
    first, last = annotation["start_line"], annotation["end_line"]
    require(annotation["path"] and 1 <= first <= last, "Invalid place for an annotation")
    require(first == last or not annotation.keys() & {"start_column", "end_column"}, "Columns need a single line")
    require(annotation["annotation_level"] in ("notice", "warning", "failure"), "Unknown annotation_level")
    require(len(annotation.get("title", "")) <= 255, "title is too long")
    require(len(annotation["message"].encode()) <= _LARGEST_TEXT_BYTES, "message is too long")


def _apply(run: Json, sent: Json) -> Json:
    """Annotations add up, and a completed run cannot be opened again."""
    output = dict(sent.pop("output", {}))
    run["annotations"] += output.pop("annotations", [])
    run["output"] |= output | {"annotations_count": len(run["annotations"])}
    completed = run["status"] == "completed" or "conclusion" in sent
    run |= sent | ({"status": "completed"} if completed else {})
    if "conclusion" in sent:
        run["completed_at"] = state().now()
    return run
