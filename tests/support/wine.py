"""Windows's Python under wine, with secondsig in a virtual environment. Run this file to set it up ahead."""

import marshal
import os
import re
import shutil
import socketserver
import subprocess
import sys
import threading
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from secondsig.core.change import digest
from secondsig.system.locks import Lock

ROOT = Path(__file__).resolve().parents[2]
NEEDED = [*tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"], "pytest", "colorama"]
VERSION = "3.11"
"""3.12 calls CopyFile2 and PssCaptureSnapshot, which wine 8 lacks."""
FOLDER = Path("/var/tmp", f"secondsig-wine-{os.getuid()}-{digest(str(ROOT))}")
"""Not in the checkout: a prefix holds a link to `/`."""
PREFIX = FOLDER / "prefix"
DRIVES = {"C": f"{PREFIX}/drive_c", "Z": ""}
ENV = {"HOME": str(FOLDER), "LANG": "C.UTF-8", "WINEPREFIX": str(PREFIX), "WINEDEBUG": "-all"}
ENV["WINEDLLOVERRIDES"] = "mscoree,mshtml,winemenubuilder.exe,winedbg.exe="
PYTHON = r"C:\my env\Scripts\python.exe"
# Rust's standard library needs this function, which wine 8 has only under an older name.
MISSING_LIBRARY = "LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n"


def program(name="wine64"):
    return shutil.which(name, path=f"/usr/lib/wine:{os.defpath}")


def available():
    return program() and shutil.which("ld") and shutil.which("micromamba")


def on_windows(path):
    return "Z:" + str(path).replace("/", "\\")


def on_linux(text):
    mapped, found = re.subn(r"(?<!\w)([CZ]):(?=[\\/])", lambda drive: DRIVES[drive[1]], text)
    return re.sub(r"\\+", "/", mapped) if found else text


def run(*argv, timeout=240):
    """Then all that runs in our own prefix is ended. Until then wine's services keep the pipe open."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([program(), *argv], env=ENV, **pipes) as child, ThreadPoolExecutor() as pool:
        output = pool.submit(child.stdout.read)
        with suppress(subprocess.TimeoutExpired):
            child.wait(timeout)
        subprocess.run([program("wineserver"), "--kill"], env=ENV)
        said = output.result().decode(errors="replace")
    assert child.returncode == 0, said
    return said


def set_up():
    with Lock(FOLDER.with_suffix(".lock")).held():
        _set_up()


def _set_up():
    done, venv = FOLDER / "done", Path(on_linux(PYTHON)).parents[1]
    if done.exists() and done.read_text() == str([ROOT, VERSION, *NEEDED]):
        return
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(mode=0o700)
    python = ["micromamba", "create", "-qy", "-p", FOLDER / "python", "-c", "conda-forge", "--platform", "win-64"]
    wheels = [sys.executable, "-m", "pip", "install", "-q", "--no-compile", "--target", FOLDER / "wheels"]
    wheels += ["--platform", "win_amd64", "--python-version", VERSION, "--only-binary", ":all:", *NEEDED]
    downloads = [subprocess.Popen(argv) for argv in ([*python, f"python={VERSION}"], wheels)]
    run("cmd", "/c", "exit")
    assert [each.wait() for each in downloads] == [0, 0]
    (FOLDER / "library.def").write_text(MISSING_LIBRARY)
    library = PREFIX / "drive_c/windows/system32/bcryptprimitives.dll"
    subprocess.run(["ld", "-m", "i386pep", "--shared", "-e", "0", "-o", library, FOLDER / "library.def"], check=True)
    run(FOLDER / "python/python.exe", "-m", "venv", "--without-pip", r"C:\my env")
    folders = (FOLDER / "wheels", ROOT / "src", ROOT / "tests/windows")
    lines = [*map(on_windows, folders), "import borrowed_git"]
    (venv / "Lib/site-packages/tests.pth").write_text("\n".join(lines))
    metadata = venv / "Lib/site-packages/secondsig-0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: secondsig\nVersion: 0\n")
    done.write_text(str([ROOT, VERSION, *NEEDED]))


class LinuxGit(socketserver.StreamRequestHandler):
    """The other half is tests/windows/borrowed_git.py."""

    def handle(self):
        words, cwd, given, stdin = marshal.loads(self.rfile.read())
        env = {name: on_linux(value) for name, value in given.items() if name.startswith("GIT_")}
        env |= {"HOME": on_linux(given["USERPROFILE"]), "PATH": os.defpath, "GIT_CONFIG_NOSYSTEM": "1"}
        if (stores := Path(on_linux(cwd), ".git/objects/info/alternates")).exists():
            stores.write_text(on_linux(stores.read_text()))
        argv = ["git", *map(on_linux, words)]
        done = subprocess.run(argv, cwd=on_linux(cwd), env=env, input=stdin, capture_output=True)
        self.wfile.write(marshal.dumps((done.returncode, done.stdout, done.stderr)))


@contextmanager
def lending_git():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), LinuxGit) as server:
        Path(on_linux(PYTHON)).with_name("git.exe").write_text(str(server.server_address[1]))
        threading.Thread(target=server.serve_forever).start()
        try:
            yield
        finally:
            server.shutdown()


if __name__ == "__main__":
    set_up()
