"""Builds a policy from the placement flags and the --policy file."""

from typing import Any

import msgspec

from federation.admin.manifests import read_settings
from federation.api import markers
from federation.api.federated import ClusterRef, Placement
from federation.errors import UserError
from federation.plan.placement.selection import select
from federation.plan.waves import validate
from federation.plan.wrap.policy import EVERYWHERE, Policy, parse_selector


def choose_policy(
    clusters: list[str] | None,
    selector: str | None,
    all_clusters: bool,
    path: str | None,
    no_adopt: bool,
) -> Policy:
    """Reads the policy file, if there is one. The flags override it."""
    policy = _read(path) if path is not None else Policy()
    if no_adopt:
        policy.annotations[markers.ADOPT] = "false"
    if bool(clusters) + (selector is not None) + all_clusters > 1:
        raise UserError(
            "two placements are given; keep one of --clusters, --selector, --all-clusters"
        )
    if all_clusters:
        policy.placement = EVERYWHERE
    elif clusters:
        # An empty list would remove every copy, and is most likely an unset shell variable.
        if not (names := " ".join(clusters).replace(",", " ").split()):
            raise UserError("--clusters is empty; name at least one member")
        policy.placement = Placement([ClusterRef(name) for name in dict.fromkeys(names)])
    elif selector is not None:
        policy.placement = Placement(cluster_selector=parse_selector(selector))
    select(policy.placement, {})  # Raises what the controller would report.
    return policy


def _read(path: str) -> Policy:
    given = read_settings(path)
    try:
        policy = msgspec.convert(given, Policy)
    except msgspec.ValidationError as error:
        raise UserError(f"{path} is not a policy: {error}") from None
    _refuse_unknown_fields(given, policy, path)
    if policy.rollout:
        validate(policy.rollout)
    if policy.placement == Placement():
        raise UserError(f"{path}: placement is empty; give it clusters or a clusterSelector")
    if any(not rule.cluster_name and rule.cluster_selector is None for rule in policy.rules):
        raise UserError(f"{path}: an override names no cluster; give it a clusterName or selector")
    return policy


def _refuse_unknown_fields(given: Any, read: Any, path: str) -> None:
    """A selector with a misspelt field would select every member."""
    if isinstance(read, list):
        for pair in zip(given, read, strict=True):
            _refuse_unknown_fields(*pair, path)
    elif isinstance(read, msgspec.Struct):
        fields = {field.encode_name: field.name for field in msgspec.structs.fields(read)}
        for key, value in given.items():
            if key not in fields:
                raise UserError(f"{path}: unknown field {key!r}; expected {', '.join(fields)}")
            _refuse_unknown_fields(value, getattr(read, fields[key]), path)
