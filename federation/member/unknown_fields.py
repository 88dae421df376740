"""Notices the fields of a custom resource that a member has silently dropped.

An apply refuses most unknown fields. Whatever `fieldValidation` says, it drops those in an object
whose schema lists no properties, or below one that preserves unknown fields.
"""

import re

import msgspec

from federation.api.federated import State
from federation.kube.errors import ApiError
from federation.member.context import CopyContext
from federation.plan.copy.fieldsets import has_fields_of
from federation.plan.intents import Write
from federation.plan.outcome import Outcome

_STRICT_DRY_RUN = {"dryRun": "All", "fieldValidation": "Strict"}
_UNKNOWN = re.compile(r'unknown field "([^"]+)"')


def lacks_fields(stored: bytes, intent: Write) -> bool:
    body, decode = intent.body, msgspec.json.decode
    return body.type.custom and not has_fields_of(decode(stored), decode(body.rest))


def were_dropped(ctx: CopyContext, stored: bytes, intent: Write) -> bool:
    """Whether fields are missing, and the member has not yet been seen to accept this intent."""
    outcome = ctx.state.outcome
    unconfirmed = outcome is None or outcome.retry or outcome.state is State.UPDATE_FAILED
    return unconfirmed and lacks_fields(stored, intent)


async def explain(ctx: CopyContext, intent: Write) -> Outcome | None:
    """Asks the member why fields are missing. None if it knows them, so a webhook removed them."""
    body = intent.encode({}, creating=True)
    try:
        await ctx.cache.client.create(intent.body.type, ctx.id.key[0], body, _STRICT_DRY_RUN)
    except ApiError as error:
        if error.code == 429 or error.code > 500:
            raise
        if error.code == 400 and (fields := _UNKNOWN.findall(error.message)):
            ctx.cache.discovery.expect_schema_change()
            message = (
                "the copy was stored without fields that the member's schema does not know; "
                f"upgrade the CRD there or remove them: {', '.join(fields)}"
            )
            return Outcome(State.UPDATE_FAILED, message, retry=True)
    return None
