"""Creates and upgrades our CRDs on the host."""

import asyncio

import msgspec

from federation.admin.host import ChangeReport
from federation.api.crds.inference import type_of_crd
from federation.api.crds.leniency import admits, lenient
from federation.api.federated import Federated
from federation.api.markers import FIELD_MANAGER, LAST_APPLIED, TARGET
from federation.api.typeconfig import TYPE_CONFIGS
from federation.errors import UserError
from federation.kube.client import Client
from federation.kube.discovery import Discovery, discover
from federation.objects import CRDS, Json
from federation.plan.truncate import short_list

_SERVING_SECONDS = 60
_POLL_SECONDS = 0.1


async def apply_crds(client: Client, crds: list[Json], changes: ChangeReport) -> None:
    """Checks them all before writing any, and returns once kubectl can use them."""
    crds = _without_taken_short_names(crds, await discover(client))
    lives = await asyncio.gather(*(read_crd(client, _name(crd)) for crd in crds))
    wanted = await asyncio.gather(
        *(_upgrade(client, live, crd, changes) for live, crd in zip(lives, crds, strict=True))
    )

    async def write(live: Json | None, crd: Json) -> None:
        if not (changes.dry_run or _is_current(live, crd)):
            await client.apply(CRDS, ("", _name(crd)), crd, FIELD_MANAGER, force=True)

    await asyncio.gather(*map(write, lives, wanted))
    for live, crd in zip(lives, wanted, strict=True):
        if _is_current(live, crd):
            changes.add(CRDS, _name(crd), "unchanged")
        else:
            changes.add(CRDS, _name(crd), "configured" if live else "created")
    if not changes.dry_run:
        await _until_served(client, wanted)


async def read_crd(client: Client, name: str) -> Json | None:
    return await client.read(CRDS, ("", name), Json)


def is_federated(crd: Json) -> bool:
    """True of KubeFed's federated CRDs as well as of ours."""
    spec = crd["spec"]
    if spec["names"]["kind"].startswith("Federated"):
        return bool(spec["group"] != TYPE_CONFIGS.group)
    match spec["versions"][0].get("schema", {}).get("openAPIV3Schema", {}).get("properties"):
        case {"spec": {"properties": {"template": _, "placement": _, "overrides": _}}}:
            return True
    return False


def is_ours(crd: Json) -> bool:
    """Whether this is a federated CRD that we created or upgraded."""
    return TARGET in crd["metadata"].get("annotations", {})


def _name(crd: Json) -> str:
    return str(crd["metadata"]["name"])


def _is_current(live: Json | None, crd: Json) -> bool:
    if live is None or is_ours(live) != is_ours(crd):
        return False
    return bool(live["spec"] | crd["spec"] == live["spec"])


def _without_taken_short_names(crds: list[Json], discovery: Discovery) -> list[Json]:
    """A server does not serve a CRD that shares any name with another of its group."""
    owners = {
        (served.type.group, word): name
        for name, served in discovery.types.items()
        for word in (served.type.plural, served.singular, *served.short_names)
    }
    result = []
    for crd in crds:
        spec, name = crd["spec"], _name(crd)
        names = dict(spec["names"])
        words = names.pop("shortNames", ())
        if free := [w for w in words if owners.setdefault((spec["group"], w), name) == name]:
            names["shortNames"] = free
        result.append(crd | {"spec": spec | {"names": names}})
    return result


async def _upgrade(client: Client, live: Json | None, crd: Json, changes: ChangeReport) -> Json:
    if live is None:
        return crd
    _check_same_type(live, crd)
    upgraded = _merged_over(live, crd)
    if not is_ours(crd) or _is_current(live, upgraded):
        return upgraded
    specs = await _stored_specs(client, live)
    if not is_ours(live) and (annotated := [n for n in specs if _has_annotations(specs[n])]):
        changes.warnings.append(
            f"KubeFed ignored the annotations in templates of {type_of_crd(live).plural}, "
            f"but they will now reach the copies: {short_list(annotated)}; "
            "remove any that should not"
        )
    if malformed := [name for name, spec in specs.items() if not admits(crd, spec)]:
        changes.warnings.append(
            f"{_name(crd)} keeps a lenient schema, because these have a malformed selector, "
            f"override or replica count: {short_list(malformed)}; correct them and run this again"
        )
        return _merged_over(live, lenient(crd))
    return upgraded


def _check_same_type(live: Json, crd: Json) -> None:
    name, old, new = _name(crd), live["spec"], crd["spec"]
    if live["metadata"].get("deletionTimestamp"):
        raise UserError(f"the CRD {name} is being deleted; wait until it has gone, then try again")
    same = (old["scope"], old["names"]["kind"]) == (new["scope"], new["names"]["kind"])
    if not same or (is_ours(crd) and not is_federated(live)):
        raise UserError(
            f"the CRD {name} exists, but defines something else; "
            "delete it if it is unused, or enable the type with another --federated-group"
        )


def _merged_over(live: Json, crd: Json) -> Json:
    """Returns `crd` with the names and other versions of `live`, which users may rely on."""
    old, new = live["spec"], crd["spec"]
    names = new["names"] | old["names"]
    for key in ("shortNames", "categories"):
        if both := [*old["names"].get(key, ()), *new["names"].get(key, ())]:
            names[key] = list(dict.fromkeys(both))
    if old.get("preserveUnknownFields"):  # From apiextensions/v1beta1, and bars defaults.
        new = new | {"preserveUnknownFields": False}
    versions = {version["name"]: version for version in old["versions"]}
    (ours,) = new["versions"]
    stored = versions.get(ours["name"], {}).get("storage", False)
    versions[ours["name"]] = ours | {"storage": stored}
    return crd | {"spec": new | {"names": names, "versions": list(versions.values())}}


async def _stored_specs(client: Client, live: Json) -> dict[str, Json]:
    if _condition(live, "Established").get("status") != "True":
        return {}
    stored = await client.list_all(type_of_crd(live), Federated)
    return {"/".join(filter(None, r.key)): msgspec.json.decode(r.spec, type=Json) for r in stored}


def _has_annotations(spec: Json) -> bool:
    match spec:
        case {"template": {"metadata": {"annotations": dict(annotations)}}}:
            return bool(annotations.keys() - {LAST_APPLIED})
    return False


async def _until_served(client: Client, crds: list[Json]) -> None:
    waiting = crds
    try:
        async with asyncio.timeout(_SERVING_SECONDS):
            while True:
                discovery = await discover(client)
                waiting = [crd for crd in waiting if not _is_served(crd, discovery)]
                if not waiting:
                    return
                await _refuse_name_clash(client, _name(waiting[0]))
                await asyncio.sleep(_POLL_SECONDS)
    except TimeoutError:
        name = _name(waiting[0])
        raise UserError(
            f"the host does not serve {name} after {_SERVING_SECONDS} s; "
            f"see `kubectl describe crd {name}`"
        ) from None


def _is_served(crd: Json, discovery: Discovery) -> bool:
    spec, served = crd["spec"], discovery.types.get(_name(crd))
    return (
        served is not None
        and all(v["name"] in served.versions for v in spec["versions"] if v["served"])
        and all(category in served.categories for category in spec["names"].get("categories", ()))
    )


async def _refuse_name_clash(client: Client, name: str) -> None:
    accepted = _condition(await read_crd(client, name) or {}, "NamesAccepted")
    if accepted.get("status") == "False":
        raise UserError(
            f"the CRD {name} clashes with another: {accepted['message']}; "
            "delete it, and enable the type with another --federated-group"
        )


def _condition(crd: Json, type_: str) -> Json:
    conditions = crd.get("status", {}).get("conditions") or ()
    return next((condition for condition in conditions if condition["type"] == type_), {})
