"""Both ends of the network benchmark. Usage: time_network.py serve ADDRESS, or time_network.py CASE HOST.

The requests are HTTP, so that an allowlist has a Host header to check, as it has in real use.
"""

import resource
import socket
import statistics
import sys
import threading
import time

PORT = 80
BLOCK = 1 << 20
BLOCKS = 1024
CONNECTIONS = 1000


def drain(peer, length):
    buffer = bytearray(min(length, BLOCK))
    while length > 0:
        count = peer.recv_into(buffer)
        if count == 0:
            raise SystemExit("the connection ended early")
        length -= count


def pour(peer):
    block = bytes(BLOCK)
    for _ in range(BLOCKS):
        peer.sendall(block)


def answer(client):
    with client:
        path = client.recv(4096).split()[1]
        client.sendall(b"!")
        if path == b"/download":
            pour(client)
        elif path == b"/upload":
            drain(client, BLOCK * BLOCKS)
            client.sendall(b"!")
        client.recv(1)


def serve(address):
    listener = socket.create_server((address, PORT), backlog=CONNECTIONS)
    while True:
        threading.Thread(target=answer, args=[listener.accept()[0]]).start()


def request(host, address, path):
    server = socket.socket()
    server.connect((address, PORT))
    length = BLOCK * BLOCKS if path == "upload" else 0
    server.sendall(f"POST /{path} HTTP/1.1\r\nHost: {host}\r\nContent-Length: {length}\r\n\r\n".encode())
    if server.recv(1) != b"!":
        raise SystemExit(f"{host} was not reached")
    return server


def download(ask):
    """Gigabits a second."""
    start = time.perf_counter()
    with ask("download") as server:
        drain(server, BLOCK * BLOCKS)
        return gigabits_since(start)


def upload(ask):
    """Gigabits a second."""
    with ask("upload") as server:
        start = time.perf_counter()
        pour(server)
        drain(server, 1)
        return gigabits_since(start)


def gigabits_since(start):
    return BLOCK * BLOCKS * 8 / 1e9 / (time.perf_counter() - start)


def connect(ask):
    """The median milliseconds from connecting to the first byte of the answer."""

    def once():
        start = time.perf_counter()
        with ask(""):
            return (time.perf_counter() - start) * 1000

    return statistics.median(once() for _ in range(CONNECTIONS))


def hold(ask):
    """Says when the connections are open, and keeps them until standard input ends."""
    held = [ask("") for _ in range(CONNECTIONS)]
    print("open", flush=True)
    sys.stdin.read()
    return len(held)


def main(case, host):
    _, limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
    address = socket.gethostbyname(host)
    if case == "serve":
        serve(address)
    run = {"download": download, "upload": upload, "connect": connect, "hold": hold}[case]
    print(run(lambda path: request(host, address, path)))


main(*sys.argv[1:])
