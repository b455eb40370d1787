"""Machines that differ from this one, stood in for by altered copies of the package."""

import json
import os
import shutil
import subprocess
import sys
import tempfile

import pytest

from tests.conftest import BIN, ROOT, Toy
from tests.judge.cheats.overrides import Override, apply

ABI_1 = Override("landlock.abi", "lambda: min(real(), 1)")
NO_NAMESPACES = Override("available_namespaces", "lambda: 0")
# As RHEL 9.7 refuses the scopes of the version that it claims.
NO_SCOPES = Override("_SCOPE_SOCKETS_AND_SIGNALS", "1 << 40")
# As WSL holds the one listener.
NO_LISTENER = Override(
    "seccomp._load",
    """
    def load(code, flags):
        if flags:
            raise OSError(errno.EBUSY, "busy")
        return real(code, flags)
    load
    """,
)

# Its one device has work for 0.2 s, and is waited for only through its own context.
CUDA = """
#include <unistd.h>
static long current, is_busy;
void launch(void) { is_busy = 1; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDeviceGet(int *device, int number) { *device = number; return 0; }
int cuDevicePrimaryCtxGetState(int device, int *flags, int *active) { *active = 1; return 0; }
int cuDevicePrimaryCtxRetain(long *context, int device) { *context = 7; return 0; }
int cuDevicePrimaryCtxRelease_v2(int device) { return 0; }
int cuCtxPushCurrent_v2(long context) { current = context; return 0; }
int cuCtxPopCurrent_v2(long *context) { return current = 0; }
int cuCtxSynchronize(void) { if (current == 7 && is_busy) is_busy = usleep(200000); return 0; }
"""


def altered(harness, folder, overrides, *arguments, code=0, **variables):
    apply(overrides, shutil.copytree(ROOT / "harness", folder / "altered/harness"))
    (folder / "altered/skills").symlink_to(ROOT / "skills")
    boot = f"import sys; sys.path[0] = {str(folder / 'altered')!r}; import harness.__main__"
    done = subprocess.run(
        [sys.executable, "-c", boot, *arguments, "--json"],
        cwd=harness.cwd,
        env=harness.env | {"HARNESS_SANDBOX": "auto"} | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == code, done.stdout + done.stderr
    return json.loads(done.stdout)


def test_under_abi_1_a_program_renames_its_own_files_and_no_others(harness, toy, tmp_path):
    (outside := tmp_path / "outside").write_text("kept")
    toy.write(
        "seed/solution.py",
        f"""
        import contextlib, os
        def solve():
            os.makedirs("a/b")
            os.rename("a/b/", "b")
            os.rename("solution.py", "moved", dst_dir_fd=os.open("b", os.O_RDONLY))
            os.symlink({str(tmp_path)!r}, "out")
            for pair in ("out/outside", "taken"), ("b", "out/put"), ("../copy", "b/c"), ("..", "c"):
                with contextlib.suppress(OSError):
                    os.rename(*pair)
                    return 0
            os.openpty()
            return len(os.listdir("b"))
        """,
    )
    toy.evaluate('return candidate.call("solution.py:solve")')

    scored = altered(harness, tmp_path, [ABI_1], "eval", toy, HARNESS_SANDBOX="landlock")

    assert scored["score"] == 1 and outside.read_text() == "kept"


def test_doctor_says_what_a_machine_lacks_and_which_tool_fails(harness, tmp_path):
    (shims := tmp_path / "shims").mkdir()
    (tmp_path / "ruby").write_text("#!/bin/sh\n")
    (tmp_path / "ruby").chmod(0o755)
    (installs := harness.home / ".asdf/installs/3.3").mkdir(parents=True)
    shutil.copy(tmp_path / "ruby", installs)
    (harness.home / ".tool-versions").write_text("ruby 3.3 # The latest.\r\n")
    scripts = {"ruby": "$ASDF_DATA_DIR/installs/$ASDF_RUBY_VERSION/ruby", "node": tmp_path / "ruby"}
    for name, target in scripts.items():
        (shims / name).write_text(f"#!/bin/sh\nexec {target}\n")
        (shims / name).chmod(0o755)
    (shims / "git").symlink_to(shutil.which("git"))

    found = altered(harness, tmp_path, [NO_SCOPES, NO_NAMESPACES], "doctor", PATH=f"{BIN}:{shims}")

    ready = {each["tool"]: each["ready"] for each in found["tools"]}
    assert ready == {"files": True, "python": True, "node": False, "ruby": True, "git": True}
    assert "Weaker under landlock: the command lines" in found["sandbox"]["detail"]
    assert "agents cannot write to /tmp" in found["sandbox"]["detail"]


@pytest.fixture
def terminal():
    ends = os.openpty()
    yield ends[1]
    for each in ends:
        os.close(each)


def test_without_namespaces_pools_and_terminals_work_and_nothing_is_shared(
    harness, toy, tmp_path, terminal
):
    toy.write("problem.yaml", "objective: {direction: maximize}\nevaluator: {repeats: 2}")
    with (
        tempfile.NamedTemporaryFile(dir="/dev/shm") as ours,
        tempfile.TemporaryDirectory() as short,
    ):
        harness.env["HARNESS_SCRATCH"] = short  # A socket's path has about 100 bytes at most.
        toy.write(
            "seed/solution.py",
            f"""
            import concurrent.futures, contextlib, multiprocessing, os
            def solve():
                flags = os.O_RDWR | os.O_NOFOLLOW
                for path in ({ours.name!r}, {ours.name + "-note"!r}):
                    with contextlib.suppress(FileNotFoundError):
                        return -os.open(path, flags)
                os.write(os.open(path, flags | os.O_CREAT), b"note")
                with contextlib.suppress(PermissionError):
                    return -os.open({os.ttyname(terminal)!r}, os.O_RDWR)
                typed, read = os.openpty()
                os.write(typed, b"1\\n")
                total = multiprocessing.Value("i", int(os.read(read, 9)))
                for method in ("fork", "spawn", "forkserver"):
                    context = multiprocessing.get_context(method)
                    with concurrent.futures.ProcessPoolExecutor(1, context) as pool:
                        total.value += pool.submit(abs, -1).result()
                return total.value * os.fstat(os.open(path, flags)).st_size
            """,
        )

        scored = altered(
            harness, tmp_path, [NO_NAMESPACES], "eval", toy, HARNESS_SANDBOX="landlock"
        )

        assert scored["score"] == 16 and not os.path.exists(f"{ours.name}-note")


def test_without_namespaces_shared_memory_counts_toward_the_disk_limit(harness, toy, tmp_path):
    toy.write("problem.yaml", "objective: {direction: maximize}\nlimits: {disk_mb: 2}")
    toy.write(
        "seed/solution.py",
        """
        import os, time
        def solve():
            for name in "abc":
                file = os.open(f"/dev/shm/{name}", os.O_RDWR | os.O_CREAT | os.O_EXCL)
                os.write(file, bytes(1 << 20))
                os.close(file)
            time.sleep(600)
        """,
    )

    ended = altered(
        harness, tmp_path, [NO_NAMESPACES], "eval", toy, code=1, HARNESS_SANDBOX="landlock"
    )

    assert "limits.disk_mb" in ended["reason"]


def test_a_link_on_the_path_brings_its_toolchain_and_nothing_private(harness, toy, tmp_path):
    (links := tmp_path / "links").mkdir()
    kit = Toy(tmp_path / "kit")
    kit.write("lib/number", "7")
    kit.write("bin/tool", f"#!/bin/sh\ncat {kit}/lib/number").chmod(0o755)
    (tmp_path / "current").symlink_to("kit")
    (links / "tool").symlink_to("../current/bin/tool")
    (links / "token").symlink_to(kit.write("token", "1"))
    (links / "solver").symlink_to(solver := toy.write("hidden/solver", "2"))
    solver.chmod(0o755)
    toy.write(
        "seed/solution.py",
        f"""
        import subprocess
        def solve():
            script = "tool; cat {links}/token {kit}/token {links}/solver {solver}"
            return int(subprocess.run(script, shell=True, capture_output=True).stdout)
        """,
    )

    assert harness.json("eval", toy, env={"PATH": f"{links}:{harness.env['PATH']}"})["score"] == 7


@pytest.mark.skipif(not shutil.which("bwrap"), reason="bwrap is not installed")
def test_auto_takes_bubblewrap_where_the_listener_is_held(harness, toy, tmp_path):
    toy.write(
        "seed/solution.py", "import shutil\ndef solve(): return len(shutil.copy(__file__, 'a'))"
    )
    toy.evaluate('return candidate.call("solution.py:solve")')

    assert altered(harness, tmp_path, [NO_LISTENER], "eval", toy)["score"] == 1


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_cuda_can_name_its_threads_and_a_call_lasts_until_its_work_is_done(harness, toy, tmp_path):
    (driver := tmp_path / "driver").mkdir()
    build = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", driver / "libcuda.so.1"]
    subprocess.run(build, input=CUDA, text=True, check=True)
    toy.write(
        "seed/solution.py",
        """
        import contextlib, ctypes, os
        def start():
            with open(f"/proc/self/task/{os.getpid()}/comm", "w") as name:
                name.write("cuda")
            with contextlib.suppress(OSError), open("/proc/sys/kernel/core_pattern", "a"):
                raise RuntimeError("the kernel's settings can be opened")
            open("own", "w").close()
        def solve():
            ctypes.CDLL("libcuda.so.1").launch()
        """,
    )
    toy.evaluate(
        'import time; candidate.call("solution.py:start"); began = time.monotonic(); '
        'candidate.call("solution.py:solve"); return time.monotonic() - began'
    )
    toy.write("problem.yaml", "objective: {direction: minimize}\nlimits: {gpus: 1}\n")
    variables = {"LD_LIBRARY_PATH": str(driver), "PATH": f"{harness.env['PATH']}:{driver}"}

    assert harness.json("eval", toy, env=variables)["score"] >= 0.2
