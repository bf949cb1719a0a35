"""An API that knows one token. Usage: ADDRESS CERTIFICATE KEY TOKEN"""

import base64
import ssl
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

address, certificate, key, token = sys.argv[1:]
ACCEPTED = [f"Bearer {token}", "Basic " + base64.b64encode(f"me:{token}".encode()).decode()]


class Api(BaseHTTPRequestHandler):
    def do_GET(self):
        given = self.headers.get("Authorization", "")
        if self.path == "/echo":
            status, body = 200, given
        elif given not in ACCEPTED:
            status, body = 401, "who are you?"
        elif self.path.startswith("/repo/info/refs"):
            status, body = 200, "1" * 40 + "\trefs/heads/welcome"
        else:
            status, body = (200, "welcome") if self.path == "/me" else (404, "")
        self.send_response(status)
        self.send_header("WWW-Authenticate", 'Basic realm="api"')
        self.send_header("Content-Length", str(len(body) + 1))
        self.end_headers()
        self.wfile.write(body.encode() + b"\n")


server = ThreadingHTTPServer((address, 443), Api)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(certificate, key)
server.socket = context.wrap_socket(server.socket, server_side=True)
print("listening", flush=True)
server.serve_forever()
