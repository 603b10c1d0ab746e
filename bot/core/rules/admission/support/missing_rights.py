"""Turns the rights that an account lacks into one finding for each cause, if there is evidence that it lacks them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, partial

from msgspec.structs import replace

from bot.core.fixes.fix import Fix, fix_of
from bot.core.fixes.shared_edits import set_field
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.gaps import source_file_of
from bot.core.flux.helm.release import ChartObject, is_helm_release
from bot.core.flux.objects import Kustomization, MadeObject, Object
from bot.core.kube.admission.rbac import BUILT_IN_GROUPS, RBAC, Right, covering
from bot.core.memo import grouped
from bot.core.message import Message, listing, msg
from bot.core.model.change import ClusterChange
from bot.core.model.flux_objects import is_flux_group
from bot.core.model.inventory import inventory_of
from bot.core.model.key import release_namespace
from bot.core.model.pruning import is_surely_pruned
from bot.core.rules.admission.support.bindings import Account, is_vague
from bot.core.rules.admission.support.impersonation import (
    ACCOUNT,
    Need,
    actions_running,
    holder_key,
    impersonation_of,
    is_stated,
)
from bot.core.rules.finding import Consequence, Finding, at_field
from bot.core.rules.shared.installed import doubt_about_flux, installers
from bot.core.source.values import Field, list_at, text_at, value_at
from bot.core.suggest import is_typo

_BINDERS = re.compile(r"capsule\.clastix\.io|rbacmanager\.|hnc\.x-k8s\.io|accurate\.cybozu|kiosk\.sh|redhatcop\.")
"""The API groups of operators that bind accounts without naming them in full."""
_BY_HAND = msg("a binding may have been made outside Git")
_LOST = "/lost"
_BINDINGS = ("RoleBinding", "ClusterRoleBinding")


class Judge:
    def __init__(self, cluster: Cluster, fleet: Fleet, change: ClusterChange | None) -> None:
        self._cluster, self._fleet, self._change = cluster, fleet, change
        self._inventory, self._now = inventory_of(cluster), impersonation_of(cluster)
        self._bindings = self._now.bindings

    def findings(self) -> Iterator[Finding]:
        """Without those that `findings_of_change` gives. Hundreds of holders may share an account that is unknown."""
        found = grouped(self._findings(), lambda each: each.consequence is Consequence.UNCHECKED and each.message)
        for message, alike in found.items():
            yield from [replace(alike[0], parts=tuple(alike))] if message else alike

    def _findings(self) -> Iterator[Finding]:
        for holder, account in self._judged():
            if _is_out_of_view(holder, account):
                yield self._unchecked(holder, account, msg("its name is unknown, or it acts in another cluster"))
                continue
            answers = grouped(self._now.needs(holder), partial(self._now.answer, account))
            lacking = [each for each in answers.get(False, ()) if not self._was_allowed(holder, each)]
            if binder := (lacking and self._binder(account)):
                yield self._unchecked(holder, account, binder)
            elif lacking and not self._bindings.own_grants(account):
                yield self._unbound(holder, account, lacking)
            elif lacking:
                yield from self._oversteps(holder, account, lacking)
            elif None in answers:
                yield self._unchecked(holder, account, msg("preflux could not see all of its roles and bindings"))

    def findings_of_change(self) -> Iterator[Finding]:
        """Rights that the change takes away or grants in vain, and deletions that the account may not make."""
        change = self._change
        assert change
        removed = grouped((each for each in change.only_in_base if not isinstance(each, ChartObject)), holder_key)
        for holder, account in self._judged():
            if _is_out_of_view(holder, account):
                continue
            lacking = (each for each in self._now.needs(holder) if self._now.answer(account, each) is False)
            if lost := [each for each in lacking if self._was_allowed(holder, each) and self._is_due(each)]:
                yield from () if self._binder(account) else [self._lost(holder, account, lost)]
            elif found := self._self_granted(holder, account):
                yield found
            elif self._bindings.own_grants(account):
                pruned = (each for each in removed.get(holder.reference, ()) if is_surely_pruned(each, change))
                needs = (need for each in pruned for need in self._now.to_use(each, "delete"))
                need = next((each for each in needs if self._now.answer(account, each) is False), None)
                if need and not self._binder(account):
                    message = msg("{} may not delete {}, which this change removes", str(account), need.subject.title)
                    yield self._finding(holder, account, [need], message, holder, ACCOUNT, "delete")

    def _judged(self) -> Iterator[tuple[Object, Account]]:
        for holder, account in self._now.accounts.items():
            if holder.is_applied and account.namespace and account not in self._bindings.administrators:
                yield holder, account

    def _unbound(self, holder: Object, account: Account, needs: Sequence[Need]) -> Finding:
        """An account that no binding in Git names may have been given its rights by hand."""
        message = msg("{} runs as the service account {}, which is bound to no role", holder.title, str(account))
        found = self._finding(holder, account, needs, message, holder, ACCOUNT if is_stated(holder) else ("spec",), "")
        if not is_stated(holder):
            found = replace(found, help=msg("set {} to an account that has the rights", "serviceAccountName"))
            return found.doubted(None if account.name == "default" or self._binds_in_git else _BY_HAND)
        exists, had_account = self._exists(account), self._had_account(holder)
        for other in self._bindings.accounts.get(account.namespace, ()):
            if is_typo(account.name, other.name) and not exists:
                is_able = all(self._now.answer(other, each) for each in needs)
                fixes = partial(_rename, holder, ACCOUNT, other.name, self._fleet) if is_able else ()
                doubts = self._doubts_of_holder(holder)
                return replace(found, help=msg("did you mean {}?", other.name), fixes=fixes, doubts=doubts)
        for other in self._namesakes(account):
            if all(self._now.answer(other, each) is not False for each in needs):
                return self._misbound(found, account, other)
        if self._why_unseen(account, needs[0]) or not (exists or had_account or self._binds_in_git):
            return self._unchecked(holder, account, msg("no binding in this repository names it"))
        found = replace(found, help=msg("bind it to a role, or name an account that has one"))
        return found.doubted(None if self._binds_in_git and (exists or had_account) else _BY_HAND)

    def _namesakes(self, account: Account) -> Iterator[Account]:
        """Bound accounts as which nothing is applied, with its name in another namespace or nearly so in its own."""
        beside = self._bindings.accounts.get(account.namespace, ())
        mistyped = (each for each in beside if is_typo(each.name, account.name) and not self._exists(each))
        return (each for each in (*mistyped, *self._by_name.get(account.name, ())) if each not in self._in_use)

    def _misbound(self, found: Finding, account: Account, other: Account) -> Finding:
        """It moves to the binding's subject, if the account exists and the one that is bound does not."""
        found = found.noted(msg("{} has the rights, but Flux uses the account in the object's namespace", str(other)))
        if self._exists(other) or not self._exists(account):
            return found
        key = "name" if other.name != account.name else "namespace"
        for binding in (each.binding for each in self._bindings.own_grants(other)):
            for at, subject in enumerate(list_at(binding.data, "subjects")):
                if Account(text_at(subject, "namespace") or binding.namespace, text_at(subject, "name")) == other:
                    field = ("subjects", at, key)
                    return replace(
                        found,
                        message=msg("{} binds {}, but Flux acts as {}", binding.title, str(other), str(account)),
                        place=at_field(binding, field, self._fleet),
                        notes=found.notes[:-1],
                        fixes=partial(_rename, binding, field, getattr(account, key), self._fleet),
                        merge_key=account,
                    )
        return found

    def _exists(self, account: Account) -> bool:
        return bool(self._inventory.copies(self._inventory.key_for("", "ServiceAccount", *account)))

    @cached_property
    def _in_use(self) -> set[Account]:
        return {*self._now.accounts.values(), *self._bindings.administrators}

    @cached_property
    def _by_name(self) -> dict[str, list[Account]]:
        return grouped((it for each in self._bindings.accounts.values() for it in each), lambda each: each.name)

    @cached_property
    def _binds_in_git(self) -> bool:
        """Whether another account that Flux impersonates is bound in Git."""
        return any(map(self._bindings.own_grants, self._in_use - self._bindings.administrators))

    def _oversteps(self, holder: Object, account: Account, needs: Sequence[Need]) -> Iterator[Finding]:
        homes = {each.namespace for each in self._bindings.own_grants(account)}

        def cause(need: Need) -> str:
            if need.waiver:
                return need.subject.id
            is_abroad = need.namespace and need.right.resource != "namespaces" and not homes & {need.namespace, ""}
            return need.namespace if is_abroad else f"{need.namespace}/{need.right.qualified}"

        # Of each object only the first refusal is ever seen.
        by_object = grouped(needs, lambda each: each.field if each.subject is holder else each.subject)
        firsts = [each[0] for each in by_object.values()]
        for key, alike in grouped(firsts, cause).items():
            alike.sort(key=lambda each: (not self._is_due(each), not self._is_altered(each.subject)))
            first = alike[0]
            subject, field, what = first.subject, first.field, _described(first)
            if first.waiver:
                message = msg("{} grants a right that {} does not hold: to {}", subject.title, str(account), what)
            else:
                message = msg("{} runs as the service account {}, which may not {}", holder.title, str(account), what)
                field = ("kind",) if "/" in key and subject is not holder else field
            yield self._finding(holder, account, alike, message, subject, field, key)

    def _lost(self, holder: Object, account: Account, needs: Sequence[Need]) -> Finding:
        """It stands at the binding or the role, if that is still there."""
        change = self._change
        assert change
        need, before = needs[0], impersonation_of(change.before.cluster).bindings
        enough = covering(need.right) | covering(need.waiver or need.right)
        grants = [it for it in before.grants(account, need.namespace) if enough & before.role(it.role).rights]
        grants = before.own_grants(account) if need.is_sample else grants
        sources = [each for grant in grants for each in (grant.binding, *before.role(grant.role).sources)]
        edited = next((new for old, new in change.edited if old in sources), None)
        gone = next((each for each in sources if not change.later(each)), None)
        message = msg("this change takes from {} the right to {}", str(account), _described(need))
        subject, field = (edited, _edited_part(edited, change)) if edited else (holder, ACCOUNT)
        found = self._finding(holder, account, needs, message, subject, field, _LOST)
        if gone and not edited:
            kept = None if is_surely_pruned(gone, change) else msg("Flux may leave {} in the cluster", gone.title)
            found = found.noted(msg("it came from {} in {}, which is removed", gone.title, source_file_of(gone)))
            found = found.doubted(kept)
        return replace(found, merge_key=account).doubted(change.doubt)

    def _self_granted(self, holder: Object, account: Account) -> Finding | None:
        """A new binding cannot allow the very apply that would create it."""
        bound = [each.binding for each in self._bindings.own_grants(account)]
        own = [it for it in bound if it in self._added and holder_key(it) == holder.reference]
        allowed = (each for each in self._now.needs(holder) if self._now.answer(account, each)) if own else ()
        needs = [each for each in allowed if each.subject in own and self._now.answer(account, each, own) is False]
        if not needs or self._binder(account):
            return None
        first = needs[0]
        message = msg(
            "{} is applied as {}, which has no right to do so until it is applied", first.subject.title, str(account)
        )
        found = self._finding(holder, account, needs, message, first.subject, ("roleRef", "name"), "own")
        is_new = self._added.intersection(
            self._inventory.copies(self._inventory.key_for("", "ServiceAccount", *account))
        )
        found = replace(found, help=msg("apply it from a Kustomization that has the rights"))
        return found.doubted(None if is_new or len(bound) > len(own) else _BY_HAND)

    def _finding(
        self,
        holder: Object,
        account: Account,
        needs: Sequence[Need],
        message: Message,
        at: Object,
        field: Field,
        key: str,
    ) -> Finding:
        first = needs[0]
        titles = dict.fromkeys(each.subject.title for each in needs if each.subject is not holder)
        grants = dict.fromkeys(each.binding.title for each in self._bindings.own_grants(account))
        built = self._owners.get(holder.reference[1:]) if holder.is_flux_kustomization else None
        found = Finding(
            Consequence.FAILURE if built else Consequence.NOT_READY,
            message,
            at_field(at, field, self._fleet),
            built or holder.owner,
            holder.id,
            f"{account.name} {key}",
            outcome=None if built and not isinstance(holder, MadeObject) else msg("{} will fail", holder.title),
            flux_says="" if first.is_sample else _refusal(account, first),
            help=msg(
                "give {} the right to {}, in a Role or ClusterRole that it is bound to", str(account), _described(first)
            ),
            doubts=self._doubts_of_holder(holder),
            suspended_by=(holder, *(() if is_stated(holder) else installers(self._cluster))),
        )
        return found.noted(
            msg("the API server will refuse {}", listing(titles)) if titles else None,
            msg("Helm needs that for the release itself") if first.subject is holder and not first.is_sample else None,
            msg("the account is bound by {}", listing(grants)) if grants else None,
            None if is_stated(holder) else msg("it sets no {}, so Flux uses its default account", "serviceAccountName"),
        ).doubted(self._why_unseen(account, first, is_lost=key == _LOST), self._doubt_of_need(account, first))

    def _unchecked(self, holder: Object, account: Account, reason: Message) -> Finding:
        message = msg("the rights of service account {} were not checked: {}", str(account), reason)
        return Finding(Consequence.UNCHECKED, message, at_field(holder, ACCOUNT, self._fleet), holder.owner, holder.id)

    def _doubts_of_holder(self, holder: Object) -> tuple[Message, ...]:
        changed = msg("something that preflux could not see may change {}", holder.title) if holder.in_doubt else None
        return tuple(filter(None, (changed, None if is_stated(holder) else doubt_about_flux(self._cluster))))

    def _doubt_of_need(self, account: Account, need: Need) -> Message | None:
        subject, right = need.subject, need.right
        if not self._is_due(need):
            return msg("a cluster that already has {} in this form is not affected", subject.title)
        if isinstance(subject, ChartObject) and (subject.may_test_unknowns or subject.asks_cluster):
            return msg("in the cluster, the chart may not render {}", subject.title)
        if right.group in BUILT_IN_GROUPS:
            return None
        roles = [self._bindings.role(each.role) for each in self._bindings.grants(account, need.namespace)]
        if any(each.is_aggregated for each in roles):
            return msg("an operator may add its kinds to an aggregated role while it runs")
        if self._cluster.catalog.scope(subject.api_version, subject.kind) is None and not need.waiver:
            is_near = any(it.group in (right.group, "*") for each in roles for it in each.rights)
            return (
                msg("preflux could not see the CRD of {}, which names its resource", subject.kind) if is_near else None
            )
        return None

    def _why_unseen(self, account: Account, need: Need, *, is_lost: bool = False) -> Message | None:
        """Set if a part that is out of view could bind the account."""
        unseen = self._inventory.unseen
        if unseen.is_partial:
            return msg("only a part of the cluster is in this repository")
        if unseen.broken:
            return msg("Kustomization {} does not build, and may hold a binding", min(unseen.broken))
        for each in self._inventory.by_kind.get("ResourceSet", ()):
            if each not in self._cluster.expanded and "RoleBinding" in str(each.data) and not is_lost:
                return msg("{} makes bindings, which preflux could not see", each.title)
        # What was out of view before is no reason to think that a right which Git gave has a second source.
        known = self._change.before.inventory.unseen.ids if self._change and is_lost else ()
        binding = Right("create", RBAC, "rolebindings" if need.namespace else "clusterrolebindings")
        for part in (each for each in unseen.parts if each.id not in known):
            holder = part.holder if isinstance(part.holder, Object) else part.holder.declaration
            applier = self._now.accounts.get(holder) if isinstance(holder, Object) else None
            # No account can give itself more than it has.
            if applier and (applier == account or self._bindings.allows(applier, binding, need.namespace) is False):
                continue
            if part.is_chart and isinstance(holder, Object) and is_helm_release(holder):
                words = re.findall(r"[\w.-]+", str(value_at(holder.data, "spec", "values")))
                if release_namespace(holder) != account.namespace and not {*account} <= {*words}:
                    continue
            return part.reason
        return None

    def _binder(self, account: Account) -> Message | None:
        """Set if something is known to make bindings that no manifest shows."""
        if any(
            each.split("/")[0] in _BINDINGS for each in self._fleet.settings.stated_for(self._cluster.name).external
        ):
            return msg("the settings say that bindings are made outside Git")
        maker = next((each for each, text in self._operated if not text or account.user in text), None)
        return msg("{} may have bindings made for it", maker.title) if maker else None

    @cached_property
    def _operated(self) -> list[tuple[Object, str]]:
        """Custom resources with their text, which is left out for those that may bind any account."""
        found = []
        for each in self._inventory.objects:
            if each.group.endswith("kyverno.io"):
                text = str(each.data.get("spec"))
                found += [(each, "")] if "'generate'" in text and "RoleBinding" in text else []
            elif each.group not in BUILT_IN_GROUPS and not is_flux_group(each.group):
                text = str(each.data)
                binds = "RoleBinding" in text and not each.group.endswith("gatekeeper.sh")
                found.append((each, "" if _BINDERS.search(each.group) or binds else text))
        return found

    def _was_allowed(self, holder: Object, need: Need) -> bool:
        """Whether the same account had the right in the base."""
        if not self._change or not (earlier := self._change.earlier(holder)):
            return False
        before, account = impersonation_of(self._change.before.cluster), self._now.accounts[holder]
        if before.accounts.get(earlier) != account:
            return False
        return bool(before.bindings.own_grants(account) if need.is_sample else before.answer(account, need))

    def _had_account(self, holder: Object) -> bool:
        """Whether the base applied it as another account, whose rights are in view."""
        if not self._change or not (earlier := self._change.earlier(holder)):
            return False
        before = impersonation_of(self._change.before.cluster)
        account = before.accounts.get(earlier)
        return not account or account in before.bindings.administrators or bool(before.bindings.own_grants(account))

    def _is_due(self, need: Need) -> bool:
        """Whether the request is surely made."""
        if not need.is_once or not self._change or self._change.doubt:
            return not need.is_once
        if isinstance(hook := need.subject, ChartObject) and hook.is_hook and not need.waiver:
            action = "upgrade" if self._change.earlier(hook.maker) else "install"
            return hook in self._change.altered and action in actions_running(hook)
        earlier, is_upgrade = self._change.earlier(need.subject), need.right.verb == "patch" and not need.waiver
        if earlier is None:
            return need.subject in self._added and not is_upgrade
        return (bool(need.waiver) or is_upgrade) and earlier.data != need.subject.data

    @cached_property
    def _added(self) -> set[Object | None]:
        changed = self._change.objects if self._change else ()
        return {each.new for each in changed if not each.old and not each.unseen_because}

    def _is_altered(self, rendered: Object) -> bool:
        return bool(self._change and rendered in self._change.altered)

    @cached_property
    def _owners(self) -> dict[tuple[str, ...], Kustomization]:
        return {(each.namespace, each.name): each for each in self._cluster.kustomizations}


def _is_out_of_view(holder: Object, account: Account) -> bool:
    return bool(value_at(holder.data, "spec", "kubeConfig")) or not holder.is_local or is_vague(list(account))


def _described(need: Need) -> Message:
    if need.is_sample:
        return msg("apply anything")
    where = msg("in {}", need.namespace) if need.namespace else msg("at the cluster scope")
    return msg("{} {} {}", need.right.verb, need.right.qualified, where)


def _refusal(account: Account, need: Need) -> str:
    verb, group, resource, name = need.right
    if need.waiver:
        return f'user "{account.user}" is attempting to grant RBAC permissions not currently held'
    where = f'in the namespace "{need.namespace}"' if need.namespace else "at the cluster scope"
    what = f'{need.right.qualified} "{name}"' if name else need.right.qualified
    return (
        f'{what} is forbidden: User "{account.user}" cannot {verb} resource "{resource}" in API group "{group}" {where}'
    )


def _edited_part(edited: Object, change: ClusterChange) -> Field:
    earlier = change.earlier(edited) or edited
    parts = ("subjects", "roleRef", "rules", "aggregationRule")
    return next(((each,) for each in parts if earlier.data.get(each) != edited.data.get(each)), ("metadata",))


def _rename(rendered: Object, field: Field, name: str, fleet: Fleet) -> tuple[Fix, ...]:
    return fix_of(msg("write {}", name), set_field(rendered, field, name, fleet), changes=[rendered])
