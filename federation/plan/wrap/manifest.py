from dataclasses import dataclass

from federation.errors import UserError
from federation.objects import Json


@dataclass(frozen=True)
class Manifest:
    """One object. It has an apiVersion, a kind and a metadata mapping, but perhaps no name."""

    body: Json
    where: str
    """File and line, such as `app.yaml:12`."""

    def error(self, problem: str) -> UserError:
        return UserError(f"{self.where}: {problem}" if self.where else problem)
