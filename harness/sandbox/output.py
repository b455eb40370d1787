"""Collects a stream in bounded memory."""

from __future__ import annotations


class Output:
    def __init__(self, keep_bytes: int) -> None:
        self.size = 0
        self._half = keep_bytes // 2
        self._data = bytearray()

    def add(self, data: bytes) -> None:
        self.size += len(data)
        self._data += data
        if len(self._data) > 3 * self._half:
            del self._data[self._half : -self._half]

    def recent(self, size: int) -> bytes:
        return bytes(self._data[-size:])

    def text(self) -> str:
        data = self._data
        if (cut := self.size - 2 * self._half) > 0:
            data = data[: self._half] + b"\n[... %d bytes cut ...]\n" % cut + data[-self._half :]
        return data.decode(errors="replace")
