"""What preflux finds here: a repository's clusters and their versions, what it cannot see, and its own programs."""

from __future__ import annotations

import shutil
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from bot.core.analysis.analyser import Analyser
from bot.core.analysis.context import Context
from bot.core.analysis.redaction.secrets import Secrets
from bot.core.analysis.unseen.coverage import unchecked
from bot.core.commands.doctor.external import propose_external
from bot.core.commands.doctor.fleet import about_fleet
from bot.core.commands.doctor.observation import Level, Observation, Section, fault
from bot.core.commands.doctor.settings import about_settings
from bot.core.errors import PrefluxError
from bot.core.flux.entry.point import Basis, Root
from bot.core.flux.fleet import Cluster
from bot.core.flux.gaps import Gap, source_file_of
from bot.core.flux.installation import other_kustomize
from bot.core.kube.schemas.releases import FLUX, KUBERNETES, Certainty
from bot.core.memo import grouped
from bot.core.message import Message, listing, msg
from bot.core.remote.access import Access
from bot.core.rules import invalid_settings
from bot.core.settings.model import FILE_NAME
from bot.core.source.tree import Tree
from bot.core.tools.confinement import lack_of_landlock, lack_of_seccomp
from bot.core.tools.programs import HELM, KUSTOMIZE, Program, executable

_REASONS = {
    Basis.GUESSED: msg("nothing else renders it"),
    Basis.BY_HAND: msg("it has Flux Kustomizations that seem to be applied by hand"),
    Basis.LOOSE: msg("it is an outermost kustomization"),
}
_MOST_SHOWN = 5
_REPAIR = msg("repair what {} reports", "preflux check")

# The first entry whose words stand in a gap's reason is its remedy. A test brings about a real gap for each phrase.
REMEDIES = {
    ("preflux is offline",): msg(
        "run without {} and {}; charts also bring the schemas of their CRDs", "--offline", "PREFLUX_OFFLINE"
    ),
    ("not among the allowed hosts", "not allowed by name"): msg(
        "add the host to {}, after {}", "PREFLUX_ALLOWED_HOSTS", "default"
    ),
    ("at its mirror", "says a mirror"): msg(
        "check that the mirror in {} serves it, and give the mirror's own login in {} if it needs one",
        "PREFLUX_MIRRORS",
        "PREFLUX_CREDENTIALS",
    ),
    ("is private or does not exist", "not given the same credentials", "asks for fewer requests"): msg(
        "add a login to {}", "PREFLUX_CREDENTIALS"
    ),
    ("no TLS certificate",): msg("name the host's certificate authority in {}", "REQUESTS_CA_BUNDLE"),
    ("cannot be reached", "did not answer in time", "gave no connection", "the connection to"): msg(
        "check the network, and {} if there is a proxy", "HTTPS_PROXY"
    ),
    ("use its variables", "a variable that is made outside Git"): msg(
        "state the values that are no secret under {} in {}", "variables", FILE_NAME
    ),
    ("no schema for", "schemas at"): msg(
        "for a CRD that is made outside Git, give a location under {} in {}; offline, set {} to a copy of the catalog",
        "schemas",
        FILE_NAME,
        "PREFLUX_CATALOG",
    ),
    ("no cluster reaches", "is said to start from"): msg(
        "list the directories that clusters start from under {} in {}", "entries", FILE_NAME
    ),
    ("does not build", "does not render, so", "could not read may change"): _REPAIR,
}


def check_repository(tree: Tree, context: Context) -> list[Section]:
    """It builds every cluster, and runs no rule on them. With no cluster, there is one section."""
    try:
        return _sections(tree, context)
    except PrefluxError as error:
        return [Section("Clusters", (fault(error),))]


def _sections(tree: Tree, context: Context) -> list[Section]:
    fleet = Analyser(context.trusting(tree)).walk(tree)
    named_by = "--entry" if context.entries else FILE_NAME
    secrets = Secrets(fleet)
    gaps = [replace(gap, reason=secrets.message(gap.reason)) for gap in unchecked(fleet)]

    complaints = invalid_settings.check(fleet)
    found = [Observation("mend", msg("{}: {}", each.span.path, secrets.message(each.message))) for each in complaints]
    own = (each for each in fleet.affected if not each.root.entry.fleet_digest)
    found += [_cluster(each, named_by if each.name in fleet.settings.entries else None) for each in own]
    of_fleet = list(about_fleet(fleet, context.repository_urls))
    if not fleet.affected:
        why = tuple(msg("{}: {}", gap.path, gap.reason) for gap in gaps)
        remedy = msg("give the repository's root as PATH, or list {} in {}", "entries", FILE_NAME)
        found.append(Observation("mend", msg("found no cluster, so nothing would be checked"), remedy, why))
        return [Section("Clusters", tuple(found)), *(of_fleet if fleet.settings.fleet else ())]
    versions = tuple(_merged([each for cluster in fleet.affected for each in _versions_of(cluster)]))
    sections = *([Section("Clusters", tuple(found))] if found else []), *of_fleet, Section("Versions", versions)
    of_settings = *about_settings(fleet), *propose_external(fleet, secrets)
    return [*sections, *of_settings, *_mirrors(context.access), out_of_sight(gaps)]


def _mirrors(access: Access) -> Iterator[Section]:
    """Reports leave out a mirror's address, so this is where the operator sees it."""
    found = []
    for mirror in access.mirrors:
        login = msg(", with a login if it asks for one" if access.login_for(mirror.address) else "")
        found.append(Observation("ok", msg("{} is read from {}{}", mirror.source.shown, mirror.address.url, login)))
    if found:
        yield Section("Mirrors", tuple(found))


def _cluster(cluster: Cluster, named_by: str | None) -> Observation:
    entry, root = cluster.root.entry, cluster.root.kustomization
    details = (*_source(cluster.root),)
    size = msg("Kustomizations: {}, objects: {}", cluster.summary.built, cluster.summary.objects)
    if named_by:
        how = msg("is named by {}", named_by)
    elif entry.location:
        kind = msg("the Flux Operator's sync path") if entry.instance else msg("the root Kustomization")
        how = msg("is declared by {} in {}", kind, entry.location.file.path)
    elif entry.basis is Basis.NAMED:
        how = msg("holds the files of {}", "flux bootstrap")
    elif not root.is_assumed:
        how = msg("is applied by its own Kustomization in {}", source_file_of(root))
    else:
        level = msg("a guess" if cluster.root.certainty is Certainty.ASSUMED else "inferred")
        remedy = msg("if that is wrong, list the right directories under {} in {}", "entries", FILE_NAME)
        fact = msg("{} is {}: {} ({})", cluster.name, level, _REASONS[entry.basis], size)
        return Observation("note", fact, remedy, details)
    return Observation("ok", msg("{} {} ({})", cluster.name, how, size), None, details)


def _source(root: Root) -> Iterator[Message]:
    if root.source_certainty is Certainty.INFERRED:
        yield msg("its source is inferred: {} is this repository, by its paths or its address", str(root.source))
    elif root.source_certainty is Certainty.ASSUMED and root.entry.basis is not Basis.LOOSE:
        yield msg("its source is a guess: nothing shows that {} is this repository", str(root.source))


def _merged(observations: list[Observation]) -> Iterator[Observation]:
    """What holds for several clusters is said once, with their names."""
    names: dict[Observation, list[Message]] = {}
    for each in observations:
        names.setdefault(replace(each, details=()), []).extend(each.details)
    for each, clusters in names.items():
        yield replace(each, fact=msg("{}: {}", listing(clusters), each.fact)) if clusters else each


def _versions_of(cluster: Cluster) -> Iterator[Observation]:
    """Of Flux and Kubernetes, and whether they are stated, inferred or assumed."""
    releases, where = cluster.installation.releases, (msg("{}", cluster.name),)
    for product in (FLUX, KUBERNETES):
        runs = releases.of(product)
        fact = msg("{}, {}", runs.named, runs.origin)
        if releases.is_ahead(product):
            fact = msg("{}; preflux knows up to {}", fact, product.named(product.newest))
            yield Observation("note", fact, msg("upgrade preflux"), where)
        elif runs.exact and runs.certainty is Certainty.STATED:
            yield Observation("ok", fact, None, where)
        else:
            yield Observation("note", fact, msg("set {} in {}", product.setting, FILE_NAME), where)
    yield from (Observation("note", each) for each in other_kustomize(cluster.installation, cluster.name))


def out_of_sight(gaps: Sequence[Gap]) -> Section:
    """The gaps, gathered under the setting that would help."""
    found = tuple(_gathered(*group) for group in grouped(gaps, lambda gap: _remedy(gap.reason)).items())
    return Section("Out of sight", found or (Observation("ok", msg("preflux sees all that the clusters apply")),))


def _remedy(reason: Message) -> Message:
    ours = reason.render(lambda _: "")
    found = (remedy for phrases, remedy in REMEDIES.items() if any(phrase in ours for phrase in phrases))
    return next(found, msg("no setting helps; each report lists this as not checked"))


def _gathered(remedy: Message, gaps: list[Gap]) -> Observation:
    lines = [msg("{}: {}", gap.path, gap.reason) for gap in gaps]
    level: Level = "mend" if remedy == _REPAIR else "note"
    if len(lines) == 1:
        return Observation(level, lines[0], remedy)
    rest = [msg("and {} more, which {} lists", len(lines) - _MOST_SHOWN, "preflux check")] * (len(lines) > _MOST_SHOWN)
    return Observation(level, msg("{} parts are not checked", len(lines)), remedy, (*lines[:_MOST_SHOWN], *rest))


def check_programs() -> Section:
    git = Observation("mend", msg("git is not on PATH"), msg("install git"))
    if found := shutil.which("git"):
        git = Observation("ok", msg("git is {}", found))
    return Section("Programs", (git, _program(KUSTOMIZE), _program(HELM), *_confinement()))


def _program(program: Program) -> Observation:
    try:
        path = executable(program)
    except PrefluxError as error:
        return fault(error)
    return Observation("ok", msg("{} is {}", Message((f"{program.name} {program.series}",)), str(path)))


def _confinement() -> Iterator[Observation]:
    for what, lack, needs in (
        (msg("other files and programs (Landlock)"), lack_of_landlock(), msg("Linux 5.13 with Landlock turned on")),
        (msg("the network (seccomp)"), lack_of_seccomp(), msg("Linux and libseccomp")),
    ):
        if lack:
            fact = msg("only preflux's own checks keep kustomize and helm from {}: {}", what, Message((lack,)))
            yield Observation("note", fact, msg("to review strangers' changes, use a machine with {}", needs))
        else:
            yield Observation("ok", msg("the kernel denies kustomize and helm {}", what))
