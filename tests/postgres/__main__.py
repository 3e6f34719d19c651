"""Random row expressions and casts, on Quadrat and on a live PostgreSQL or DuckDB."""

import argparse
import random
import re
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "common"))

from comparison import Comparison
from duck import DUCKDB_FORMS, DuckDb
from expressions import expression, filled
from forms import FORMS
from functions import FUNCTION_FORMS
from servers import started_postgres, started_quadrat
from values import ZONES, table

ROOT = Path(__file__).parents[2]
EXPRESSIONS_PER_QUERY = 50


def all_forms():
    forms = [form for families in FORMS.values() for forms in families.values() for form in forms]
    return forms + DUCKDB_FORMS


def check_coverage():
    """Every function that the manual lists is in some form."""
    rows = re.findall(r"^\| `.*", (ROOT / "docs/functions.md").read_text(), re.MULTILINE)
    listed = {name for row in rows for name in re.findall(r"`(\w+)\(", row.split(" | ")[0])}
    tried = {name.lower() for form in all_forms() for name in re.findall(r"(\w+)\(", form.sql)}
    assert listed and listed <= tried, f"no form calls {listed - tried}"


def run(comparison, expressions):
    first_zone = comparison.chance.randrange(len(ZONES))
    for query, start in enumerate(range(0, len(expressions), EXPRESSIONS_PER_QUERY), first_zone):
        some = expressions[start : start + EXPRESSIONS_PER_QUERY]
        comparison.run(some, ZONES[query % len(ZONES)])
    for difference in comparison.differences.values():
        print(difference)
    counts = ", ".join(f"{count:,} {name}" for name, count in sorted(comparison.counts.items()))
    differing, oracle = len(comparison.differences), comparison.oracle.name
    print(f"{differing} of {len(expressions):,} expressions differ from {oracle} ({counts}).")
    return differing


def check_rules():
    """PostgreSQL is asked something else only where the manual's table says why."""
    manual = (ROOT / "docs/sql.md").read_text()
    differences = manual.split("## Differences from PostgreSQL")[1].split("\n## ")[0]
    for rule in {form.rule for form in all_forms() if form.rule}:
        assert f"\n| {rule} |" in differences, f"the manual's table has no row {rule}"


def main():
    parser = argparse.ArgumentParser(prog="python tests/postgres", description=__doc__)
    parser.add_argument("--binary", type=Path, default=ROOT / "target/debug/quadrat")
    parser.add_argument("--expressions", type=int, default=10_000, help="how many random ones")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    check_rules()
    check_coverage()

    chance = random.Random(options.seed)
    by_text = {}
    while len(by_text) < options.expressions:
        made = expression(chance)
        by_text[made.sql] = made
    # However few those are, each function is tried on whole columns.
    rounds = range(max(1, options.expressions // 2000))
    for_postgres = [filled(chance, form) for _ in rounds for form in FUNCTION_FORMS]
    for_duckdb = [filled(chance, form) for _ in rounds for form in DUCKDB_FORMS]

    with started_postgres() as postgres, started_quadrat(options.binary.resolve()) as quadrat:
        duckdb = DuckDb()
        for server in postgres, duckdb, quadrat:
            server.load(table(options.seed))
        print(f"Seed {options.seed}")
        differing = run(Comparison(quadrat, postgres, chance), [*by_text.values(), *for_postgres])
        differing += run(Comparison(quadrat, duckdb, chance), for_duckdb)
    sys.exit(1 if differing else 0)


main()
