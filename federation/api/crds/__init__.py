"""The CustomResourceDefinitions, as pure functions.

Each schema follows from the structs in `federation.api`, so a new field appears by itself. What a
type cannot say (patterns, limits, CEL rules) is in `constraints`. `python -m deploy.generate_crds`
brings deploy/crds/ up to date, and `python -m docs.generate_reference` docs/fields.md.
"""

from federation.api.crds.core import core_crds
from federation.api.crds.federated import CATEGORY, default_crds, federated_crd

__all__ = ["CATEGORY", "core_crds", "default_crds", "federated_crd"]
