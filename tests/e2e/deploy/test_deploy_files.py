"""What can be checked of deploy/ and the release workflow without a cluster."""

import json
import subprocess

import pytest
import yaml

from deploy.generate_manifests import CHART, FILE, helm, manifests
from federation import __version__
from federation.sandbox import conda_program
from tests.e2e.harness.commands import ROOT, run


def template(values, **options):
    command = [helm(), "template", "federation", CHART, "--namespace=shop", "-f-"]
    return run(command, "", input=json.dumps(values), **options)


def rendered(**values):
    bodies = filter(None, yaml.safe_load_all(template(values).stdout))
    return {(body["kind"], body["metadata"]["name"]): body for body in bodies}


def test_the_plain_manifests_are_current():
    assert FILE.read_text() == manifests(), "run `python -m deploy.generate_manifests`"


def test_the_chart_has_the_version_of_the_package():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == __version__


def test_the_chart_owns_nothing_that_must_outlive_it():
    kinds = {kind for kind, _ in rendered(types=["secrets"], config={"identity": "x"})}
    assert not {k for k in kinds if "Fed" in k or k in ("CustomResourceDefinition", "Namespace")}


def test_the_installer_runs_again_only_when_its_work_changes():
    def job(**values):
        return [name for kind, name in rendered(**values) if kind == "Job"]

    assert job() == job(logLevel="debug")
    assert job(types=["secrets"]) != job() != job(image={"tag": "next"})
    assert job(install={"enabled": False}) == []


def test_optional_values_reach_their_objects():
    plugin = "aws eks get-token --cluster-name *"
    objects = rendered(
        allowedCredentialPlugins=[plugin],
        nodeSelector={"pool": "system"},
        extraEnv=[{"name": "AWS_REGION", "value": "eu-west-1"}],
        metrics={"serviceMonitor": True, "alerts": True, "dashboard": True, "labels": {"a": "b"}},
    )
    pod = objects["Deployment", "federation-controller"]["spec"]["template"]["spec"]
    assert pod["nodeSelector"] == {"pool": "system"}
    assert pod["containers"][0]["args"][-1] == f"--allow-credential-plugin={plugin}"
    assert pod["containers"][0]["env"][-1]["name"] == "AWS_REGION"

    service = objects["Service", "federation-controller"]
    monitor = objects["ServiceMonitor", "federation-controller"]
    assert monitor["metadata"]["labels"]["a"] == "b"
    assert monitor["spec"]["selector"]["matchLabels"].items() <= (
        service["metadata"]["labels"].items()
    )
    alerts = yaml.safe_load((CHART / "monitoring/alerts.yaml").read_text())
    assert objects["PrometheusRule", "federation-controller"]["spec"] == alerts
    dashboard = objects["ConfigMap", "federation-dashboard"]["data"]["federation.json"]
    assert json.loads(dashboard)["title"] == "Federation"


@pytest.mark.parametrize(
    ("values", "culprit"),
    [
        ({"replicaCount": 3}, "replicaCount"),
        ({"federatedGroups": ["*"]}, "federatedGroups"),
        ({"config": {"paused": False}}, "paused"),
    ],
)
def test_a_bad_value_is_refused_by_name(values, culprit):
    result = template(values, check=False)
    assert result.returncode
    assert culprit in result.stderr


def test_the_release_workflow_passes_actionlint():
    workflow = ROOT / ".github/workflows/release.yml"
    subprocess.run([conda_program("actionlint"), workflow], check=True)
