"""The candidate's process: answers calls. Nothing here is trusted once its code has loaded."""

from __future__ import annotations

import errno
import importlib.util
import os
import random
import socket
import sys
import traceback
from _thread import allocate_lock  # `threading` would add a hook to every fork.
from collections.abc import Callable
from contextlib import suppress
from functools import cache, reduce
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from harness.judge import wire
from harness.judge.wire import Link

_OURS = tuple(f"{os.path.dirname(os.path.dirname(__file__))}/{each}/" for each in ("judge", "kit"))


def prepare(seed: int) -> None:
    """A fork inherits its server's generators and modules, which are not this program's."""
    sys.dont_write_bytecode = True
    _prefer([os.getcwd(), *filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))])
    random.seed(seed)
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed(seed)
    else:
        sys.meta_path.insert(0, _SeedOnImport(seed))


def _prefer(roots: list[str]) -> None:
    """What these folders hold is imported, even if a package of that name is installed."""
    sys.path[:0] = dict.fromkeys(roots)
    # Some editable installs put a finder ahead of the path, which leads to the user's checkout.
    sys.meta_path.sort(key=lambda finder: "editable" in finder.__module__.lower())
    names = {
        name.removesuffix(".py")
        for root in filter(os.path.isdir, roots)
        for name in os.listdir(root)
    }
    for name in (names & sys.modules.keys()) - sys.stdlib_module_names:
        if (spec := PathFinder.find_spec(name, roots)) and spec.origin:
            for each in [each for each in sys.modules if each.partition(".")[0] == name]:
                del sys.modules[each]


class _SeedOnImport:
    def __init__(self, seed: int) -> None:
        self._seed = seed

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "numpy.random" else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_seed(module: ModuleType) -> None:
                execute(module)
                module.seed(self._seed)

            spec.loader.exec_module = execute_and_seed  # type: ignore[method-assign]
        return spec


@cache
def load(path: str) -> ModuleType:
    if not path.endswith(".py"):
        return importlib.import_module(path)
    name = path.removesuffix(".py").replace("/", ".")
    folder = os.path.dirname(os.path.abspath(path))
    if os.path.exists(f"{folder}/__init__.py") and "." in name:
        # Part of a package: its relative imports need the package's own name.
        root = folder
        while os.path.exists(f"{root}/__init__.py"):
            root = os.path.dirname(root)
        sys.path.insert(0, root)
        name = os.path.relpath(path, root).removesuffix(".py").removesuffix("/__init__")
        return importlib.import_module(name.replace("/", "."))
    if folder not in sys.path:
        sys.path.insert(0, folder)
    spec = importlib.util.spec_from_file_location(name, os.path.abspath(path))
    if spec is None or spec.loader is None:
        raise ImportError(f"{path} is not a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def find(target: str) -> Any:
    """What "file.py:name" or "module:name" stands for. The name may have dots."""
    path, _, name = target.rpartition(":")
    return reduce(getattr, name.split("."), load(path))


@cache
def gpu_waiter() -> Callable[[], None]:
    """Waits for a GPU, whose work goes on after the call that asked for it has returned.

    It asks CUDA's driver, which PyTorch, JAX, CuPy and Triton all share, and starts no device.
    """
    if not os.environ.get("HARNESS_GPU"):
        return lambda: None
    from ctypes import CDLL, byref, c_int, c_uint, c_void_p

    try:
        cuda = CDLL("libcuda.so.1")
    except OSError:
        return lambda: None

    def wait() -> None:
        count, device, is_active, context = c_int(), c_int(), c_int(), c_void_p()
        if cuda.cuDeviceGetCount(byref(count)):  # The program has not started CUDA.
            return
        for number in range(count.value):
            cuda.cuDeviceGet(byref(device), number)
            cuda.cuDevicePrimaryCtxGetState(device, byref(c_uint()), byref(is_active))
            if is_active and not cuda.cuDevicePrimaryCtxRetain(byref(context), device):
                cuda.cuCtxPushCurrent_v2(context)
                cuda.cuCtxSynchronize()
                cuda.cuCtxPopCurrent_v2(byref(context))
                cuda.cuDevicePrimaryCtxRelease_v2(device)

    return wait


def describe(error: BaseException) -> str:
    """The error, then where it came from, without our frames or this machine's folders."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith((*_OURS, "<frozen"))
    ]
    *where, what = traceback.format_exception_only(error)
    text = "".join([what[:2000].rstrip(), "\n", *traceback.format_list(frames[-4:]), *where])
    return text.replace(os.getcwd() + "/", "").strip()[:4000]


def main(connection: socket.socket) -> None:
    link, pid = Link(connection), os.getpid()
    one_at_a_time = allocate_lock()
    prepare(int(os.environ["HARNESS_SEED"]))

    def proxy(index: int) -> wire.Function:
        def call_back(*args: Any, **kwargs: Any) -> Any:
            with one_at_a_time:
                link.send(("callback", index, args, kwargs))
                return link.receive(proxy)[1]

        return call_back

    with suppress(EOFError):
        while True:
            _, target, args, kwargs = link.receive(proxy)
            reply = _call(target, args, kwargs)
            if os.getpid() != pid:  # The candidate forked, and the copy came back too.
                return
            try:
                link.send(reply)
            except wire.TooDeep:
                link.send(("unusable", "it is nested past limits.reply_depth"))
            except wire.WireError as error:
                link.send(("unusable", str(error)))


def _call(target: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[str, Any]:
    try:
        answer = find(target)(*args, **kwargs)
        gpu_waiter()()
        return "returned", answer
    except MemoryError:
        return "over", "memory_mb"
    except BaseException as error:
        if isinstance(error, OSError) and error.errno in (errno.EFBIG, errno.ENOMEM):
            return "over", "disk_mb" if error.errno == errno.EFBIG else "memory_mb"
        return "raised", describe(error)
