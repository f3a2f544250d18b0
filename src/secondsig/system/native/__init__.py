"""What differs between operating systems: two modules that offer the same names."""

import sys

if sys.platform == "win32":
    from secondsig.system.native import windows as native
else:
    from secondsig.system.native import posix as native

__all__ = ["native"]
