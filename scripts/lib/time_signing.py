"""Prints the median milliseconds that the agent at SSH_AUTH_SOCK takes to sign with its first key.

Each signature has a connection of its own, as it has under git.
"""

import hashlib
import os
import socket
import statistics
import struct
import time

LIST, SIGN, SIGNED = b"\x0b", b"\x0d", b"\x0e"
RUNS = 300


def string(data):
    return struct.pack(">I", len(data)) + data


def ask(message):
    with socket.socket(socket.AF_UNIX) as agent:
        agent.connect(os.environ["SSH_AUTH_SOCK"])
        agent.sendall(string(message))
        (length,) = struct.unpack(">I", agent.recv(4, socket.MSG_WAITALL))
        return agent.recv(length, socket.MSG_WAITALL)


def first_key():
    listing = ask(LIST)
    (length,) = struct.unpack_from(">I", listing, 5)
    return listing[9 : 9 + length]


def milliseconds_to_sign(key):
    fields = [b"git", b"", b"sha512", hashlib.sha512(b"benchmark").digest()]
    request = SIGN + string(key) + string(b"SSHSIG" + b"".join(map(string, fields))) + bytes(4)
    start = time.perf_counter()
    if not ask(request).startswith(SIGNED):
        raise SystemExit("the agent refused to sign")
    return (time.perf_counter() - start) * 1000


key = first_key()
# The first signature gets the timed approval.
milliseconds_to_sign(key)
print(statistics.median(milliseconds_to_sign(key) for _ in range(RUNS)))
