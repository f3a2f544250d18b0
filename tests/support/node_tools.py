"""Real JavaScript tools, pinned, installed from npm on first use."""

import fcntl
import shutil
import subprocess

from support import clis

PINNED = {
    "vitest": "4.1.12",
    "vite": "6.4.6",
    "jest": "30.5.2",
    "eslint": "9.9.1",
    "@biomejs/biome": "2.6.12",
    "typescript": "5.9.3",
    "pnpm": "10.34.11",
    "yarn": "1.22.22",
}
FOLDER = clis.FOLDER.with_name("-".join(["node", *PINNED.values()]))


def installed():
    """Their node_modules."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    with (FOLDER / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (FOLDER / "done").exists():
            packages = [f"{name}@{version}" for name, version in PINNED.items()]
            npm = [clis.need(shutil.which("npm"), "npm"), "install", "--no-audit", "--no-fund", "--prefix", FOLDER]
            clis.need(subprocess.run([*npm, *packages], check=False).returncode == 0, "the npm registry")
            (FOLDER / "done").touch()
    return FOLDER / "node_modules"


def add_to(project, *names):
    """Links stand for an installation, which would take seconds for each repository."""
    shared, own = installed(), project.root / "node_modules"
    (own / ".bin").mkdir(parents=True, exist_ok=True)
    for name in names:
        (own / ".bin" / name).symlink_to((shared / ".bin" / name).resolve())
        if (shared / name).exists():
            (own / name).symlink_to(shared / name)
    return project
