"""Turns what kustomize printed into what Flux applies: decrypted, substituted and read back."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from bot.core.flux.build.kustomize import without_origin
from bot.core.flux.build.result import Printed
from bot.core.flux.fleet import RefusedObject, Stage
from bot.core.flux.objects import FLUX_KUSTOMIZE, Kustomization, Object, Variable
from bot.core.flux.variables.envsubst import SubstitutionError, substitute
from bot.core.flux.variables.gather import Variables
from bot.core.flux.variables.unknown import MARKER, from_markers, unknown_if_variable, unmarked
from bot.core.source.document import read_document
from bot.core.source.nodes import to_data
from bot.core.source.round_trip import dump
from bot.core.source.scalars import Dialect
from bot.core.source.values import Data, Field, Unknown, leaves, map_scalars, mapping_at, text_at, value_at

_RUNS_TO_SETTLE = 3


def finish(owner: Kustomization, variables: Variables) -> Iterator[Object | RefusedObject]:
    assert owner.built
    for position, printed in enumerate(owner.built.printed):
        rendered = Object(printed.data, owner, position, position in owner.built.doubted)
        if rendered.group == "kustomize.config.k8s.io" and rendered.kind == "Kustomization":
            continue
        refusal = None
        if not rendered.api_version:
            message = "failed to decode Kubernetes apiVersion, kind and name"
            refusal = RefusedObject(rendered, ("apiVersion",), Stage.IDENTITY, message)
        elif variables.may_run and "$" in printed.text and not _opts_out(printed.data):
            try:
                rendered = replace(rendered, data=without_origin(_substituted(printed.text, variables)))
            except SubstitutionError as error:
                message = f"post build failed for '{rendered.reference}': envsubst error: {unmarked(str(error))}"
                field = _culprit(printed, variables)
                refusal = RefusedObject(rendered, field, Stage.SUBSTITUTION, message, variables.surely_run)
        if refusal and not rendered.in_doubt:
            yield refusal
        data = _with_common_metadata(_with_unknowns(rendered, printed), owner)
        # Flux silently drops an object whose name is not a string.
        if isinstance(name := value_at(data, "metadata", "name"), str | Unknown) and name:
            yield replace(rendered, data=data, in_doubt=rendered.in_doubt or refusal is not None)


def before_substitution(owner: Kustomization) -> Iterator[Object]:
    """The objects of a build that still waits for its variables."""
    assumed = replace(owner, is_assumed=True)
    for result in finish(assumed, Variables({}, is_open=False, surely_run=False)):
        if isinstance(result, Object):
            yield result


def settled_spec(root: Object) -> Data:
    """The spec of a Kustomization that applies itself, and so substitutes its own variables in it, run after run."""
    printed = root.printed
    spec = mapping_at(printed.data, "spec")
    for _ in range(_RUNS_TO_SETTLE if spec.get("postBuild") and not _opts_out(printed.data) else 0):
        known = {
            name: Variable(value, None, ())
            for name, value in mapping_at(spec, "postBuild", "substitute").items()
            if isinstance(value, str) and "${" not in value
        }
        with suppress(SubstitutionError):  # the walk reports it
            spec = from_markers(mapping_at(_substituted(printed.text, Variables(known, True, True)), "spec"))
    return spec


def _opts_out(data: Data) -> bool:
    places = ("labels", "annotations")
    return any(text_at(data, "metadata", place, f"{FLUX_KUSTOMIZE}/substitute") == "disabled" for place in places)


def _substituted(text: str, variables: Variables) -> Data:
    """Flux replaces in the printed text, where needless quotes are gone, and reads the result as YAML 1.1."""
    try:
        document = read_document(substitute(text, variables.text_of))
    except SubstitutionError as error:
        raise SubstitutionError(f"variable substitution failed: {error}") from None
    if document.problem:
        raise SubstitutionError(f"YAMLToJSON: yaml: {document.problem.message}")
    return mapping_at(to_data(document.root, Dialect.YAML_1_1))


def _culprit(printed: Printed, variables: Variables) -> Field:
    for field, value in leaves(printed.data):
        if isinstance(value, str) and "${" in value:
            try:
                _substituted(dump({"value": value}), variables)
            except SubstitutionError:
                return field
    return ()


def _with_unknowns(rendered: Object, printed: Printed) -> Data:
    data, owner = rendered.data, rendered.owner
    if "$" in printed.text or "ENC[" in printed.text or MARKER.search(printed.text):
        data = from_markers(data)
    if value_at(data, "sops", "mac") and (owner.spec.get("decryption") or owner.is_assumed):
        data = {key: value for key, value in data.items() if key != "sops"}
    if owner.is_assumed and "${" in printed.text:
        # A child's patches may hold variables of the child's own.
        patches = (
            {"patches": data["spec"]["patches"]}
            if rendered.is_flux_kustomization and value_at(data, "spec", "patches")
            else {}
        )
        data = map_scalars(data, unknown_if_variable)
        data = data | {"spec": data["spec"] | patches} if patches else data
    return data


def _with_common_metadata(data: Data, owner: Kustomization) -> Data:
    added = {
        place: mapping_at(data, "metadata", place) | common
        for place in ("labels", "annotations")
        if (common := mapping_at(owner.spec, "commonMetadata", place))
    }
    return data | {"metadata": mapping_at(data, "metadata") | added} if added else data
