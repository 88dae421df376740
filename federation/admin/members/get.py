"""Lists one kind in all members at once, and optionally watches it."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import msgspec

from federation.admin.host.selection import by_name
from federation.admin.host.type_lookup import TypeNotFound, find_type
from federation.admin.members.clients import MemberClient, explained, query_members
from federation.errors import UserError
from federation.kube.client import Client, Page
from federation.kube.discovery import discover
from federation.kube.errors import ApiError
from federation.kube.nesting import DEEPEST_ANSWER
from federation.kube.transport import JSON
from federation.kube.watch import Event, Query, list_and_watch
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
    """Empty means every namespace."""
    label_selector: str = ""
    field_selector: str = ""
    whole: bool = False
    """Fetch whole objects instead of table rows. Only then is a Secret's data fetched."""

    def query(self, type_: ResourceType) -> Query:
        named = self.name and by_name(self.name)
        selectors = {
            "labelSelector": self.label_selector,
            "fieldSelector": ",".join(filter(None, [named, self.field_selector])),
        }
        return Query(type_, self.namespace, selectors, JSON if self.whole else _TABLE)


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


class _Page(Page):
    """A Table or a list."""

    column_definitions: list[Column] | None = None
    rows: list[_TableRow] | None = None


async def get_objects(
    members: Sequence[MemberClient], options: GetOptions, printer: RowPrinter, watch: bool
) -> bool:
    """Returns whether the kind is namespaced. Raises UserError if no reachable member has it."""
    if not members:
        raise UserError("no cluster is joined; add one with `federation join`")
    buffer = _InitialBuffer(printer)
    watchers = {member.name: _MemberWatcher(member, options, buffer) for member in members}
    async with asyncio.TaskGroup() as tasks:

        async def begin(member: MemberClient) -> bool:
            watcher = watchers[member.name]
            await watcher.load()
            if watch:
                tasks.create_task(watcher.watch())
            return watcher.query is not None

        timer = tasks.create_task(buffer.flush_soon())
        answers = await query_members(members, begin)
        timer.cancel()
        buffer.flush()
        for name, error in answers.errors.items():
            printer.show_error(name, error)
        if answers.values and not any(answers.values.values()):
            raise UserError(
                f"type {options.kind!r} not found in {', '.join(answers.values)}; "
                "`kubectl api-resources` lists what a cluster has"
            )
        if watch and answers.values:
            for name in answers.errors:
                watchers[name].reported = True
                tasks.create_task(watchers[name].watch())
    return any(each.query and each.query.type.namespaced for each in watchers.values())


class _InitialBuffer:
    """Buffers the first rows briefly, so that the fast members print as one sorted table."""

    def __init__(self, printer: RowPrinter) -> None:
        self.show_error = printer.show_error
        self._printer = printer
        self._buffered: list[Row] | None = []
        self._begun = asyncio.Event()

    def show(self, rows: list[Row]) -> None:
        if self._buffered is None:
            self._printer.show([row for row in rows if self._is_whole(row)])
        elif rows:
            self._buffered += rows
            self._begun.set()

    async def flush_soon(self) -> None:
        await self._begun.wait()
        await asyncio.sleep(_GATHER_SECONDS)
        self.flush()

    def flush(self) -> None:
        buffered, self._buffered = self._buffered or [], None
        self.show(sorted(buffered, key=lambda row: row.cluster))

    def _is_whole(self, row: Row) -> bool:
        """Reports an object whose deepest parts the client dropped, instead of printing it."""
        if depth_of(row.body) <= _DEEPEST_WHOLE:
            return True
        name = "/".join(filter(None, _key(row)))
        advice = f"{name} nests deeper than {_DEEPEST_WHOLE} levels; read it with kubectl"
        self.show_error(row.cluster, UserError(advice))
        return False


class _MemberWatcher:
    """Prints one member's rows and their changes. It is the sink of `list_and_watch`."""

    def __init__(self, member: MemberClient, options: GetOptions, printer: RowPrinter) -> None:
        self.query: Query | None = None
        """None while the member does not serve the kind."""
        self.reported = False
        """Whether the current outage has been reported."""
        self._member = member
        self._options = options
        self._printer = printer
        self._shown: dict[Key, Row] = {}
        self._columns: list[Column] = []
        self._listed_at = ""

    async def load(self) -> None:
        """Looks the kind up in the member, and lists it."""
        self.query, self._listed_at = None, ""
        try:
            served = find_type(self._options.kind, await discover(self._member.client))
        except TypeNotFound:
            return self._replace([])
        query = self._options.query(served.type)
        self._listed_at = await self.relist(self._member.client, query)
        self.query = query

    async def watch(self) -> None:
        while True:
            try:
                if self.query:
                    await list_and_watch(self._member.client, self.query, self)
                await asyncio.sleep(_RETRY_SECONDS)
                await self.load()
            except UserError as error:
                self.query = None
                self.fail(error)

    async def relist(self, client: Client, query: Query) -> str:
        if since := self._listed_at:  # The first watch continues from the list of `load`.
            self._listed_at = ""
            return since
        rows: list[Row] = []
        path, params = query.type.path(query.namespace), {"limit": "500", **query.selectors}
        while True:
            answer = await client.request("GET", path, params, accept=query.accept)
            page = client.decode(answer, _Page)
            rows += self._rows(query.type, page)
            if not page.metadata.next:
                self._replace(rows)
                return page.metadata.resource_version
            params["continue"] = page.metadata.next

    def apply(self, event: Event) -> str:
        assert self.query
        page = msgspec.json.decode(event.object, type=_Page)
        if self._options.whole:
            page = _Page(page.metadata, [event.object])
        rows = self._rows(self.query.type, page)
        if event.type != "BOOKMARK":
            self._show([replace(row, change=event.type) for row in rows])
        return page.metadata.resource_version

    def fail(self, error: UserError) -> None:
        if not (self.reported or (isinstance(error, ApiError) and error.code in (404, 410))):
            self.reported = True
            self._printer.show_error(self._member.name, explained(error))

    def _replace(self, rows: list[Row]) -> None:
        """Shows how a complete list differs from the rows shown so far."""
        fresh, shown = {_key(row): row for row in rows}, self._shown
        changed = [replace(row, change="DELETED") for key, row in shown.items() if key not in fresh]
        for key, row in fresh.items():
            if key not in shown:
                changed.append(row)
            elif shown[key].metadata.resource_version != row.metadata.resource_version:
                changed.append(replace(row, change="MODIFIED"))
        self.reported = False
        self._show(changed)

    def _show(self, rows: list[Row]) -> None:
        for row in rows:
            self._shown[_key(row)] = row
            if row.change == "DELETED":
                del self._shown[_key(row)]
        self._printer.show(rows)

    def _rows(self, type_: ResourceType, page: _Page) -> list[Row]:
        # Only the first event of a watch has the columns.
        self._columns = page.column_definitions or self._columns
        cluster = self._member.name
        rows = []
        for row in page.rows or ():
            cells = list(zip(self._columns, row.cells, strict=False))
            rows.append(Row(cluster, type_, row.object.metadata, cells, {}))
        for item in map(msgspec.json.decode, page.items or ()):
            body = {"apiVersion": type_.api_version, "kind": type_.kind} | item
            rows.append(Row(cluster, type_, msgspec.convert(item, Object).metadata, [], body))
        return rows


def _key(row: Row) -> Key:
    return row.metadata.namespace, row.metadata.name
