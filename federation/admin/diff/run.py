"""Runs a diff: dry runs on the host, the controller's decisions, and dry runs in the members."""

from dataclasses import dataclass, replace
from functools import partial

from federation.admin.diff.budget import load_cache
from federation.admin.diff.changes import Change
from federation.admin.diff.dry_run import read_schema
from federation.admin.diff.load import load_plan
from federation.admin.diff.plan import DiffPlan, Schemas
from federation.admin.diff.preview import MemberDiffItem, preview
from federation.admin.diff.risks import Risks, find_risks
from federation.admin.federate.apply import ApplyStep, BundleApplier
from federation.admin.host import Host
from federation.admin.members.clients import MemberClient, MemberResults, connect, query_members
from federation.api.cluster import CLUSTERS
from federation.kube.tasks import FreshRead
from federation.objects import ResourceType
from federation.plan.decision import UNTOUCHED
from federation.plan.render.merge import Schema
from federation.plan.wrap.bundle import Bundle
from federation.plan.wrap.portable import map_at


@dataclass
class DiffResult:
    steps: list[ApplyStep]
    """The changes on the host."""
    federated_types: set[str]
    members: MemberResults[list[Change]]
    risks: Risks


async def run_diff(host: Host, bundle: Bundle) -> DiffResult:
    problems: list[str] = []
    steps = await BundleApplier(host, bundle.registry, overwrite=True).check(bundle.items)
    steps = [_with_labels_as_written(step, problems) for step in steps]
    plan = await load_plan(host, steps, bundle.registry)
    members = await diff_members(host, plan, problems)
    risks = find_risks(steps, plan)
    risks.warnings += problems
    types = {config.federated.name for config in bundle.registry.configs}
    return DiffResult(steps, types, members, risks)


async def diff_members(
    host: Host, plan: DiffPlan, problems: list[str], writes_only: bool = False
) -> MemberResults[list[Change]]:
    """Adds to `problems` why a resource would go nowhere, and what could not be determined."""
    plan = replace(plan, federation=await host.identity(plan.after.settings))
    cache = FreshRead(partial(load_cache, host))
    async with connect(host) as members:
        schemas = await _schemas(members, plan.schemas_needed())
        member_items = {
            name: [i for i in all_items if name in i.decision.intents or not writes_only]
            for name, all_items in _items_by_member(plan, schemas, problems).items()
        }
        answers = await query_members(
            [member for member in members if member_items.get(member.name)],
            lambda member: preview(host, member, plan, member_items[member.name], cache),
        )
    for name in sorted(member_items.keys() - {member.name for member in members}):
        count = sum(name in each.decision.intents for each in member_items[name])
        problems.append(f"{name} is not joined yet; {count} resources would go there")
    return answers


def _with_labels_as_written(step: ApplyStep, problems: list[str]) -> ApplyStep:
    """Assumes that a member loses the labels its file omits, which depends on the tool."""
    written = map_at(step.item.body, "metadata", "labels")
    omitted = map_at(step.result, "metadata", "labels").keys() - written.keys()
    if not (step.result and step.type.name == CLUSTERS.name and omitted):
        return step
    problems.append(
        f"{step.item.name} is shown without the labels that its file omits "
        f"({', '.join(sorted(omitted))}); an apply by another tool than set them would keep them"
    )
    result = step.result | {"metadata": step.result["metadata"] | {"labels": written}}
    return replace(step, outcome="configured", result=result)


def _items_by_member(
    plan: DiffPlan, schemas: Schemas, problems: list[str]
) -> dict[str, list[MemberDiffItem]]:
    member_items: dict[str, list[MemberDiffItem]] = {name: [] for name in plan.members}
    for item in plan.items:
        # A named resource is always checked, so it has no before.
        before = None if item.named else plan.before_apply(item, schemas)
        after = plan.after_apply(item, schemas)
        if after.problem and not (before and before.problem):
            problems.append(after.problem.message)
        waves = plan.waves(item, after)
        for name, its_items in member_items.items():
            intent = after.intents.get(name, after.otherwise)  # As if it were not paused.
            differs = before is None or before.intent_for(name) != after.intent_for(name)
            # Before a resource exists, no member has a copy to lose.
            concerned = name in after.intents or item.live
            if differs and concerned and intent is not UNTOUCHED and plan.reaches(name, item):
                paused = after.is_paused(name)
                when = "paused, so not until resumed" if paused else waves.get(name, "")
                its_items.append(MemberDiffItem(item, after, intent, when))
    return member_items


async def _schemas(members: list[MemberClient], needed: set[tuple[str, ResourceType]]) -> Schemas:
    schemas: dict[tuple[str, ResourceType], Schema] = {}

    async def load(member: MemberClient) -> None:
        for type_ in (type_ for name, type_ in needed if name == member.name):
            if schema := await read_schema(member.client, type_):
                schemas[member.name, type_] = schema

    await query_members([m for m in members if any(name == m.name for name, _ in needed)], load)
    return schemas
