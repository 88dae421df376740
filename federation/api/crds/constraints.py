"""What the API server checks and fills in, beyond the types of the fields.

Federated resources are written often, so they get OpenAPI checks only. CEL is for the core kinds.
Nothing here may refuse what KubeFed's webhook let through.
"""

from federation.api import cluster, config, federated, rollout, scheduling, selector, typeconfig
from federation.objects import Json

_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = rf"{_LABEL}(\.{_LABEL})*"
_LABEL_VALUE = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_HOST = r"(\[[0-9A-Fa-f:.]+\]|[A-Za-z0-9]([-A-Za-z0-9.]*[A-Za-z0-9])?)"
_PORT = r"([1-9]\d{0,3}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d{2}|655[0-2]\d|6553[0-5])"


def _text(pattern: str, limit: int) -> Json:
    return {"pattern": f"^{pattern}$", "maxLength": limit}


def _rules(rules: dict[str, str]) -> Json:
    """CEL rules, each under the message for breaking it."""
    return {"x-kubernetes-validations": [{"rule": r, "message": m} for m, r in rules.items()]}


def _times(count: int, duration: str) -> str:
    """CEL can add durations, but not multiply them."""
    return " + ".join([f"duration({duration})"] * count)


_TIME = {"format": "date-time"}
_POSITIVE = {"minimum": 1}
_NOT_NEGATIVE = {"minimum": 0}
_VALUE_OR_EMPTY = {"pattern": f"^({_LABEL_VALUE})?$"}
_DNS_1035 = _text("[a-z]([-a-z0-9]*[a-z0-9])?", 63)
_DOTTED_GROUP = _rules({"group must contain a dot": "has(self.group) && self.group.contains('.')"})
_ANY_DURATION = _text(r"(0|((\d+\.?\d*|\.\d+)(ns|us|µs|ms|s|m|h))+)", 64)
_DURATION = _ANY_DURATION | _rules(
    {"must be a duration above zero, such as 30s": "duration(self) > duration('0s')"}
)
_PACE: dict[str, Json] = {
    "max_in_flight": _POSITIVE,
    "soak": _ANY_DURATION,
    "deadline": _ANY_DURATION,
}

DEFAULTED: set[type] = {
    config.ConfigSpec,
    config.ControllerDuration,
    config.DeletionBudget,
    config.HealthCheck,
    config.LeaderElect,
    config.StatusControllerConfig,
    config.SyncControllerConfig,
}
"""The server fills in these structs' defaults, so that `kubectl get` shows what is in force."""

FIELDS: dict[type, dict[str, Json]] = {
    cluster.KubeFedClusterSpec: {
        "api_endpoint": _text(rf"(https?://)?([^/@\s]*@)?{_HOST}(:{_PORT})?(/\S*)?", 2048),
        "proxy_url": _text(r"((https?|socks5)://\S+)?", 2048),
        "disabled_tls_validations": {
            "maxItems": 16,
            "items": {"enum": ["*", "SubjectName", "ValidityPeriod"], "maxLength": 32},
            **_rules({"* must stand alone": "size(self) == 1 || !('*' in self)"}),
        },
    },
    cluster.SecretRef: {"name": _text(_SUBDOMAIN, 253)},
    cluster.ClusterCondition: {"last_probe_time": _TIME, "last_transition_time": _TIME},
    config.ConfigSpec: {
        "scope": _rules({"scope cannot be changed": "self == oldSelf"}),
        "feature_gates": {
            "x-kubernetes-list-type": "map",
            "x-kubernetes-list-map-keys": ["name"],
            "default": [],  # KubeFed exits without the key, which would bar the way back.
        },
    },
    config.ControllerDuration: {
        "available_delay": _DURATION,
        "unavailable_delay": _DURATION,
        "cache_sync_timeout": _DURATION,
    },
    config.LeaderElect: {
        "lease_duration": _DURATION,
        "renew_deadline": _DURATION,
        "retry_period": _DURATION,
        "resource_lock": {"enum": ["configmaps", "endpoints"]},
    },
    config.HealthCheck: {
        "period": _DURATION,
        "timeout": _DURATION,
        "failure_threshold": _POSITIVE,
        "success_threshold": _POSITIVE,
    },
    config.SyncControllerConfig: {"max_concurrent_reconciles": _POSITIVE},
    config.StatusControllerConfig: {"max_concurrent_reconciles": _POSITIVE},
    config.FeatureGate: {"name": {"enum": [*config.GATES, *config.OBSOLETE_GATES]}},
    config.DeletionBudget: {
        "indirect_removals": _NOT_NEGATIVE,
        "direct_removals_per_minute": _NOT_NEGATIVE,
    },
    typeconfig.TypeRef: {
        "group": _text(f"({_SUBDOMAIN})?", 253),
        "version": _DNS_1035,
        "kind": _text("[A-Za-z]([-A-Za-z0-9]*[A-Za-z0-9])?", 63),
        "plural_name": _DNS_1035,
    },
    typeconfig.TypeConfigSpec: {"federated_type": _DOTTED_GROUP, "status_type": _DOTTED_GROUP},
    scheduling.PreferenceSpec: {"total_replicas": _NOT_NEGATIVE | {"format": "int32"}},
    scheduling.ClusterPreference: {
        "weight": _NOT_NEGATIVE,
        "min_replicas": _NOT_NEGATIVE,
        "max_replicas": _NOT_NEGATIVE,
    },
    selector.Requirement: {
        "key": _text(f"({_SUBDOMAIN}/)?{_LABEL_VALUE}", 317),
        "operator": {"enum": ["In", "NotIn", "Exists", "DoesNotExist"]},
        "values": {"items": _VALUE_OR_EMPTY},
    },
    selector.Selector: {"match_labels": {"additionalProperties": _VALUE_OR_EMPTY}},
    rollout.Wave: _PACE,
    rollout.Rollout: {
        **_PACE,
        "waves": {"maxItems": 100},
        "history_limit": _POSITIVE | {"maximum": 50},
    },
    federated.Operation: {"path": {"pattern": "^/"}},
    federated.Override: {"cluster_overrides": {"maxItems": 1000}},
    federated.Spec: {"overrides": {"maxItems": 1000}},
    federated.Condition: {"last_update_time": _TIME, "last_transition_time": _TIME},
}
"""Merged into the schema of a struct's field."""

STRUCTS: dict[type, Json] = {
    config.LeaderElect: _rules(
        {
            "leaseDuration must be above renewDeadline": (
                "duration(self.leaseDuration) > duration(self.renewDeadline)"
            ),
            "renewDeadline must be above 1.2 times retryPeriod": (
                f"{_times(5, 'self.renewDeadline')} > {_times(6, 'self.retryPeriod')}"
            ),
        }
    ),
    typeconfig.TypeConfig: _rules(
        {
            "the name must be the target's plural, then a dot and its group if it has one": (
                "self.metadata.name == self.spec.targetType.pluralName + ("
                "has(self.spec.targetType.group) && self.spec.targetType.group != ''"
                " ? '.' + self.spec.targetType.group : '')"
            )
        }
    ),
    selector.Requirement: {
        "anyOf": [
            {
                "properties": {"operator": {"enum": ["In", "NotIn"]}, "values": {"minItems": 1}},
                "required": ["values"],
            },
            {
                "properties": {
                    "operator": {"enum": ["Exists", "DoesNotExist"]},
                    "values": {"maxItems": 0},
                }
            },
        ]
    },
    federated.Override: {
        "oneOf": [{"required": ["clusterName"]}, {"required": ["clusterSelector"]}]
    },
    # Only the controller writes it, so the server need not track who owns each field.
    federated.Status: {"x-kubernetes-map-type": "atomic"},
}
"""Added to the schema of a struct, wherever it is used."""
