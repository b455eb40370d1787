"""The supervisor's answers to the system calls that the filter in `seccomp.py` cannot judge alone.

A child could change a path once it was checked, so the broker makes such calls itself.
"""

from __future__ import annotations

import ctypes
import errno
import fcntl
import os
import re
import resource
import socket
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

from harness.sandbox.linux import kernel, landlock, seccomp, tree

_RECEIVE, _SEND, _CARRY_ON = 0xC0502100, 0xC0182101, 1
_ADD_DESCRIPTOR, _AT_NUMBER, _TERMINAL_NUMBER = 0x40182103, 1, 0x80045430
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _NOREPLACE_OR_EXCHANGE = -100, 0x100, 3
_THREAD_NAME = re.compile(r"/proc/(\d+/task/\d+|thread-self)/comm")


class Call(NamedTuple):
    listener: int
    identity: int
    pid: int
    name: str
    arguments: list[int]

    def path(self, address: int) -> str:
        data = tree.memory(self.pid, address, 4096) if address else b""
        return re.sub("^/proc/self/", f"/proc/{self.pid}/", os.fsdecode(data.partition(b"\0")[0]))

    def place(self, path: str, folder: int = _AT_FDCWD) -> str:
        """The supervisor's way to it. The caller may have a /tmp of its own."""
        if path.startswith("/"):
            return f"/proc/{self.pid}/root{path}"
        number = ctypes.c_int(folder).value
        start = f"/proc/{self.pid}/cwd" if number == _AT_FDCWD else f"/proc/{self.pid}/fd/{number}"
        return f"{start}/{path}" if path else start

    def hand_over(self, descriptor: int, flags: int, number: int | None = None) -> int:
        """Gives the descriptor's number in the caller."""
        how = 0 if number is None else _AT_NUMBER
        flags &= os.O_CLOEXEC
        order = struct.pack("QIIII", self.identity, how, descriptor, number or 0, flags)
        return int(fcntl.ioctl(self.listener, _ADD_DESCRIPTOR, bytearray(order)))


class OwnFiles(NamedTuple):
    folders: tuple[str, ...]
    tmp_mount: int  # Its own /tmp is known by its mount, since the machine's has the same path.

    def holds(self, descriptor: int) -> bool:
        real = os.readlink(f"/proc/self/fd/{descriptor}") + "/"
        return any(real.startswith(folder + "/") for folder in self.folders) or (
            0 < self.tmp_mount == tree.mount_of(descriptor)
        )

    @contextmanager
    def open(self, place: str, flags: int = 0) -> Iterator[str]:
        """Gives a path to the file that cannot be swapped, if the file is the child's own."""
        descriptor = os.open(place, os.O_PATH | flags)
        try:
            if not self.holds(descriptor):
                raise OSError(errno.EPERM, "outside the sandbox")
            yield f"/proc/self/fd/{descriptor}"
        finally:
            os.close(descriptor)


class Broker:
    """For one child and all that it starts."""

    def __init__(self, ruleset: int, own: OwnFiles, has_namespaces: bool) -> None:
        self._own, self._sockets = own, Sockets(ruleset, own)
        self._devices = None if has_namespaces else Devices()

    def answer(self, listener: int) -> None:
        request = bytearray(80)
        # The caller may die, or take a signal, at any point.
        with suppress(OSError):
            fcntl.ioctl(listener, _RECEIVE, request)
            identity, pid, _, number, _, _, *arguments = struct.unpack("QIIiIQ6Q", request)
            name = next(name for name, each in seccomp.numbers().items() if each == number)
            try:
                result = self._result(Call(listener, identity, pid, name, arguments))
                reply = (0, 0, _CARRY_ON) if result is None else (result, 0, 0)
            except (OSError, OverflowError) as failure:
                reply = (0, -(getattr(failure, "errno", None) or errno.EFAULT), 0)
            fcntl.ioctl(listener, _SEND, struct.pack("QqiI", identity, *reply))

    def close(self) -> None:
        if self._devices:
            self._devices.close()

    def _result(self, call: Call) -> int | None:
        """None lets the kernel carry the call out, under Landlock's rules."""
        if call.name in seccomp.FILE_CALLS.split():
            return _change_file(call, self._own)
        if call.name in seccomp.RENAMES.split():
            return _rename(call, self._own)
        if call.name in ("socket", "bind", "listen", "connect"):
            return self._sockets.answer(call)
        if call.name in (*seccomp.OPENS, *seccomp.LINKS.split()):
            return self._special_file(call)
        if not _aims_at_own_tree(call):
            raise OSError(errno.EPERM, "another's process")
        return None

    def _special_file(self, call: Call) -> int | None:
        address, *rest = call.arguments[call.name.endswith("at") :]
        try:
            path = call.path(address)
        except OSError:  # A process can forbid inspection, and must still reach its files.
            return None
        if call.name in seccomp.OPENS and _THREAD_NAME.fullmatch(path):
            # CUDA does not start unless it can name its threads. It gets /dev/null to write to,
            # since a rule for /proc would let root change the kernel.
            with _reading_and_writing(os.devnull) as nothing:
                return call.hand_over(nothing, rest[0])
        return self._devices.answer(call, path, rest) if self._devices else None


class Devices:
    """Stands in for /dev/shm and /dev/pts where no namespace can give a child its own.

    The C library makes semaphores and shared memory by opening, linking and removing files in
    /dev/shm. These are files in the supervisor's memory, so they end with the child. Of the
    machine's terminals, the child can open only those that it made.
    """

    def __init__(self) -> None:
        self._files: dict[str, int] = {}

    def answer(self, call: Call, path: str, rest: list[int]) -> int | None:
        is_open = call.name in seccomp.OPENS
        if is_open and path == kernel.NEW_TERMINAL:
            return self._make_terminal(call, rest[0])
        if os.path.dirname(path) != kernel.SHARED_MEMORY and not (is_open and path in self._files):
            return None
        flags = rest[0] if is_open else 0
        if flags & os.O_CREAT and (flags & os.O_EXCL or path not in self._files):
            self._require_new(path)
            self._files[path] = kernel.memory_file("shared")
        if path not in self._files:
            raise OSError(errno.ENOENT, "it was never made")
        if is_open:
            with _reading_and_writing(f"/proc/self/fd/{self._files[path]}", flags) as descriptor:
                return call.hand_over(descriptor, flags)
        if call.name.startswith("unlink"):
            os.close(self._files.pop(path))
        else:
            self._require_new(new := call.path(rest[call.name == "linkat"]))
            self._files[new] = os.dup(self._files[path])
        return 0

    def close(self) -> None:
        for descriptor in self._files.values():
            os.close(descriptor)

    def _make_terminal(self, call: Call, flags: int) -> int:
        with _reading_and_writing(kernel.NEW_TERMINAL, flags) as descriptor:
            (number,) = struct.unpack("I", fcntl.ioctl(descriptor, _TERMINAL_NUMBER, bytes(4)))
            if (path := f"{kernel.TERMINALS}/{number}") in self._files:
                os.close(self._files.pop(path))
            self._require_new(path)
            # This leads nowhere once the terminal has ended, whoever gets its number next.
            self._files[path] = os.open(path, os.O_PATH)
            return call.hand_over(descriptor, flags)

    def _require_new(self, path: str) -> None:
        if path in self._files:
            raise OSError(errno.EEXIST, "it was made before")
        # A supervisor that had no descriptors left could not watch the child.
        if len(self._files) > resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2:
            raise OSError(errno.ENOSPC, "there are too many")


@contextmanager
def _reading_and_writing(path: str, flags: int = 0) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDWR | os.O_NOCTTY | flags & (os.O_TRUNC | os.O_NONBLOCK))
    try:
        yield descriptor
    finally:
        os.close(descriptor)


class Sockets:
    """Unix sockets that lead only to a child's own folders, as `multiprocessing` needs them.

    The machine's own sockets lead to Docker and the SSH agent, and a child could change an address
    once it was checked. So a child never holds a socket that can still be connected: it gets one
    that is connected already, which is exchanged for one that listens, or leads to a checked file.
    """

    def __init__(self, ruleset: int, own: OwnFiles) -> None:
        self._ruleset, self._own = ruleset, own
        self._unused: set[int] = set()  # By inode.
        self._listening: set[int] = set()

    def answer(self, call: Call) -> int | None:
        pid, arguments = call.pid, call.arguments
        if call.name == "socket":
            unused, peer = socket.socketpair()
            with unused, peer:
                self._unused.add(_inode(unused))
                return _give(call, unused, arguments[1])
        number = arguments[0] & 0x7FFFFFFF
        try:
            status = os.stat(f"/proc/{pid}/fd/{number}")
        except OSError:  # A process can forbid inspection, and must still reach the network.
            return None
        if call.name == "listen":
            # Its queue stays long, since the supervisor cannot wait for room in it.
            return 0 if status.st_ino in self._listening else None
        if status.st_ino not in self._unused:
            return None
        address = tree.memory(pid, arguments[1], min(arguments[2] & 0xFFFF, 110))
        if not (path := os.fsdecode(address[2:].partition(b"\0")[0])):
            raise OSError(errno.EACCES, "abstract names are shared with the whole machine")
        with socket.socket(socket.AF_UNIX) as real:
            real.setblocking(False)
            if call.name == "bind":
                self._bind(real, path, pid)
            else:
                with self._own.open(call.place(path)) as opened:
                    real.connect(opened)
            _give(call, real, tree.descriptor_flags(pid, number), number)
        self._unused.remove(status.st_ino)
        return 0

    def _bind(self, real: socket.socket, path: str, pid: int) -> None:
        """In a fork under the child's own rules, since the socket must keep the name as given."""
        if (helper := os.fork()) == 0:
            code = errno.EACCES
            try:
                os.chdir(f"/proc/{pid}/cwd")
                if self._own.tmp_mount:
                    os.chroot(f"/proc/{pid}/root")
                kernel.drop_privileges()
                landlock.enter(self._ruleset)
                real.bind(path)
                code = 0
            except OSError as error:
                code = error.errno or errno.ENAMETOOLONG
            finally:
                os._exit(code)
        if code := os.waitstatus_to_exitcode(os.waitpid(helper, 0)[1]):
            raise OSError(abs(code), "it cannot be bound")
        real.listen(socket.SOMAXCONN)
        self._listening.add(_inode(real))


def _give(call: Call, own: socket.socket, flags: int, number: int | None = None) -> int:
    own.setblocking(not flags & os.O_NONBLOCK)
    return call.hand_over(own.fileno(), flags, number)


def _inode(own: socket.socket) -> int:
    return os.fstat(own.fileno()).st_ino


def _aims_at_own_tree(call: Call) -> bool:
    arguments = call.arguments
    if call.name == "setpriority":
        which, *arguments = arguments
        if which != os.PRIO_PROCESS:
            return False
    target = abs(ctypes.c_int(arguments[0]).value)  # A group is named after its leader.
    return target == 0 or any(
        os.path.exists(f"/proc/{pid}/task/{target}") for pid in tree.descendants()
    )


def _change_file(call: Call, own: OwnFiles) -> int:
    name, arguments = call.name, call.arguments
    if name == "chmod":
        arguments = [_AT_FDCWD, *arguments]
    elif name == "fchmod":
        arguments = [arguments[0], 0, *arguments[1:]]
    folder, address, value, flags = arguments[:4]
    path = call.path(address)
    no_follow = path and name in ("fchmodat2", "utimensat") and flags & _AT_SYMLINK_NOFOLLOW
    with own.open(call.place(path, folder), os.O_NOFOLLOW if no_follow else 0) as opened:
        if name == "utimensat":
            times = tree.memory(call.pid, value, 32).ljust(32, b"\0") if value else None
            kernel.checked(kernel.libc.utimensat(_AT_FDCWD, opened.encode(), times, 0))
        else:
            os.chmod(opened, value & 0o777)
    return 0


def _rename(call: Call, own: OwnFiles) -> int:
    arguments = call.arguments
    if call.name == "rename":
        arguments = [_AT_FDCWD, arguments[0], _AT_FDCWD, arguments[1]]
    flags = arguments[4] & 0xFFFFFFFF if call.name == "renameat2" else 0
    if flags & ~_NOREPLACE_OR_EXCHANGE:
        raise OSError(errno.EINVAL, "a whiteout is a device")
    with ExitStack() as stack:
        words: list[object] = []
        for folder, address in (arguments[:2], arguments[2:4]):
            above, last = os.path.split(call.path(address).rstrip("/"))
            opened = stack.enter_context(own.open(call.place(above, folder)))
            words += _AT_FDCWD, os.fsencode(f"{opened}/{last}")
        return kernel.syscall(seccomp.numbers()["renameat2"], *words, flags)
