"""A client that sends PostgreSQL's messages one by one, for the cases that drivers do not produce."""

import contextlib
import socket
import struct
from pathlib import Path

from servers import TIMEOUT_SECONDS

VERSION_3_0, VERSION_3_2 = 3 << 16, 3 << 16 | 2
CANCEL_REQUEST, SSL_REQUEST, GSS_REQUEST = 80877102, 80877103, 80877104

UNBOUNDED_TABLE = (
    "CREATE TEMPORARY TABLE ticks (n BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '20', "
    "'fields.n.min' = '7', 'fields.n.max' = '7')"
)
# It is bounded, and takes over a day.
SLOW_TABLE = (
    "CREATE TEMPORARY TABLE slow (n BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '10', "
    "'number-of-rows' = '1000000')"
)


def encode_message(message_type, *fields):
    """A field that is a str gets a terminator. A startup message has an empty type."""
    body = b"".join(field.encode() + b"\0" if isinstance(field, str) else field for field in fields)
    return message_type.encode() + struct.pack("!i", len(body) + 4) + body


def encode_list(item_format, items):
    return struct.pack(f"!H{len(items)}{item_format}", len(items), *items)


def encode_query(sql):
    return encode_message("Q", sql)


def encode_parse(sql, name="", oids=()):
    return encode_message("P", name, sql, encode_list("I", oids))


def encode_bind(values=(), statement="", portal="", formats=()):
    encoded_values = b"".join(struct.pack("!i", len(value)) + value for value in values)
    count = struct.pack("!H", len(values))
    return encode_message("B", portal, statement, encode_list("h", formats), count, encoded_values, b"\0\0")


def encode_execute(portal="", max_row_count=0):
    return encode_message("E", portal, struct.pack("!i", max_row_count))


SYNC = encode_message("S")


def get_sqlstate(error_body):
    return next(field[1:].decode() for field in error_body.split(b"\0") if field.startswith(b"C"))


def count_sockets(server):
    count = 0
    for descriptor in Path(f"/proc/{server.job.process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            count += str(descriptor.readlink()).startswith("socket:")
    return count


class WireClient:
    def __init__(self, server):
        self.socket = socket.create_connection(("127.0.0.1", server.ports["postgres"]), TIMEOUT_SECONDS)
        self.input = self.socket.makefile("rb")
        self.startup_messages = []

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.input.close()
        self.socket.close()

    def start(self, version=VERSION_3_0, **parameters):
        fields = [text for pair in ({"user": "reader"} | parameters).items() for text in pair]
        self.startup_messages = self.exchange(encode_message("", struct.pack("!i", version), *fields, b"\0"))
        return self

    def read_message(self):
        """Return the type and the body, or None at the end of the connection."""
        with contextlib.suppress(ConnectionResetError):
            if header := self.input.read(5):
                return chr(header[0]), self.input.read(struct.unpack("!i", header[1:])[0] - 4)
        return None

    def exchange(self, *messages):
        """Send `messages`, and return the responses up to ReadyForQuery or the end of the connection."""
        self.socket.sendall(b"".join(messages))
        responses = []
        while response := self.read_message():
            responses.append(response)
            if response[0] == "Z":
                break
        return responses

    def summarize(self, *messages):
        """Return the types of the responses, with the SQLSTATE after that of an error: "1 E42601 Z"."""
        responses = self.exchange(*messages)
        return " ".join(kind + get_sqlstate(body) if kind == "E" else kind for kind, body in responses if kind != "N")
