"""Real programs with full debug information, had without installing anything."""

import re
import shutil
import subprocess
from pathlib import Path

from bench.lab import ROOT, Lab
from bench.process import Unavailable


def debug_file(lab: Lab, binary: Path, root: Path) -> Path | None:
    found = re.search(r"Build ID: (..)(\w+)", lab.run(["readelf", "-n", binary]).output)
    path = found and root / "usr/lib/debug/.build-id" / found[1] / f"{found[2]}.debug"
    return path if path and path.exists() else None


def sections(lab: Lab, binary: Path) -> str:
    return lab.run(["readelf", "-SW", binary]).output


def exists(lab: Lab, binary: Path) -> bool:
    return ".debug_info" in sections(lab, binary) or bool(debug_file(lab, binary, Path("/")))


def relink_shared_part(lab: Lab, binary: Path, root: Path) -> None:
    """Points a binary that was processed by dwz to its shared debug file below `root`."""
    section, link = ".gnu_debugaltlink", binary.with_name("altlink")
    if section in sections(lab, binary):
        lab.run(["objcopy", "--dump-section", f"{section}={link}", binary])
        link.write_bytes(bytes(root) + link.read_bytes())
        lab.run(["objcopy", "--update-section", f"{section}={link}", binary])


def debian_program(lab: Lab, package: str, name: str) -> tuple[Path, Path]:
    """Joins /usr/bin/NAME with its debug file from `package`, so that any tool finds the lines.

    Returns that binary and the folder in which the package and its dependencies are unpacked.
    """
    if not shutil.which("dpkg") or not shutil.which("eu-unstrip"):
        raise Unavailable("it takes Debian's packages and eu-unstrip")
    arch = lab.run(["dpkg", "--print-architecture"]).output.strip()
    fetch = [str(ROOT / "tools" / "fetch-sysroot"), arch, package]
    root = Path(subprocess.run(fetch, stdout=subprocess.PIPE, text=True).stdout.strip())
    stripped = root / "usr/bin" / name
    if not root.is_absolute() or not (debug := debug_file(lab, stripped, root)):
        raise Unavailable(f"cannot get the debug file from {package}")
    binary = lab.folder / package / name
    binary.parent.mkdir()
    lab.run(["eu-unstrip", "-o", binary, stripped, debug])
    binary.chmod(0o755)
    relink_shared_part(lab, binary, root)
    return binary, root
