"""A private PostgreSQL cluster under pgbench, reachable only through a socket in its folder."""

import os
import pwd
from dataclasses import dataclass
from functools import cache
from glob import glob
from pathlib import Path

from bench.lab import Lab
from bench.process import Command, Unavailable

# The server is a child of this script, so a profiler that launches it follows every backend.
SERVE = """
programs=$0 folder=$1 settings=$2
shift 2
cd "$folder"
"$programs/postgres" -D data -k "$folder" $settings &
until "$programs/pg_isready" -q -h "$folder"; do kill -0 $! && sleep 0.05 || exit; done
"$programs/pgbench" -h "$folder" "$@" postgres
status=$?
kill $! && wait $! && exit $status
"""
SETTINGS = "-c listen_addresses= -c fsync=off -c autovacuum=off"


@dataclass(frozen=True)
class Cluster:
    folder: Path  # also has the socket
    as_owner: Command
    server: Command
    pgbench: Command  # starts the server, runs pgbench with the words that follow, and stops it


def programs(lab: Lab) -> Path:
    if lab.postgres:
        return lab.postgres
    for server in sorted(glob("/usr/lib/postgresql/*/bin/postgres")) + glob("/usr/bin/postgres"):
        return Path(server).parent
    raise Unavailable("PostgreSQL is not installed")


def owner_prefix(folder: Path) -> Command:
    """PostgreSQL refuses to run as root, so root hands the cluster to `nobody`."""
    if os.geteuid() != 0:
        return []
    user = pwd.getpwnam("nobody")
    os.chown(folder, user.pw_uid, user.pw_gid)
    folder.parent.chmod(0o711)
    return ["setpriv", f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups"]


@cache
def cluster(lab: Lab) -> Cluster:
    binaries = programs(lab)
    folder = lab.folder / "postgres"
    folder.mkdir(mode=0o700)
    as_owner = owner_prefix(folder)
    lab.run([*as_owner, binaries / "initdb", "--no-sync", "--auth=trust", "-D", folder / "data"])
    pgbench: Command = [*as_owner, "sh", "-c", SERVE, binaries, folder, SETTINGS]
    lab.run([*pgbench, "--initialize", "--scale=2"])
    server: Command = [*as_owner, binaries / "postgres", "-D", folder / "data", "-k", folder]
    return Cluster(folder, as_owner, [*server, *SETTINGS.split()], pgbench)


def pgbench_command(lab: Lab) -> Command:
    return [*cluster(lab).pgbench, "--client=2", f"--transactions={1500 if lab.quick else 5000}"]
