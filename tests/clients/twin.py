"""A real PostgreSQL whose table `events` has the same columns as Quadrat's, and no rows."""

import atexit
import socket
from contextlib import ExitStack
from functools import cache

import harness
import psycopg
from postgresql import started_postgresql


@cache
def twin():
    """Gives its port. JDBC can't use a socket in a folder."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    stack = ExitStack()
    atexit.register(stack.close)
    stack.enter_context(started_postgresql(port, harness.READ_TOKEN))
    with psycopg.connect(url(port)) as connection:
        connection.execute(
            """CREATE TABLE events (ts timestamptz, user_id bigint, platform text, country text,
                                    amount float8, paid boolean, joined date)"""
        )
    return port


def url(port):
    return f"postgresql://oracle:{harness.READ_TOKEN}@127.0.0.1:{port}/postgres"
