"""What the evaluator's process and the candidate's both do with the code that they host."""

from __future__ import annotations

import importlib.util
import os
import random
import sys
import traceback
from functools import cache
from types import ModuleType

_OURS = os.path.dirname(os.path.dirname(__file__)) + "/judge/"


def prepare(seed: int) -> None:
    """A fork inherits its server's generators, so each must be seeded anew."""
    sys.dont_write_bytecode = True
    sys.path.insert(0, os.getcwd())
    random.seed(seed)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(seed)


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


def describe(error: BaseException) -> str:
    """The error, then where it came from, without our frames or this machine's folders."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith((_OURS, "<frozen"))
    ]
    *where, what = traceback.format_exception_only(error)
    text = "".join([what[:2000].rstrip(), "\n", *traceback.format_list(frames[-4:]), *where])
    return text.replace(os.getcwd() + "/", "").strip()[:4000]
