"""Fixes pod specs that a POST would accept but server-side apply refuses, or fails to prune."""

import re

from federation.objects import Json
from federation.plan.errors import PlanError
from federation.plan.render.work_limit import WorkLimit

_ENV_REFERENCE = re.compile(r"\$\$|\$\(([^()]+)\)")
_MAX_INLINED_BYTES = 2**20
# The fixed cost of checking a pod or a container, however few fields it has.
_STEPS_PER_PART = 4
# Apply keys ports by number and protocol as sent, and only afterwards defaults these to TCP.
_TCP_ALIASES = "", None


def normalize_pod(pod: Json, built_in: bool, work: WorkLimit) -> None:
    """Changes `pod` in place. Unless `built_in` it may not be a real pod, so only env is fixed."""
    containers = _entries(pod, "containers") + _entries(pod, "initContainers")
    work.spend(_STEPS_PER_PART * (1 + len(containers)))
    for container in containers:
        _deduplicate_env(container, work)
    if not built_in:
        return
    for container in containers:
        _deduplicate_ports(container, work)
    if secrets := _entries(pod, "imagePullSecrets"):
        named = {_text(secret["name"], work): secret for secret in secrets if secret.get("name")}
        pod["imagePullSecrets"] = list(named.values())
    _merge_host_aliases(pod, work)
    # The server copies each of these to the other. Unless both are ours, neither can be dropped.
    if account := pod.get("serviceAccountName") or pod.get("serviceAccount"):
        # Count it as work: pod specs nested in this field would double in size at each level.
        _text(account, work)
        pod["serviceAccountName"] = pod["serviceAccount"] = account


def _text(value: object, work: WorkLimit) -> str:
    """Converts to a string and counts the work, as a template may put any value in its place."""
    return value if isinstance(value, str) else work.spend_on(str(value))


def _entries(parent: Json, name: str) -> list[Json]:
    """Empty unless the field is a list of objects. The server will refuse anything else."""
    value = parent.get(name)
    if isinstance(value, list) and all(entry is None or isinstance(entry, dict) for entry in value):
        return [entry or {} for entry in value]
    return []


def _deduplicate_env(container: Json, work: WorkLimit) -> None:
    """Keeps the last variable of each name. References to dropped ones are replaced by values."""
    env = _entries(container, "env")
    names = [_text(variable.get("name"), work) for variable in env]
    last = dict(zip(names, env, strict=True))
    if len(last) == len(env) or not all("name" in variable for variable in env):
        return
    dropped: dict[str, Json] = {}
    inlined = 0

    def inline(reference: re.Match[str]) -> str:
        nonlocal inlined
        earlier = dropped.get(reference[1])
        if earlier is None:
            return reference[0]
        if "valueFrom" in earlier:
            raise PlanError(f"env {reference[1]} is read and then set again; rename one of them")
        value = _text(earlier.get("value", ""), work)
        inlined += len(value)
        if inlined > _MAX_INLINED_BYTES:
            raise PlanError(f"env {reference[1]} expands past 1 MiB; set it once")
        return work.spend_on(value)

    for name, variable in zip(names, env, strict=True):
        if isinstance(variable.get("value"), str):
            variable["value"] = _ENV_REFERENCE.sub(inline, variable["value"])
        dropped.pop(name, None)
        if variable is not last[name]:
            dropped[name] = variable
    container["env"] = [each for name, each in zip(names, env, strict=True) if each is last[name]]


def _deduplicate_ports(container: Json, work: WorkLimit) -> None:
    """Keeps each name of a repeated port, for Services and probes, by varying how TCP is sent."""
    ports = _entries(container, "ports")
    if len(ports) < 2:
        return
    spare: dict[tuple[str, str], list[str | None]] = {}
    kept = []
    for port in ports:
        number = _text(port.get("containerPort"), work)
        protocol = _text(port.get("protocol") or "TCP", work)
        key = number, protocol
        if key not in spare:
            spare[key] = list(_TCP_ALIASES) if protocol == "TCP" else []
            if port.get("protocol") == "":
                del port["protocol"]
        elif spare[key]:
            port["protocol"] = spare[key].pop(0)
        elif port.get("name") or port.get("hostPort"):
            raise PlanError(f"container port {number}/{protocol} is repeated too often; drop one")
        else:
            continue
        kept.append(port)
    container["ports"] = kept


def _merge_host_aliases(pod: Json, work: WorkLimit) -> None:
    aliases = _entries(pod, "hostAliases")
    by_address: dict[str, Json] = {}
    for alias in aliases:
        first = by_address.setdefault(_text(alias.get("ip"), work), alias)
        if first is not alias:
            more, known = alias.get("hostnames", []), first.get("hostnames", [])
            if not (isinstance(more, list) and isinstance(known, list)):
                raise PlanError("the hostnames of hostAliases must be lists")
            known.extend(more)
            first.update(alias, hostnames=known)
    if len(by_address) < len(aliases):
        pod["hostAliases"] = list(by_address.values())
