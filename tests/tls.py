"""An authority that Python's strict mode refuses, and a proxy, both for loopback."""

import datetime
import ipaddress
import socket
import ssl
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM


class OldAuthority:
    """Neither its certificate, which is at `path`, nor those it issues have key identifiers."""

    def __init__(self, folder, name="authority"):
        self._folder, self._name = folder, name
        self._key = ec.generate_private_key(ec.SECP256R1())
        self.path = folder / f"{name}.crt"
        self.path.write_bytes(self._sign(name, self._key, x509.BasicConstraints(True, None)))

    def _sign(self, name, key, extension):
        now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
        issuer, subject = (x509.Name.from_rfc4514_string(f"CN={n}") for n in (self._name, name))
        builder = x509.CertificateBuilder(
            issuer, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        return (
            builder.add_extension(extension, False)
            .sign(self._key, hashes.SHA256())
            .public_bytes(PEM)
        )

    def issue(self, host):
        """Returns a file with a certificate and its key."""
        try:
            name = x509.IPAddress(ipaddress.ip_address(host))
        except ValueError:
            name = x509.DNSName(host)
        key, path = ec.generate_private_key(ec.SECP256R1()), self._folder / f"{self._name}-{host}"
        private = key.private_bytes(
            PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        path.write_bytes(self._sign(host, key, x509.SubjectAlternativeName([name])) + private)
        return path

    def serving(self, host):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.issue(host))
        return context


@contextmanager
def running(handler, tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.seen, server.address = [], f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def tunnelling(target, authorization=None, tls=None):
    """Runs a proxy that takes every CONNECT to the `target` server."""

    def copy(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
        with suppress(OSError):
            socket.socket.shutdown(sink, socket.SHUT_WR)

    class Handler(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            self.server.seen.append(self.path)
            if self.headers["Proxy-Authorization"] != authorization:
                self.send_error(407)
                return
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            with socket.create_connection(target.server_address) as onward:
                threading.Thread(target=copy, args=(self.connection, onward), daemon=True).start()
                copy(onward, self.connection)

        def log_message(self, *_):
            pass

    return running(Handler, tls)
