"""One shape for every engine's result, and its check against the exact one."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

# Three times a 95% interval is about six standard errors.
MOST_MARGINS_OFF = 3
FLOAT_SUM_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Number:
    value: float
    margin: float | None
    """Half its 95% interval: 0 if it is exact, None for an estimate that comes without one."""


Key = tuple[str, ...]
Answer = list[tuple[Key, list[Number]]]


class WrongAnswer(Exception):
    pass


def key_of(values: Iterable[object]) -> Key:
    """As text, with a midnight as its date, since each engine spells timestamps its own way."""
    texts = (re.sub(r"[T ](\d\d:\d\d:\d\d).*", r" \1", str(value)) for value in values)
    return tuple(text.removesuffix(" 00:00:00") for text in texts)


def from_rows(rows: Iterable[Sequence[Any]], keys: int, exact: bool) -> Answer:
    margin = 0 if exact else None
    return [(key_of(row[:keys]), [Number(float(n), margin) for n in row[keys:]]) for row in rows]


def relative_errors(answer: Answer, truth: Answer, top: int | None) -> list[float]:
    """The error of each number. Raises WrongAnswer for what no sampling error explains."""
    expected = dict(truth)
    keys = {key for key, _ in answer}
    groups = min(top or len(expected), len(expected))
    if len(keys) != groups or not keys <= expected.keys():
        unknown = sorted(keys - expected.keys())[:3]
        raise WrongAnswer(f"{len(keys)} groups for {groups}; unexpected ones: {unknown}")
    if top and all(number.margin == 0 for _, numbers in answer for number in numbers):
        ranked = [numbers for _, numbers in answer]
        if ranked != [numbers for _, numbers in truth[:top]]:
            raise WrongAnswer(f"not the top {top}")

    errors = []
    for key, numbers in answer:
        for number, true in zip(numbers, expected[key], strict=True):
            if math.isclose(number.value, true.value, rel_tol=FLOAT_SUM_TOLERANCE):
                errors.append(0.0)
                continue
            miss = abs(number.value - true.value)
            if number.margin is not None and miss > MOST_MARGINS_OFF * number.margin:
                raise WrongAnswer(f"{key}: {number.value} ± {number.margin} for {true.value}")
            errors.append(miss / true.value)
    return errors
