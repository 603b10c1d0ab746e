"""The model of a small repository's only cluster."""

from bot.core.analysis.analyser import Analyser
from bot.core.analysis.context import OFFLINE
from tests.repos import tree


def walked(files):
    [cluster] = Analyser(OFFLINE).analyse_tree(tree(files)).fleet.affected
    return cluster
