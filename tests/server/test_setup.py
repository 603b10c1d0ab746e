"""The set-up page, route by route and then in headless Chromium."""

import json
import os
import shutil
import stat
import threading

import pytest
from flask import Flask
from selenium import webdriver
from selenium.webdriver.common.by import By
from werkzeug.serving import make_server

from bot.server.settings import CredentialStore, read_server_settings
from bot.server.web.setup import setup_pages
from standin.github import loopback_session
from tests.processes import wait_for
from tests.server.browser import registration_form

FORM = {"token": "from-the-log", "public_url": "https://preflux.example.com/"}


@pytest.fixture
def settings(world, tmp_path):
    (tmp_path / "data").mkdir()
    return read_server_settings({"PREFLUX_DATA_DIR": str(tmp_path / "data"), "GITHUB_API_URL": world.github.api_url})


@pytest.fixture
def store(settings):
    return CredentialStore(settings)


@pytest.fixture
def site(settings, store):
    site = Flask("bot.server.web")
    site.register_blueprint(setup_pages(store, settings.api_url, "from-the-log"))
    return site


@pytest.fixture
def client(site):
    return site.test_client()


def visit_github(client, **fields):
    """The address to which GitHub sends the browser back."""
    with loopback_session() as session:
        form = registration_form(client.post("/setup", data=FORM | fields).text)
        return session.post(*form, allow_redirects=False).headers["Location"]


def test_the_page_needs_the_token_and_does_not_give_it_away(client):
    answers = [client.get("/", follow_redirects=True), client.get("/setup?token=é"), client.post("/setup", data={})]
    assert [(answer.status_code, "from-the-log" in answer.text) for answer in answers] == [(403, False)] * 3
    assert client.get("/setup?token=from-the-log").status_code == 200


@pytest.mark.parametrize(
    ("field", "complaint"),
    [
        ({"public_url": "http://localhost:8000"}, "cannot deliver webhooks to localhost"),
        ({"public_url": "http://127.0.0.2"}, "cannot deliver"),
        ({"public_url": "http://[::1]:8000"}, "cannot deliver"),
        ({"public_url": "preflux.example.com"}, "must look like"),
        ({"public_url": "http://["}, "must look like"),
        ({"public_url": "", "apply_fixes": "on"}, "needs a public URL"),
        ({"organisation": '"><script>'}, "as it stands in its address"),
    ],
)
def test_a_bad_answer_is_explained(client, field, complaint):
    page = client.post("/setup", data=FORM | field)
    assert (page.status_code, complaint in page.text, "<script>" in page.text) == (400, True, False)


@pytest.mark.parametrize(("organisation", "slug"), [("", "preflux-author"), ("acme", "preflux-acme")])
def test_registration_stores_the_app_and_closes_the_page(world, client, store, organisation, slug):
    callback = visit_github(client, organisation=organisation)
    page, app = client.get(callback).text, world.github.app
    assert (store.current().app_id, store.current().webhook_secret) == (app.id, app.webhook_secret)
    assert (app.slug, app.hook_url) == (slug, "https://preflux.example.com/webhook")
    writable = {name for name, level in app.permissions.items() if level == "write"}
    assert writable == {"checks", "pull_requests", "statuses"}
    assert stat.S_IMODE(store.path.stat().st_mode) == 0o600
    assert f"{slug}/installations/new" in page
    assert app.webhook_secret not in page
    assert [client.get(url).status_code for url in (callback, "/setup?token=from-the-log")] == [410, 410]


def test_behind_a_proxy_the_browser_comes_back_through_it(client):
    page = client.post("/setup", data=FORM, headers={"Origin": "https://preflux.example.com"})
    manifest = json.loads(registration_form(page.text)[1]["manifest"])
    assert manifest["redirect_url"] == "https://preflux.example.com/setup/callback"


def test_a_wrong_state_or_code_registers_nothing(world, client, store):
    callback = visit_github(client)
    assert client.get(callback + "0").status_code == 403
    assert world.count("POST", "/conversions") == 0
    assert client.get(callback.replace("code=", "code=0")).status_code == 400
    assert store.current() is None


def test_a_reload_finishes_what_an_outage_broke_off(world, client):
    callback = visit_github(client)
    world.fail("/conversions", "", 502)
    assert [client.get(callback).status_code for _ in range(2)] == [502, 200]


@pytest.mark.parametrize("outage", [False, True])
def test_an_app_that_comes_with_no_secret_is_given_one(world, client, store, outage):
    callback = visit_github(client)
    [(app, _)] = world.state.codes.values()
    app.webhook_secret = None
    if outage:
        world.fail("/hook/config", "", 502)
    assert ("no webhook secret" in client.get(callback).text) == outage
    assert app.webhook_secret == (None if outage else store.current().webhook_secret)


@pytest.mark.parametrize("given", [None, "unasked"])
def test_an_app_with_no_webhook_is_stored_with_no_secret(world, client, settings, given):
    callback = visit_github(client, public_url=" ")
    [(app, _)] = world.state.codes.values()
    app.webhook_secret = given
    assert "polls GitHub" in client.get(callback).text
    assert (app.hook_url, app.events, world.count("PATCH", "/hook/config")) == (None, [], 0)
    assert CredentialStore(settings).current().webhook_secret == ""


def test_credentials_of_the_first_format_open(world, store):
    app = world.credentials
    stored = {"format": 1, "api_url": world.github.api_url, "app_id": app.app_id, "private_key": app.private_key}
    store.path.write_text(json.dumps(stored | {"webhook_secret": app.webhook_secret}))
    assert store.current() == app


def test_credentials_that_cannot_be_stored_are_explained(client, store):
    callback = visit_github(client)
    store.path.parent.rmdir()
    page = client.get(callback)
    assert (page.status_code, "Delete that App on GitHub" in page.text, "PRIVATE KEY" in page.text) == (
        500,
        True,
        False,
    )


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not program or not driver:
        pytest.skip("chromium and chromedriver are not on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    for flag in [*flags.split(), "disable-sync", "no-proxy-server", *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.add_argument(f"--user-data-dir={tmp_path_factory.mktemp('profile')}")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"SE_OFFLINE": "true", "SE_AVOID_STATS": "true", "no_proxy": "localhost,127.0.0.1"}.items():
            patch.setenv(name, value)
        with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
            yield browser


@pytest.fixture
def browser(chromium, site):
    """On a narrow screen, at the link from the log."""
    server = make_server("127.0.0.1", 0, site, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    screen = {"width": 340, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    chromium.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    chromium.get(f"http://127.0.0.1:{server.port}/setup?token=from-the-log")
    yield chromium
    server.shutdown()


def press(browser, label, leads_to):
    """The text of the page that follows, which must fit the screen."""
    browser.find_element(By.XPATH, f"//button[.='{label}']").click()
    wait_for(lambda: leads_to in browser.page_source)
    assert browser.execute_script("const page = document.documentElement; return page.scrollWidth <= page.clientWidth")
    return browser.find_element(By.TAG_NAME, "main").text


def test_in_a_browser_from_the_link_to_the_installation(world, browser, store):
    link = browser.current_url
    browser.find_element(By.ID, "organisation").send_keys("acme")
    browser.find_element(By.ID, "apply_fixes").click()
    press(browser, "Continue", 'role="alert"')
    browser.find_element(By.ID, "public_url").send_keys("https://preflux.a-rather-long-name.example.com")
    assert "contents: write" in press(browser, "Continue", "Register the App")
    press(browser, "Back", "Set up preflux")
    press(browser, "Continue", "Register the App")

    done = press(browser, "Register on GitHub", "preflux-acme is registered")

    app = world.github.app
    assert (app.hook_url, app.permissions["contents"]) == (
        "https://preflux.a-rather-long-name.example.com/webhook",
        "write",
    )
    assert store.current().webhook_secret == app.webhook_secret
    assert [words in done for words in ("Require the check", "flux bootstrap", "bypass", "polls")] == [True] * 3 + [
        False
    ]
    browser.find_element(By.LINK_TEXT, "Install on GitHub").click()
    browser.switch_to.window(wait_for(lambda: browser.window_handles[1:])[0])
    wait_for(lambda: browser.title == "Install preflux-acme")
    browser.get(link)
    assert "the set-up page is closed" in browser.page_source


def test_in_a_browser_with_no_public_url(world, browser, store):
    assert "With no webhook, preflux polls GitHub" in press(browser, "Continue", "Register the App")
    press(browser, "Register on GitHub", "is registered")
    app = world.github.app
    assert (app.hook_url, app.permissions["contents"], store.current().app_id) == (None, "read", app.id)
