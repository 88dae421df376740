"""Service-account tokens: what one says of itself, and how to get another."""

from base64 import urlsafe_b64decode

import msgspec

from federation.kube.client import Client
from federation.objects import Key, ResourceType, Wire

SERVICE_ACCOUNTS = ResourceType("", "v1", "serviceaccounts", "ServiceAccount")


class Claims(msgspec.Struct):
    subject: str = msgspec.field(default="", name="sub")
    issued: float | None = msgspec.field(default=None, name="iat")
    expires: float | None = msgspec.field(default=None, name="exp")

    @property
    def account(self) -> Key | None:
        match self.subject.split(":"):
            case ["system", "serviceaccount", namespace, name]:
                return namespace, name
        return None


class _Status(Wire):
    token: str


class _TokenRequest(Wire):
    status: _Status


def claims_of(token: str) -> Claims:
    """Unverified, and empty for a token that is not a JWT."""
    try:
        _, payload, _ = token.split(".")
        return msgspec.json.decode(urlsafe_b64decode(payload + "=="), type=Claims)
    except (ValueError, RecursionError, msgspec.DecodeError):
        return Claims()


async def request_token(client: Client, account: Key, seconds: float) -> str:
    """The server may grant a shorter life than was asked for."""
    body = msgspec.json.encode({"spec": {"expirationSeconds": int(seconds)}})
    answer = await client.request("POST", SERVICE_ACCOUNTS.path(*account, "token"), body=body)
    return msgspec.json.decode(answer, type=_TokenRequest).status.token
