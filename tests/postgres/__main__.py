"""Random row expressions and casts, on Quadrat and on a live PostgreSQL."""

import argparse
import random
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "common"))

from comparison import Comparison
from expressions import expression
from forms import FORMS
from servers import started_postgres, started_quadrat
from values import ZONES, table

ROOT = Path(__file__).parents[2]
EXPRESSIONS_PER_QUERY = 50


def check_rules():
    """PostgreSQL is asked something else only where the manual's table says why."""
    manual = (ROOT / "docs/sql.md").read_text()
    differences = manual.split("## Differences from PostgreSQL")[1].split("\n## ")[0]
    forms = (form for families in FORMS.values() for forms in families.values() for form in forms)
    for rule in {form.rule for form in forms if form.rule}:
        assert f"\n| {rule} |" in differences, f"the manual's table has no row {rule}"


def main():
    parser = argparse.ArgumentParser(prog="python tests/postgres", description=__doc__)
    parser.add_argument("--binary", type=Path, default=ROOT / "target/debug/quadrat")
    parser.add_argument("--expressions", type=int, default=10_000, help="how many different ones")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    check_rules()

    chance = random.Random(options.seed)
    by_text = {}
    while len(by_text) < options.expressions:
        made = expression(chance)
        by_text[made.sql] = made
    expressions = list(by_text.values())

    with started_postgres() as postgres, started_quadrat(options.binary.resolve()) as quadrat:
        for server in postgres, quadrat:
            server.load(table(options.seed))
        comparison = Comparison(quadrat, postgres, chance)
        for query, start in enumerate(range(0, len(expressions), EXPRESSIONS_PER_QUERY)):
            some = expressions[start : start + EXPRESSIONS_PER_QUERY]
            comparison.run(some, ZONES[query % len(ZONES)])

    for difference in comparison.differences.values():
        print(difference)
    counts = ", ".join(f"{count:,} {name}" for name, count in sorted(comparison.counts.items()))
    differing = len(comparison.differences)
    print(
        f"Seed {options.seed}: {differing} of {len(expressions):,} expressions differ ({counts})."
    )
    sys.exit(1 if differing else 0)


main()
