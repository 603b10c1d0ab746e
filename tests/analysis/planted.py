"""Repositories with values planted in Secrets of many shapes, and the slips that people make in them."""

import json
import re
import string
from base64 import b64encode
from textwrap import indent

from tests.charts.releases import config, local, release
from tests.repos import cluster, deployment, flux_kustomization, manifest

FROM_SECRET = "postBuild: {substituteFrom: [{kind: Secret, name: vars}]}"
TARGET = {"apps/login.yaml": manifest("Secret", "login", body="stringData:\n  other: x\n")}


def value(random):
    """Each has `qj`, which nothing else in a report has, in every four of its characters."""
    tail = "".join(f"qj{random.choice(string.ascii_letters + string.digits)}" for _ in range(5))
    return random.choice([tail, tail[:3], "qjaqje", f"{tail[:6]}_{tail[6:]}", f"{tail[:6]}@{tail[6:]}!"])


def encoded(text):
    return b64encode(text.encode()).decode()


def shows(text):
    """Whether it has a planted value or a part of one, in any letter case or in base64."""
    return bool(re.search(r"(?i:qj)|\bcW[op]", text))


def secret(a, b):
    return manifest("Secret", "login", body=f"type: Opaque\nstringData:\n  password: {a}\n  user: {b}\n")


def sorted_secret(a, b):
    head = f"apiVersion: v1\ndata:\n  password: {encoded(a)}\n  user: {encoded(b)}\nkind: Secret\n"
    return head + "metadata:\n  labels:\n    app.kubernetes.io/name: web\n  name: login\n  namespace: default\n"


def item(text, depth):
    return indent("- " + indent(text, "  ").lstrip(), " " * depth)


def resource_set(body):
    return manifest("ResourceSet", "teams", body=f"spec:\n{body}", api_version="fluxcd.controlplane.io/v1")


def variables(a, b):
    body = f"stringData:\n  A: {a}\n  B: {b}\n"
    return cluster(spec=FROM_SECRET) | {"clusters/prod/vars.yaml": manifest("Secret", "vars", "flux-system", body)}


def listing(text):
    return {"apps/kustomization.yaml": f"namespace: default\nresources:\n  - login.yaml\n{text}"} | TARGET


def shapes(a, b):
    """For each, the files. Slips are made in the last."""
    block = f"stringData:\n  config.yaml: |\n    token: {a}\n    {b}\n  user: {b}\n"
    operations = f"- op: add\n  path: /stringData/password\n  value: {a}\n"
    flow = f"{{apiVersion: v1, kind: Secret, metadata: {{name: login, namespace: default}}, stringData: {{a: {a}}}}}\n"
    as_json = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "data": {"a": encoded(a)}}
    patch = f"patches:\n  - target:\n      kind: Secret\n    patch: |\n{indent(operations, ' ' * 6)}"
    merge = f"patches:\n  - patch: |\n{indent(secret(a, b), ' ' * 6)}"
    generator = f"secretGenerator:\n  - name: more\n    literals:\n      - password={a}\n      - user={b}\n"
    uses = "data:\n  a: x-${A}\n  b: ${B:0:5}\n  c: ${A^^}\n  d: |\n    e: ${B/z/zz}\n"
    cut = config("a: {{ .Values.a | trunc 5 | quote }}", "b: {{ .Values.b | b64enc }}", "c: {{ .Values.b | upper }}")
    made = "  inputs:\n    - a: ${A}\n  resources:\n" + item(
        manifest("ConfigMap", "made", body="data:\n  a: x<< inputs.a | trunc 4 >>\n  b: << inputs.a | b64enc >>\n"), 4
    )
    held = manifest("Secret", "values", body=f"stringData:\n  values.yaml: |\n    a: {a}\n    b: {b}\n")
    return {
        "plain": {"apps/s.yaml": secret(a, b)},
        "sorted": {"apps/s.yaml": sorted_secret(a, b)},
        "block": {"apps/s.yaml": manifest("Secret", "login", body=block)},
        "flow": {"apps/s.yaml": flow},
        "json": {"apps/s.yaml": json.dumps(as_json, indent=2) + "\n"},
        "stream": {"apps/s.yaml": f"{manifest('ConfigMap', 'a')}---\n{sorted_secret(a, b)}---\n{deployment()}"},
        "list": {"apps/s.yaml": f"apiVersion: v1\nkind: List\nitems:\n{item(sorted_secret(a, b), 2)}"},
        "comment": {"apps/s.yaml": indent(secret(a, b), "# ") + manifest("ConfigMap", "a", None)},
        "generator": dict(reversed(listing(generator).items())),
        "env file": listing("secretGenerator:\n  - name: more\n    envs: [env]\n") | {"apps/env": f"A={a}\nB={b}\n"},
        "patch": dict(reversed(listing(patch).items())),
        "merge patch": dict(reversed(listing(merge).items())),
        "patch file": listing("patches:\n  - path: p.yaml\n    target: {kind: Secret}\n") | {"apps/p.yaml": operations},
        "Flux patch": TARGET | {"clusters/prod/apps.yaml": flux_kustomization(spec=patch)},
        "Flux merge patch": TARGET | {"clusters/prod/apps.yaml": flux_kustomization(spec=merge)},
        "ResourceSet": {"apps/s.yaml": resource_set(f"  resources:\n{item(sorted_secret(a, b), 4)}")},
        "template": {"apps/s.yaml": resource_set(f"  resourcesTemplate: |\n{indent(secret(a, b), ' ' * 4)}")},
        "extra objects": {"apps/s.yaml": release(f"values:\n  extraObjects:\n{item(secret(a, b), 4)}", "absent")},
        "chart": local() | {"charts/web/templates/secret.yaml": secret(a, b)},
        "variables": variables(a, b) | {"apps/a.yaml": manifest("ConfigMap", "a-${B}", "${A}", uses)},
        "neighbours": variables(a, b)
        | {"apps/a.yaml": manifest("ConfigMap", "a", "${A}") + "---\n" + manifest("ConfigMap", "b", "${A}")},
        "holder": {"apps/a.yaml": manifest("ConfigMap", "a-${B}", body=uses)} | variables(a, b),
        "handed down": variables(a, b)
        | {"child/a.yaml": manifest("ConfigMap", "a", body="data:\n  a: x-${C}\n")}
        | {
            "apps/a.yaml": flux_kustomization(
                "child", "./child", "targetNamespace: ${A}\npostBuild:\n  substitute:\n    C: ${B}"
            )
        },
        "values": local("valuesFrom:\n  - kind: Secret\n    name: values", cut) | {"apps/v.yaml": held},
        "variables in values": local("", cut)
        | variables(a, b)
        | {"apps/web.yaml": release("values:\n  a: ${A}\n  b: ${B}")},
        "variables in inputs": variables(a, b) | {"apps/s.yaml": resource_set(made)},
    }


def mistyped(random, line):
    """One word of the line, unless it is a planted value."""
    words = [each for each in re.finditer(r"[A-Za-z]\w+", line) if not shows(each[0])]
    if not words:
        return line
    found = random.choice(words)
    word, at = found[0], random.randrange(len(found[0]) - 1)
    slips = [word.lower(), word.upper(), word.capitalize(), word + "s", word[:at] + word[at + 1 :]]
    slips.append(word[:at] + word[at + 1] + word[at] + word[at + 2 :])
    return line[: found.start()] + random.choice(slips) + line[found.end() :]


def damaged(random, text):
    lines = text.splitlines(keepends=True)
    at = random.randrange(len(lines))
    line = lines[at]
    lines[at] = random.choice(
        [
            mistyped(random, line),
            mistyped(random, line),
            mistyped(random, line),
            " " * random.choice([1, 2, 4]) + line,
            re.sub(f"^ {{1,{random.choice([1, 2, 4, 20])}}}", "", line),
            "\t" + line.lstrip(),
            "",
            line + line,
            line.replace(": ", ":", 1),
            line.replace(": ", " ", 1).replace("=", " ", 1),
            line.replace(": ", ': "', 1),
            line.replace(": ", ": *", 1),
            line.rstrip("\n") + " ",
            f"---\n{line}",
            f"<<<<<<< HEAD\n{line}=======\n{line}>>>>>>> main\n",
        ]
    )
    return "".join(lines)
