"""Checks an OpenAPI description, its examples and some replies. Prints how many replies fit."""

import json
import sys
from pathlib import Path

from jsonschema import Draft202012Validator
from openapi_spec_validator import validate


def close_objects(node):
    """Clients must allow for new fields, but today's replies may have none that is undescribed."""
    if isinstance(node, dict):
        if "properties" in node:
            node.setdefault("additionalProperties", False)
        for child in node.values():
            close_objects(child)


def check(instance, schema):
    Draft202012Validator({**schema, "components": description["components"]}).validate(instance)


given = json.loads(Path(sys.argv[1]).read_text())
description = given["description"]
validate(description)
close_objects(description["components"]["schemas"])

for reply in given["replies"]:
    operation = description["paths"][reply["path"]][reply["method"].lower()]
    for request in operation.get("requestBody", {}).get("content", {}).values():
        check(request["example"], request["schema"])
    response = operation["responses"].get(str(reply["status"])) or operation["responses"]["default"]
    if "$ref" in response:
        response = description["components"]["responses"][response["$ref"].split("/")[-1]]
    is_json = reply["media_type"] == "application/json"
    body = json.loads(reply["body"]) if is_json else reply["body"]
    check(body, response["content"][reply["media_type"]]["schema"])
print(len(given["replies"]))
