"""Finds what only someone with the command line, or with the server, could use."""

import re

from bot.cli.main import preflux

_FLAGS = {flag for each in preflux.commands.values() for it in each.params for flag in it.opts if flag.startswith("--")}
_NAMED = re.compile(rf"preflux (?:{'|'.join(preflux.commands)})(?=`|$| -)|(?:{'|'.join(_FLAGS)})(?![\w-])|PREFLUX_\w+")


def commands_named(text):
    return _NAMED.findall(text)
