"""A throw-away PostgreSQL, on a socket in its own folder."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def started_postgresql(port: int | None = None, password: str = "") -> Iterator[tuple[Path, str]]:
    """Gives the folder of its programs, and that of its socket. Its user is `oracle`.

    With a port it also listens there, on loopback, and asks for the password.
    """
    installed = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    initdb = max(installed, key=lambda path: float(path.parts[-3]), default=shutil.which("initdb"))
    if initdb is None:
        raise SystemExit("PostgreSQL is not installed; on Debian: apt-get install postgresql")
    programs = Path(initdb).resolve().parent
    # PostgreSQL won't run as root. Only this folder's owner can reach its socket.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program: str, *args: str) -> None:
            command = [str(programs / program), "--pgdata=data", *args]
            subprocess.run(command, cwd=folder, user=user, stdout=subprocess.DEVNULL, check=True)

        # This locale sorts by code point, which is the order of UTF-8's bytes, as Quadrat does.
        Path(folder, "password").write_text(password or "unused")
        access = ["--auth-local=trust", "--auth-host=scram-sha-256", "--pwfile=password"]
        run("initdb", "--locale=C.UTF-8", "--no-sync", "--username=oracle", *access)
        settings = [
            f"listen_addresses={'127.0.0.1' if port else ''}",
            f"port={port or 5432}",
            f"unix_socket_directories={folder}",
            "fsync=off",
            "jit=off",
        ]
        run("pg_ctl", "start", "--log=log", "--options=" + " ".join(f"-c {it}" for it in settings))
        try:
            yield programs, folder
        finally:
            run("pg_ctl", "stop", "--mode=immediate")
