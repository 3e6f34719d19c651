"""Combines a sketch from Quadrat with one that Apache DataSketches builds.

Reads JSON from standard input: `sketch` (base64), and the `values` of the other sketch. Writes the
threshold and the hashes of Quadrat's sketch, of the union and of the intersection.
"""

import base64
import json
import sys

import datasketches

# Room for every hash, so that only the threshold of Quadrat's sketch cuts a result.
LOG_SIZE = 18


def describe(sketch: datasketches.compact_theta_sketch) -> dict[str, object]:
    return {"estimate": sketch.get_estimate(), "theta": sketch.theta64, "hashes": sorted(sketch)}


def main() -> None:
    request = json.load(sys.stdin)
    given = datasketches.compact_theta_sketch.deserialize(base64.b64decode(request["sketch"]))
    built = datasketches.update_theta_sketch(LOG_SIZE)
    for value in request["values"]:
        built.update(value)

    union = datasketches.theta_union(LOG_SIZE)
    intersection = datasketches.theta_intersection()
    for sketch in (given, built):
        union.update(sketch)
        intersection.update(sketch)
    results = {
        "given": given,
        "union": union.get_result(),
        "intersection": intersection.get_result(),
    }
    json.dump({name: describe(sketch) for name, sketch in results.items()}, sys.stdout)


if __name__ == "__main__":
    main()
