"""Resolves the types that a user names to their CRDs and type configs. It writes nothing."""

import asyncio
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from federation.admin.host import ChangeReport, Host, type_lookup
from federation.admin.members import clients
from federation.admin.members.rbac import SYNC_VERBS
from federation.api.crds import CATEGORY, federated_crd
from federation.api.crds.constraints import FIELDS
from federation.api.typeconfig import (
    FEDERATED_GROUP,
    FEDERATED_VERSION,
    TypeConfig,
    TypeRef,
    type_config_for,
)
from federation.errors import UserError
from federation.kube.discovery import Discovery, ServedType, discover
from federation.kube.errors import ApiError
from federation.objects import Json, ResourceType, Wire
from federation.plan.truncate import short_list
from federation.plan.wrap.manifest import Manifest

_DIRECTIVE_KINDS = ("EnableTypeDirective", "TypeDirective")
_POLL_SECONDS = 1


class TypeDefinition(NamedTuple):
    config: TypeConfig
    short_names: Sequence[str] = ()
    """The short names of the target type."""

    def crd(self) -> Json:
        return federated_crd(self.config, self.short_names)


class DirectiveSpec(Wire, forbid_unknown_fields=True):
    """An empty field keeps its value if the type is enabled, and otherwise gets the default."""

    target_version: str = ""
    federated_group: str = ""
    federated_version: str = ""


@dataclass(frozen=True)
class Directive:
    name: str
    spec: DirectiveSpec


def read_directive(manifest: Manifest) -> Directive:
    body = manifest.body
    if body["kind"] not in _DIRECTIVE_KINDS:
        raise manifest.error(f"expected an EnableTypeDirective, not a {body['kind']}")
    if not body["metadata"].get("name"):
        raise manifest.error("put the type in metadata.name")
    try:
        return Directive(
            body["metadata"]["name"], msgspec.convert(body.get("spec") or {}, DirectiveSpec)
        )
    except msgspec.ValidationError as error:
        raise manifest.error(f"bad spec: {error}") from None


async def resolve(
    host: Host, directives: Sequence[Directive], changes: ChangeReport
) -> list[TypeDefinition]:
    """Looks for the types in the host and in its members. Changes nothing."""
    try:
        configs = {config.metadata.name: config for config in await host.type_configs()}
    except ApiError as error:
        if not error.missing_type:
            raise
        configs, found = {}, _Search(await discover(host.client), {})  # Not installed yet.
    else:
        found = await _search(host, directives)
    if found.silent:
        changes.warnings.append(
            f"these members were not searched: {short_list(sorted(found.silent))}"
        )
    definitions = {}
    for directive in directives:
        served = type_lookup.find_type(directive.name, found.everywhere)
        name = served.type.name
        config = _configure(host, served, directive, configs.get(name))
        definitions[name] = TypeDefinition(config, served.short_names)
        if lacking := found.lacking(config.target):
            version = config.spec.target_type.version
            changes.notes.append(
                f"{name} is not served at {version} in {short_list(sorted(lacking))}"
            )
    return list(definitions.values())


@dataclass
class _Search:
    host: Discovery
    members: dict[str, Discovery]
    silent: Collection[str] = ()

    @property
    def everywhere(self) -> Discovery:
        """Members come first, since the copies go to them."""
        return type_lookup.union(
            [*(self.members[name] for name in sorted(self.members)), self.host]
        )

    def knows(self, directive: Directive) -> bool:
        everywhere, version = self.everywhere, directive.spec.target_version
        matches = type_lookup.matching(directive.name, everywhere)
        return any(not version or version in everywhere.types[m.name].versions for m in matches)

    def lacking(self, target: ResourceType) -> list[str]:
        return [
            member
            for member, discovery in self.members.items()
            if target.name not in discovery.types
            or target.version not in discovery.types[target.name].versions
        ]


async def _search(host: Host, directives: Sequence[Directive]) -> _Search:
    """Waits for a slow member only while some type has not been found elsewhere."""
    found = _Search(await discover(host.client), {})

    async def look(member: clients.MemberClient) -> None:
        found.members[member.name] = await discover(member.client)

    async with clients.connect(host) as joined:
        async with asyncio.TaskGroup() as tasks:
            asking = tasks.create_task(clients.query_members(joined, look))
            while not asking.done():
                await asyncio.wait([asking], timeout=_POLL_SECONDS)
                if all(map(found.knows, directives)):
                    break
            asking.cancel()
        found.silent = [member.name for member in joined if member.name not in found.members]
    return found


def _configure(
    host: Host, served: ServedType, directive: Directive, live: TypeConfig | None
) -> TypeConfig:
    target, spec = served.type, directive.spec
    if missing := {*SYNC_VERBS} - {*served.verbs}:
        raise UserError(
            f"{target.name} cannot be federated: its API has no {short_list(sorted(missing))}"
        )
    if CATEGORY in served.categories and target.kind.startswith("Federated"):
        inner = target.kind.removeprefix("Federated")
        raise UserError(f"{target.kind} is a federated type already; did you mean {inner}?")
    if spec.target_version and spec.target_version not in served.versions:
        raise UserError(
            f"type {target.name!r} not found at version {spec.target_version}; "
            f"choose one of {', '.join(served.versions)}"
        )
    old = live.spec if live else None
    spelled = f"{target.version}.{target.group}" == directive.name.lower().partition(".")[2]
    if old and not spelled and old.target_type.version in served.versions:
        target = target.at(old.target_type.version)
    config = type_config_for(
        target.at(spec.target_version or target.version),
        host.system_namespace,
        spec.federated_group or (old.federated_type.group if old else FEDERATED_GROUP),
        spec.federated_version or (old.federated_type.version if old else FEDERATED_VERSION),
    )
    if old and not (spec.federated_group or spec.federated_version):
        config.spec.federated_type = old.federated_type
    _check_names(config.spec.federated_type)
    return config


def _check_names(federated: TypeRef) -> None:
    for field, constraint in FIELDS[TypeRef].items():
        text = getattr(federated, field)
        valid = len(text) <= constraint["maxLength"] and re.fullmatch(constraint["pattern"], text)
        if not valid or (field == "group" and "." not in text):
            raise UserError(
                f"{text!r} cannot be the {field.replace('_', ' ')} of a federated type; "
                f"use names like {FEDERATED_GROUP} and {FEDERATED_VERSION}, of up to 63 characters"
            )
