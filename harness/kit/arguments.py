"""Arguments of any type, on their way from the evaluator to a program.

They are pickled, which is safe in this direction alone. An object of the project's own classes
travels as the calls that make it, so each program gets one made by its own constructor.
"""

from __future__ import annotations

import ast
import hashlib
import io
import marshal
import operator
import os
import pickle
import random
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, reduce
from importlib import import_module
from time import perf_counter
from types import CodeType, FrameType, FunctionType, GeneratorType, ModuleType
from typing import Any, NamedTuple

from harness.judge import wire
from harness.judge.candidate_host import load

TYPE_CHECKING = False
if TYPE_CHECKING:
    from harness import Candidate

_EMPTY = {"dict", "list", "set", "tuple", "frozenset", "OrderedDict", "Counter", "deque"}


class Stage:
    """Adds up the time inside its `with` blocks, and can note what code runs in them.

    A candidate could move its work into making arguments or reading objects, so such a stage is
    off the clock only while its code is the seed's own. This runs in a program's process.
    """

    def __init__(self, may_be_compiled: bool) -> None:
        self._may_be_compiled = may_be_compiled
        self.seconds = self._began = 0.0
        self.codes: set[CodeType] | None = None  # A set, while it is watched.
        self._profiler: Any = None

    def __enter__(self) -> None:
        if self.codes is not None:
            self._profiler = sys.getprofile()
            sys.setprofile(self._note)
        self._began = perf_counter()

    def __exit__(self, *_: object) -> None:
        self.seconds += perf_counter() - self._began
        if self.codes is not None:
            sys.setprofile(None)
            if hasattr(self._profiler, "enable"):  # Before Python 3.12, cProfile uses this hook.
                self._profiler.enable()

    @contextmanager
    def interrupted(self) -> Iterator[None]:
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()

    def fingerprint(self) -> str:
        """Of the project's code that ran. This ends the watch."""
        codes, self.codes = self.codes, None
        if not codes:
            return ""
        parts = {_source(code) for code in codes if _is_ours(code.co_filename)}
        # Calls into compiled code cannot all be seen, so any change to it counts.
        for module in list(sys.modules.values()) if self._may_be_compiled else ():
            path = getattr(module, "__dict__", {}).get("__file__") or ""
            if path.endswith(".so") and _is_ours(path):
                with open(path, "rb") as file:
                    parts.add(hashlib.sha256(file.read()).hexdigest())
        return hashlib.sha256(repr(sorted(parts)).encode()).hexdigest()

    def _note(self, frame: FrameType, event: str, _: Any) -> None:
        if event == "call" and self.codes is not None:
            self.codes.add(frame.f_code)


MAKING, READING = Stage(may_be_compiled=True), Stage(may_be_compiled=False)


def _is_ours(path: str) -> bool:
    is_generated = path.startswith("<") and not path.startswith("<frozen")  # As for a dataclass.
    return is_generated or path.startswith(os.getcwd() + os.sep)


def _source(code: CodeType) -> str:
    """Without comments, its place in the file, and private attributes that begin empty."""

    def is_empty_attribute(node: Any) -> bool:
        if not isinstance(node, ast.Assign | ast.AnnAssign) or node.value is None:
            return False
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        if not all(isinstance(each, ast.Attribute) and each.attr[0] == "_" for each in targets):
            return False
        text = ast.unparse(node.value)
        is_empty = text in ("[]", "{}", "()") or (text[-2:] == "()" and text[:-2] in _EMPTY)
        return is_empty or isinstance(node.value, ast.Constant)

    if node := _functions(code.co_filename).get((code.co_name, code.co_firstlineno)):
        body = [each for each in node.body if not is_empty_attribute(each)]
        return repr([ast.dump(each) for each in [node.args, *body]])
    constants = [each for each in code.co_consts if not isinstance(each, CodeType)]
    return repr((code.co_code, code.co_names, constants))


@cache
def _functions(path: str) -> dict[tuple[str, int], ast.FunctionDef]:
    """By name and first line."""
    with suppress(OSError, SyntaxError, ValueError), open(path, "rb") as file:
        return {
            (node.name, min([node.lineno, *(each.lineno for each in node.decorator_list)])): node
            for node in ast.walk(ast.parse(file.read()))
            if isinstance(node, ast.FunctionDef)
        }
    return {}


_calls: list[Deferred] = []  # Since the last `pack`, in order: `cart.add(1)` changes the cart.


class Packed(NamedTuple):
    data: bytes
    functions: list[wire.Function]  # The evaluator's own, which stay here and are called back.


class Deferred:
    """Stands for something of the project's code. What is done to it is replayed in a program."""

    def __init__(self, seed: Candidate, action: Callable[..., Any], *operands: Any) -> None:
        self.__seed, self.__step = seed, (action, *operands)

    def __reduce__(self) -> tuple[Any, ...]:
        return _step, self.__step

    def __getattr__(self, name: str) -> Any:
        if name.startswith(("__", "_Deferred")):
            raise AttributeError(name)
        part: Any = Deferred(self.__seed, getattr, self, name)
        if self.__step[0] is _module:  # A constant is the seed's, whatever a candidate makes it.
            match part.__peek():
                case ("value", value):
                    part = value
                case ("import", module, names):
                    part = reduce(getattr, names, import_module(module))
            setattr(self, name, part)
        return part

    def __call__(self, *args: Any, **kwargs: Any) -> Deferred:
        named = {name: _split_off(each) for name, each in kwargs.items()}
        _calls.append(call := Deferred(self.__seed, _call, self, [*map(_split_off, args)], named))
        return call

    def __iter__(self) -> Iterator[Any]:
        items = Deferred(self.__seed, list, self)
        kind, found = items.__peek()
        return iter(found) if kind == "value" else (items[index] for index in range(found))

    def __len__(self) -> int:
        return int(Deferred(self.__seed, len, self))

    def __index__(self) -> int:
        return int(Deferred(self.__seed, int, self).__peek()[1])

    def __bool__(self) -> bool:
        return bool(Deferred(self.__seed, bool, self).__peek()[1])

    def __getitem__(self, key: Any) -> Deferred:
        return Deferred(self.__seed, operator.getitem, self, key)

    def __peek(self) -> Any:
        return self.__seed.request(f"{__name__}:_peek", *_pickled((_calls, self)))

    @classmethod
    def _define(cls, name: str) -> None:
        action = getattr(operator, f"__{name}__")
        setattr(cls, f"__{name}__", lambda one, other: cls(one.__seed, action, one, other))
        setattr(cls, f"__r{name}__", lambda one, other: cls(one.__seed, action, other, one))


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or"):
    Deferred._define(_name)


def module_of(candidate: Candidate, target: str) -> Any:
    """The module of "file.py:function", with whose names an evaluator may make arguments."""
    return Deferred(candidate.reference(), _module, target.rpartition(":")[0])


def pack(arguments: object) -> Packed:
    if not isinstance(arguments, tuple):
        raise TypeError("the arguments must be a tuple, such as (items,)")
    calls, _calls[:] = _calls[:], []
    return _pickled((calls, arguments))


def unpack(data: bytes, functions: Sequence[wire.Function], folder: str = "") -> Any:
    """In a program's process. The evaluator may use it too, with the folder of the seed."""
    unpickler = _Unpickler(io.BytesIO(data))
    unpickler.ours = {
        "_function": functions.__getitem__,
        "_module": lambda path: _module(os.path.join(folder, path)),
    }
    return unpickler.load()[1]


class _Unpickler(pickle.Unpickler):
    ours: dict[str, wire.Function]

    def find_class(self, module: str, name: str) -> Any:
        return (module == __name__ and self.ours.get(name)) or super().find_class(module, name)


def _pickled(value: object) -> Packed:
    # With protocol 5, an array would arrive as a view of a buffer, which is slower to read.
    pickler = _Pickler(file := io.BytesIO(), 4)
    pickler.functions = []
    pickler.dump(value)
    return Packed(file.getvalue(), pickler.functions)


class _Pickler(pickle.Pickler):
    functions: list[wire.Function]

    def reducer_override(self, each: Any) -> Any:
        if isinstance(each, GeneratorType):
            return iter, (list(each),)
        if isinstance(each, Deferred) or not _is_local(each):
            return NotImplemented
        if isinstance(each, FunctionType) and (parts := _self_contained(each)):
            return _copied, parts
        for base in (list, tuple, dict):
            if isinstance(each, base):
                return base, (base(each),)
        if not callable(each):
            raise TypeError(f"{type(each).__name__} cannot be sent: make it with module_of")
        self.functions.append(each)
        return _function, (len(self.functions) - 1,)


def _is_local(thing: Any) -> bool:
    """Whether it is defined in the current folder, or inside a function."""
    owner = (
        thing if isinstance(thing, ModuleType) or hasattr(thing, "__qualname__") else type(thing)
    )
    module = owner if isinstance(owner, ModuleType) else sys.modules.get(owner.__module__)
    path = getattr(module, "__file__", None) or ""
    is_here = path.startswith(os.getcwd() + os.sep) and "site-packages" not in path
    return is_here or "<" in getattr(owner, "__qualname__", "")


def _self_contained(function: FunctionType) -> tuple[bytes, dict[str, str]] | None:
    """A lambda that uses only libraries can run in the program, where a call costs no message."""

    def names(code: CodeType) -> set[str]:
        inner = (names(each) for each in code.co_consts if isinstance(each, CodeType))
        return set(code.co_names).union(*inner)

    has_state = function.__closure__ or function.__defaults__ or function.__kwdefaults__
    if function.__name__ != "<lambda>" or has_state:
        return None
    scope = function.__globals__
    used = {name: scope[name] for name in names(function.__code__) & scope.keys()}
    if not all(isinstance(each, ModuleType) and not _is_local(each) for each in used.values()):
        return None
    return marshal.dumps(function.__code__), {name: each.__name__ for name, each in used.items()}


def _copied(code: bytes, modules: dict[str, str]) -> FunctionType:
    scope = {name: import_module(module) for name, module in modules.items()}
    return FunctionType(marshal.loads(code), scope)


def _split_off(value: Any) -> Any:
    """A generator is drawn from later and elsewhere, so each call gets one of its own."""
    return random.Random(value.getrandbits(128)) if isinstance(value, random.Random) else value


def _peek(data: bytes, functions: list[wire.Function]) -> tuple[str, Any] | tuple[str, str, Any]:
    """In the seed's process: plain data, where a library keeps it, or else its length."""
    value, others = unpack(data, functions), []
    wire.encode(value, refer=lambda each: others.append(each) or 0)  # type: ignore[func-returns-value]
    if not others:
        return "value", value
    if isinstance(value, ModuleType) and not _is_local(value):
        return "import", value.__name__, []
    if isinstance(value, type) and not _is_local(value):
        return "import", value.__module__, value.__qualname__.split(".")
    return "length", len(value) if type(value) is list else None


def _step(action: Callable[..., Any], *operands: Any) -> Any:
    with MAKING:
        return action(*operands)


def _call(function: Callable[..., Any], args: list[Any], kwargs: dict[str, Any]) -> Any:
    return function(*args, **kwargs)


def _module(path: str) -> ModuleType:
    return load(path)


def _function(index: int) -> Any:
    """A name for pickles to hold. `unpack` puts the evaluator's functions in its place."""
