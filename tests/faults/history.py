"""What clients saw during a run, and the judgement of it.

The commit log says which batch became which version. It comes from the store, with no server
in between, and is itself held to what the writers were told.
"""

import itertools
import json
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from oracle import LISTING, TABLE, Columns, Query, Table

# `quadrat loadtest` loads one file, the batch of this name, under ids that start with the name.
LOADTEST = "loadtest"
# The codes that tell a client to try again. Any other blames the request, the data or the server.
PASSING = {"unavailable", "deadline_exceeded", "resource_exhausted", "cancelled", "no_reply"}


@dataclass
class Acknowledgement:
    batch: str
    # The highest version that any client had seen before the batch was first sent.
    after_version: int
    version: int
    attempts: int


@dataclass
class Answer:
    query: Query
    allow_partial: bool
    # The highest version that any client had seen before the query was sent.
    least_version: int
    seconds: float
    reply: dict[str, Any]

    @property
    def version(self) -> int:
        return int(self.reply["stats"]["version"])


@dataclass
class Failure:
    call: str
    code: str
    message: str


@dataclass
class History:
    acknowledgements: list[Acknowledgement] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    # How many loads `quadrat loadtest` had acknowledged.
    loadtest_loads: int = 0

    def figures(self) -> dict[str, Any]:
        seconds = sorted(answer.seconds for answer in self.answers)
        complete = sum(answer.reply["complete"] for answer in self.answers)
        return {
            "batches": len(self.acknowledgements),
            "batches_sent_again": sum(each.attempts > 1 for each in self.acknowledgements),
            "complete_answers": complete,
            "partial_answers": len(self.answers) - complete,
            "answer_p50_p99_max_ms": [
                round(1000 * seconds[int(share * (len(seconds) - 1))]) for share in (0.5, 0.99, 1)
            ],
            "failures": Counter(f"{each.call}: {each.code}" for each in self.failures),
        }


def changes_of(entry: dict[str, Any], kind: str) -> list[Any]:
    """What each change of that kind in a log entry holds."""
    return [each[kind] for each in entry["changes"] if isinstance(each, dict) and kind in each]


def load_ids(entry: dict[str, Any]) -> list[str]:
    return [load["id"] for loads in changes_of(entry, "add_loads") for load in loads]


def read_log(read: Callable[[str], bytes | None]) -> list[list[str]]:
    """The load ids of each commit, from version 1. `read` gives a store's file, if it exists."""
    commits: list[list[str]] = []
    while entry := read(f"tables/{TABLE}/log/{len(commits) + 1:020}.json"):
        commits.append(load_ids(json.loads(entry)["body"]))
    return commits


def violations(
    history: History,
    commits: list[list[str]],
    calls_may_fail: bool,
    schemas: dict[int, Columns] | None = None,
) -> list[str]:
    """Every broken promise. Writers must have gone on until each batch was acknowledged.

    `schemas` has the columns from each version that set them. Only `LISTING` needs it.
    """
    failures = (
        f"a {each.call} failed with {each.code}: {each.message}"
        for each in history.failures
        if not (calls_may_fail and each.code in PASSING)
    )
    answers = _of_answers(history.answers, commits, schemas or {})
    return [*_of_loads(history, commits), *answers, *failures]


def _batch_of(load_id: str) -> str:
    return LOADTEST if load_id.startswith(LOADTEST) else load_id


def _of_loads(history: History, commits: list[list[str]]) -> Iterator[str]:
    promised = Counter(each.batch for each in history.acknowledgements)
    promised[LOADTEST] = history.loadtest_loads
    committed = Counter(map(_batch_of, itertools.chain(*commits)))
    for batch in promised - committed:
        yield f"{batch} was acknowledged, and is lost"
    for batch in committed - promised:
        yield f"{batch} was committed more often than it was acknowledged"

    versions = {load: version for version, loads in enumerate(commits, 1) for load in loads}
    for each in history.acknowledgements:
        # A reply to a repeated put or request has the table's version, which may be later.
        if not each.after_version < versions.get(each.batch, each.version) <= each.version:
            yield f"the log has version {versions.get(each.batch)} for {each}"


def _of_answers(
    answers: list[Answer], commits: list[list[str]], schemas: dict[int, Columns]
) -> Iterator[str]:
    table, version = Table(), 0
    for answer in sorted(answers, key=lambda answer: answer.version):
        for next_version, loads in enumerate(commits[version : answer.version], version + 1):
            if next_version in schemas:
                table.set_columns(schemas[next_version])
            for load_id in loads:
                table.add(_batch_of(load_id))
        version = answer.version
        if version > len(commits):
            flaw: str | None = "is of a version that the log lacks"
        elif version < answer.least_version:
            flaw = f"is stale: version {answer.least_version} had been seen"
        else:
            flaw = (_complete_flaw if answer.reply["complete"] else _partial_flaw)(answer, table)
        if flaw:
            yield f"the answer to `{answer.query.sql}` at version {version} {flaw}"


def _complete_flaw(answer: Answer, table: Table) -> str | None:
    rows, expected = answer.reply["rows"], answer.query.expected(table)
    for row, right in itertools.zip_longest(rows, expected):
        if row != right:
            return f"is wrong: it has {row} for {right}"
    if answer.query is LISTING:
        columns = {each["name"]: each["type"] for each in answer.reply["columns"]}
        if columns != table.columns:
            return f"is wrong: its columns are {columns} for {table.columns}"
    if any(itertools.chain(*answer.reply["accuracy"])):
        return "is not marked exact"
    return None


def _partial_flaw(answer: Answer, table: Table) -> str | None:
    if not answer.allow_partial:
        return "is partial, unasked"
    if not answer.reply["warnings"]:
        return "is partial, with no warning"
    keys = answer.query.keys
    whole = {tuple(row[:keys]): row[keys:] for row in answer.query.expected(table)}
    for row, accuracy in zip(answer.reply["rows"], answer.reply["accuracy"], strict=True):
        if not all(accuracy[keys:]):
            return f"is partial, yet marks a measure of {row} exact"
        most = whole.get(tuple(row[:keys]))
        if not most or any((part or 0) > top for part, top in zip(row[keys:], most, strict=True)):
            return f"is partial, yet {row} exceeds the whole, {most}"
    return None
