"""Stands in for `kind` where there is no Docker: its clusters are those of a sandbox.

$STAND_IN holds the sandbox's kubeconfig as `source`, and a file in `clusters/` for each cluster.
"""

import os
import sys
from pathlib import Path

import yaml

folder = Path(os.environ["STAND_IN"])
target = Path(os.environ["KUBECONFIG"])
SECTIONS = "clusters", "users", "contexts"


def config_with(name, config):
    source = yaml.safe_load((folder / "source").read_text())
    theirs, ours = "kind-" + name.rpartition("-")[2], f"kind-{name}"
    for section in SECTIONS:
        (entry,) = (entry for entry in source[section] if entry["name"] == theirs)
        others = [entry for entry in config.get(section, []) if entry["name"] != ours]
        config[section] = [*others, entry | {"name": ours}]
    config["contexts"][-1]["context"] = {"cluster": ours, "user": ours}
    return config | {"apiVersion": "v1", "kind": "Config", "current-context": ours}


match sys.argv[1:]:
    case ["get", "clusters"]:
        print(*(path.name for path in (folder / "clusters").iterdir()), sep="\n")
    case ["create", "cluster", "--name", name] | ["export", "kubeconfig", "--name", name]:
        (folder / "clusters" / name).touch(exist_ok=sys.argv[1] == "export")
        earlier = yaml.safe_load(target.read_text()) if target.exists() else {}
        target.write_text(yaml.safe_dump(config_with(name, earlier)))
    case ["get", "kubeconfig", "--internal", "--name", name]:
        config = config_with(name, {})
        cluster = config["clusters"][0]["cluster"]
        cluster["server"] = cluster["server"].replace("127.0.0.1", "localhost")
        print(yaml.safe_dump(config))
    case ["delete", "cluster", "--name", name]:
        (folder / "clusters" / name).unlink()
    case ["load", "docker-image", _, "--name", name]:
        assert (folder / "clusters" / name).exists()
    case unknown:
        sys.exit(f"unexpected: kind {unknown}")
