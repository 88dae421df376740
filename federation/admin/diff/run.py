"""Puts the host's dry runs, the controller's decisions and the members' dry runs together."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial

from federation.admin.diff.budget import whole_scene
from federation.admin.diff.changes import Change
from federation.admin.diff.load import look_ahead
from federation.admin.diff.plan import Outlook, Schemas
from federation.admin.diff.preview import Order, preview, read_schema
from federation.admin.diff.risks import Risks, foresee
from federation.admin.federate.apply import Applier, Step
from federation.admin.host.connection import Host
from federation.admin.members.clients import Member, ask, connect
from federation.api.cluster import CLUSTERS
from federation.errors import UserError
from federation.kube.tasks import FreshRead
from federation.objects import ResourceType
from federation.plan.decision import UNTOUCHED
from federation.plan.intents import Hold
from federation.plan.render.merge import Schema
from federation.plan.wrap.bundle import Bundle
from federation.plan.wrap.portable import at


@dataclass
class InMembers:
    changes: dict[str, list[Change]]
    """By member."""
    unknown: dict[str, UserError]
    """The members that could not be asked."""
    problems: list[str]
    """Why some resource would go nowhere, and what the picture leaves open."""


@dataclass
class Survey:
    steps: list[Step]
    """On the host."""
    federated_types: set[str]
    members: InMembers
    risks: Risks


async def survey(host: Host, bundle: Bundle, allowed_plugins: Collection[str]) -> Survey:
    problems: list[str] = []
    steps = await Applier(host, bundle.kinds, overwrite=True).check(bundle.entries)
    steps = [_with_labels_as_written(step, problems) for step in steps]
    outlook = await look_ahead(host, steps, bundle.kinds)
    members = await ask_members(host, outlook, allowed_plugins)
    risks = foresee(steps, outlook)
    risks.warnings += problems + members.problems
    types = {config.federated.name for config in bundle.kinds.configs}
    return Survey(steps, types, members, risks)


async def ask_members(
    host: Host, outlook: Outlook, allowed_plugins: Collection[str], writes_only: bool = False
) -> InMembers:
    problems: list[str] = []
    outlook = replace(outlook, federation=await host.identity(outlook.after.settings))
    scene = FreshRead(partial(whole_scene, host))
    async with connect(host, allowed_plugins=allowed_plugins) as members:
        schemas = await _schemas(members, outlook.schemas_needed())
        orders = {
            name: [o for o in its if name in o.decision.intents or not writes_only]
            for name, its in _orders(outlook, schemas, problems).items()
        }
        answers = await ask(
            [member for member in members if orders.get(member.name)],
            lambda member: preview(host, member, outlook, orders[member.name], scene),
        )
    for name in sorted(orders.keys() - {member.name for member in members}):
        count = sum(name in order.decision.intents for order in orders[name])
        problems.append(f"{name} is not joined yet; {count} resources would go there")
    return InMembers(answers.values, answers.errors, problems)


def _with_labels_as_written(step: Step, problems: list[str]) -> Step:
    """Whether a member loses a label that its file omits depends on the tool. Shows the worse."""
    written = at(step.entry.body, "metadata", "labels")
    omitted = at(step.result, "metadata", "labels").keys() - written.keys()
    if not (step.result and step.resource.name == CLUSTERS.name and omitted):
        return step
    problems.append(
        f"{step.entry.name} is shown without the labels that its file omits "
        f"({', '.join(sorted(omitted))}); an apply by another tool than set them would keep them"
    )
    result = step.result | {"metadata": step.result["metadata"] | {"labels": written}}
    return replace(step, outcome="configured", result=result)


def _orders(outlook: Outlook, schemas: Schemas, problems: list[str]) -> dict[str, list[Order]]:
    orders: dict[str, list[Order]] = {name: [] for name in outlook.lanes}
    for case in outlook.cases:
        before, after = outlook.decisions(case, schemas)
        if after.problem and not (before and before.problem):
            problems.append(after.problem.message)
        waves = outlook.waves(case, after)
        for name, its_orders in orders.items():
            intent = after.intents.get(name, after.otherwise)  # As if it were not paused.
            news = before is None or before.intent_for(name) != after.intent_for(name)
            # Before a resource exists, no member has a copy to lose.
            concerned = name in after.intents or case.live
            if news and concerned and intent is not UNTOUCHED and outlook.reaches(name, case):
                when = (
                    "paused, so not until resumed" if after.is_paused(name) else waves.get(name, "")
                )
                its_orders.append(Order(case, after, intent, when))
    return orders


async def _schemas(members: list[Member], needed: set[tuple[str, ResourceType]]) -> Schemas:
    schemas: dict[tuple[str, ResourceType], Schema | Hold] = {}

    async def load(member: Member) -> None:
        for resource in (resource for name, resource in needed if name == member.name):
            if schema := await read_schema(member.client, resource):
                schemas[member.name, resource] = schema

    await ask([m for m in members if any(name == m.name for name, _ in needed)], load)
    return schemas
