"""Listens on the address in argv[1], and writes its port to the file in argv[2].

The first line of a connection picks what it does.
"""
import base64
import hashlib
import http.client
import os
import socket
import socketserver
import sys
import threading


def publish(name, text):
    with open(name + ".new", "w") as f:
        f.write(text)
    os.rename(name + ".new", name)


class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        line = self.rfile.readline().strip()
        if line == b"echo-at-end":
            self.wfile.write(self.rfile.read())
        elif line == b"speak-first":
            self.wfile.write(b"spoken\n")
            self.connection.shutdown(socket.SHUT_WR)
            publish("heard", str(len(self.rfile.read())))
        elif line == b"hold":
            self.wfile.write(b"held\n")
            threading.Event().wait()
        else:
            self.http()

    def http(self):
        key = http.client.parse_headers(self.rfile)["Sec-WebSocket-Key"]
        if not key:
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nfrom the sandbox\n")
            return
        accept = base64.b64encode(hashlib.sha1(key.encode() + b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11").digest())
        self.wfile.write(b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
                         b"Sec-WebSocket-Accept: " + accept + b"\r\n\r\n")
        # Answer one short text frame in upper case.
        size, mask = self.rfile.read(2)[1] & 127, self.rfile.read(4)
        text = bytes(b ^ mask[i % 4] for i, b in enumerate(self.rfile.read(size)))
        self.wfile.write(bytes([0x81, size]) + text.upper())
        self.rfile.read()


class Server(socketserver.ThreadingTCPServer):
    address_family = socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET


server = Server((sys.argv[1], 0), Handler)
publish(sys.argv[2], str(server.server_address[1]))
server.serve_forever()
