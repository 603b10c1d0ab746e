"""Reads the set-up page's forms as a browser would."""

import html
import re


def registration_form(page):
    """Where the confirmation page posts, and what."""
    action, manifest = re.search(r'action="(.*?)".*name="manifest" value="(.*?)"', page, re.DOTALL).groups()
    return html.unescape(action), {"manifest": html.unescape(manifest)}
