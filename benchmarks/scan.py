"""Time the scan of one edit, and of a folder as if it were public. Lists the secrets reported there.

.venv/bin/python benchmarks/scan.py FOLDER
"""

import sys
import tempfile
import time
import timeit
from collections import Counter
from pathlib import Path

from secondsig.core.settings import ScanSettings
from secondsig.scan import disk
from secondsig.scan.engine import Engine


def main(folder, home):
    env = {"HOME": home, "PATH": "/usr/bin:/bin"}

    def engine(repo=None):
        return Engine(repo, env, ScanSettings(visibility="public"))

    engine().message("Compile the rules.")
    source = Path(disk.__file__).read_bytes()
    for old in (source, source * 30):
        new = old[: len(old) // 2] + b"total = price * count\n" * 5 + old[len(old) // 2 :]
        seconds = min(timeit.repeat(lambda old=old, new=new: engine().file("a.py", new, old), number=200)) / 200
        print(f"Five lines added to {len(old) / 1000:.0f} KB: {seconds * 1000:.2f} ms")

    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6
    for _ in range(3):
        started = time.perf_counter()
        scanned = disk.scan([folder], folder, env, engine)
        print(f"{scanned.count:,} files, {size:.0f} MB: {size / (time.perf_counter() - started):.0f} MB/s")
    print(dict(Counter(found.rule for found in scanned.findings)))
    for found in scanned.findings:
        if found.rule == "secret":
            print(f"{found.path}:{found.line} {found.title}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]).resolve(), scratch)
