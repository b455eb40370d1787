"""What a copy of the seed gets of the user's installed packages and downloads.

Each of `workspace.dependencies` is a real folder of links, so that tools can add their caches to
it, and so that a link into the seed can lead to the copy's own source.

`workspace.caches` are shared read-only, and offline. A tool's own settings hold credentials, so it
gets a home of ours with only what leads to the downloads. That home is the same for every copy,
since a moved source is compiled again.
"""

import json
import os
import re
import shutil
import subprocess
import tomllib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from harness.errors import UserError
from harness.files import Copy, Links, Target, cache_folder, write_once
from harness.model import File, Files, digest
from harness.problem.trees import is_private
from harness.sandbox import system

NODE_MODULES = "node_modules"
# Tools write these, from the user's own program.
_CACHES = frozenset([".cache", ".tmp", ".vite", ".vite-temp", ".vitest"])
_NEEDS = ("dependencies", "peerDependencies", "optionalDependencies")
_LARGEST_COPY = 1 << 20
_YARN_TABLES = (".pnp.cjs", ".pnp.data.json")
# Plug'n'Play names Yarn's global cache by a relative path. A virtual path gives the depth instead.
_YARN_CACHE = re.compile(
    r'("packageLocation": ")(?:\./\.yarn/(__virtual__/[^/]+)/(\d+)/|(?=\.\./))([^"]*berry/cache)/'
)

_SOURCE_KEYS = ("replace-with", "registry", "git", "branch", "tag", "rev")
_SOURCE_FOLDERS = ("directory", "local-registry")
# The parts of settings.xml that say where artifacts came from, and hold no password.
_MAVEN_TAGS = """mirrors mirror mirrorOf id url pluginGroups pluginGroup activeProfiles
    activeProfile profiles profile activation activeByDefault repositories repository
    pluginRepositories pluginRepository releases snapshots enabled"""


class Dependencies:
    def __init__(self, seed: Path, paths: Iterable[Path]) -> None:
        """The paths lie in the seed, but for a node_modules above it."""
        self._seed = seed
        self._paths = sorted(paths, key=lambda path: -len(path.parts))  # The nearest one counts.
        self._roots = [path.resolve() for path in self._paths]

    @cached_property
    def links(self) -> Links:
        places = {real: name for name, real in self._entries.items() if not real.is_symlink()}
        links: dict[str, Target] = {}
        for name, entry in self._entries.items():
            target = Path(os.path.realpath(entry))
            if not entry.is_symlink():
                links[name] = Copy(entry) if self._must_be_copied(entry) else entry
            elif home := next((each for each in (target, *target.parents) if each in places), None):
                links[name] = _from(name, places[home] / target.relative_to(home))
            elif self._is_source(target):
                links[name] = _from(name, target.relative_to(self._seed))
            elif self._is_installed(target) or target in self.outside:
                links[name] = target
        for table, text in self._tables.items():
            links[str(table.relative_to(self._seed))] = partial(_moved_table, table, text)
        return links

    @cached_property
    def outside(self) -> list[Path]:
        """Packages that the seed needs and that are linked from elsewhere, as in a monorepo."""
        return [
            package
            for package in self._graph
            if not (self._is_installed(package) or self._is_source(package))
            and not self._seed.is_relative_to(package)
        ]

    @property
    def readable(self) -> list[Path]:
        caches = {
            _yarn_cache(table, match)
            for table, text in self._tables.items()
            for match in _YARN_CACHE.finditer(text)
        }
        return [*self._roots, *self.outside, *caches]

    @property
    def private(self) -> Iterator[Path]:
        for root in filter(Path.is_dir, self._roots):
            yield from (each for each in root.iterdir() if _is_left_out(each.name))
        for package in self.outside:
            for folder, folders, files in os.walk(package):
                yield from (Path(folder, name) for name in (*folders, *files) if _is_left_out(name))
                folders[:] = [
                    name for name in folders if name != NODE_MODULES and not _is_left_out(name)
                ]

    @cached_property
    def _entries(self) -> dict[str, Path]:
        """Where each lies in the checkout, by its path in a copy."""
        entries: dict[str, Path] = {}
        opened = {folder for package in self._users_of_seed for folder in package.parents}

        def add(name: str, entry: Path) -> None:
            is_list = entry.name in (".bin", "bin") or entry.name.startswith("@")
            is_opened = is_list or entry in opened or entry in self._roots
            is_whole = entry.is_symlink() or entry in self._users_of_seed or not entry.is_dir()
            if is_whole or not is_opened:
                entries.setdefault(name, entry)
                return
            for inner in sorted(entry.iterdir()):
                if not _is_left_out(inner.name):
                    add(f"{name}/{inner.name}", inner)

        for path, root in zip(self._paths, self._roots):
            is_inside = path.is_relative_to(self._seed)
            add(str(path.relative_to(self._seed)) if is_inside else path.name, root)
        return entries

    @cached_property
    def _tables(self) -> dict[Path, str]:
        """Those in which Yarn's Plug'n'Play lists where packages lie."""
        return {each: each.read_text("utf-8") for each in self._paths if each.name in _YARN_TABLES}

    def _must_be_copied(self, entry: Path) -> bool:
        """Node and PHP look for other code from where a file really lies, not from its link."""
        if entry.is_file():
            return entry in self._roots or entry.stat().st_size <= _LARGEST_COPY
        return entry in self._users_of_seed or (entry / "autoload_real.php").exists()

    @cached_property
    def _users_of_seed(self) -> set[Path]:
        """Installed packages that import the project's own, as a plugin imports its host."""
        users: set[Path] = set()
        found = set(filter(self._is_source, self._graph))
        while found:
            found = {
                package
                for package, needs in self._graph.items()
                if package not in users and needs & found and self._is_installed(package)
            }
            users |= found
        return users

    @cached_property
    def _graph(self) -> dict[Path, set[Path]]:
        """The real folder of each Node package in use, with those of the packages it needs."""
        graph: dict[Path, set[Path]] = {}
        owners = [path.parent for path in self._paths if path.name == NODE_MODULES]
        pending = [self._seed, *owners] if owners else []
        for folder in (each / NODE_MODULES for each in owners):
            linked = filter(Path.is_symlink, [*folder.glob("*"), *folder.glob("@*/*")])
            pending += filter(self._is_source, (Path(os.path.realpath(each)) for each in linked))
        while pending:
            if (package := pending.pop()) not in graph:
                is_own = self._is_source(package) or package in owners
                graph[package] = set(_needs(package, is_own))
                pending += graph[package]
        return graph

    def _is_installed(self, path: Path) -> bool:
        return any(f"{path}/".startswith(f"{root}/") for root in self._roots)

    def _is_source(self, path: Path) -> bool:
        return path.is_relative_to(self._seed) and not self._is_installed(path)


def _is_left_out(name: str) -> bool:
    return name in _CACHES or name == ".npmrc" or is_private(name)


def _from(link: str, target: Path) -> Path:
    return Path(os.path.relpath(f"/{target}", os.path.dirname(f"/{link}")))


def _yarn_cache(table: Path, match: re.Match[str]) -> Path:
    _, virtual, depth, cache = match.groups()
    start = table.parent / (f".yarn/{'../' * int(depth)}" if virtual else "")
    return Path(os.path.abspath(start / cache))


def _moved_table(table: Path, text: str, place: Path) -> File:
    def moved(match: re.Match[str]) -> str:
        path = os.path.relpath(_yarn_cache(table, match).resolve(), place.parent)
        if virtual := match[2]:
            path = f"./.yarn/{virtual}/{path.count('../') + 1}/{path.replace('../', '')}"
        return f"{match[1]}{path}/"

    return File(_YARN_CACHE.sub(moved, text).encode())


def _needs(package: Path, with_tools: bool) -> Iterator[Path]:
    keys = (*_NEEDS, "devDependencies") if with_tools else _NEEDS
    try:
        manifest = json.loads((package / "package.json").read_bytes())
        names = [name for key in keys for name in manifest.get(key) or ()]
    except (OSError, ValueError, AttributeError, TypeError):
        return
    for name in names:
        places = (f"{folder}/{NODE_MODULES}/{name}" for folder in (package, *package.parents))
        # A name that climbs out of node_modules would have any folder shared.
        if ".." not in str(name) and (place := next(filter(os.path.isdir, places), None)):
            yield Path(place).resolve()


@dataclass(frozen=True)
class Cache:
    variables: dict[str, str]
    read: list[Path]
    deny: list[Path] = field(default_factory=list)


def share_cache(name: str, seed: Path, files: Files) -> Cache:
    return _TOOLS[name](seed, files)


def _cargo(seed: Path, files: Files) -> Cache:
    theirs = system.cargo_home()
    settings: dict[tuple[str, ...], Any] = {}
    # A copy has no parent folders with settings of their own. The nearest one counts.
    for folder in (theirs, *(each / ".cargo" for each in reversed(seed.parents))):
        for path in filter(Path.is_file, (folder / "config.toml", folder / "config")):
            settings |= dict(_cargo_sources(path))
    settings["net", "offline"] = True
    text = "".join(
        f"{'.'.join(map(_toml, key))} = {_toml(value)}\n" for key, value in settings.items()
    )
    downloads = {name: theirs / name for name in ("registry", "git")}
    home = _home({"config.toml": File(text.encode())}, downloads)
    sources = [Path(value) for key, value in settings.items() if key[-1] in _SOURCE_FOLDERS]
    return Cache({"CARGO_HOME": str(home)}, [home, *downloads.values(), *sources])


def _cargo_sources(path: Path) -> Iterator[tuple[tuple[str, ...], str]]:
    try:
        config = tomllib.loads(path.read_text("utf-8-sig"))
        for table, keys in (("source", _SOURCE_KEYS), ("registries", ("index",))):
            for name, entry in config.get(table, {}).items():
                for key, value in entry.items():
                    if key in keys:
                        yield (table, name, key), _without_password(value)
                    elif key in _SOURCE_FOLDERS:
                        yield (table, name, key), os.path.abspath(path.parent.parent / value)
    except (ValueError, AttributeError, TypeError) as error:
        raise UserError(path, f"it is no Cargo configuration ({error})", "Correct it") from None


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _go(seed: Path, files: Files) -> Cache:
    if not shutil.which("go"):
        raise UserError("go", "workspace.caches names it, but it is not on PATH", "Install Go")
    asked = subprocess.run(["go", "env", "GOMODCACHE"], cwd="/", capture_output=True, text=True)
    if not (modules := Path(asked.stdout.strip())).is_absolute():
        raise UserError("go env GOMODCACHE", f"it failed: {asked.stderr.strip()}", "Mend that")
    variables = {"GOMODCACHE": str(modules), "GOPROXY": "off"}
    return Cache(variables, [modules], [modules / "cache/vcs"])  # Its remotes may hold tokens.


def _maven(seed: Path, files: Files) -> Cache:
    theirs = Path.home() / ".m2"
    program = shutil.which("mvn")
    conf = Path(program).resolve().parent.parent / "conf" if program else theirs
    user, machine = _xml(theirs / "settings.xml"), _xml(conf / "settings.xml")
    named = user.findtext("{*}localRepository") or machine.findtext("{*}localRepository")
    named = (named or "${user.home}/.m2/repository").replace("${user.home}", str(Path.home()))
    repository = Path(re.sub(r"\$\{env\.(\w+)}", lambda at: os.getenv(at[1], ""), named.strip()))
    links = {".m2/repository": repository, ".m2/wrapper": theirs / "wrapper"}
    links["conf/logging"] = conf / "logging"
    settings = {".m2/settings.xml": _offline(user), "conf/settings.xml": _offline(machine)}
    home = _home(settings, links)
    variables = {
        # Java takes its home from the password file, and not from HOME.
        "MAVEN_OPTS": f"-Duser.home={home} -Dmaven.conf={home}/conf",
        "MAVEN_USER_HOME": f"{home}/.m2",
    }
    # A jar that the user once installed must not stand in for the candidate's own module.
    own = [repository / each for each in _maven_modules(files)]
    read = [home, *links.values(), conf.with_name("boot"), conf.with_name("lib")]
    return Cache(variables, read, [*own, conf / "settings.xml"])


def _xml(path: Path) -> ElementTree.Element:
    try:
        return ElementTree.parse(path).getroot()
    except OSError:
        return ElementTree.Element("settings")
    except ElementTree.ParseError as error:
        raise UserError(path, f"it is not XML ({error})", "Correct it") from None


def _offline(settings: ElementTree.Element) -> File:
    def copy(source: ElementTree.Element, target: ElementTree.Element) -> None:
        for element in source:
            if (tag := element.tag.rpartition("}")[2]) in _MAVEN_TAGS.split():
                copy(element, child := ElementTree.SubElement(target, tag))
                child.text = _without_password((element.text or "").strip())

    copy(settings, kept := ElementTree.Element("settings"))
    ElementTree.SubElement(kept, "offline").text = "true"
    return File(ElementTree.tostring(kept))


def _maven_modules(files: Files) -> Iterator[str]:
    for path, file in files.items():
        if os.path.basename(path) == "pom.xml" and "src" not in path.split("/"):
            try:
                pom = ElementTree.fromstring(file.content)
            except ElementTree.ParseError:
                continue  # Maven says what is wrong with it.
            group = pom.findtext("{*}groupId") or pom.findtext("{*}parent/{*}groupId") or ""
            version = pom.findtext("{*}version") or pom.findtext("{*}parent/{*}version") or ""
            parts = [*group.split("."), pom.findtext("{*}artifactId") or "", version]
            yield "/".join(part.strip() for part in parts if "$" not in part)


def _corepack(seed: Path, files: Files) -> Cache:
    home = Path(os.getenv("COREPACK_HOME") or cache_folder().with_name("node") / "corepack")
    return Cache({"COREPACK_HOME": str(home), "COREPACK_ENABLE_NETWORK": "0"}, [home])


def _without_password(address: str) -> str:
    return re.sub(r"(https?://)[^/]*@", r"\1", address)


def _home(files: Files, links: Links) -> Path:
    home = cache_folder() / "homes" / digest(repr((files, links)).encode())[:16]
    home.parent.mkdir(parents=True, exist_ok=True)
    write_once(home, files, links)
    return home


_TOOLS: dict[str, Callable[[Path, Files], Cache]] = {
    "cargo": _cargo,
    "go": _go,
    "maven": _maven,
    "corepack": _corepack,
}
