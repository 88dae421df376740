"""The one etcd that a sandbox's clusters share, each under a prefix of its own."""

import os
from pathlib import Path

from federation.sandbox.processes import Process
from federation.sandbox.programs import program

# Unix sockets in the sandbox's private folder, so other users of the machine cannot reach the data.
# etcd wants names that look like host:port. They are relative, since socket paths must be short.
_SOCKET = "etcd:2379"
URL = f"unix://{_SOCKET}"
_PEER_URL = "unix://etcd:2380"


def start_etcd(folder: Path) -> Process:
    etcd = Process(folder, "etcd")
    etcd.start(
        [
            program("etcd"),
            "--data-dir=etcd.data",
            f"--listen-client-urls={URL}",
            f"--advertise-client-urls={URL}",
            f"--listen-peer-urls={_PEER_URL}",
            f"--initial-advertise-peer-urls={_PEER_URL}",
            f"--initial-cluster=default={_PEER_URL}",
            "--enable-grpc-gateway=false",
            "--unsafe-no-fsync",
            "--heartbeat-interval=20",
            "--election-timeout=200",
            f"--quota-backend-bytes={8 << 30}",
        ],
        # Only Go's settings, since etcd refuses to start when an ETCD_* variable repeats a flag.
        env={name: value for name, value in os.environ.items() if name.startswith("GO")},
    )
    etcd.wait_until_ready((folder / _SOCKET).exists)
    return etcd
