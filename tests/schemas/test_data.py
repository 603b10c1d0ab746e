"""The generated files, and the parts of the generator that need no program."""

import json
from pathlib import Path

from bot.core.kube.schemas.catalog import Catalog
from bot.core.kube.schemas.stock import DIRECTORY
from bot.core.source.document import read_documents
from bot.core.source.nodes import to_data
from bot.core.source.values import leaves
from scripts.schemas import probe
from scripts.schemas.trim import trimmed
from tests.schemas.objects import check

KUBERNETES = json.loads((DIRECTORY / "kubernetes.json").read_text())
FLUX = json.loads((DIRECTORY / "flux.json").read_text())


def test_every_reference_leads_to_a_definition():
    references = {value for field, value in leaves(KUBERNETES) if field[-1] == "$ref"}
    assert references
    assert references <= KUBERNETES["definitions"].keys()


def test_every_kind_has_a_scope_and_a_readable_schema():
    catalog = Catalog.stock()
    for api_version, kinds in (KUBERNETES["kinds"] | FLUX).items():
        for kind in kinds:
            assert catalog.scope(api_version, kind)
            assert "metadata" in catalog.schema(api_version, kind).shape.fields


def test_the_samples_that_the_api_server_accepts_fit():
    text = Path(probe.__file__).with_name("samples.yaml").read_text()
    assert {misfit for document in read_documents(text) for misfit in check(to_data(document.root))} == set()


def test_trimming_drops_descriptions_but_not_a_field_of_that_name():
    field = {"description": "Words.", "allOf": [{"$ref": "#/components/schemas/io.k8s.api.core.v1.Pod"}]}
    node = {"description": "Words.", "type": ["object", "null"], "properties": {"description": field}}
    assert trimmed(node) == {"type": "object", "properties": {"description": {"$ref": "core.v1.Pod"}}}
