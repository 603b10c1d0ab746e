"""A pod's volumes."""

from __future__ import annotations

import re

from bot.core.kube.validation.basics import at_most_one, exactly_one, formed, required, unique
from bot.core.kube.validation.forms import FILE_PATH
from bot.core.kube.validation.metadata import template_metadata
from bot.core.kube.validation.part import Part, Violations
from bot.core.kube.validation.pods.environment import FILE_FIELDS, field_reference, resource_reference
from bot.core.kube.validation.pods.storage import SHARED_SOURCES, claim_spec, shared_sources
from bot.core.kube.validation.quantities import not_negative
from bot.core.message import msg

_PROJECTIONS = ("secret", "configMap", "downwardAPI", "serviceAccountToken")
_OWN_SOURCES = ("emptyDir", "secret", "configMap", "persistentVolumeClaim", "downwardAPI", "projected", "ephemeral")
_NAMED_BY = {"secret": "secretName", "configMap": "name", "persistentVolumeClaim": "claimName"}


def volumes(listed: list[Part]) -> Violations:
    yield from unique(volume["name"] for volume in listed)
    for volume in listed:
        yield from at_most_one(volume, _OWN_SOURCES + SHARED_SOURCES, "may not specify more than 1 volume type")
        yield from shared_sources(volume)
        yield from not_negative(volume["emptyDir"]["sizeLimit"])
        yield from required(*(source[_NAMED_BY[source.name]] for source in volume.present(*_NAMED_BY)))
        for source in volume.present("secret", "configMap", "downwardAPI", "projected"):
            yield from _mode(source["defaultMode"])
            yield from _projected(source) if source.name == "projected" else _files(source)
        for source in volume.present("ephemeral"):
            yield from template_metadata(source["volumeClaimTemplate"]["metadata"])
            yield from claim_spec(source["volumeClaimTemplate"]["spec"])


def _mode(mode: Part) -> Violations:
    if mode.number is not None and not 0 <= mode.number <= 0o777:
        refusal = mode.invalid("must be a number between 0 and 0777 (octal), both inclusive")
        # `644` was meant as octal.
        yield refusal.meaning(int(str(mode.number), 8) if re.fullmatch("[0-7]{3}", str(mode.number)) else None)


def _files(source: Part) -> Violations:
    for item in source["items"]:
        yield from formed(item["path"], FILE_PATH, needed=True)
        yield from _mode(item["mode"])
        if source.name != "downwardAPI":
            yield from required(item["key"])
            continue
        none, both = "one of fieldRef and resourceFieldRef is required", "can not be specified with fieldRef"
        yield from exactly_one(item, ("fieldRef", "resourceFieldRef"), none, both)
        for reference in item.present("fieldRef"):
            yield from field_reference(reference, FILE_FIELDS)
        for reference in item.present("resourceFieldRef"):
            yield from required(reference["containerName"])
            yield from resource_reference(reference)


def _projected(projected: Part) -> Violations:
    paths: list[Part] = []
    for projection in projected["sources"]:
        yield from at_most_one(projection, _PROJECTIONS, "may not specify more than 1 volume type per source")
        for source in projection.present("secret", "configMap", "downwardAPI"):
            yield from _files(source)
            paths += (item["path"] for item in source["items"])
        yield from required(*(source["name"] for source in projection.present("secret", "configMap")))
        for token in projection.present("serviceAccountToken"):
            yield from required(token["path"])
            doubt = msg("older releases accept it, and an object that already has it may keep it")
            yield from (each.doubted(doubt) for each in formed(token["path"], FILE_PATH))
            if (lifetime := token["expirationSeconds"]).number is not None and lifetime.number < 600:
                yield lifetime.invalid("may not specify a duration less than 10 minutes")
    yield from unique(paths)
