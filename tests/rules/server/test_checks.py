import base64
from random import Random

import pytest

from bot.core.kube.schemas.catalog import Catalog
from bot.core.kube.schemas.structure import structural_violations
from bot.core.kube.validate import built_in_violations
from bot.core.kube.violation import Write
from bot.core.source.values import Unknown, value_at, with_value
from tests.rules.server.mistakes import CHANGES, SAMPLES, Change

UNKNOWN = Unknown("made outside Git", "${X}")


def violations(data):
    """The schemas hold the closed enums, so the built-in checks leave them out."""
    schema = Catalog.stock().schema(data["apiVersion"], data["kind"])
    return built_in_violations(data) + [
        each for each in structural_violations(schema, data) if each.allowed and each.certain
    ]


def refusals(data):
    return [each for each in violations(data) if each.certain]


def verdict(data):
    return "refused" if refusals(data) else "doubted" if built_in_violations(data) else "accepted"


def fields(data, field=()):
    for step, child in data.items() if isinstance(data, dict) else enumerate(data) if isinstance(data, list) else ():
        yield (*field, step)
        yield from fields(child, (*field, step))


def changed(sample, path, value):
    return Change("", path, "set", value).made_in(sample)


@pytest.mark.parametrize("sample", SAMPLES)
def test_agrees_with_the_real_server(sample):
    assert built_in_violations(SAMPLES[sample]) == []
    assert [each for each in CHANGES.get(sample, ()) if verdict(each.made_in(sample)) != each.verdict] == []


@pytest.mark.parametrize("sample", SAMPLES)
def test_an_unknown_value_proves_nothing(sample):
    data = SAMPLES[sample]
    assert [field for field in fields(data) if built_in_violations(with_value(data, field, UNKNOWN))] == []


@pytest.mark.parametrize("sample", SAMPLES)
def test_values_of_any_type_give_refusals_that_can_be_quoted(sample):
    random, every = Random(1), list(fields(SAMPLES[sample]))
    junk = [None, True, 0, -7, 1.5, 10**30, "", "²", "\ud800", "9" * 5000, [], [None], [[1]], [{}], {}, {"name": [1]}]
    for field in every:
        for value in random.sample(junk, 4):
            assert all(each.flux_says for each in built_in_violations(with_value(SAMPLES[sample], field, value)))


def test_quotes_the_server():
    (refusal,) = refusals(changed("service", "spec/ports/0/port", 70000))
    assert refusal.field == ("spec", "ports", 0, "port")
    assert refusal.flux_says == (
        'Service "web" is invalid: spec.ports[0].port: Invalid value: 70000: must be between 1 and 65535, inclusive'
    )


def test_a_key_that_a_variable_hides_may_be_the_missing_one():
    assert refusals(changed("tls-secret", "stringData", {"other": "a"}))
    assert not built_in_violations(changed("tls-secret", "stringData", {"${KEY}": "a"}))
    assert not built_in_violations(changed("deployment", "spec/template/metadata/labels", {"${KEY}": "web"}))


@pytest.mark.parametrize(
    ("sample", "path", "room", "encode"),
    [
        ("config-map", "data/mode", 1048576 - 3, bytes.decode),
        ("config-map", "metadata/annotations/a", 262144 - len("example.com/notetexta"), bytes.decode),
        ("tls-secret", "data/tls.crt", 1048576 - len("text"), lambda raw: base64.b64encode(raw).decode()),
    ],
)
def test_sizes_count_the_decoded_bytes_of_all_entries(sample, path, room, encode):
    assert not refusals(changed(sample, path, encode(b"x" * room)))
    (refusal,) = refusals(changed(sample, path, encode(b"x" * (room + 1))))
    assert refusal.field == tuple(path.split("/"))


def test_an_encrypted_file_in_a_secret_need_not_be_json():
    def holding(raw):
        return SAMPLES["registry-secret"] | {
            "stringData": {},
            "data": {".dockerconfigjson": base64.b64encode(raw).decode()},
        }

    assert refusals(holding(b"auths: {}"))
    assert not refusals(holding(b"auths: ENC[AES256_GCM,data:abc]"))


@pytest.mark.parametrize(
    ("schedule", "meant"),
    [
        ("0 30 3 * * *", "30 3 * * *"),
        ("0 0 12 ? * MON *", "0 12 ? * MON"),
        ("0 0 * * 7", "0 0 * * 0"),
        ("0 0 * * 5-7", "0 0 * * 5-6,0"),
        ("@dayly", None),
        ("@Daily", "@daily"),
        ("15 30 3 * * *", None),
        ("0 0 12 ? * 2", None),
        ("0 3 * * * *", "3 * * * *"),
        ("0 25 * * *", None),
    ],
)
def test_a_schedule_is_rewritten_only_to_the_same_times(schedule, meant):
    (refusal,) = refusals(changed("cron-job", "spec/schedule", schedule))
    assert refusal.remedies == ((Write(("spec", "schedule"), meant),) if meant else ())


def test_every_value_that_is_offered_is_accepted_in_its_place():
    offered = 0
    for sample, changes in CHANGES.items():
        for data in (each.made_in(sample) for each in changes):
            for refusal in built_in_violations(data):
                for remedy in refusal.remedies:
                    if isinstance(remedy, Write) and value_at(data, *remedy.field[:-1]) is not None:
                        offered += 1
                        assert refusal not in built_in_violations(with_value(data, remedy.field, remedy.value))
    assert offered > 50
