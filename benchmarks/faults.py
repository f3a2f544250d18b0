"""Kill clients, residents, workers and reviewers while 16 sessions work. A broken promise ends it with its name.

nice .venv/bin/python benchmarks/faults.py [KILLS] [SEED] [SECONDS BETWEEN KILLS]
"""

import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.faults import Storm
from support.world import World

from secondsig.system.crashes import log_file
from secondsig.system.secrets import Masker


def main(kills="1000", seed="1", gap_s="0.05"):
    world, started = (
        World(Path(tempfile.mkdtemp(prefix="secondsig-bench-", dir="/var/tmp")).resolve()),
        time.monotonic(),
    )
    try:
        Masker(world.env).load()
        storm = Storm(world, seed).run(int(kills), float(gap_s))
        assert not log_file(world.env).exists(), log_file(world.env).read_text()
    finally:
        world.close()
    for title, counts in (("Killed", storm.kills), ("Stops and commits", storm.outcomes)):
        print(f"{title}: " + ", ".join(f"{count} {name}" for name, count in sorted(counts.items())))
    print(
        f"All promises held, for {len(storm.acknowledged)} acknowledged records, in {time.monotonic() - started:.0f} s."
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
