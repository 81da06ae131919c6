"""Temporary PostgreSQL and MariaDB servers that listen only on a private Unix socket."""

import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

STARTUP_TIMEOUT = 60


def find_program(name):
    """Return the path of the program `name`, or skip the test. Debian keeps servers off PATH."""
    directories = [*os.get_exec_path(), "/usr/sbin", *Path("/usr/lib/postgresql").glob("*/bin")]
    path = shutil.which(name, path=os.pathsep.join(map(str, directories)))
    return path or pytest.skip(f"needs {name}")


@contextmanager
def make_server_directory():
    """Yield a directory, and subprocess options for its owner. Neither server runs as root."""
    with TemporaryDirectory(prefix="calcheck-sql-") as directory:
        options = {"cwd": directory, "env": {"PATH": os.defpath, "HOME": directory}}
        if os.geteuid() == 0:
            shutil.chown(directory, "nobody")
            options["user"] = "nobody"
        yield directory, options


@contextmanager
def run_server(server_command, client_command, options):
    """Start a server, and yield a function that runs an SQL script and returns its rows."""

    def run_client(script):
        return subprocess.run(
            client_command, input=script, capture_output=True, encoding="utf-8", **options
        )

    def execute_script(script):
        client = run_client(script)
        assert client.returncode == 0, client.stderr
        return [line.split("\t") for line in client.stdout.splitlines()]

    with subprocess.Popen(server_command, **options) as server:
        try:
            deadline = time.monotonic() + STARTUP_TIMEOUT
            while run_client("SELECT 1;").returncode:
                assert server.poll() is None, "the server exited"
                assert time.monotonic() < deadline, "the server did not start"
                time.sleep(0.1)
            yield execute_script
        finally:
            server.terminate()


@contextmanager
def run_postgres():
    """Yield the `execute_script` function of a new PostgreSQL server."""
    initdb, postgres, psql = map(find_program, ["initdb", "postgres", "psql"])
    with make_server_directory() as (directory, options):
        data = f"--pgdata={directory}/data"
        setup = [initdb, data, "--username=test", "--auth=trust", "--encoding=UTF8", "--no-sync"]
        subprocess.run([*setup, "--no-locale"], check=True, **options)
        server = [postgres, "-D", f"{directory}/data", "-k", directory, "--listen_addresses="]
        connection = f"host={directory} user=test dbname=postgres client_encoding=UTF8"
        client = [psql, connection, "-XqAt", "-F\t", "-Pnull=NULL", "-vON_ERROR_STOP=1"]
        with run_server(server, client, options) as execute_script:
            yield execute_script


@contextmanager
def run_mariadb():
    """Yield the `execute_script` function of a new MariaDB server."""
    install, mariadbd, mariadb = map(find_program, ["mariadb-install-db", "mariadbd", "mariadb"])
    with make_server_directory() as (directory, options):
        storage = ["--no-defaults", f"--datadir={directory}/data", "--innodb-log-file-size=4M"]
        subprocess.run([install, *storage], check=True, **options)
        socket = f"--socket={directory}/socket"
        server = [mariadbd, *storage, socket, "--skip-networking", "--skip-grant-tables"]
        client = [
            mariadb,
            "--no-defaults",
            socket,
            "-BN",
            "--default-character-set=utf8mb4",
            "test",
        ]
        with run_server(server, client, options) as execute_script:
            execute_script("ALTER DATABASE test CHARACTER SET utf8mb4;")
            yield execute_script
