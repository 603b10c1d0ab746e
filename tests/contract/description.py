"""Holds requests, replies and webhooks against GitHub's OpenAPI descriptions."""

import json
import re
from contextlib import suppress
from datetime import datetime

import pytest
from jsonschema import Draft4Validator, Draft202012Validator, FormatChecker, ValidationError, validators
from jsonschema.exceptions import best_match

from scripts import octokit
from standin.protocol import API

ANYWHERE = {301, 304, 307, 400, 401, 403, 404, 422}
"""GitHub's guides give these statuses for every route, and the description lists them only for some."""

FORMATS = FormatChecker([])
FORMATS.checks("date-time", ValueError)(lambda text: not isinstance(text, str) or datetime.fromisoformat(text).tzinfo)


def files_of(package):
    return octokit.files_of(package) or pytest.skip(f"{package} is missing; `make test` fetches it, with npm")


def _unless_null(keyword):
    """OpenAPI 3.0 is JSON Schema's draft 4, with `nullable`."""

    def check(validator, value, instance, schema):
        if instance is not None or not schema.get("nullable"):
            yield from Draft4Validator.VALIDATORS[keyword](validator, value, instance, schema)

    return check


def _only_described(validator, properties, instance, schema):
    """GitHub may ignore a field that it does not know, so a misspelt one would do nothing."""
    yield from Draft4Validator.VALIDATORS["properties"](validator, properties, instance, schema)
    if isinstance(instance, dict) and not schema.get("additionalProperties"):
        yield from (ValidationError(f"{name!r} is not described") for name in instance.keys() - properties.keys())


_Reply = validators.extend(
    Draft4Validator, {it: _unless_null(it) for it in ("type", "enum", "allOf", "anyOf", "oneOf")}
)
_Request = validators.extend(_Reply, {"properties": _only_described})


class Description:
    def __init__(self, path):
        self.document = json.loads(path.read_bytes())

    def resolved(self, node):
        if "$ref" not in node:
            return node
        _, _, section, name = node["$ref"].split("/")
        return self.document["components"][section][name]

    def faults(self, validator, schema, instance, what):
        schema = schema | {"components": self.document["components"]}  # where each `$ref` leads
        for error in validator(schema, format_checker=FORMATS).iter_errors(instance):
            cause = best_match([error])
            yield f"{what} {cause.json_path}: {cause.message[-200:]}"


class Webhooks(Description):
    def faults_in(self, event, payload):
        name = "-".join(filter(None, (event, payload.get("action")))).replace("_", "-")
        schema = self.document["webhooks"][name]["post"]["requestBody"]["content"]["application/json"]["schema"]
        return list(self.faults(Draft202012Validator, schema, payload, name))


class Rest(Description):
    def __init__(self, path):
        super().__init__(path)
        self._mend()

    def _mend(self):
        """Where the description is known to be wrong."""
        schemas = self.document["components"]["schemas"]
        # An account is a user or an enterprise, not both.
        account = schemas["installation"]["properties"]["account"]
        account["anyOf"] = account.pop("allOf", None) or account["anyOf"]
        # Both are null once a fork is deleted, as the description of webhooks says.
        for name in ("pull-request", "pull-request-simple"):
            head = schemas[name]["properties"]["head"]["properties"]
            head |= {field: {"nullable": True, "allOf": [head[field]]} for field in ("repo", "user")}
        # An outdated comment's lines are null. The description allows that only for the first.
        schemas["pull-request-review-comment"]["properties"]["line"]["nullable"] = True

    def operation(self, method, path):
        """Its description, and the values in the path. The template with the most fixed text wins."""
        likely = (each for each in self.document["paths"] if path.startswith(each.partition("{")[0]))
        for template in sorted(likely, key=lambda each: -len(re.sub(r"{\w+}", "", each))):
            found = self.document["paths"][template].get(method.lower())
            if found and (values := re.fullmatch(self._pattern(template, found), path)):
                return found, values.groupdict()
        return None, {}

    def _parameters(self, operation):
        return {each["name"]: each for each in map(self.resolved, operation.get("parameters", []))}

    def _pattern(self, template, operation):
        long = [name for name, each in self._parameters(operation).items() if each.get("x-multi-segment")]
        return re.sub(r"{(\w+)}", lambda it: f"(?P<{it[1]}>{'.+' if it[1] in long else '[^/]+'})", template)

    def faults_in(self, request, reply):
        asked = f"{request.method} {request.path}"
        operation, values = self.operation(request.method, request.path.removeprefix(API))
        if not operation:
            return [f"{asked} is not described"]
        faults = [*self._in_request(operation, values, request), *self._in_reply(operation, reply)]
        return [f"{asked}: {each}" for each in faults]

    def _in_request(self, operation, values, request):
        if operation.get("deprecated"):
            yield "it is deprecated"
        # The mark is about an installation's token, which the routes under /app do not take.
        if not request.path.startswith(f"{API}/app") and not operation["x-github"]["enabledForGitHubApps"]:
            yield "an App may not call it"
        parameters = self._parameters(operation)
        properties = {name: self.resolved(each["schema"]) for name, each in parameters.items()}
        given = request.args.to_dict() | values
        for name in given.keys() & properties.keys():
            with suppress(ValueError):
                given[name] = int(given[name]) if properties[name].get("type") == "integer" else given[name]
        required = [name for name, each in parameters.items() if each.get("required")]
        yield from self.faults(_Request, {"properties": properties, "required": required}, given, "parameter")
        body = operation.get("requestBody", {})
        if request.data and body:
            yield from self.faults(_Request, body["content"]["application/json"]["schema"], request.json, "body")
        elif request.data or body.get("required"):
            yield "it takes no body" if request.data else "it needs a body"

    def _in_reply(self, operation, reply):
        status = reply.status_code
        if described := operation["responses"].get(str(status)):
            content = self.resolved(described).get("content")
        elif status in ANYWHERE:
            content = self.document["components"]["responses"]["not_found"]["content"] if status >= 400 else None
        else:
            yield f"status {status} is not described"
            return
        if content:
            yield from self.faults(_Reply, content["application/json"]["schema"], reply.json, "reply")
        elif status < 300 and reply.data:
            yield "its reply has no body"
