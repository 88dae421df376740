"""Replaces a member's short-lived token, by means of that token, before it runs out."""

import asyncio
import time
from collections.abc import Callable

import structlog

from federation.api.cluster import Secret
from federation.api.durations import seconds
from federation.api.markers import TOKEN_TTL
from federation.clusters.credentials import TOKEN, token_in
from federation.clusters.tokens import claims_of, request_token
from federation.errors import UserError
from federation.kube.client import METADATA, Client
from federation.kube.errors import ApiError
from federation.objects import SECRETS, Key

log = structlog.get_logger()

_LOOK_SECONDS = 2
# The shortest token leaves five minutes to retry in. This pause also bounds the rate of renewals
# when a member's clock is so far behind ours that every new token looks due.
_PAUSE_SECONDS = 30


async def keep_renewed(host: Client, member: Client, secret: Callable[[], Secret | None]) -> None:
    """Runs until cancelled. The new token reaches `member` as any change to the Secret does."""
    while True:
        current = secret()
        if current and (account := due(current, time.time())):
            await _renew(host, member, current, account)
            await asyncio.sleep(_PAUSE_SECONDS)
        else:
            await asyncio.sleep(_LOOK_SECONDS)


def due(secret: Secret, now: float) -> Key | None:
    """The token's service account, if the token is ours to renew and has lived half its life."""
    if TOKEN_TTL not in secret.metadata.annotations:
        return None
    claims = claims_of(token_in(secret))
    if claims.issued and claims.expires and now >= (claims.issued + claims.expires) / 2:
        return claims.account
    return None


async def _renew(host: Client, member: Client, secret: Secret, account: Key) -> None:
    name = secret.metadata.name
    try:
        lifetime = seconds(secret.metadata.annotations[TOKEN_TTL])
        token = await request_token(member, account, lifetime)
    except (UserError, OverflowError) as error:
        log.warning("cannot renew a member's token", secret=name, error=str(error))
        return
    # The version keeps us from overwriting credentials that somebody has just put there.
    patch = {
        "metadata": {"resourceVersion": secret.metadata.resource_version},
        "data": {TOKEN: token.encode()},
    }
    try:
        await host.patch(SECRETS, secret.key, patch, accept=METADATA)
    except UserError as error:
        cause = error.reason if isinstance(error, ApiError) else str(error)  # It may quote data.
        log.warning("cannot store a member's new token", secret=name, error=cause)
    else:
        log.info("renewed a member's token", secret=name)
