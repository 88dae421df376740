"""One kind across all members: listed at once and, if asked, watched."""

import asyncio
import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import msgspec

from federation.admin.host.selection import by_name
from federation.admin.host.type_lookup import TypeNotFound, find_type
from federation.admin.members.clients import MemberClient, explained, query_members
from federation.errors import UserError
from federation.kube.discovery import discover
from federation.kube.errors import ApiError
from federation.kube.nesting import DEEPEST_ANSWER
from federation.kube.transport import JSON
from federation.kube.watch import Query, changes
from federation.objects import Json, Key, Metadata, Object, ResourceType, Wire, depth_of

_TABLE = "application/json;as=Table;g=meta.k8s.io;v=v1"
_RETRY_SECONDS = 1
_GATHER_SECONDS = 0.3
# A list puts two levels around each object.
_DEEPEST_WHOLE = DEEPEST_ANSWER - 2


@dataclass(frozen=True)
class GetOptions:
    kind: str
    name: str = ""
    namespace: str = ""
    """Empty: all."""
    label_selector: str = ""
    field_selector: str = ""
    whole: bool = False
    """Whole objects, not the server's table. Only then does a Secret's data leave its cluster."""

    def query(self, type_: ResourceType) -> Query:
        named = self.name and by_name(self.name)
        selectors = {
            "labelSelector": self.label_selector,
            "fieldSelector": ",".join(filter(None, [named, self.field_selector])),
        }
        return Query(type_, self.namespace, selectors)


class Column(Wire):
    name: str
    priority: int = 0


@dataclass(frozen=True)
class Row:
    cluster: str
    type: ResourceType
    metadata: Metadata
    cells: list[tuple[Column, Any]]
    body: Json
    change: str = "ADDED"


class RowPrinter(Protocol):
    def show(self, rows: list[Row]) -> None: ...

    def show_error(self, cluster: str, error: UserError) -> None: ...


class _TableRow(Wire):
    cells: list[Any]
    object: Object


class _ListMetadata(Wire):
    resource_version: str = ""
    next: str = msgspec.field(default="", name="continue")


class _Page(Wire):
    """A Table or a list."""

    metadata: _ListMetadata
    column_definitions: list[Column] | None = None
    rows: list[_TableRow] | None = None
    items: list[Json] | None = None


async def get_objects(
    members: Sequence[MemberClient], options: GetOptions, printer: RowPrinter, watch: bool
) -> bool:
    """Returns whether the kind is namespaced. Raises UserError if none that answers has it."""
    if not members:
        raise UserError("no cluster is joined; add one with `federation join`")
    watchers = {member.name: _MemberWatcher(member, options) for member in members}
    buffer = _InitialBuffer(printer)
    async with asyncio.TaskGroup() as tasks:

        async def begin(member: MemberClient) -> bool:
            watcher = watchers[member.name]
            buffer.show(await watcher.relist())
            if watch:
                tasks.create_task(watcher.follow(buffer))
            return watcher.query is not None

        timer = tasks.create_task(buffer.release_soon())
        answers = await query_members(members, begin)
        timer.cancel()
        buffer.release()
        for name, error in answers.errors.items():
            printer.show_error(name, error)
        if answers.values and not any(answers.values.values()):
            raise UserError(
                f"type {options.kind!r} not found in {', '.join(answers.values)}; "
                "`kubectl api-resources` lists what a cluster has"
            )
        if watch and answers.values:
            for name, error in answers.errors.items():
                tasks.create_task(watchers[name].follow(buffer, error))
    return any(each.query and each.query.type.namespaced for each in watchers.values())


class _InitialBuffer:
    """Holds the first rows for a moment, so that the quick members make one ordered table."""

    def __init__(self, printer: RowPrinter) -> None:
        self.show_error = printer.show_error
        self._printer = printer
        self._held: list[Row] | None = []
        self._begun = asyncio.Event()

    def show(self, rows: list[Row]) -> None:
        if self._held is None:
            self._printer.show([row for row in rows if self._is_whole(row)])
        elif rows:
            self._held += rows
            self._begun.set()

    async def release_soon(self) -> None:
        await self._begun.wait()
        await asyncio.sleep(_GATHER_SECONDS)
        self.release()

    def release(self) -> None:
        held, self._held = self._held or [], None
        self.show(sorted(held, key=lambda row: row.cluster))

    def _is_whole(self, row: Row) -> bool:
        """An object that arrived without its deepest parts must not pass for the real one."""
        if depth_of(row.body) <= _DEEPEST_WHOLE:
            return True
        name = "/".join(filter(None, _key(row)))
        advice = f"{name} nests deeper than {_DEEPEST_WHOLE} levels; read it with kubectl"
        self.show_error(row.cluster, UserError(advice))
        return False


class _MemberWatcher:
    def __init__(self, member: MemberClient, options: GetOptions) -> None:
        self.query: Query | None = None
        """None while the member lacks the kind, or after a failure."""
        self._member = member
        self._options = options
        self._accept = JSON if options.whole else _TABLE
        self._shown: dict[Key, Row] = {}
        self._columns: list[Column] = []
        self._since = ""

    async def relist(self) -> list[Row]:
        """Returns what differs from the rows returned so far."""
        query = await self._resolve()
        fresh = {_key(row): row for row in await self._list(query)} if query else {}
        shown, self._shown, self.query = self._shown, fresh, query
        news = [replace(row, change="DELETED") for key, row in shown.items() if key not in fresh]
        for key, row in fresh.items():
            if key not in shown:
                news.append(row)
            elif shown[key].metadata.resource_version != row.metadata.resource_version:
                news.append(replace(row, change="MODIFIED"))
        return news

    async def follow(self, printer: RowPrinter, reported: UserError | None = None) -> None:
        """Complains once for each outage."""
        while True:
            try:
                if self.query:
                    await self._watch(self.query, printer)
                else:
                    await asyncio.sleep(_RETRY_SECONDS)
                    printer.show(await self.relist())
                reported = None
            except UserError as error:
                self.query = None
                if not (reported or (isinstance(error, ApiError) and error.code in (404, 410))):
                    reported = error
                    printer.show_error(self._member.name, explained(error))

    async def _resolve(self) -> Query | None:
        discovery = await discover(self._member.client)
        try:
            return self._options.query(find_type(self._options.kind, discovery).type)
        except TypeNotFound:
            return None

    async def _list(self, query: Query) -> list[Row]:
        rows: list[Row] = []
        path, params = query.type.path(query.namespace), {"limit": "500", **query.selectors}
        while True:
            raw = await self._member.client.request("GET", path, params, accept=self._accept)
            page = msgspec.json.decode(raw, type=_Page)
            rows += self._rows(query.type, page)
            if not page.metadata.next:
                self._since = page.metadata.resource_version
                return rows
            params["continue"] = page.metadata.next

    async def _watch(self, query: Query, printer: RowPrinter) -> None:
        stream = changes(self._member.client, query, self._since, self._accept)
        async with contextlib.aclosing(stream):
            async for events in stream:
                for event in events:
                    answer = msgspec.json.decode(event.object, type=_Page)
                    self._since = answer.metadata.resource_version
                    if self._options.whole:
                        answer = _Page(answer.metadata, items=[msgspec.json.decode(event.object)])
                    rows = self._rows(query.type, answer)
                    if event.type != "BOOKMARK":
                        printer.show([self._noted(row, event.type) for row in rows])

    def _noted(self, row: Row, change: str) -> Row:
        self._shown[_key(row)] = row
        if change == "DELETED":
            del self._shown[_key(row)]
        return replace(row, change=change)

    def _rows(self, type_: ResourceType, answer: _Page) -> list[Row]:
        # Of a watch's events, only the first has the columns.
        self._columns = answer.column_definitions or self._columns
        cluster = self._member.name
        rows = []
        for row in answer.rows or ():
            cells = list(zip(self._columns, row.cells, strict=False))
            rows.append(Row(cluster, type_, row.object.metadata, cells, {}))
        for item in answer.items or ():
            body = {"apiVersion": type_.api_version, "kind": type_.kind} | item
            rows.append(Row(cluster, type_, msgspec.convert(item, Object).metadata, [], body))
        return rows


def _key(row: Row) -> Key:
    return row.metadata.namespace, row.metadata.name
