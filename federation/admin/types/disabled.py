"""Records which default types were disabled, so that `install` does not enable them again."""

from collections.abc import Iterable

from federation.admin.host import Host
from federation.api.config import CONFIGS, Config
from federation.api.defaults import DEFAULT_TYPES

DISABLED_TYPES = "federation.k8s.io/disabled-types"
"""On the KubeFedConfig: default types whose type config was deleted on purpose."""


async def remember_disabled(host: Host, names: Iterable[str]) -> None:
    defaults = {target.name for target in DEFAULT_TYPES}.intersection(names)
    if defaults and (settings := await host.config()):
        annotations = {DISABLED_TYPES: ",".join(sorted(defaults | disabled_types(settings)))}
        await host.annotate(CONFIGS, settings, annotations)


def disabled_types(settings: Config | None) -> set[str]:
    text = settings.metadata.annotations.get(DISABLED_TYPES, "") if settings else ""
    return set(filter(None, text.split(",")))
