"""A private PostgreSQL cluster under pgbench, reachable only through a socket in its folder."""

import os
import pwd
from functools import cache
from glob import glob
from pathlib import Path

from bench.lab import Lab
from bench.process import Command, Unavailable

# The server is a child of this script, so a profiler that launches it follows every backend.
SERVE = """
programs=$0 folder=$1
shift
cd "$folder"
"$programs/postgres" -D data -k "$folder" -c listen_addresses= -c fsync=off -c autovacuum=off &
until "$programs/pg_isready" -q -h "$folder"; do kill -0 $! && sleep 0.05 || exit; done
"$programs/pgbench" -h "$folder" "$@" postgres
status=$?
kill $! && wait $! && exit $status
"""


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
def pgbench_command(lab: Lab) -> Command:
    """Creates the cluster. The command starts the server, runs pgbench and stops the server."""
    binaries = programs(lab)
    folder = lab.folder / "postgres"
    folder.mkdir(mode=0o700)
    as_owner = owner_prefix(folder)
    lab.run([*as_owner, binaries / "initdb", "--no-sync", "--auth=trust", "-D", folder / "data"])
    serve: Command = [*as_owner, "sh", "-c", SERVE, binaries, folder]
    lab.run([*serve, "--initialize", "--scale=2"])
    return [*serve, "--client=2", f"--transactions={1500 if lab.quick else 5000}"]
