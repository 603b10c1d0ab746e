"""The set-up page, which registers the App and then closes."""

from __future__ import annotations

import hmac
import ipaddress
import json
import logging
import re
from urllib.parse import urlsplit

from flask import Blueprint, Response, redirect, render_template, request
from flask.typing import ResponseReturnValue

from bot.core.errors import PrefluxError
from bot.github.client.api import RefusedError, TryAgainError
from bot.github.client.auth import App, form_url, redeem
from bot.server.manifest import manifest
from bot.server.settings import CredentialStore

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
    "Referrer-Policy": "strict-origin",  # the address holds the token
}

log = logging.getLogger(__name__)


def setup_pages(store: CredentialStore, api_url: str, token: str) -> Blueprint:
    """Whoever registers the App owns the server, so the pages need `token`, which only the log shows."""
    pages = Blueprint("setup", __name__)

    def state(has_webhook: bool) -> str:
        """GitHub's reply does not say whether the App has a webhook, so the state does."""
        return hmac.new(token.encode(), b"state %d" % has_webhook, "sha256").hexdigest()

    @pages.before_request
    def close_once_registered() -> ResponseReturnValue | None:
        return (render_template("closed.html"), 410) if store.current() else None

    @pages.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @pages.get("/")
    def index() -> ResponseReturnValue:
        return redirect("setup")

    @pages.route("/setup", methods=["GET", "POST"])
    def ask() -> ResponseReturnValue:
        if not _matches(request.values.get("token", ""), token):
            return _notice(403, "Set up preflux", "Open the link that the server printed in its log when it started.")
        if request.method == "GET" or "change" in request.form:
            return render_template("ask.html", token=token)
        try:
            if not re.fullmatch(r"[A-Za-z0-9_-]*", organisation := request.form.get("organisation", "").strip()):
                raise PrefluxError("Give the organisation's name as it stands in its address on GitHub.")
            public_url = _checked_public_url(request.form.get("public_url", ""))
            if (apply_fixes := "apply_fixes" in request.form) and not public_url:
                raise PrefluxError("“Apply fixes” needs a public URL: GitHub reports a click only by webhook.")
        except PrefluxError as problem:
            return render_template("ask.html", token=token, problem=problem), 400
        app = manifest(public_url, f"{_address_in_browser(public_url)}/setup/callback", apply_fixes)
        action = form_url(api_url, organisation, state(bool(public_url)))
        return render_template("confirm.html", app=app, json=json.dumps(app), action=action, organisation=organisation)

    @pages.get("/setup/callback")
    def finish() -> ResponseReturnValue:
        for has_webhook in (True, False):
            if _matches(request.args.get("state", ""), state(has_webhook)) and (code := request.args.get("code")):
                return _register(store, api_url, code, has_webhook)
        return _notice(403, "Not registered", "This server did not start that registration, or has restarted since.")

    return pages


def _register(store: CredentialStore, api_url: str, code: str, has_webhook: bool) -> ResponseReturnValue:
    try:
        registration = redeem(api_url, code, has_webhook)
    except RefusedError:
        text = "GitHub's code was used or is over an hour old; start again from the log."
        return _notice(400, "Not registered", text)
    except TryAgainError:
        return _notice(502, "Not registered yet", "GitHub did not answer; reload this page to try again.")
    try:
        store.save(registration.credentials)
    except OSError as error:
        return _notice(
            500,
            "Registered, but not stored",
            f"GitHub made the App {registration.name}, but {store.path} cannot be written ({error.strerror})."
            " Delete that App on GitHub, and start again once the file can be written.",
        )
    log.info("registered the App; install it at %s", registration.install_url)
    secret_is_set = True
    if registration.github_lacks_secret:
        try:
            with App(api_url, registration.credentials).api() as api:
                api.send("PATCH", "/app/hook/config", {"secret": registration.credentials.webhook_secret})
        except (RefusedError, TryAgainError):
            secret_is_set = False
    return render_template("done.html", registration=registration, path=store.path, secret_is_set=secret_is_set)


def _address_in_browser(public_url: str) -> str:
    """GitHub sends the browser back, so this may be loopback. Behind a proxy, only Origin has the real scheme."""
    origin = request.origin if request.origin not in (None, "null") else request.host_url.rstrip("/")
    return public_url if f"{public_url}/".startswith(f"{origin}/") else str(origin)


def _matches(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())


def _notice(status: int, heading: str, text: str) -> ResponseReturnValue:
    return render_template("notice.html", heading=heading, text=text), status


def _checked_public_url(text: str) -> str:
    """The server's address as GitHub will use it, with no final slash; empty if there is none."""
    if not text.strip():
        return ""
    url = text.strip().rstrip("/").removesuffix("/webhook")
    try:
        parts = urlsplit(url)
        host = parts.hostname if re.fullmatch(r"https?://[^\s?#@]+", url) and parts.port != 0 else None
    except ValueError:
        host = None
    if not host:
        raise PrefluxError("The public URL must look like https://preflux.example.com.")
    if _is_loopback(host):
        raise PrefluxError(f"GitHub cannot deliver webhooks to {host}. Leave the URL empty, and preflux polls GitHub.")
    return url


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified
