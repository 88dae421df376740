"""Finds the risks of a bundle before it is written. Members are asked only about recreations."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from federation.admin.diff.changes import Action
from federation.admin.diff.load import look_ahead
from federation.admin.diff.plan import Case, Outlook
from federation.admin.diff.risks import Risks, foresee, suspect
from federation.admin.diff.run import ask_members
from federation.admin.federate.apply import Step
from federation.admin.host.connection import Host
from federation.api import markers
from federation.errors import UserError
from federation.kube.errors import ApiError
from federation.plan.truncate import some_of
from federation.plan.wrap.registry import Kinds


async def preflight(
    host: Host, steps: Sequence[Step], kinds: Kinds, allowed_plugins: Collection[str]
) -> Risks:
    try:
        outlook = await look_ahead(host, steps, kinds)
    except ApiError as error:
        if error.code != 403:
            raise
        return suspect(steps, str(error))
    risks = foresee(steps, outlook)
    edited = {(s.resource.name, (s.entry.namespace, s.entry.name)) for s in steps if s.changes}
    # Overrides and substitution make a copy depend on its member's labels.
    relabelled = outlook.before.clusters != outlook.after.clusters

    def may_be_recreated(case: Case) -> bool:
        identity = case.config.federated.name, case.resource.key
        marked = case.resource.metadata.annotations.get(markers.RECREATE) == "true"
        return bool(marked and case.live and (relabelled or identity in edited))

    if cases := list(filter(may_be_recreated, outlook.cases)):
        await _find_recreations(host, replace(outlook, cases=cases), allowed_plugins, risks)
    return risks


async def _find_recreations(
    host: Host, outlook: Outlook, allowed_plugins: Collection[str], risks: Risks
) -> None:
    def unchecked(where: str, cause: object) -> None:
        names = some_of([_name(case) for case in outlook.cases])
        risks.doubts.append(f"cannot tell whether {names} would be recreated in {where}: {cause}")

    try:
        found = await ask_members(host, outlook, allowed_plugins, writes_only=True)
    except UserError as error:
        return unchecked("the members", error)
    for member, error_there in found.unknown.items():
        unchecked(member, error_there)
    for member, changes in found.changes.items():
        for change in changes:
            if change.action == Action.RECREATE:
                risks.changes[member].append(replace(change, lines=()))
            elif change.action == Action.FAIL:
                risks.doubts.append(f"{member} refuses to try {change.label}: {change.remark}")


def _name(case: Case) -> str:
    return f"{case.target.kind}/{case.resource.metadata.name}"
