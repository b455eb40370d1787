"""Finds how a project is built, so that its tests and benchmark have nothing left to compile."""

import json
import os
import re
import shlex
import shutil
import subprocess
import tomllib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from harness.files import user_text
from harness.problem.environment import environment_for
from harness.scaffold.project import Project, SimpleCommand, in_folder, joined

COMPILED = (".c", ".cc", ".cpp", ".cxx", ".cu", ".f", ".f90", ".pyx", ".go", ".java", ".rs")
MAKEFILES = ("Makefile", "makefile", "GNUmakefile")
_CMAKE_OPTION = re.compile(r'option\s*\(\s*(\w+)\s+"(?:[^"\\]|\\.)*"\s*(\w*)\s*\)', re.IGNORECASE)
_CMAKE_ENTRY = re.compile(r"^(\w+):(\w+)=(.*)$", re.MULTILINE)
_CMAKE_CHOICES = re.compile(r"CMAKE_(BUILD_TYPE|(C|CXX)_(FLAGS|STANDARD))")
_LOCK_FILES = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn"}

_DECLARED = re.compile(r"ext[_-]modules|cythonize|rust_extensions|cffi_modules")
_COMPILING_BACKENDS = ("maturin", "mesonpy", "scikit_build_core")
_HOOK = re.compile(r"run-setuptools|custom-hook|backend-path|build\S*\.hooks\.(?!vcs|version)")
_COMPILERS = {".c": "cc", ".cc": "c++", ".cpp": "c++", ".cxx": "c++"}
_INCLUDE = """-I"$(python -c 'import sysconfig; print(sysconfig.get_path("include"))')\""""
_VERSIONS = (
    "import json, importlib.metadata as m;"
    "print(json.dumps({str(d.name): d.version for d in reversed(list(m.distributions()))}))"
)


def build_and_tools(project: Project, python: str) -> tuple[str, list[Path]]:
    """The command, and the packages that only it needs, which are to be shared as data."""
    return _extensions(project, python) or (find_build(project) or _compile_by_hand(project), [])


def find_build(project: Project) -> str:
    """A command for the seed's top, or nothing if the project has no build."""
    finders = [_node, _cmake, _meson, _make, _by_manifest]
    if _is_python(project):  # Then a CMakeLists.txt or Cargo.toml belongs to an extension.
        finders = [_make]
    others = (find(project, folder) for folder in project.folders for find in finders)
    return build_of_steps(project) or next(filter(None, others), "")


def build_of_steps(project: Project) -> str:
    """What the commands themselves would compile."""
    builds = [
        in_folder(step.folder, build)
        for step in project.steps
        if (build := _cargo(step) or _go(step) or _maven(step))
    ]
    return " && ".join(dict.fromkeys(builds))


def _cargo(step: SimpleCommand) -> str | None:
    if step.program == "cargo":
        words = list(takewhile("--".__ne__, step.words))
        at = next((at for at, word in enumerate(words) if at and word[0] not in "+-"), 0)
        if words[at] in ("test", "t", "bench", "nextest") and "--doc" not in words:
            return step.spelled([*words, "--no-run"])
        if words[at] in ("run", "r"):
            return step.spelled([*words[:at], "build", *_cargo_options(words[at + 1 :])])
    elif path := re.search(r"\btarget/([\w-]+)/(examples/)?([\w-]+)(\s|$)", " ".join(step.words)):
        profile = {"debug": "", "release": " --release"}.get(path[1], f" --profile {path[1]}")
        return f"cargo build{profile} --{'example' if path[2] else 'bin'} {path[3]}"
    return None


def _cargo_options(words: list[str]) -> Iterator[str]:
    """Those of `cargo run`, up to the first word that is the program's own."""
    flags = r"-[qrv]+|--(release|quiet|verbose|locked|offline|frozen|\S+-features)|.*=.*|[^-].*"
    for before, word in zip(["-q", *words], words):
        if not word.startswith("-") and re.fullmatch(flags, before):
            return
        yield word


def _go(step: SimpleCommand) -> str | None:
    """With `-exec true`, Go fills its cache as that very command would, and runs nothing."""
    if step.program == "go" and step.words[1:2] in (["test"], ["run"]):
        return step.spelled([*step.words[:2], "-exec", "true", *step.words[2:]])
    return None


def _maven(step: SimpleCommand) -> str | None:
    if step.program not in ("mvn", "mvnw"):
        return None
    options = [word for word in step.words[1:] if re.match(r"-[DPo]|--offline", word)]
    return step.spelled([step.words[0], "-q", *options, "-DskipTests", "package"])


def _node(project: Project, folder: str) -> str | None:
    """Its build script, after those of the packages beside it that it depends on."""
    packages = {
        os.path.dirname(path) or ".": _table(json.loads, project.text(path))
        for path in project.seed
        if os.path.basename(path) == "package.json"
    }
    places = {str(package.get("name")): place for place, package in packages.items()}
    seen: set[str] = set()

    def in_order(place: str) -> Iterator[str]:
        seen.add(place)
        for kind in ("dependencies", "devDependencies"):
            for name in packages[place].get(kind) or ():
                if name in places and places[name] not in seen:
                    yield from in_order(places[name])
        if script := next(
            filter((packages[place].get("scripts") or {}).get, ["build", "compile"]), None
        ):
            yield in_folder(place, f"{runner} run {script}")

    # Another language's project may have a package.json for its documentation.
    is_used = any(re.search(r"\.[cm]?[jt]sx?$", path) for path in project.editable)
    if folder not in packages or not is_used:
        return None
    locks = (tool for name, tool in _LOCK_FILES.items() if name in project.seed)
    runner = next(filter(shutil.which, locks), "npm")
    return " && ".join(in_order(folder))


def _cmake(project: Project, folder: str) -> str | None:
    """In the folder that the commands use, with the choices that the user made there."""
    if not project.has(folder, "CMakeLists.txt"):
        return None
    if not (build := _used_folder(project, "CMakeCache.txt") or _named_folder(project, folder)):
        return None
    cache = user_text(project.root / build / "CMakeCache.txt")
    entries = {name: (kind, value) for name, kind, value in _CMAKE_ENTRY.findall(cache)}
    source = entries.get("CMAKE_HOME_DIRECTORY", ("", ""))[1]
    if source and Path(source).resolve().is_relative_to(project.root):
        folder = os.path.relpath(Path(source).resolve(), project.root)
    lists = "\n".join(
        project.text(path) for path in project.seed if path.endswith(("CMakeLists.txt", ".cmake"))
    )
    defaults = dict(_CMAKE_OPTION.findall(lists))
    choices = {} if cache else {"CMAKE_BUILD_TYPE": "Release"}
    for name, (kind, value) in entries.items():
        is_option = kind == "BOOL" and re.search(rf"(?i:option|set)\s*\(\s*{name}\b", lists)
        is_changed = is_option and (name not in defaults or _on(defaults[name]) != _on(value))
        if value and (is_changed or kind == "UNINITIALIZED" or _CMAKE_CHOICES.fullmatch(name)):
            choices[name] = value
    words = ["cmake", "-S", folder, "-B", build, *(f"-D{k}={v}" for k, v in choices.items())]
    if (generator := entries.get("CMAKE_GENERATOR", ("", ""))[1]).startswith("Ninja"):
        words += ["-G", generator]
    return f"{shlex.join(words)} && cmake --build {shlex.quote(build)}"


def _on(value: str) -> bool:
    return value.upper() in ("ON", "1", "TRUE", "YES", "Y")


def _meson(project: Project, folder: str) -> str | None:
    if not project.has(folder, "meson.build"):
        return None
    known = _used_folder(project, "meson-private/cmd_line.txt")
    if not (build := known or _named_folder(project, folder)):
        return None
    record = user_text(project.root / build / "meson-private/cmd_line.txt")
    given = record.partition("[properties]")[0]
    options = [f"-D{name}={value}" for name, value in re.findall(r"(?m)^(\S+) = (.*)$", given)]
    words = ["meson", "setup", build, folder, *(options if known else ["--buildtype=release"])]
    place = shlex.quote(build)
    return f"(test -f {place}/build.ninja || {shlex.join(words)}) && meson compile -C {place}"


def _used_folder(project: Project, mark: str) -> str | None:
    """The folder on the way to what the commands name that holds this file of a build tool's."""
    paths = [Path(path) for step in reversed(project.steps) for path in step.paths]
    folders = [each for path in paths for each in (path, *path.parents)]
    folders.append(Path(project.home, "build"))
    return next((str(each) for each in folders if os.path.exists(project.root / each / mark)), None)


def _named_folder(project: Project, folder: str) -> str | None:
    """In a checkout that was never built, the folder where the commands expect the build."""
    for step in reversed(project.steps):
        for path in step.paths:
            first = os.path.relpath(path, folder).partition("/")[0]
            if re.search("build|^out$", first) and not project.holds(f"{folder}/{first}"):
                return joined(folder, first)
    return None


def _make(project: Project, folder: str) -> str | None:
    """What the commands run, and what the targets that they make depend on."""
    has_source = any(path.lower().endswith(COMPILED) for path in project.seed)
    if not (has_source and project.has(folder, *MAKEFILES)):
        return None
    rules = make_rules(project.root / folder)
    wanted = [os.path.relpath(path, folder) for path in project.libraries]
    settings: list[str] = []
    needs_all = False
    for step in project.steps:
        if step.program == "make" and step.folder == folder:
            settings += [word for word in step.words[1:] if "=" in word]
            wanted += [each for word in step.words[1:] for each in made_for(word, rules)]
        else:
            absent = [path for path in step.paths if not project.holds(path)]
            wanted += [os.path.relpath(path, folder) for path in step.paths]
            needs_all |= "/" in step.words[0] and step.paths[0] in absent
    products = {each for each in rules if rules[each] and each not in rules.get(".PHONY", ())}
    goals = [each for each in wanted if each in products]
    # A program that git does not ignore comes with the seed, and would look up to date.
    held = (project.seed.get(joined(folder, each)) for each in products)
    if any(file and b"\0" in file.content for file in held):
        settings.insert(0, "--always-make")
    if not goals and not needs_all and (_is_python(project) or not rules.get("all")):
        return None
    return in_folder(folder, shlex.join(["make", *dict.fromkeys([*settings, *goals])]))


def make_rules(folder: Path) -> dict[str, list[str]]:
    """Each target's prerequisites. Asked about a goal that has no rule, make runs no recipe."""
    try:
        argv = ["make", "--print-data-base", "--question", "--no-builtin-rules", ".DEFAULT"]
        done = subprocess.run(argv, cwd=folder, capture_output=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired):
        return {}
    text = re.sub(r"# Not a target:\n.*", "", os.fsdecode(done.stdout))
    rules = re.findall(r"(?m)^([^#\s:=%]+)::?([^=\n]*)$", text)
    return {target: needs.replace("|", " ").split() for target, needs in rules}


def made_for(target: str, rules: dict[str, list[str]]) -> Iterator[str]:
    """The files that it needs first. A target such as `test` is no file, and must not run."""
    for each in rules.get(target, ()):
        if each in rules.get(".PHONY", ()):
            yield from made_for(each, {name: rules[name] for name in rules if name != target})
        else:
            yield each


def _by_manifest(project: Project, folder: str) -> str | None:
    """For commands that reach the build tool through a script, or run what it has built."""
    if project.has(folder, "Cargo.toml"):
        return in_folder(folder, "cargo test --no-run && cargo build --release")
    if project.has(folder, "go.mod"):
        return in_folder(folder, "go test -exec true ./...")
    if project.has(folder, "pom.xml"):
        return in_folder(folder, "mvn -q -DskipTests package")
    return None


def _is_python(project: Project) -> bool:
    """Whether only Python runs, and on code that agents may change."""
    has_python = any(path.endswith((".py", ".pyx")) for path in project.editable)
    programs = (step.program for step in project.steps)
    return has_python and all(
        re.match(r"python|py\.?test|uv$|tox$|nox$", each) for each in programs
    )


def _table(loads: Callable[[str], Any], text: str) -> dict[str, Any]:
    """Of JSON or TOML. A broken file describes nothing."""
    with suppress(ValueError):
        if isinstance(value := loads(text), dict):
            return value
    return {}


def _extensions(project: Project, python: str) -> tuple[str, list[Path]] | None:
    """The build of a Python project's compiled modules."""
    if project.steps and not any(path.endswith((".py", ".pyx")) for path in project.seed):
        return None
    for folder in project.folders:
        settings = _table(tomllib.loads, project.text(f"{folder}/pyproject.toml"))
        if not (command := _declared(project, folder, settings)):
            continue
        requires = _requirements(settings)
        if re.search(r"setuptools.scm|hatch.vcs", str(requires)):  # A copy has no git history.
            command = f"SETUPTOOLS_SCM_PRETEND_VERSION=0.0.0 {command}"
        stale = _backdating_cython(project)
        if _are_installed(requires, python):
            return stale + in_folder(folder, command), []
        # As pip does, when it builds a package apart from the environment that will hold it.
        prefix = Path(environment_for(requires, python, project.root)).parent.parent
        # Copies get it under this name. The dot keeps test runners from the tools' own tests.
        tools = prefix / ".build-tools"
        with suppress(FileExistsError):
            tools.symlink_to(next(prefix.glob("lib/*/site-packages")))
        command = f"PYTHONPATH={os.path.relpath(tools.name, folder)} {command}"
        return stale + in_folder(folder, command), [tools]
    return None


def _compile_by_hand(project: Project) -> str:
    """For libraries that no file describes, from the source of the same name beside each."""
    commands = []
    for library in project.libraries:
        for stem in dict.fromkeys(
            [module_of(library), re.sub(r"(^|/)lib(?=[^/]+$)", r"\1", module_of(library))]
        ):
            sources = [stem + each for each in (".pyx", *_COMPILERS) if project.holds(stem + each)]
            if sources and sources[0].endswith(".pyx"):
                commands.append(f"python -m Cython.Build.Cythonize -if {shlex.quote(sources[0])}")
            elif sources:
                compiler = _COMPILERS[os.path.splitext(sources[0])[1]]
                files = shlex.join([sources[0], "-o", library])
                commands.append(f"{compiler} -shared -fPIC -O2 {_INCLUDE} {files}")
    return " && ".join(dict.fromkeys(commands))


def requiring_modules(build: str, written: Iterable[str]) -> str:
    """Many a setup.py carries on when the compiler fails, and the seed's module would be scored."""
    modules = {module_of(path) for path in written if path.endswith(".so")}
    patterns = {each: f"{shlex.quote(each)}.*so" for each in sorted(modules)}
    in_place = [patterns[each] for each in patterns if not re.search(r"(^|/)(build|target)/", each)]
    if not in_place:
        return build
    return f"rm -f {' '.join(in_place)} && {build} && ls {' '.join(in_place)}"


def module_of(library: str) -> str:
    """Its path without the suffixes, which name one version of Python."""
    folder, name = os.path.split(library)
    return os.path.join(folder, name.partition(".")[0])


def _declared(project: Project, folder: str, settings: dict[str, Any]) -> str | None:
    system = settings.get("build-system", {})
    backend = system.get("build-backend", "")
    if backend.startswith(_COMPILING_BACKENDS) or _has_compiling_hook(project, folder, settings):
        source = settings.get("tool", {}).get("maturin", {}).get("python-source")
        has_src = any(project.holds(f"{folder}/src/{each}") for each in _names(settings))
        has_src |= any(project.has(each, "__init__.py") for each in _inside(project, folder, "src"))
        place = source or ("src" if has_src else ".")
        paths = f"sys.path[:0] = {own}; " if (own := system.get("backend-path")) else ""
        call = f"{backend.replace(':', '.')}.build_wheel(sys.argv[1])"
        wheel = f"import sys; {paths}import {backend.partition(':')[0]}; {call}"
        unpack = (
            "import os, sys, zipfile; wheel = zipfile.ZipFile(sys.argv[1]); os.chdir(sys.argv[2]); "
            "wheel.extractall(members="
            "[n for n in wheel.namelist() if n.endswith('.so') or not os.path.exists(n)])"
        )
        return (
            f'python -c "{wheel}" "${{W:=$(mktemp -d)}}" && '
            f'python -c "{unpack}" "$W"/*.whl {shlex.quote(place)}'
        )
    setup, options = project.text(f"{folder}/setup.py"), "build_ext --inplace"
    if re.search("optional|except", setup or str(settings.get("tool", {}).get("setuptools"))):
        # When the compiler fails, setuptools would put the last build's module in place.
        options += ' --build-lib "$(mktemp -d)"'
    if _DECLARED.search(setup):
        return f"python setup.py {options}"
    tools = settings.get("tool", {})
    if "ext-modules" in tools.get("setuptools", {}) or "setuptools-rust" in tools:
        return f"python -c 'import setuptools; setuptools.setup()' {options}"
    return None


def _has_compiling_hook(project: Project, folder: str, settings: dict[str, Any]) -> bool:
    """Backends such as PDM's, Hatch's and Poetry's compile only what a hook tells them to."""
    backend = settings.get("build-system", {}).get("build-backend", "setuptools")
    has_hook = (
        _HOOK.search(project.text(f"{folder}/pyproject.toml"))
        or project.has(folder, "pdm_build.py")
        or "build" in settings.get("tool", {}).get("poetry", {})
    )
    has_source = project.libraries or any(path.endswith(COMPILED) for path in project.seed)
    return bool(has_hook and has_source) and not backend.startswith("setuptools")


def _requirements(settings: dict[str, Any]) -> list[str]:
    """With those that the backend would ask for once it runs."""
    requires = list(settings.get("build-system", {}).get("requires", ["setuptools"]))
    tools = settings.get("tool", {})
    if "run-setuptools" in tools.get("pdm", {}).get("build", {}):
        requires.append("setuptools")
    hatch = tools.get("hatch", {}).get("build", {})
    for table in (hatch, hatch.get("targets", {}).get("wheel", {})):
        for each in (table, *table.get("hooks", {}).values()):
            requires += each.get("dependencies", [])
    return requires


def _are_installed(requires: list[str], python: str) -> bool:
    try:
        found = json.loads(subprocess.check_output([python, "-Ic", _VERSIONS]))
        wanted = [Requirement(each) for each in requires]
    except (OSError, ValueError, subprocess.CalledProcessError, InvalidRequirement):
        return True  # The trial will say what is wrong.
    versions = {canonicalize_name(name): version for name, version in found.items()}
    return all(
        (version := versions.get(canonicalize_name(each.name)))
        and each.specifier.contains(version, prereleases=True)
        for each in wanted
        if each.name != "wheel" and (not each.marker or each.marker.evaluate())
    )


def _backdating_cython(project: Project) -> str:
    """In a fresh copy, Cython's committed output looks as new as its source, and would be kept."""
    generated = [
        path for path, file in project.seed.items() if b"Generated by Cython" in file.content[:99]
    ]
    return f"touch -t 200001010000 {shlex.join(generated)} && " if generated else ""


def _inside(project: Project, *names: str) -> set[str]:
    folder = Path(*names)
    return {str(each) for path in project.seed if (each := Path(path).parent).parent == folder}


def _names(settings: dict[str, Any]) -> list[str]:
    name = settings.get("project", {}).get("name")
    return [name.replace("-", "_").lower()] if name else []
