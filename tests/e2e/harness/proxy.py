"""An HTTP CONNECT and SOCKS5 proxy that sends every connection to one loopback port."""

import select
import socket
import socketserver
import threading
from base64 import b64encode
from contextlib import contextmanager, suppress

USER, PASSWORD = b"sync", b"hunter2"


@contextmanager
def proxy_to(port, scheme, tls):
    """Yields its URL, with the password that it demands. `tls` serves the scheme https."""

    class Tunnel(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError):
                client = self.request
                if scheme == "https":
                    client = tls.wrap_socket(client, server_side=True)
                admitted = _socks5(client) if scheme == "socks5" else _connect(client)
                if admitted:
                    with client, socket.create_connection(("127.0.0.1", port)) as server:
                        _relay(client, server)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, args=[0.05]).start()
        try:
            credentials = f"{USER.decode()}:{PASSWORD.decode()}"
            yield f"{scheme}://{credentials}@127.0.0.1:{proxy.server_address[1]}"
        finally:
            proxy.shutdown()


# A client waits for the answer to each message below, so one `recv` is one message.


def _connect(client):
    admitted = b"Basic " + b64encode(USER + b":" + PASSWORD) in client.recv(4096)
    client.sendall(b"HTTP/1.1 200 OK\r\n\r\n" if admitted else b"HTTP/1.1 407 Denied\r\n\r\n")
    return admitted


def _socks5(client):
    client.recv(4096)
    client.sendall(b"\x05\x02")  # User name and password.
    admitted = client.recv(4096).endswith(PASSWORD)
    client.sendall(b"\x01\x00" if admitted else b"\x01\x01")
    if admitted:
        client.recv(4096)
        client.sendall(b"\x05\x00\x00\x01" + bytes(6))
    return admitted


def _relay(one, other):
    while True:
        for source in select.select([one, other], [], [])[0]:
            if not (chunk := source.recv(65536)):
                return
            (other if source is one else one).sendall(chunk)
