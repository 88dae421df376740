"""Noticing the fields of a custom resource that a member has dropped without a word.

An apply refuses most unknown fields. Whatever `fieldValidation` says, it lets through those in an
object whose schema lists no properties, or below one that preserves unknown fields.
"""

import re

import msgspec

from federation.api.federated import State
from federation.controllers.sync.job import Job
from federation.controllers.sync.state import Outcome
from federation.kube.errors import ApiError
from federation.plan.copy.fieldsets import has_fields_of
from federation.plan.intents import Write

_STRICT_DRY_RUN = {"dryRun": "All", "fieldValidation": "Strict"}
_UNKNOWN = re.compile(r'unknown field "([^"]+)"')


def is_suspect(job: Job) -> bool:
    """Whether we have yet to see the member keep all of this intent."""
    outcome = job.slot.outcome
    return outcome is None or outcome.retry or outcome.state is State.UPDATE_FAILED


def lacks_fields(stored: bytes, intent: Write) -> bool:
    body, decode = intent.body, msgspec.json.decode
    return body.type.custom and not has_fields_of(decode(stored), decode(body.rest))


async def report_unknown(job: Job, intent: Write) -> Outcome | None:
    """Asks the member why fields are missing. None if it knows them: a webhook took them out."""
    body = intent.encode({}, creating=True)
    try:
        await job.session.client.create(intent.body.type, job.key[0], body, _STRICT_DRY_RUN)
    except ApiError as error:
        if error.code == 429 or error.code > 500:
            raise
        if error.code == 400 and (fields := _UNKNOWN.findall(error.message)):
            job.session.catalog.expect_schema_change()
            message = (
                "the copy was stored without fields that the member's schema does not know; "
                f"upgrade the CRD there or remove them: {', '.join(fields)}"
            )
            return Outcome(State.UPDATE_FAILED, message, retry=True)
    return None
