"""Just enough protobuf, HTTP/2 and gRPC for one call per connection, which is how podmend calls the runtime."""

import ctypes
import socket
import struct
from collections.abc import Iterable, Iterator

from harness import Node

from .server import Server

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
DATA, HEADERS, RST_STREAM, SETTINGS, WINDOW_UPDATE = 0, 1, 3, 4, 8
END_STREAM = ACK = 1
END_HEADERS = 4
FRAME_MAX = 16384
NOT_FOUND, UNIMPLEMENTED, UNAVAILABLE = 5, 12, 14

Value = int | bytes | str


class GrpcError(Exception):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def encode(*pairs: tuple[int, Value]) -> bytes:
    """A protobuf message from (field number, value)."""
    def field(number: int, value: Value) -> bytes:
        if isinstance(value, int):
            return varint(number << 3) + varint(value)
        data = value.encode() if isinstance(value, str) else value
        return varint(number << 3 | 2) + varint(len(data)) + data

    return b"".join(field(*pair) for pair in pairs)


def decode(message: bytes) -> list[tuple[int, Value]]:
    position, pairs = 0, []

    def read_varint() -> int:
        nonlocal position
        byte = message[position]
        position += 1
        return byte if byte < 128 else byte & 127 | read_varint() << 7

    while position < len(message):
        key, value = read_varint(), read_varint()
        if key & 7 == 2:
            value, position = message[position:position + value], position + value
        pairs.append((key >> 3, value))
    return pairs


class Header(ctypes.Structure):
    _fields_ = [("name", ctypes.c_char_p), ("value", ctypes.c_char_p), ("name_size", ctypes.c_size_t),
                ("value_size", ctypes.c_size_t), ("flags", ctypes.c_uint8)]


class Connection:
    """Stream 1 of an HTTP/2 connection. Both peers open windows larger than any message, so none is tracked."""

    # libcurl brings it, and it spares us HPACK's Huffman table.
    nghttp2 = ctypes.CDLL("libnghttp2.so.14")

    def __init__(self, connection: socket.socket, is_client: bool) -> None:
        self._socket = connection
        self.headers: dict[str, str] = {}
        self._inflater = ctypes.c_void_p()
        self.nghttp2.nghttp2_hd_inflate_new(ctypes.byref(self._inflater))
        if is_client:
            connection.sendall(PREFACE)
        else:
            self._read(len(PREFACE))
        self._send(SETTINGS, 0, struct.pack(">HI", 4, 1 << 30), stream=0)
        self._send(WINDOW_UPDATE, 0, struct.pack(">I", 1 << 30), stream=0)

    def __del__(self) -> None:
        self.nghttp2.nghttp2_hd_inflate_del(self._inflater)

    def send_headers(self, headers: dict[str, str], last: bool = False) -> None:
        block = b"".join(b"\0%c%s%c%s" % (len(name), name.encode(), len(value[:126]), value[:126].encode())
                         for name, value in headers.items())
        self._send(HEADERS, END_HEADERS | last, block)

    def send_message(self, message: bytes, last: bool = False) -> None:
        data = struct.pack(">BI", 0, len(message)) + message
        for start in range(0, len(data), FRAME_MAX):
            self._send(DATA, last and start + FRAME_MAX >= len(data), data[start:start + FRAME_MAX])

    def messages(self) -> Iterator[bytes]:
        """Until the peer ends the stream. Fills `headers` on the way."""
        data = b""
        while True:
            head = self._read(9)
            kind, flags, payload = head[3], head[4], self._read(int.from_bytes(head[:3]))
            if kind == SETTINGS and not flags & ACK:
                self._send(SETTINGS, ACK, b"", stream=0)
            elif kind == RST_STREAM:
                raise EOFError
            elif kind == HEADERS:
                self._inflate(payload)
            elif kind == DATA:
                data += payload
            while len(data) >= (end := 5 + int.from_bytes(data[1:5])):
                yield data[5:end]
                data = data[end:]
            if kind in (HEADERS, DATA) and flags & END_STREAM:
                return

    def _inflate(self, block: bytes) -> None:
        header, flags = Header(), ctypes.c_int()
        while not flags.value & 1:
            used = self.nghttp2.nghttp2_hd_inflate_hd2(self._inflater, ctypes.byref(header), ctypes.byref(flags),
                                                       block, ctypes.c_size_t(len(block)), 1)
            assert used >= 0, "bad HPACK"
            block = block[used:]
            if flags.value & 2:
                self.headers[header.name.decode()] = header.value.decode()
        self.nghttp2.nghttp2_hd_inflate_end_headers(self._inflater)

    def _send(self, kind: int, flags: int, payload: bytes, stream: int = 1) -> None:
        self._socket.sendall(len(payload).to_bytes(3) + struct.pack(">BBI", kind, flags, stream) + payload)

    def _read(self, size: int) -> bytes:
        data = self._socket.recv(size, socket.MSG_WAITALL) if size else b""
        if len(data) < size:
            raise EOFError
        return data


def call(address: str, path: str, request: bytes) -> Iterator[bytes]:
    with socket.socket(socket.AF_UNIX) as unix:
        unix.connect(address)
        connection = Connection(unix, is_client=True)
        connection.send_headers({":method": "POST", ":scheme": "http", ":path": path, ":authority": "localhost",
                                 "content-type": "application/grpc", "te": "trailers"})
        connection.send_message(request, last=True)
        yield from connection.messages()
        if code := int(connection.headers["grpc-status"]):
            raise GrpcError(code, connection.headers.get("grpc-message", ""))


class GrpcServer(Server):
    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self.listen_as_runtime()

    def answer(self, path: str, request: bytes) -> Iterable[bytes]:
        raise NotImplementedError

    def serve(self, unix: socket.socket) -> None:
        connection = Connection(unix, is_client=False)
        request, = connection.messages()
        connection.send_headers({":status": "200", "content-type": "application/grpc"})
        trailers = {"grpc-status": "0"}
        try:
            for message in self.answer(connection.headers[":path"], request):
                connection.send_message(message)
        except GrpcError as error:
            trailers = {"grpc-status": str(error.code), "grpc-message": str(error)}
        connection.send_headers(trailers, last=True)
        while unix.recv(4096):  # closing with input unread would reset the connection
            pass
