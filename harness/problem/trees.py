"""Reads a folder of the user's into memory, without what is private or ignored."""

import os
import re
import stat
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from os.path import basename, splitext
from pathlib import Path

from pathspec import GitIgnoreSpec

from harness.errors import UserError
from harness.files import folders_of, holds_credential
from harness.git import git_paths, repository_of, user_git
from harness.model import File
from harness.problem.contents import MANIFEST, STATEMENT

_NAMES = """*.pem *.key *.p8 *.p12 *.pfx *.jks *.keystore *.ppk *.kdbx *.keytab *.ovpn *.env
    *.token *.secret *.tfstate *.tfstate.backup id_rsa_* id_ed25519_* !*.pub .pgpass .my.cnf
    .htpasswd .dockercfg .s3cfg .boto .vault-token .docker/ .kube/ .azure/ .secrets/ kubeconfig
    auth.json kaggle.json client_secret*.json *service[-_]account*.json"""
_CREDENTIAL_NAMES = GitIgnoreSpec.from_lines(_NAMES.split())
# These words name a credential only in a file of settings: secrets.py may well be a program.
_WORDS = re.compile(r"(.*[._-])?(credentials?|secrets?|token|password|api[_-]?keys?)")
_SETTINGS_SUFFIXES = re.compile(r"(\.(json|ya?ml|toml|ini|cfg|conf|properties|txt))?")
_NPM_SETTING = re.compile(rb"\s*([#;].*|[^=]+=.*)?")
# Each begins with fixed text, which makes the search of a large seed quick.
_TOKENS = [
    re.compile(start + rb"(?<![\w-]" + start + rb")" + rest)
    for start, rest in {
        b"PRIVATE KEY": rb"( BLOCK)?-----(\s|\\n)+[\w+/:-]{8}",
        b"AKIA": rb"(?!\w*EXAMPLE)[A-Z2-7]{16}\b",
        b"AIza": rb"[\w-]{35}(?![\w-])",
        b"gh": rb"[pousr]_[A-Za-z0-9]{36}",
        b"github_pat_": rb"\w{22}",
        b"glpat-": rb"[\w-]{20}",
        b"hf_": rb"[A-Za-z0-9]{34}\b",
        b"npm_": rb"[A-Za-z0-9]{36}",
        b"pypi-AgE": rb"[\w-]{50}",
        b"sk-": rb"((ant|proj|svcacct|or)-[\w-]{20}|[A-Za-z0-9]{32})",
        b"sk_live_": rb"\w{20}",
        b"xox": rb"[abprs]-\d[\w-]{20}",
    }.items()
]
_ASSIGNED = re.compile(
    rb"""(?:password|passwd|secret|(?:api|access|secret)[_-]?key|(?:auth|access|api)[_-]?token)"""
    rb"""["']?[ \t]*[=:][ \t]*["']?[\w+/][^\s"']{7}""",
    re.IGNORECASE,
)
_SEARCHED_BYTES = 1 << 16

_NEVER_READ = frozenset([".git", ".harness", ".venv", "__pycache__", ".DS_Store"])
# Agents have the network, so these stay out even if they were committed.
_SECRET = re.compile(
    r"\.env(\.(?!example|sample|template).*)?|\.envrc|\.netrc|\.pypirc|\.git-credentials"
    r"|\.ssh|\.aws|\.gnupg|id_(rsa|dsa|ecdsa|ed25519)|credentials\.toml",
    re.IGNORECASE,
)
# A package manager's settings are part of the program, unless a credential is written in them.
_SETTINGS = (".npmrc", ".yarnrc", ".yarnrc.yml", "settings.xml")
# A tool made the folder that holds one. Cargo, among others, writes the second.
GENERATED_MARKS = ("CMakeCache.txt", "CACHEDIR.TAG", "pyvenv.cfg")
_MAX_BYTES = 1 << 30
_LISTING = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")


def read_seed(root: Path, leave_out: Sequence[Path] = ()) -> dict[str, File]:
    """What git would show. No link leads out of it."""
    root = root.resolve()
    paths = dict(_seed_paths(root, dict(_listed(root)), _prefixes(root, leave_out)))
    return _read(root, paths, _credentials(root, paths, untracked_too=True))


def read_folder(root: Path, leave_out: Sequence[Path] = ()) -> dict[str, File]:
    """Also what git ignores, and what links lead to."""
    root = root.resolve()
    paths = dict(_walk(root, _prefixes(root, leave_out)))
    return _read(root, paths, _credentials(root, paths, untracked_too=False))


def read_file(path: Path | str) -> File | None:
    """One of the user's own, so a link is followed."""
    if not os.path.isfile(path):
        return None
    with open(path, "rb", buffering=0) as stream:
        return File(stream.read(), bool(os.fstat(stream.fileno()).st_mode & stat.S_IXUSR))


def dropped(root: Path, leave_out: Sequence[Path]) -> tuple[list[str], list[str]]:
    """What git would show in a seed and `read_seed` drops: secrets, and links that lead out."""
    root = root.resolve()
    excluded, listed = _prefixes(root, leave_out), dict(_listed(root))
    kept = dict(_seed_paths(root, listed, excluded))
    shown = {path: path.split("/") for path in listed if not f"{root}/{path}/".startswith(excluded)}
    secrets = _credentials(root, kept, untracked_too=True) | {
        path
        for path, names in shown.items()
        if _NEVER_READ.isdisjoint(names) and any(map(_SECRET.fullmatch, names))
    }
    links = {
        path
        for path, names in shown.items()
        if listed[path]
        and not f"{os.path.realpath(root / path)}/".startswith(excluded)
        and not any(map(is_private, names))
    }
    return sorted(secrets), sorted(links - kept.keys() - folders_of(kept))


def _credentials(root: Path, paths: Mapping[str, str], untracked_too: bool) -> set[str]:
    """What git tracks is known to be shared, so only a guess about other files is acted on."""
    tracked: list[str] = []
    if untracked_too and repository_of(root):
        with suppress(UserError):
            tracked = git_paths(root, "ls-files", "-z", "--cached", "--recurse-submodules")
    shared, found = {f"{root}/{path}" for path in tracked}, set()
    for path, place in paths.items():
        is_settings = os.path.basename(path) in _SETTINGS
        is_untracked = untracked_too and place not in shared
        if (is_settings or is_untracked) and os.path.isfile(place):
            with open(place, "rb") as stream:
                head = stream.read(_SEARCHED_BYTES)
            if (is_settings and holds_credential(head)) or (
                is_untracked and looks_like_credential(os.path.relpath(place, root), head)
            ):
                found.add(path)
    return found


def looks_like_credential(path: str, head: bytes) -> bool:
    """`head` is the start of the file."""
    stem, suffix = splitext(basename(path).lower())
    if _CREDENTIAL_NAMES.match_file(path.lower()):
        return True
    if b"\0" in head:
        return False
    if stem == ".npmrc" and not all(map(_NPM_SETTING.fullmatch, head.splitlines())):
        return True
    holds_settings = (
        _SETTINGS_SUFFIXES.fullmatch(suffix) and len(head) < _SEARCHED_BYTES and head[:2] != b"#!"
    )
    if holds_settings and (
        _WORDS.fullmatch(stem) or _ASSIGNED.search(head) or holds_credential(head)
    ):
        return True
    return any(token.search(head) for token in _TOKENS)


def _prefixes(root: Path, paths: Sequence[Path]) -> tuple[str, ...]:
    return tuple(f"{each}/" for each in map(Path.resolve, paths) if not root.is_relative_to(each))


def is_private(name: str) -> bool:
    return name in _NEVER_READ or bool(_SECRET.fullmatch(name))


def _walk(root: Path, excluded: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    """Each file's path in the tree, and its real one."""
    folders: list[tuple[str, tuple[str, ...]]] = [("", (str(root),))]
    for prefix, route in folders:
        for entry in os.scandir(route[-1]):
            real = os.path.realpath(entry) if entry.is_symlink() else entry.path
            if is_private(entry.name) or f"{real}/".startswith(excluded) or real in route:
                continue
            if not os.path.isdir(real):
                yield prefix + entry.name, real
            elif not os.path.exists(f"{real}/pyvenv.cfg"):
                folders.append((f"{prefix}{entry.name}/", (*route, real)))


def _seed_paths(
    root: Path, listed: Mapping[str, bool], excluded: tuple[str, ...]
) -> Iterator[tuple[str, str]]:
    # Other problems, virtual environments and build folders are no part of a program.
    for path in listed:
        folder, _, name = path.rpartition("/")
        is_problem = name == MANIFEST and f"{folder}/{STATEMENT}" in listed
        is_build = name in GENERATED_MARKS and f"{folder}/CMakeLists.txt" not in listed
        if folder and (is_problem or is_build or name == "pyvenv.cfg"):
            excluded += (f"{root}/{folder}/",)
    wanted = {
        path: f"{root}/{path}"
        for path in listed
        if not f"{root}/{path}/".startswith(excluded) and not any(map(is_private, path.split("/")))
    }
    regular = {path: place for path, place in wanted.items() if not listed[path]}
    yield from regular.items()
    for link in wanted.keys() - regular.keys():
        target = os.path.relpath(os.path.realpath(wanted[link]), root)
        if target in regular:
            yield link, regular[target]
        elif os.path.isdir(wanted[link]):
            below = (path for path in regular if path.startswith(f"{target}/"))
            yield from ((link + path.removeprefix(target), regular[path]) for path in below)


def _listed(root: Path) -> Iterator[tuple[str, bool]]:
    """The files that git does not ignore, each with whether it is a link."""
    is_real: dict[str, bool] = {}
    for path in _ask_git(root):
        place = f"{root}/{path.rstrip('/')}"
        folder = os.path.dirname(place)
        if folder not in is_real:  # A tracked folder may have been replaced by a link.
            is_real[folder] = os.path.realpath(folder) == folder
        if not is_real[folder]:
            continue
        try:
            mode = os.lstat(place).st_mode
        except (FileNotFoundError, NotADirectoryError):  # Tracked, but removed.
            continue
        if not stat.S_ISDIR(mode):
            yield path, stat.S_ISLNK(mode)
        elif place != f"{root}/." and os.path.exists(f"{place}/.git"):  # Such as a submodule.
            for inner, is_link in _listed(Path(place)):
                yield f"{path.rstrip('/')}/{inner}", is_link


def _ask_git(root: Path) -> list[str]:
    if (top := repository_of(root)) == root:
        return git_paths(root, *_LISTING)
    with suppress(UserError):
        if top and (paths := git_paths(root, *_LISTING)):
            return paths
    # No repository holds it, or one ignores all of it: only its own .gitignore files count.
    with tempfile.TemporaryDirectory() as empty:
        user_git(Path(empty), "init", "--quiet", "--template=")
        env = {"GIT_DIR": f"{empty}/.git", "GIT_WORK_TREE": str(root)}
        return git_paths(root, *_LISTING[:-1], "--exclude-per-directory=.gitignore", env=env)


def _read(root: Path, paths: Mapping[str, str], withheld: set[str]) -> dict[str, File]:
    kept = [path for path in sorted(paths.keys() - withheld) if os.path.isfile(paths[path])]
    for path in kept:
        if re.search("[\ud800-\udfff]", path):
            raise UserError(root, f"the name {os.fsencode(path)!r} is not UTF-8", "Rename the file")
    sizes = {path: os.path.getsize(paths[path]) for path in kept}
    if sum(sizes.values()) > _MAX_BYTES:
        cause = f"it holds more than 1 GB (the largest file is {max(kept, key=sizes.__getitem__)})"
        raise UserError(root, cause, "Move bulky files out of it")
    return {path: file for path in kept if (file := read_file(paths[path]))}
