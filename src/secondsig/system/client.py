"""The line that starts the hook client."""

import sys

from secondsig.system.files import ASSETS

NAME = "secondsig_client"
FILE = ASSETS.parent / "runtime" / f"{NAME}.py"


def line() -> list[str]:
    """With `-c` the client's bytecode is cached, and a missing client exits 1. A missing script's 2 would block."""
    return [
        sys.executable,
        "-IS",
        "-c",
        f"import sys;sys.path.insert(0,{str(FILE.parent)!r});import {NAME} as c;c.main()",
    ]
