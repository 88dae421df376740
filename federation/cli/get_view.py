"""Prints the rows of `federation get` as they arrive."""

import json
from typing import Any

from rich.cells import cell_len

from federation.admin.manifests import to_yaml
from federation.admin.members.get import Row
from federation.api.markers import CLUSTER
from federation.cli import output
from federation.errors import UserError
from federation.objects import Json


class Printer:
    def __init__(self, style: str, all_namespaces: bool, watch: bool, events: bool) -> None:
        """`style` is "", "wide", "name", "json" or "yaml"."""
        self.count = 0
        self.failed = False
        self._style = style
        self._all_namespaces = all_namespaces
        self._watch = watch
        self._events = events
        self._listed: list[Row] = []
        self._headers: list[str] = []
        self._widths = {"EVENT": len("MODIFIED") + output.GAP}

    def show(self, rows: list[Row]) -> None:
        self.count += len(rows)
        if self._style == "name":
            for row in rows:
                kind = ".".join(filter(None, [row.type.kind.lower(), row.type.group]))
                words = [text for _, text in self._origin(row)]
                output.say(" ".join([*words, f"{kind}/{row.metadata.name}"]))
        elif self._style in ("", "wide"):
            self._tabulate(rows)
        elif self._watch:
            for row in rows:
                body = _body(row)
                self._dump({"type": row.change, "object": body} if self._events else body)
        else:
            self._listed += rows

    def show_error(self, cluster: str, error: UserError) -> None:
        self.failed = True
        output.error(f"{cluster}: {error}")

    def finish(self) -> None:
        if self._style in ("json", "yaml"):
            items = [_body(row) for row in sorted(self._listed, key=lambda row: row.cluster)]
            self._dump({"apiVersion": "v1", "kind": "List", "items": items})

    def _dump(self, document: Json) -> None:
        output.data(to_yaml([document]) if self._style == "yaml" else output.to_json(document))

    def _origin(self, row: Row) -> list[tuple[str, str]]:
        cells = [("EVENT", row.change)] if self._events else []
        cells.append(("CLUSTER", row.cluster))
        if self._all_namespaces and row.type.namespaced:
            cells.append(("NAMESPACE", row.metadata.namespace))
        return cells

    def _tabulate(self, rows: list[Row]) -> None:
        """Columns only widen, and a member whose columns differ gets headers of its own."""
        lines = [self._origin(row) + self._cells(row) for row in rows]
        for header, text in (cell for line in lines for cell in line):
            width = max(cell_len(header), cell_len(text)) + output.GAP
            self._widths[header] = max(self._widths.get(header, 0), width)
        for line in lines:
            if (headers := [header for header, _ in line]) != self._headers:
                if self._headers:
                    output.say()
                output.say(output.styled(self._aligned([(h, h) for h in headers]), "bold"))
                self._headers = headers
            output.data(self._aligned(line) + "\n")

    def _cells(self, row: Row) -> list[tuple[str, str]]:
        return [
            (output.printable(column.name.upper()), _text(value))
            for column, value in row.cells
            if self._style == "wide" or not column.priority
        ]

    def _aligned(self, line: list[tuple[str, str]]) -> str:
        padded = (text + " " * (self._widths[header] - cell_len(text)) for header, text in line)
        return "".join(padded).rstrip()


def _text(value: Any) -> str:
    if value is None:
        return "<none>"
    return output.printable(value) if isinstance(value, str) else json.dumps(value)


def _body(row: Row) -> Json:
    metadata = {key: value for key, value in row.body["metadata"].items() if key != "managedFields"}
    annotations = row.metadata.annotations | {CLUSTER: row.cluster}
    return row.body | {"metadata": metadata | {"annotations": annotations}}
