"""The hook client. It starts once per event under `python -IS`, so it imports only what is built in or tiny."""

import _socket
import marshal
import posix
import sys

FOLDER = f"/tmp/secondsig-{posix.getuid()}"

Request = tuple[list[str], dict[bytes, bytes], bytes]
"""Arguments, environment and payload."""


def address(environment: dict[bytes, bytes]) -> str:
    """One resident for each installation and home. Reinstalling changes the name, and the old one idles out."""
    identity = f"{sys.executable}{__file__}{posix.stat(__file__).st_ctime_ns}{environment.get(b'HOME')!r}"
    return f"{FOLDER}/{int.from_bytes(identity.encode(errors='replace')) % (2**89 - 1):x}"


def folder_is_private() -> bool:
    """The request carries the environment, so it must not reach a socket that another user made."""
    found = posix.lstat(FOLDER)
    return found.st_uid == posix.getuid() and found.st_mode == 0o40700


def ask_resident(request: Request) -> tuple[int, bytes, bytes] | None:
    try:
        if not folder_is_private():
            return None
        connection = _socket.socket(_socket.AF_UNIX)
        connection.connect(address(request[1]))
        message = marshal.dumps(request)
        connection.sendall(len(message).to_bytes(8) + message)
        answer: tuple[int, bytes, bytes] = marshal.loads(b"".join(iter(lambda: connection.recv(65536), b"")))
    except (OSError, EOFError):
        return None
    return answer


def ask_here(request: Request) -> tuple[int, bytes, bytes]:
    import site

    site.main()
    site.addsitedir(__file__.rsplit("/", 3)[0])
    from secondsig.runtime import hook, resident

    resident.start(request[1])
    return hook.respond(request, lambda: True)


def main() -> None:
    del sys.path[0]
    if posix.environ.get(b"SECONDSIG_DISABLE", b"0") in (b"", b"0"):
        environment = {**posix.environ, b"SECONDSIG_PARENT": b"%d" % posix.getppid()}
        request = sys.argv[1:], environment, b"".join(iter(lambda: posix.read(0, 1 << 20), b""))
        status, out, err = ask_resident(request) or ask_here(request)
        for stream, data in ((sys.stdout, out), (sys.stderr, err)):
            stream.buffer.write(data)
            stream.flush()
        posix._exit(status)
