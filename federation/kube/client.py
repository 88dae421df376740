"""The verbs of the Kubernetes API. Each returns JSON bytes, for the caller to decode."""

import re
from collections.abc import AsyncIterator, Awaitable
from typing import Any, TypeVar

import msgspec
from msgspec import Raw

from federation.kube.errors import ApiError, InvalidResponse
from federation.kube.transport import JSON, Params, Transport
from federation.objects import Json, Key, ResourceType, Wire, escape_in_json

T = TypeVar("T")

METADATA = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
METADATA_LIST = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
MERGE_PATCH = "application/merge-patch+json"
JSON_PATCH = "application/json-patch+json"
# No object ever has this resourceVersion, so an apply that sends it can create but not update.
CREATE_ONLY = {"resourceVersion": "1"}
_APPLY = "application/apply-patch+yaml"
_PAGE_SIZE = 500

# An apply is parsed as YAML, which refuses or alters these characters unless they are escaped.
_UNSAFE_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


class _ListMetadata(Wire):
    resource_version: str = ""
    next: str = msgspec.field(default="", name="continue")


class Page(Wire):
    metadata: _ListMetadata
    items: list[Raw] | None = None


class Client(Transport):
    def decode(self, answer: bytes, as_: type[T]) -> T:
        """Raises InvalidResponse unless it is JSON, and ValidationError unless it is an `as_`."""
        try:
            return msgspec.json.decode(answer, type=as_)
        except msgspec.ValidationError:
            raise
        except msgspec.DecodeError:
            raise InvalidResponse(self.endpoint.server) from None

    async def get(self, type_: ResourceType, key: Key, accept: str = JSON) -> bytes | None:
        """None if there is no such object, or no such type."""
        return await _none_if_missing(self.request("GET", type_.path(*key), accept=accept))

    async def read(
        self, type_: ResourceType, key: Key, as_: type[T], accept: str = JSON
    ) -> T | None:
        raw = await self.get(type_, key, accept)
        return None if raw is None else self.decode(raw, as_)

    async def pages(
        self,
        type_: ResourceType,
        namespace: str = "",
        params: Params | None = None,
        accept: str = JSON,
    ) -> AsyncIterator[Page]:
        """The pages of one consistent list. Raises ApiError 410 if the continue token expires."""
        query = {"limit": str(_PAGE_SIZE), **(params or {})}
        while True:
            raw = await self.request("GET", type_.path(namespace), query, accept=accept)
            page = self.decode(raw, Page)
            yield page
            if not page.metadata.next:
                return
            query["continue"] = page.metadata.next

    async def list_all(
        self,
        type_: ResourceType,
        as_: type[T],
        namespace: str = "",
        params: Params | None = None,
        accept: str = JSON,
    ) -> list[T]:
        decode = msgspec.json.Decoder(as_).decode
        pages = self.pages(type_, namespace, params, accept)
        return [decode(item) async for page in pages for item in page.items or ()]

    async def create(
        self,
        type_: ResourceType,
        namespace: str,
        body: Json | bytes,
        params: Params | None = None,
        accept: str = JSON,
    ) -> bytes:
        path = type_.path(namespace)
        return await self.request("POST", path, params, _encoded(body), accept=accept)

    async def patch(
        self,
        type_: ResourceType,
        key: Key,
        patch: Json | list[Json],
        subresource: str = "",
        params: Params | None = None,
        accept: str = JSON,
    ) -> bytes:
        """A list is a JSON Patch; a dict is a merge patch."""
        return await self.request(
            "PATCH",
            type_.path(*key, subresource),
            params,
            _encoded(patch),
            content_type=JSON_PATCH if isinstance(patch, list) else MERGE_PATCH,
            accept=accept,
        )

    async def apply(
        self,
        type_: ResourceType,
        key: Key,
        body: Json | bytes,
        manager: str,
        force: bool = False,
        params: Params | None = None,
        accept: str = JSON,
    ) -> bytes:
        text = _encoded(body)
        if not text.isascii() or b"\x7f" in text:
            text = escape_in_json(text.decode(), _UNSAFE_IN_YAML).encode()
        query = {"fieldManager": manager, **(params or {})}
        if force:
            query["force"] = "true"
        return await self.request(
            "PATCH", type_.path(*key), query, text, content_type=_APPLY, accept=accept
        )

    async def delete(
        self, type_: ResourceType, key: Key, options: Json | None = None
    ) -> bytes | None:
        """Returns a Status if deleted, the object if it is finalizing, or None if not found."""
        if not key[1]:
            raise ValueError("a delete without a name would empty the collection")
        path, body = type_.path(*key), _encoded(options or {})
        return await _none_if_missing(self.request("DELETE", path, None, body))


async def _none_if_missing(request: Awaitable[bytes]) -> bytes | None:
    try:
        return await request
    except ApiError as error:
        if error.code == 404:
            return None
        raise


def _encoded(body: Any) -> bytes:
    return body if isinstance(body, bytes) else msgspec.json.encode(body)
