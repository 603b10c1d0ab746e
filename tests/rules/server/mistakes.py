"""The recorded changes to the samples. Run as a module, it asks a real API server whether each verdict still holds."""

import copy
import json
import sys
from pathlib import Path
from typing import Any, NamedTuple

import yaml


def _read(name):
    return json.loads(json.dumps(yaml.load((Path(__file__).parent / name).read_text(), yaml.CSafeLoader)))


SAMPLES = _read("samples.yaml")


class Change(NamedTuple):
    verdict: str
    path: str
    action: str
    value: Any = None

    def made_in(self, sample):
        *steps, last = [int(step) if step.isdigit() else step.replace("~1", "/") for step in self.path.split("/")]
        data = holder = copy.deepcopy(SAMPLES[sample])
        for step in steps:
            holder = holder.setdefault(step, {}) if isinstance(holder, dict) else holder[step]
        if self.action == "drop":
            del holder[last]
        elif self.action == "key":
            holder[self.value] = holder.pop(last)
        elif self.action == "repeat":
            holder.append(holder[last])
        elif last == len(holder):
            holder.append(self.value)
        else:
            holder[last] = self.value
        return data


CHANGES = {sample: [Change(*row) for row in rows] for sample, rows in _read("verdicts.yaml").items()}


def _disagreements():
    from scripts.api_server import running_api_server

    with running_api_server("--disable-admission-plugins=ServiceAccount") as server:
        for sample, changes in CHANGES.items():
            path = f"{server.collection(SAMPLES[sample])}/"
            for change in changes:
                data = change.made_in(sample)
                reply = server.request(
                    "PATCH",
                    path + data["metadata"]["name"],
                    params={"dryRun": "All", "fieldManager": "preflux"},
                    headers={"Content-Type": "application/apply-patch+yaml"},
                    data=json.dumps(data),
                )
                if reply.ok != (change.verdict == "accepted"):
                    yield f"{sample}: {change}: {'accepted' if reply.ok else reply.json()['message']}"


if __name__ == "__main__":
    sys.exit("\n".join(_disagreements()) or 0)
