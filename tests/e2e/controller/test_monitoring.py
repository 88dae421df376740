"""The shipped alerts and dashboard, in a real Prometheus that scrapes the controller."""

import json
import re
import time
from base64 import urlsafe_b64encode

import pytest
import urllib3
import yaml

from deploy.generate_manifests import CHART
from federation.sandbox import conda_program, reserve_port
from tests.e2e.harness import dead_endpoint, eventually, federated
from tests.e2e.harness.commands import ROOT

ALERTS = (CHART / "monitoring/alerts.yaml").read_text()
RULES = yaml.safe_load(ALERTS)["groups"][0]["rules"]
DASHBOARD = json.loads((CHART / "monitoring/dashboard.json").read_text())
VARIABLES = {"$namespace": ".*", "$member": ".*", "$__rate_interval": "1m"}


class Prometheus:
    def __init__(self, address):
        self._address = address

    def api(self, path, **fields):
        url = f"http://{self._address}/api/v1/{path}"
        answer = urllib3.request("GET", url, fields=fields, retries=False).json()
        assert answer["status"] == "success", answer
        return answer["data"]

    def query(self, expression):
        for name, value in VARIABLES.items():
            expression = expression.replace(name, value)
        return self.api("query", query=expression)["result"]

    def firing(self):
        """The annotations of each, by the alert's name and member."""
        return {
            (alert["labels"]["alertname"], alert["labels"].get("cluster")): alert["annotations"]
            for alert in self.api("alerts")["alerts"]
            if alert["state"] == "firing"
        }


@pytest.fixture
def prometheus(fleet, tmp_path):
    """Runs Prometheus with the shipped rules, with their waiting times cut."""
    hurried = re.sub(r"for: \d+m", "for: 1s", ALERTS).replace("offset 4m", "offset 1s")
    (tmp_path / "alerts.yaml").write_text(hurried)
    target = {"targets": [fleet.controller.metrics_addr], "labels": {"namespace": "system"}}
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": ["alerts.yaml"],
        "scrape_configs": [{"job_name": "federation-controller", "static_configs": [target]}],
    }
    (tmp_path / "prometheus.yaml").write_text(json.dumps(config))
    address = f"127.0.0.1:{reserve_port()}"
    process = fleet.sandbox.process("prometheus")
    process.start(
        [
            conda_program("prometheus"),
            f"--config.file={tmp_path / 'prometheus.yaml'}",
            f"--storage.tsdb.path={tmp_path / 'data'}",
            f"--web.listen-address={address}",
        ]
    )
    yield Prometheus(address)
    process.kill()


def token_ending_in(seconds):
    claims = urlsafe_b64encode(json.dumps({"exp": int(time.time()) + seconds}).encode())
    return f"e30.{claims.decode().rstrip('=')}.unsigned"


def test_every_query_finds_its_series_and_alerts_fire(fleet, namespace, prometheus):
    fleet.join("dead", endpoint=dead_endpoint(), token=token_ending_in(200))
    invalid = {"data": {"not a key": "v"}}
    fleet.host.create(federated("ConfigMap", namespace, "bad", invalid, clusters=["member1"]))
    expected = {
        ("FederationMemberDown", "dead"),
        ("FederationCredentialsExpiring", "dead"),
        ("FederationPropagationFailing", "member1"),
    }
    eventually(lambda: expected - prometheus.firing().keys(), set())
    firing = prometheus.firing()
    assert firing["FederationMemberDown", "dead"]["summary"] == "Member dead is not ready."
    assert "error expanding" not in str(firing)
    assert ("FederationMemberDown", "member1") not in firing
    assert ("FederationNoLeader", None) not in firing

    for rule in RULES:
        prometheus.query(rule["expr"])
        # An alert on a misspelt metric would be just as silent as a healthy one.
        for selector in re.findall(r"\w+\{.*?\}", rule["expr"], re.DOTALL):
            assert prometheus.query(selector), selector
    for panel in DASHBOARD["panels"]:
        for target in panel["targets"]:
            assert prometheus.query(target["expr"]), panel["title"]

    manual = (ROOT / "docs/monitoring.md").read_text()
    names = re.findall(r"^# TYPE (\S+)", fleet.controller.metrics_text(), re.MULTILINE)
    ours = [name for name in names if not name.startswith(("process_", "python_"))]
    assert [name for name in ours if f"`{name}`" not in manual] == []

    fleet.controller.stop()
    eventually(lambda: ("FederationNoLeader", None) in prometheus.firing())


def test_every_alert_has_a_runbook_entry():
    entries = re.findall(r"^## (Federation\w+)$", (ROOT / "docs/runbook.md").read_text(), re.M)
    assert entries == [rule["alert"] for rule in RULES if "alert" in rule]
