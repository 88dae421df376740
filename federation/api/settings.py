"""What a controller is started with."""

from collections.abc import Callable
from dataclasses import dataclass

from federation.api.config import ConfigSpec
from federation.api.shards import ALL_SHARDS, ShardSet


@dataclass(frozen=True)
class Settings:
    system_namespace: str
    config: ConfigSpec
    allowed_plugins: frozenset[str] = frozenset()
    fence: Callable[[], None] = lambda: None
    """Runs before every write, and raises a KubeError once we may no longer write."""
    shards: ShardSet = ALL_SHARDS

    @property
    def adopts(self) -> bool:
        return self.config.sync_controller.adopt_resources == "Enabled"

    @property
    def only_namespace(self) -> str:
        """Empty unless the control plane is limited to its own namespace."""
        return self.system_namespace if self.config.scope == "Namespaced" else ""
