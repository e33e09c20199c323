"""Just enough protobuf, HTTP/2 and gRPC to stand in for a runtime, and to call one."""

import contextlib
import ctypes
import socket
import struct
import threading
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


def frame(kind: int, flags: int, stream: int, payload: bytes) -> bytes:
    return len(payload).to_bytes(3) + struct.pack(">BBI", kind, flags, stream) + payload


def headers_frame(stream: int, headers: dict[str, str], last: bool = False) -> bytes:
    """As literals, which leave the state of the connection's header compression alone."""
    block = b"".join(b"\0%c%s%c%s" % (len(name), name.encode(), len(value[:126]), value[:126].encode())
                     for name, value in headers.items())
    return frame(HEADERS, END_HEADERS | last, stream, block)


def message_frames(stream: int, message: bytes, last: bool = False) -> bytes:
    data = struct.pack(">BI", 0, len(message)) + message
    return b"".join(frame(DATA, last and start + FRAME_MAX >= len(data), stream, data[start:start + FRAME_MAX])
                    for start in range(0, len(data), FRAME_MAX))


def read(source: socket.socket, size: int) -> bytes:
    data = source.recv(size, socket.MSG_WAITALL) if size else b""
    if len(data) < size:
        raise EOFError
    return data


class Stream:
    """What the peer has sent of one call."""

    def __init__(self, id: int) -> None:
        self.id = id
        self.headers: dict[str, str] = {}
        self.data = b""
        self.ended = self.reset = False

    def take_messages(self) -> Iterator[bytes]:
        while len(self.data) >= (end := 5 + int.from_bytes(self.data[1:5])):
            message, self.data = self.data[5:end], self.data[end:]
            yield message


class Connection:
    """Both peers keep their windows larger than any message, so none is tracked."""

    # It spares us HPACK's Huffman table.
    nghttp2 = ctypes.CDLL("libnghttp2.so.14")

    def __init__(self, connection: socket.socket, is_client: bool) -> None:
        self._socket = connection
        self._sending = threading.Lock()
        self.streams: dict[int, Stream] = {}
        self._inflater = ctypes.c_void_p()
        self.nghttp2.nghttp2_hd_inflate_new(ctypes.byref(self._inflater))
        if is_client:
            self.send(PREFACE)
        else:
            read(connection, len(PREFACE))
        self.send(frame(SETTINGS, 0, 0, struct.pack(">HI", 4, 1 << 30))
                  + frame(WINDOW_UPDATE, 0, 0, struct.pack(">I", 1 << 30)))

    def __del__(self) -> None:
        self.nghttp2.nghttp2_hd_inflate_del(self._inflater)

    def send(self, frames: bytes) -> None:
        with self._sending:
            self._socket.sendall(frames)

    def receive(self) -> Stream:
        """Waits until the peer adds to a stream, or resets it."""
        while True:
            head = read(self._socket, 9)
            kind, flags, id = struct.unpack(">BBI", head[3:])
            payload = read(self._socket, int.from_bytes(head[:3]))
            if kind == SETTINGS and not flags & ACK:
                self.send(frame(SETTINGS, ACK, 0, b""))
            elif kind in (HEADERS, DATA, RST_STREAM):
                stream = self.streams.setdefault(id, Stream(id))
                stream.headers.update(self._inflate(payload) if kind == HEADERS else ())
                stream.data += payload if kind == DATA else b""
                stream.ended, stream.reset = bool(flags & END_STREAM), kind == RST_STREAM
                return stream

    def _inflate(self, block: bytes) -> Iterator[tuple[str, str]]:
        header, flags = Header(), ctypes.c_int()
        while not flags.value & 1:
            used = self.nghttp2.nghttp2_hd_inflate_hd2(self._inflater, ctypes.byref(header), ctypes.byref(flags),
                                                       block, ctypes.c_size_t(len(block)), 1)
            assert used >= 0, "bad HPACK"
            block = block[used:]
            if flags.value & 2:
                yield header.name.decode(), header.value.decode()
        self.nghttp2.nghttp2_hd_inflate_end_headers(self._inflater)


def call(address: str, path: str, request: bytes) -> Iterator[bytes]:
    with socket.socket(socket.AF_UNIX) as unix:
        unix.connect(address)
        connection = Connection(unix, is_client=True)
        headers = {":method": "POST", ":scheme": "http", ":path": path, ":authority": "localhost",
                   "content-type": "application/grpc", "te": "trailers"}
        connection.send(headers_frame(1, headers) + message_frames(1, request, last=True))
        while not (stream := connection.receive()).reset:
            yield from stream.take_messages()
            if stream.ended:
                break
        else:
            raise EOFError
        if code := int(stream.headers["grpc-status"]):
            raise GrpcError(code, stream.headers.get("grpc-message", ""))


class GrpcServer(Server):
    """Each call has a thread of its own. `n_connections` counts those that have been opened."""

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self.n_connections = 0
        self.listen_as_runtime()

    def answer(self, path: str, request: bytes) -> Iterable[bytes]:
        """A list is sent in one write with the call's status, and an iterator's messages each as it comes."""
        raise NotImplementedError

    def serve(self, unix: socket.socket) -> None:
        self.n_connections += 1
        connection = Connection(unix, is_client=False)
        while True:
            if (stream := connection.receive()).ended:
                threading.Thread(target=self._serve_call, args=[connection, stream], daemon=True).start()

    def _serve_call(self, connection: Connection, stream: Stream) -> None:
        request, = stream.take_messages()
        frames = headers_frame(stream.id, {":status": "200", "content-type": "application/grpc"})
        trailers = {"grpc-status": "0"}
        with contextlib.suppress(OSError):
            try:
                for message in (answer := self.answer(stream.headers[":path"], request)):
                    if stream.reset:
                        return
                    frames += message_frames(stream.id, message)
                    if not isinstance(answer, list):
                        connection.send(frames)
                        frames = b""
            except GrpcError as error:
                trailers = {"grpc-status": str(error.code), "grpc-message": str(error)}
            except (OSError, EOFError) as error:
                trailers = {"grpc-status": str(UNAVAILABLE), "grpc-message": repr(error)}
            connection.send(frames + headers_frame(stream.id, trailers, last=True))
        del connection.streams[stream.id]
