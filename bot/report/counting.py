"""A number with its noun."""

from bot.core.analysis.report import Stats


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"


def entry_points(stats: Stats) -> str:
    clusters, directories = count(stats.clusters, "cluster"), count(stats.directories, "directory", "directories")
    if not stats.directories:
        return clusters
    return f"{clusters} and {directories}" if stats.clusters else directories
