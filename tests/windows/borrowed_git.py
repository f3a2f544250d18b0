"""Under wine only, where there is no Windows git: hand each call of git.exe to the Linux git.

A .pth file loads this into every process. The file git.exe holds the port of `support.wine.LinuxGit`.
"""

import marshal
import socket
import subprocess

_run = subprocess.run


def run(args, **options):
    if not args[0].endswith("git.exe"):
        return _run(args, **options)
    with open(args[0]) as port, socket.socket() as connection:
        connection.connect(("127.0.0.1", int(port.read())))
        connection.sendall(marshal.dumps((args[1:], str(options["cwd"]), dict(options["env"]), options["input"])))
        connection.shutdown(socket.SHUT_WR)
        return subprocess.CompletedProcess(args, *marshal.loads(connection.makefile("rb").read()))


subprocess.run = run
