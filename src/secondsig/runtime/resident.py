"""A cache of imports and compiled rules behind a private socket. It holds no state, so killing it costs only time."""

import marshal
import os
import select
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path

from secondsig.core.settings import ScanSettings
from secondsig.runtime import hook
from secondsig.runtime import secondsig_client as client
from secondsig.scan.engine import Engine
from secondsig.system import process
from secondsig.system.environment import for_child, home, without_keys
from secondsig.system.locks import Lock

IDLE_S = 1800
CHECK_S = 15


def start(environment: dict[bytes, bytes]) -> None:
    """Where there can be none, every hook runs in its own process."""
    with suppress(OSError):
        Path(client.FOLDER).mkdir(mode=0o700, exist_ok=True)
        if client.folder_is_private():
            with Lock(Path(f"{client.address(environment)}.lock")).held(wait=False) as lease:
                if lease is not None:
                    env = without_keys(for_child(hook.decoded(environment)))
                    process.detach(__name__, env=env, holding=lease)


def serve() -> None:
    environment = dict(os.environb)
    address = client.address(environment)
    Path(address).unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen(128)
        listener.settimeout(CHECK_S)
        threading.Thread(target=Engine(None, os.environ, ScanSettings()).message, args=("",), daemon=True).start()
        last_used = time.monotonic()
        while True:
            try:
                threading.Thread(target=_answer, args=(listener.accept()[0],)).start()
                last_used = time.monotonic()
            except TimeoutError:
                if time.monotonic() > last_used + IDLE_S or _outdated(address, environment):
                    break
    for leftover in (address, f"{address}.lock"):
        Path(leftover).unlink(missing_ok=True)


def _outdated(address: str, environment: dict[bytes, bytes]) -> bool:
    needed = (client.__file__, address, str(home(os.environ)))
    return not all(map(os.path.exists, needed)) or client.address(environment) != address


def _answer(connection: socket.socket) -> None:
    def listening() -> bool:
        # The client sends nothing more, so only its death makes the socket readable.
        return not select.select([connection], [], [], 0)[0]

    with connection, suppress(OSError, EOFError), connection.makefile("rb") as incoming:
        request = marshal.loads(incoming.read(int.from_bytes(incoming.read(8))))
        connection.sendall(marshal.dumps(hook.respond(request, listening)))


if __name__ == "__main__":
    serve()
