"""Finds the risks of a bundle before it is written. Members are asked only about recreations."""

from collections.abc import Sequence
from dataclasses import replace

from federation.admin.diff.changes import Action
from federation.admin.diff.load import load_plan
from federation.admin.diff.plan import DiffItem, DiffPlan
from federation.admin.diff.risks import Risks, find_risks, guess_risks
from federation.admin.diff.run import diff_members
from federation.admin.federate.apply import ApplyStep
from federation.admin.host import Host
from federation.api import markers
from federation.errors import UserError
from federation.kube.errors import ApiError
from federation.plan.truncate import short_list
from federation.plan.wrap.registry import TypeRegistry


async def preflight(host: Host, steps: Sequence[ApplyStep], registry: TypeRegistry) -> Risks:
    try:
        plan = await load_plan(host, steps, registry)
    except ApiError as error:
        if error.code != 403:
            raise
        return guess_risks(steps, str(error))
    risks = find_risks(steps, plan)
    edited = {(s.type.name, (s.item.namespace, s.item.name)) for s in steps if s.changes}
    # Overrides and substitution make a copy depend on its member's labels.
    relabelled = plan.before.clusters != plan.after.clusters

    def may_be_recreated(item: DiffItem) -> bool:
        identity = item.config.federated.name, item.resource.key
        marked = item.resource.metadata.annotations.get(markers.RECREATE) == "true"
        return bool(marked and item.live and (relabelled or identity in edited))

    if items := list(filter(may_be_recreated, plan.items)):
        await _find_recreations(host, replace(plan, items=items), risks)
    return risks


async def _find_recreations(host: Host, plan: DiffPlan, risks: Risks) -> None:
    names = short_list([f"{item.target.kind}/{item.resource.metadata.name}" for item in plan.items])

    def unchecked(where: str, cause: object) -> None:
        risks.doubts.append(f"cannot tell whether {names} would be recreated in {where}: {cause}")

    try:
        found = await diff_members(host, plan, [], writes_only=True)
    except UserError as error:
        return unchecked("the members", error)
    for member, error_there in found.errors.items():
        unchecked(member, error_there)
    for member, changes in found.values.items():
        for change in changes:
            if change.action == Action.RECREATE:
                risks.changes[member].append(replace(change, lines=()))
            elif change.action == Action.FAIL:
                risks.doubts.append(
                    f"{member} refuses to try {change.display_name}: {change.remark}"
                )
