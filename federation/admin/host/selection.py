"""Resolves command-line arguments to the federated resources that they name."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass

from federation.admin.host.connection import Host, unless_forbidden
from federation.admin.host.type_lookup import TypeNotFound, find_type_config
from federation.api.crds.federated import CATEGORY
from federation.api.crds.inference import implied_type_config
from federation.api.federated import Federated
from federation.api.typeconfig import FEDERATED_GROUP, TypeConfig
from federation.errors import UserError
from federation.kube.discovery import Discovery, discover
from federation.kube.watch import Query
from federation.objects import ResourceType
from federation.plan.names import is_namespace


@dataclass(frozen=True)
class ResourceSelection:
    """One resource by name, or all of a type. An empty namespace means every namespace."""

    config: TypeConfig
    namespace: str = ""
    name: str = ""
    labels: str = ""

    @property
    def query(self) -> Query:
        selectors = {"labelSelector": self.labels} if self.labels else {}
        if self.name:
            selectors["fieldSelector"] = by_name(self.name)
        return Query(self.config.federated, self.namespace, selectors)

    @property
    def missing(self) -> UserError:
        type_ = self.config.federated
        place = f" in namespace {self.namespace}" if type_.namespaced else ""
        return UserError(f"there is no {type_.kind} {self.name!r}{place}; check the name and -n")


def by_name(name: str) -> str:
    """Returns a field selector."""
    return "metadata.name=" + re.sub(r"[\\,=]", r"\\\g<0>", name)


def split_names(words: Sequence[str]) -> list[tuple[str, str]]:
    """Types and names, from `KIND/NAME...` or `KIND[,KIND] [NAME...]`, as kubectl takes them."""
    if words and not any("/" in word for word in words):
        pairs = [(kind, name) for kind in words[0].split(",") for name in words[1:] or [""]]
        well_formed = all(words)
    else:
        pairs = [(word.partition("/")[0], word.partition("/")[2]) for word in words]
        well_formed = all(name and "/" not in name for _, name in pairs)
    if not well_formed:
        raise UserError("name resources as KIND/NAME..., or as KIND and then any names")
    return list(dict.fromkeys(pairs))


async def select(
    host: Host,
    words: Sequence[str],
    namespace: str | None = None,
    all_namespaces: bool = False,
    labels: str = "",
) -> list[ResourceSelection]:
    """Without `words`, selects every namespaced type, and with -A cluster-scoped ones too."""
    pairs = split_names(words)
    if any(name for _, name in pairs) and (all_namespaces or labels):
        raise UserError("a name picks one resource; drop the name, or drop -A and -l")
    within = namespace or host.context.namespace
    if all_namespaces:
        # A control plane may have only one namespace. Others may belong to another one.
        settings = await unless_forbidden(host.settings())
        within = settings.only_namespace if settings else ""
    configs, discovery = await federated_types(host)
    if not pairs:
        return [
            ResourceSelection(config, within, "", labels)
            for config in configs
            if not within or config.federated.namespaced
        ]
    selections = []
    for kind, name in pairs:
        config = _config_for(kind, configs, discovery)
        own_namespace = name and not namespace and is_namespace(config.target)
        selections.append(
            ResourceSelection(config, name if own_namespace else within, name, labels)
        )
    return selections


async def select_one(host: Host, kind: str, name: str, namespace: str | None) -> ResourceSelection:
    selection, *others = await select(host, [kind, name], namespace)
    if others:
        raise UserError("name one resource, such as fdeploy/web")
    return selection


async def locate(
    host: Host, kind: str, name: str, namespace: str | None
) -> tuple[ResourceType, Federated]:
    selection = await select_one(host, kind, name, namespace)
    type_ = selection.query.type
    if resource := await host.client.read(type_, (selection.namespace, name), Federated):
        return type_, resource
    raise selection.missing


async def federated_types(host: Host) -> tuple[list[TypeConfig], Discovery]:
    """Every federated type on the host, in order of kind.

    If its type config is gone, or a tenant may not read it, an implied one without a uid is used.
    """
    stored, discovery = await asyncio.gather(
        unless_forbidden(host.type_configs()), discover(host.client)
    )
    configs = {config.federated.name: config for config in stored or ()}
    for name, served in discovery.types.items():
        federated = CATEGORY in served.categories or served.type.group == FEDERATED_GROUP
        if federated and name not in configs:
            configs[name] = implied_type_config(
                served.type, "", "Enabled" if stored is None else "Disabled"
            )
    return sorted(configs.values(), key=lambda config: config.spec.target_type.kind), discovery


def _config_for(kind: str, configs: list[TypeConfig], discovery: Discovery) -> TypeConfig:
    """A type that has a type config wins over the leftover CRD of a disabled type."""
    try:
        return find_type_config(kind, [c for c in configs if c.metadata.uid], discovery)
    except TypeNotFound:
        return find_type_config(kind, configs, discovery)
