"""Prints what happened to one object in a failed run, with the faults around it."""

import argparse
import json
from pathlib import Path

from tests.chaos import model
from tests.chaos.history import read_records


def trace(evidence, kind, namespace, name):
    key = kind, namespace, name
    marks = str(key), str(("Namespace", namespace, namespace)), "FAULT", "over ", "labels member"
    marks += "labels host", "starts as", "in step", "approves"
    journal = (evidence / "journal.log").read_text().splitlines()
    yield from (line for line in journal if any(mark in line for mark in marks))
    for log in evidence.glob("*-audit.log"):
        for record in read_records(log.name.partition("-")[0], log.read_bytes().splitlines()):
            if not record.is_write or (record.namespace, record.name) != key[1:]:
                continue
            if record.key == key:
                metadata = record.answer.get("metadata", {})
                marks = (
                    metadata.get("labels"),
                    model.annotation({"metadata": metadata}, model.STAMP),
                )
                value = model.value_of(kind, record.sent_body)
                yield f"{record} version {metadata.get('resourceVersion')} {value} {marks}"
            elif record.resource == f"federated{kind.lower()}s" and record.by_controller:
                yield f"{record} {json.dumps(record.sent_body)}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m tests.chaos.trace", description=__doc__)
    parser.add_argument("evidence", type=Path)
    for word in ("kind", "namespace", "name"):
        parser.add_argument(word)
    print(*sorted(trace(**vars(parser.parse_args()))), sep="\n")
