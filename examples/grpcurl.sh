#!/usr/bin/env bash
# Prints one page of JSON: a week's unique users by platform, and those of the week before.
# The server describes its own calls, so grpcurl needs no .proto file.
set -euo pipefail

server=${QUADRAT_SERVER:-http://127.0.0.1:7420}
flags=(-max-time 60)
[[ $server == https://* ]] || flags+=(-plaintext)
# grpcurl expands the variable itself, which keeps the token out of the list of processes.
# shellcheck disable=SC2016
[ -z "${QUADRAT_TOKEN:-}" ] || flags+=(-expand-headers -H 'authorization: Bearer ${QUADRAT_TOKEN}')

grpcurl "${flags[@]}" -d @ "${server#*://}" quadrat.v1.QueryService/CountUnique <<'JSON'
{"table": "events", "column": "user_id", "group_by": ["platform"],
 "start": "2026-01-19", "end": "2026-01-26", "time_offset": "1 week"}
JSON
