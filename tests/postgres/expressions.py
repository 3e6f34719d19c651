"""Random expressions, each in Quadrat's words and in PostgreSQL's."""

import re
from dataclasses import dataclass, field

from constants import CONSTANTS, constant
from forms import ADD, AND, ATOM, CAST, FORMS, MULTIPLY, NOT, OR, POWER, SIGN, TYPES
from values import KINDS, POSTGRES_TYPES, is_plain_number, quoted

SLOT = re.compile(r"\{(\w+)(\??)\}")
LEFT_TO_RIGHT = OR, AND, NOT, ADD, MULTIPLY, POWER, CAST
# PostgreSQL tries the operands of these in an order of its choosing, and may stop early.
UNORDERED = re.compile(r"\b(AND|OR|IN|ANY|SOME|ALL)\b")


@dataclass
class Expression:
    sql: str
    postgres: str
    level: int = ATOM
    is_constant: bool = True
    operands: list = field(default_factory=list)
    is_unordered: bool = False

    def parts(self):
        """Each operand at any depth, with the expression that it is an operand of."""
        for operand in self.operands:
            yield self, operand
            yield from operand.parts()


def expression(chance):
    type = "refused" if chance.random() < 0.02 else chance.choice([*TYPES, "boolean", "boolean"])
    # The planner works out constants, and the shards the rest.
    share_of_columns = chance.choice([0, 0.6, 0.6, 1])
    return call(chance, type, chance.choice([1, 1, 2, 2, 3]), share_of_columns)


def call(chance, type, depth, share_of_columns):
    form = chance.choice(chance.choice(list(FORMS[type].values())))
    return filled(chance, form, depth, share_of_columns)


def filled(chance, form, depth=1, share_of_columns=1):
    operands, ours, theirs = [], [], []
    for slot in SLOT.finditer(form.sql):
        kind, is_loose = slot.groups()
        if kind in CONSTANTS:
            text = constant(chance, kind)
            operand = Expression(text, text)
        elif is_loose and chance.random() < 0.25:
            operand = untyped(chance, kind)
        elif depth > 1 and kind in TYPES and chance.random() < 0.7:
            operand = call(chance, kind, depth - 1, share_of_columns)
        else:
            operand = leaf(chance, kind, share_of_columns)
        # As few parentheses as PostgreSQL needs, so that precedence is tested too.
        may_tie = form.level in LEFT_TO_RIGHT and not operands and slot.start() < 5
        is_bare = form.level == ATOM or operand.level >= form.level + (not may_tie)
        operands.append(operand)
        ours.append(operand.sql if is_bare else f"({operand.sql})")
        theirs.append(operand.postgres if is_bare and not form.rule else f"({operand.postgres})")
    sql = SLOT.sub(lambda _: ours.pop(0), form.sql)
    if form.rule:
        postgres = f"({form.postgres.format(*theirs)})"
    else:
        postgres = SLOT.sub(lambda _: theirs.pop(0), form.sql)
    # One form names a column itself.
    is_constant = all(operand.is_constant for operand in operands) and "seen" not in form.sql
    is_unordered = bool(UNORDERED.search(form.sql))
    return Expression(sql, postgres, form.level, is_constant, operands, is_unordered)


def untyped(chance, kind):
    text = "NULL" if chance.random() < 0.2 else quoted(wall_clock(chance, kind))
    return Expression(text, text)


def wall_clock(chance, kind):
    """A value, which if it is a time may lack its offset."""
    value = chance.choice(KINDS[kind][2])
    is_local = kind == "timestamp" and value[0] in "12" and chance.random() < 0.5
    return value.replace("T", " ").removesuffix("Z") if is_local else value


def leaf(chance, kind, share_of_columns):
    type, columns, _ = KINDS[kind]
    if chance.random() < share_of_columns:
        column = chance.choice(columns)
        return Expression(column, column, is_constant=False)
    if chance.random() < 0.04:
        return Expression(f"NULL::{type}", f"NULL::{POSTGRES_TYPES[type]}", CAST)
    value = wall_clock(chance, kind)
    # The rows "Numbers" and "Timestamps" give these constants their types.
    typed = f"{quoted(value)}::{POSTGRES_TYPES[type]}"
    match type:
        case "integer" | "float" if is_plain_number(value):
            return Expression(value, typed, SIGN if value[0] == "-" else CAST)
        case "float":
            return Expression(typed, typed, CAST)
        case "boolean":
            return Expression(value, value)
        case "text":
            return Expression(quoted(value), quoted(value))
    # AT TIME ZONE tells the two names of a timestamp apart.
    name = "TIMESTAMPTZ" if kind == "moment" else type.upper()
    return Expression(f"{name} {quoted(value)}", typed, CAST)
