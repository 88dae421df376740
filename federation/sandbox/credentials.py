"""The keys, certificates and tokens of one control plane. No two clusters share any."""

import secrets
from base64 import b64encode
from pathlib import Path
from typing import Any

from federation.sandbox.processes import LOOPBACK
from federation.sandbox.programs import import_extra

ADMIN = "kubernetes-admin"
CONTROLLER_MANAGER = "system:kube-controller-manager"


class ControlPlaneKeys:
    """Each `.pem` file but the CA's holds a private key; a certificate follows its key."""

    def __init__(self, folder: Path) -> None:
        trustme = import_extra("trustme")
        self._ca = trustme.CA()
        self.admin_token = secrets.token_hex(16)
        self.controller_manager_token = secrets.token_hex(16)
        self.ca_pem: bytes = self._ca.cert_pem.bytes()
        self.admin_certificate, self.admin_key = self.issue(ADMIN, "system:masters")

        self.ca_file = folder / "ca.pem"
        self.serving_file = folder / "serving.pem"
        self.signing_key_file = folder / "service-accounts.pem"
        self.tokens_file = folder / "tokens.csv"
        self.ca_file.write_bytes(self.ca_pem)
        serving = self._ca.issue_cert(LOOPBACK, "localhost")
        self.serving_file.write_bytes(serving.private_key_and_cert_chain_pem.bytes())
        self.signing_key_file.write_bytes(trustme.CA().private_key_pem.bytes())
        self.tokens_file.write_text(
            f"{self.admin_token},{ADMIN},admin,system:masters\n"
            f"{self.controller_manager_token},{CONTROLLER_MANAGER},manager,system:masters\n"
        )

    def issue(self, user: str, group: str = "sandbox") -> tuple[bytes, bytes]:
        """A client certificate that the API server accepts, and its key, in PEM."""
        leaf = self._ca.issue_cert("localhost", common_name=user, organization_name=group)
        return leaf.cert_chain_pems[0].bytes(), leaf.private_key_pem.bytes()

    def kubeconfig(self, context: str, server: str, token: str | None = None) -> dict[str, Any]:
        """With the given token or, as kind does it, with the admin's certificate."""
        cluster = {"server": server, "certificate-authority-data": b64encode(self.ca_pem).decode()}
        certificate = {
            "client-certificate-data": b64encode(self.admin_certificate).decode(),
            "client-key-data": b64encode(self.admin_key).decode(),
        }
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": context,
            "clusters": [{"name": context, "cluster": cluster}],
            "users": [{"name": context, "user": {"token": token} if token else certificate}],
            "contexts": [{"name": context, "context": {"cluster": context, "user": context}}],
        }
