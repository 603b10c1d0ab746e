"""What the controllers refuse in the spec of each kind of source. No message quotes a URL: it may hold a token."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from bot.core.flux.artifact.source_spec import looks_fixed, pin_of
from bot.core.go_regexp import go_regexp
from bot.core.message import Message, msg
from bot.core.remote.versions import parse_constraint
from bot.core.source.values import Data, Field, holds_unknown, list_at, text_at, value_at

_URL: Field = ("url",)
_PLACEHOLDERS = ("${", "$(", "{{", "<<")


class Fault(NamedTuple):
    field: Field
    """Relative to the spec."""
    problem: Message
    """The rest of a sentence that starts with the object's title."""
    flux_says: str = ""
    help: Message | None = None
    values: tuple[tuple[Field, str], ...] = ()
    """What a fix writes."""
    meant_key: str = ""
    """The key under which the value belongs."""
    doubt: Message | None = None


def of_git_repository(spec: Data) -> Iterator[Fault]:
    url = _text(spec, "url")
    if fault := _bad_host(url):
        yield fault
    elif re.match(r"https://github\.com/[^/]+/[^/]+/(tree|blob)/", url):
        remedy = msg("end the URL after the repository's name; the branch belongs in {}", "ref")
        yield Fault(_URL, msg("has the address of a web page, and not of a repository"), help=remedy)
    form, value = _pin(spec)
    field = ("ref", form)
    if form == "commit" and not re.match("[0-9a-fA-F]{40}", value):
        said = f"unable to resolve commit object for '{value}': object not found"
        yield Fault(
            field, msg("asks for the commit {}, and Flux needs all 40 digits", value), said, msg("write the full hash")
        )
    elif form == "name" and not value.startswith(("refs/", "HEAD")):
        fault = Fault(field, msg("asks for {}, and the full name of a ref starts with {}", value, "refs/"))
        meant = f"refs/{'tags' if looks_fixed(value) else 'heads'}/{value}"
        yield _with_fix(meant, fault._replace(flux_says=f"unable to resolve ref '{value}' to a specific commit"))
    elif form in ("branch", "tag") and value.startswith(prefix := "refs/tags/" if form == "tag" else "refs/heads/"):
        fault = Fault(field, msg("will look for {}", prefix + value), doubt=msg("Git does allow such a name"))
        yield _with_fix(value.removeprefix(prefix), fault)
    else:
        yield from _bad_range(form, value)
    if form == "branch" and text_at(spec, "verify", "mode") in ("Tag", "TagAndHEAD"):
        said = "cannot verify tag object's signature if a tag reference is not specified"
        yield Fault(
            ("verify", "mode"),
            msg("verifies a tag, and follows a branch"),
            said,
            msg("follow a tag, or verify {}", "HEAD"),
        )


def of_git_login(spec: Data) -> Iterator[Fault]:
    url = _text(spec, "url")
    if spec.get("secretRef") or _bad_host(url):
        return
    if url.startswith("ssh://"):
        remedy = msg("name a Secret with {} and {}, or use HTTPS", "identity", "known_hosts")
        said = "invalid 'ssh' auth option: 'identity' is required"
        yield Fault(_URL, msg("uses SSH, and has no {}", "secretRef"), said, remedy)
    elif spec.get("provider") == "github":
        said = "secretRef with github app data must be specified when provider is set to github"
        yield Fault(
            ("provider",),
            msg("logs in as a GitHub App, and has no {}", "secretRef"),
            said,
            msg("name the App's Secret"),
        )


def of_oci_repository(spec: Data) -> Iterator[Fault]:
    url = _text(spec, "url")
    name, form, pinned = _split_image(url.removeprefix("oci://"))
    if url.startswith("oci://") and form:
        fault = Fault(_URL, msg("has a {} in its URL", Message((form,))), "URL must not contain a tag")
        fault = fault._replace(help=msg("move it to {}", f"ref.{form}"))
        if not spec.get("ref"):
            fault = fault._replace(values=((_URL, f"oci://{name}"), (("ref", form), pinned)))
        elif _pin(spec) == (form, pinned):
            fault = _with_fix(f"oci://{name}", fault, msg("remove it, since {} has it too", f"ref.{form}"))
        yield fault
    elif url.startswith("oci://"):
        yield from _bad_repository(_URL, "oci://", url.removeprefix("oci://"))
    form, value = _pin(spec)
    if form == "digest" and not re.fullmatch("sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}", value):
        problem = msg("has a digest that is not {} and 64 hexadecimal digits", "sha256:")
        fault = Fault(("ref", form), problem, "failed to determine artifact digest")
        is_bare = re.fullmatch("[0-9a-f]{64}", value)
        yield _with_fix(f"sha256:{value}", fault, msg("put {} before it", "sha256:")) if is_bare else fault
    yield from _bad_range(form, value)
    if form == "semver":
        yield from _bad_pattern(spec, ("ref", "semverFilter"))
    if text_at(spec, "verify", "provider") == "notation" and not value_at(spec, "verify", "secretRef"):
        problem = msg("verifies with Notation, and has no {}", "verify.secretRef")
        yield Fault(("verify", "provider"), problem, "verification secret cannot be empty")


def of_helm_repository(spec: Data) -> Iterator[Fault]:
    url = _text(spec, "url")
    if spec.get("type") not in (None, "default"):
        return
    if url.startswith("oci://"):
        said = "invalid Helm repository URL: 'oci' URL scheme cannot be used with 'default' HelmRepository type"
        problem = msg("has an {} URL, and lacks {}", "oci://", "type: oci")
        yield Fault(_URL, problem, said, msg("set {}", "type: oci"), ((("type",), "oci"),))
    elif fault := _bad_host(url):
        yield fault
    elif url.endswith("/index.yaml") and "?" not in url:
        doubt = msg("a server may answer there all the same")
        fault = Fault(_URL, msg("will ask for {}", "index.yaml/index.yaml"), doubt=doubt)
        yield _with_fix(url.removesuffix("/index.yaml"), fault, msg("remove {}, which Flux adds", "/index.yaml"))


def of_registry(spec: Data) -> Iterator[Fault]:
    """The faults of a HelmRepository that show only when a chart is taken from it."""
    if text_at(spec, "type") == "oci" and _text(spec, "url").startswith(("http://", "https://")):
        remedy = msg("start the URL with {} if it is a registry, and else remove {}", "oci://", "type")
        yield Fault(_URL, msg("has {}, and an HTTP URL", "type: oci"), "invalid OCI registry URL", remedy)


def of_chart(spec: Data) -> Iterator[Fault]:
    """The faults of a chart from a HelmRepository, in which Helm ignores every version that is not semantic."""
    version = _text(spec, "version")
    if version and not any(map(str.isdigit, version)) and not parse_constraint(version):
        problem = msg("asks for {}, which is neither a version nor a range", version)
        fault = Fault(("version",), problem, f"improper constraint: {version}")
        yield fault._replace(help=msg("name a version, or write {} for the newest", "'*'"))


def of_bucket(spec: Data) -> Iterator[Fault]:
    scheme, mark, host = _text(spec, "endpoint").partition("://")
    if mark and spec.get("provider") in (None, "generic", "aws"):
        said = "Endpoint url cannot have fully qualified paths."
        fault = Fault(("endpoint",), msg("has an endpoint with a scheme, and S3 takes only a host"), said)
        is_same = scheme == ("http" if spec.get("insecure") is True else "https")
        yield _with_fix(host.rstrip("/"), fault, msg("remove {}", scheme + mark)) if is_same else fault


def of_image_repository(spec: Data) -> Iterator[Fault]:
    field, image = ("image",), _text(spec, "image")
    name, form, _ = _split_image(image)
    if form:
        fault = Fault(field, msg("has a {} in its image", Message((form,))), "should not include a tag")
        yield _with_fix(name, fault, msg("remove it; an ImagePolicy chooses the tag"))
    else:
        yield from _bad_repository(field, "", image)
    for position in range(len(list_at(spec, "exclusionList"))):
        yield from _bad_pattern(spec, ("exclusionList", position))


def _text(spec: Any, *field: str | int) -> str:
    """Empty if the text still holds a placeholder, which another rule reports."""
    text = text_at(spec, *field)
    return "" if any(each in text for each in _PLACEHOLDERS) else text


def _pin(spec: Data) -> tuple[str, str]:
    """The key of `ref` that Flux follows, and its value. Both are empty if that is not known."""
    pin = pin_of(spec)
    is_known = pin and _text(spec, "ref", pin[0]) and not holds_unknown([spec.get("ref"), spec.get("url")])
    return pin if pin and is_known else ("", "")


def _with_fix(value: str, fault: Fault, remedy: Message | None = None) -> Fault:
    return fault._replace(help=remedy or msg("write {}", value), values=((fault.field, value),))


def _bad_host(url: str) -> Fault | None:
    """Reads the URL as Go's `url.Parse` does."""
    parts = re.match(r"(?:https?|ssh)://(?:[^/?#]*@)?([^/?#]*)", url)
    if parts is None or parts[1].startswith("["):
        return None
    if re.search(r"\s", parts[0]) or re.search(r"[\0-\x1f]", url):
        return Fault(_URL, msg("has a space or a line break in its URL"), "failed to parse url")
    host, colon, port = parts[1].rpartition(":")
    if not colon or re.fullmatch("[0-9]*", port):
        return None
    fault = Fault(_URL, msg("has a colon in its URL that reads as the start of a port"), "invalid port after host")
    at = parts.start(1) + len(host)
    # If an `@` follows, the colon separates a user from a password, and a slash would be no fix.
    return fault if "@" in url[at:] else _with_fix(f"{url[:at]}/{url[at + 1 :]}", fault, msg("write {} for it", "/"))


def _split_image(image: str) -> tuple[str, str, str]:
    """Returns the name, the word `tag` or `digest` if any, and its value. A colon in the host starts a port."""
    parts = re.fullmatch(r"([^/]+/[^:@]+|[^/.:@]+)(?::([^/@]+))?(?:@([^/]+))?", image)
    if parts is None or "://" in image or not (parts[2] or parts[3]):
        return image, "", ""
    return (parts[1], "digest", parts[3]) if parts[3] else (parts[1], "tag", parts[2])


def _bad_repository(field: Field, prefix: str, name: str) -> Iterator[Fault]:
    scheme, mark, rest = name.partition("://")
    registry, slash, path = name.partition("/")
    if mark:
        fault = Fault(field, msg("has {} before the registry's name", scheme + mark))
        yield _with_fix(prefix + rest, fault, msg("remove it"))
    elif re.search(r"[^a-z0-9_./-]", path):
        said = "repository can only contain the characters `abcdefghijklmnopqrstuvwxyz0123456789_-./`"
        fault = Fault(field, msg("has a capital letter or another character that no registry allows in a path"), said)
        yield _with_fix(prefix + registry + slash + path.lower(), fault, msg("write the path in lower case"))


def _bad_range(form: str, value: str) -> Iterator[Fault]:
    field = ("ref", form)
    if form == "semver" and not parse_constraint(value):
        fault = Fault(field, msg("asks for {}, which is no range of versions", value), f"semver '{value}' parse error")
        is_word = re.fullmatch(r"[A-Za-z][\w.-]*", value) and not looks_fixed(value)
        yield fault._replace(help=msg("name it as a {}", "tag"), meant_key="tag") if is_word else fault
    elif form == "tag" and re.search(r"[<>^~* ]", value) and parse_constraint(value):
        problem = msg("has the range {} in place of a tag", value)
        yield Fault(field, problem, help=msg("name it as {}", "semver"), meant_key="semver")


def _bad_pattern(spec: Data, field: Field) -> Iterator[Fault]:
    if (pattern := _text(spec, *field)) and go_regexp(pattern) is None:
        yield Fault(field, msg("filters by {}, which is no regular expression in Go", pattern), "error parsing regexp")
