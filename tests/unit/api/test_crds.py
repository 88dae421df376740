"""The CRDs as data. What a server makes of them is tested end to end."""

import pytest

from deploy import generate_crds
from federation.api.crds import core_crds, federated_crd
from federation.api.crds.schema import schema_of
from federation.api.typeconfig import type_config_for
from federation.objects import NAMESPACES, Json, ResourceType, Wire


class Part(Wire):
    size: int


class Sample(Wire):
    full_name: str
    """Spread over
    two lines."""
    parts: list[Part] | None = None
    by_name: dict[str, bool] = {}
    anything: Json | None = None
    amount: int | str | None = None


class Indescribable(Wire):
    either: bool | list[str]


def test_the_generated_files_are_current():
    stored = {path.name: path.read_text("utf-8") for path in generate_crds.FOLDER.iterdir()}
    current = stored == generate_crds.files()
    assert current, "run `python -m deploy.generate_crds`"


def test_a_schema_follows_its_struct():
    size = {"type": "integer", "format": "int64"}
    assert schema_of(Sample) == {
        "type": "object",
        "required": ["fullName"],
        "properties": {
            "fullName": {"type": "string", "description": "Spread over two lines."},
            "parts": {
                "type": "array",
                "items": {"type": "object", "required": ["size"], "properties": {"size": size}},
            },
            "byName": {"type": "object", "additionalProperties": {"type": "boolean"}},
            "anything": {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
            "amount": {"x-kubernetes-int-or-string": True},
        },
    }


def test_a_field_that_no_schema_fits_is_not_skipped():
    with pytest.raises(TypeError, match="cannot describe"):
        schema_of(Indescribable)


@pytest.mark.parametrize(
    ("target", "name", "scope", "scales"),
    [
        (NAMESPACES, "federatednamespaces", "Namespaced", False),
        (
            ResourceType("apps", "v1", "statefulsets", "StatefulSet"),
            "federatedstatefulsets",
            "Namespaced",
            True,
        ),
        (ResourceType("a.io", "v2", "zones", "Zone", False), "federatedzones", "Cluster", False),
    ],
)
def test_a_federated_crd_follows_its_target(target, name, scope, scales):
    crd = federated_crd(type_config_for(target))
    assert crd["metadata"]["name"] == f"{name}.types.kubefed.io"
    assert crd["spec"]["scope"] == scope
    assert ("scale" in crd["spec"]["versions"][0]["subresources"]) == scales


def test_federated_resources_pay_for_no_cel():
    assert "x-kubernetes-validations" not in str(federated_crd(type_config_for(NAMESPACES)))


def test_editing_a_crd_leaves_the_next_one_alone():
    before = repr(core_crds())
    core_crds()[0]["spec"]["versions"][0]["subresources"]["status"]["edited"] = True
    assert repr(core_crds()) == before
