import pytest

from bot.core.suggest import Speller


@pytest.mark.parametrize("written", ["cert-manger", "cert-mangaer", "certmanager", "Cert_Manager", "cert-managers"])
def test_one_slip_is_a_typo(written):
    assert Speller(["cert-manager", "ingress"]).mistyped_as(written) == ["cert-manager"]


@pytest.mark.parametrize(
    ("written", "sibling"),
    [
        ("app-1", "app-2"),
        ("app", "app2"),
        ("db-eu", "db-us"),
        ("team", "team-a"),
        ("zonea", "zoneb"),
        ("zonex", "zoney"),
        ("east", "west"),
        ("my-api", "my-app"),
    ],
)
def test_a_member_of_a_series_is_not(written, sibling):
    speller = Speller([sibling])
    assert speller.mistyped_as(written) == speller.resembling(written) == []


@pytest.mark.parametrize(("written", "meant"), [("configz", "configs"), ("wbe-site", "web-site"), ("my-ap", "my-app")])
def test_a_slip_in_the_last_letter_or_in_a_short_word_is_a_typo(written, meant):
    assert Speller([meant]).mistyped_as(written) == [meant]
