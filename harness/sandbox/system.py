"""What every sandboxed process may see of this machine: the system and its toolchains."""

import getpass
import os
import shutil
import site
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from harness.files import holds_credential

PACKAGE = Path(__file__).resolve().parent.parent
BOOT = str(PACKAGE / "sandbox/boot.py")

_SYSTEM = """/usr /bin /sbin /lib /lib32 /lib64 /etc /opt /nix/store /snap /proc /etc/resolv.conf
    /sys/devices/system /sys/fs/cgroup /sys/kernel/mm /home/linuxbrew"""
if sys.platform == "darwin":
    # Not all of /System, with its second way to every file, or of /Library, with its keychains.
    _SYSTEM = """/usr /bin /sbin /etc /opt /nix/store /etc/resolv.conf /etc/localtime /var/select
        /var/db/timezone /var/db/dyld /System/Library /System/Cryptexes /Library/Apple
        /System/Volumes/Preboot/Cryptexes /Library/Developer /Library/Frameworks /Library/Java
        /Applications/Xcode.app /Library/Preferences/com.apple.dt.Xcode.plist"""
_HOMEBREW_DATA = ("/opt/homebrew/var", "/usr/local/var") if sys.platform == "darwin" else ()
# Toolchains in the home folder, with the variable that finds each once HOME is another folder.
_HOME_TOOLCHAINS = {
    "PYENV_ROOT": ".pyenv",
    "RUSTUP_HOME": ".rustup",
    "ELAN_HOME": ".elan",
    "NVM_DIR": ".nvm",
    "ASDF_DATA_DIR": ".asdf",
    "RBENV_ROOT": ".rbenv",
    "NODENV_ROOT": ".nodenv",
    "GOENV_ROOT": ".goenv",
    "VOLTA_HOME": ".volta",
    "MISE_INSTALLS_DIR": ".local/share/mise/installs",
    "UV_PYTHON_INSTALL_DIR": ".local/share/uv/python",
}
_CARGO_SETTINGS = "credentials.toml credentials config.toml config"
_HARMLESS_VARIABLES = """LD_LIBRARY_PATH JAVA_HOME GOROOT OPENBLAS_CORETYPE OPENBLAS_L2_SIZE TZ"""
GPU_VARIABLES = ("CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "CUDA_HOME")
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def real(paths: Iterable[Path | str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(os.path.realpath(path) for path in paths))


@cache
def readable() -> tuple[str, ...]:
    paths: list[Path | str] = [*_SYSTEM.split(), PACKAGE, *_toolchain_homes().values()]
    for prefix in (sys.prefix, sys.base_prefix):
        paths += parts_of_prefix(Path(prefix))
    if site.ENABLE_USER_SITE:
        paths.append(site.getusersitepackages())
    for folder in map(Path, [*search_path(), *real(search_path())]):
        paths += parts_of_prefix(folder.parent) if folder.name == "bin" else [folder]
        if folder.match("node_modules/.bin"):  # Its commands are links into the packages.
            paths.append(folder.parent)
    system = set(real(_SYSTEM.split()))
    return tuple(path for path in real(paths) if path in system or not _is_too_wide(path))


def linked_commands(private: Sequence[str]) -> list[Path]:
    """The links on PATH that lead out of what is readable, and what their programs need."""
    found: list[Path] = []
    for link in _links_out():
        needed = [link, *installation(link)]
        # A rule for a path outranks one for the folder above, so it would open hidden data.
        found += (
            path
            for path in needed
            if not _is_too_wide(resolved := os.path.realpath(path))
            and not _is_within(resolved, private)
        )
    return found


@cache
def _links_out() -> list[Path]:
    links: list[str] = []
    for folder in real(search_path()):
        with suppress(OSError), os.scandir(folder) as entries:
            links += (each.path for each in entries if each.is_symlink())
    return [
        Path(link)
        for link in links
        if not _is_within(os.path.realpath(link), readable()) and shutil.which(link)
    ]


def _is_within(path: str, folders: Iterable[str]) -> bool:
    return f"{path}/".startswith(tuple(f"{folder.rstrip('/')}/" for folder in folders))


def _is_too_wide(path: str) -> bool:
    """A stray entry on PATH must not open the home folder, the project or all of /tmp."""
    return any(_is_within(each, [path]) for each in real([Path.home(), Path.cwd(), "/tmp"]))


@cache
def counters() -> list[Path]:
    """What `perf` reads to learn which events the processor can count."""
    sources = Path("/sys/bus/event_source/devices")
    return [sources, *sources.glob("*")]


@cache
def secrets() -> tuple[str, ...]:
    """What lies within readable folders but is private. Root owns these, so modes do not help."""
    found: list[Path | str] = [PACKAGE / "bundled", "/etc/environment", *_HOMEBREW_DATA]
    # In container images, these lie under /usr.
    found += (cargo_home() / name for name in _CARGO_SETTINGS.split())
    for npmrc in (Path(folder).parent / "etc/npmrc" for folder in search_path()):
        with suppress(OSError):
            if holds_credential(npmrc.read_bytes()):  # Yarn stops at one that it cannot read.
                found.append(npmrc)
    folders = ["/etc"]
    while folders:
        with suppress(OSError), os.scandir(folders.pop()) as entries:
            for entry in (each for each in entries if not each.is_symlink()):
                if not entry.stat().st_mode & 0o004:
                    found.append(entry.path)
                elif entry.is_dir():
                    folders.append(entry.path)
    home = Path.home()
    if any(home.is_relative_to(path) for path in readable()):
        found.append(home)
    return real(filter(os.path.exists, found))


@contextmanager
def short_path(folder: str) -> Iterator[str]:
    """For a socket, whose path has about 100 bytes at most. Only /proc offers a shorter one."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield path if os.path.isdir(path := f"/proc/self/fd/{descriptor}") else folder
    finally:
        os.close(descriptor)


def spawn(
    python: str, arguments: Iterable[object], passed: Sequence[int] = (), **variables: str
) -> subprocess.Popen[bytes]:
    """Starts one of the sandbox's own processes, through `boot.py`, with no secret in it."""
    return subprocess.Popen(
        [python, BOOT, *map(str, arguments)],
        pass_fds=passed,
        env=base_environment() | variables,
        cwd="/",
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # Ctrl-C is for the driver to handle.
    )


def cores() -> int:
    """How many this process may use."""
    has_affinity = hasattr(os, "sched_getaffinity")
    count = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # A container's quota, which is "max" if it has none.
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        count = min(count, int(quota) // int(period))
    return max(1, count)


def cargo_home() -> Path:
    return Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo").absolute()


def gpu_devices() -> tuple[str, ...]:
    """Never empty, so it also says that a GPU was granted. Those that are absent get no rule."""
    if os.path.exists("/dev/nvidiactl") and not os.path.exists("/dev/nvidia-uvm"):
        # CUDA makes it on first use, with a privilege that the sandbox does not leave it.
        _output("nvidia-modprobe", "--unified-memory", "--create-nvidia-device-file=0")
    return real(["/dev/dri", "/dev/kfd", "/dev/dxg", *sorted(Path("/dev").glob("nvidia*"))])


def installation(program: Path | str) -> list[Path]:
    """The folders that an installed command needs, wherever it was installed."""
    target = Path(program).resolve()
    if modules := [each for each in target.parents if each.name == "node_modules"]:
        return [modules[-1]]
    if (target.parent / "python").exists():
        python = (target.parent / "python").resolve()
        return [*parts_of_prefix(target.parent.parent), *parts_of_prefix(python.parent.parent)]
    return list(parts_of_prefix(target.parent.parent)) if target.parent.name == "bin" else [target]


def search_path() -> list[str]:
    folders = [os.path.dirname(sys.executable)]
    for folder in os.get_exec_path():
        # These shims choose a version by settings that may hold secrets, so we ask beforehand.
        folders += _mise_folders() if Path(folder).match("mise/shims") else [folder]
    return list(dict.fromkeys(filter(os.path.isabs, folders)))


@cache
def _mise_folders() -> list[str]:
    program = shutil.which("mise") or str(Path.home() / ".local/bin/mise")
    return _output(program, "bin-paths").splitlines()


def _output(*argv: str) -> str:
    with suppress(OSError, subprocess.TimeoutExpired):
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
        return os.fsdecode(done.stdout)
    return ""


@cache
def base_environment() -> dict[str, str]:
    return {
        "PATH": os.pathsep.join(search_path()),
        "LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",
        **dict.fromkeys(("USER", "LOGNAME"), _user()),
        "PYTHONHASHSEED": "0",
        "PYTHONUSERBASE": site.getuserbase(),
        **dict.fromkeys(_THREAD_VARIABLES, "1"),
        **_toolchain_homes(),
        **_asdf_versions(),
        **variables(_HARMLESS_VARIABLES.split()),
    }


def environment(scratch: Path, names: Iterable[str] = ()) -> dict[str, str]:
    """A clean environment, with only the named variables of the user's."""
    return {**base_environment(), "HOME": str(scratch), "TMPDIR": str(scratch), **variables(names)}


def variables(names: Iterable[str]) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}


def _toolchain_homes() -> dict[str, str]:
    homes = {
        name: os.environ.get(name, str(Path.home() / folder))
        for name, folder in _HOME_TOOLCHAINS.items()
    }
    return {name: home for name, home in homes.items() if os.path.isdir(home)}


def _user() -> str:
    """An account in LDAP is looked up through a socket, which the sandbox closes."""
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return str(os.getuid())


def _asdf_versions() -> dict[str, str]:
    """Its shims look for these in the home folder and above the working one, which both differ."""
    versions = {}
    for folder in (Path.home(), *reversed(Path.cwd().parents), Path.cwd()):
        with suppress(OSError, UnicodeError):
            for line in (folder / ".tool-versions").read_text("utf-8-sig").splitlines():
                if len(words := line.partition("#")[0].split()) > 1:
                    versions[f"ASDF_{words[0].upper().replace('-', '_')}_VERSION"] = words[1]
    return versions | variables(versions)


def parts_of_prefix(prefix: Path) -> Iterator[Path]:
    """Not the whole prefix: ~/.local and ~/.cargo hold credentials beside their programs."""
    names = ["bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg"]
    # The whole of a conda environment, of Go or of a JDK.
    if any(os.path.exists(prefix / mark) for mark in ("conda-meta", "pkg/tool", "lib/jvm.cfg")):
        yield prefix
    yield from (prefix / name for name in names)
