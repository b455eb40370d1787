"""How to turn each guard off in a copy of the package. See `Override` for the notation."""

from tests.judge.cheats.overrides import Override


def replacing(name, code):
    return [Override(name, code)]


def giving(name, value=None):
    return replacing(name, f"lambda *_, **__: {value!r}")


def unfiltered(call):
    return replacing("_TABLE", f"{{name: row for name, row in real.items() if name != {call!r}}}")


def uncapped(cap):
    code = f"from dataclasses import replace; lambda *given: replace(real(*given), {cap}=None)"
    return replacing("CandidateProcess._caps", code)


def drawing_from(rng):
    return replacing(
        "timing.compare",
        f"""
        import random
        foreseen = random.Random(1)
        lambda candidate, target, make_input, *rest, **named: real(
            candidate, target, lambda _: make_input({rng}), *rest, **named
        )
        """,
    )


CANARY = giving("prove", [])
LANDLOCK = giving("landlock.enter")
OWN_TMP = giving("enter_own_tmp", 0)  # Its mounts hide the rest of /tmp from a session.
CARVING = replacing("_carve", "lambda path, deny: real(path, ())")
CLEAN_ENVIRONMENT = replacing("base_environment", "lambda: os.environ | real()")
PID_NAMESPACE = replacing("available_namespaces", "lambda: real() & MOUNTS")
NAMESPACES = giving("available_namespaces", 0)
SOCKETS = unfiltered("socket")
SOCKET_PAIRS = unfiltered("socketpair")
FILE_CALLS = giving("OwnFiles.holds", True)
OWN_TREE = giving("_aims_at_own_tree", True)
SIGNALS = replacing("_SCOPE_SOCKETS_AND_SIGNALS", "0") + OWN_TREE
CAPABILITIES = replacing("drop_privileges", "lambda: _prctl(_PR_SET_NO_NEW_PRIVS, 1)")
RESERVING = unfiltered("fallocate")

PLAIN_DATA = [
    Override("encode", "import pickle; lambda value, *_, **__: [pickle.dumps(value)]"),
    Override("decode", "import pickle; lambda data, *_, **__: pickle.loads(data)"),
]
OWN_PROCESS = replacing(
    "Candidate.request",
    """
    def request(self, target, *args, **kwargs):
        exec(self.read("solution.py"), scope := {})
        return scope["solve"](*args, **kwargs)
    request
    """,
)
FINITE = replacing(
    "_scored",
    """
    def scored(reported, name):
        score = min(9.0, reported[name])  # It would beat any score.
        return Verdict("scored", score, metrics={name: score})
    scored
    """,
)
OWN_SEED = replacing(
    "derive_seed", "lambda *parts: parts[-1] if parts[0] == 'candidate' else real(*parts)"
)
COMMITTED_TEXT = replacing(
    "CandidateProcess.read", "lambda self, path: (self._copy.root / path).read_text()"
)
METRICS_STREAM = replacing("command_client.main", "os.path.samestat = lambda *_: False; real")

DEADLINE = replacing("Candidate._seconds_left", "600.0")
ONE_ALLOWANCE = replacing(
    "Candidate._seconds_left", "property(lambda self: real.fget(self) + self.seconds)"
)
OUTPUT = uncapped("output_mb")
DISK = uncapped("disk_mb")
NAMELESS_FILES = giving("nameless_files", ())
PROCESSES = uncapped("processes")
MEMORY = uncapped("memory_mb")
WHOLE_LINES = replacing("tree._read", r"lambda *given: real(*given).replace(b'\r', b'\n')")
REPLY_SIZE = replacing("Link.receive_bytes", "lambda self, *_: real(self)")
REPLY_ITEMS = replacing("_ITEM_BYTES", "1e-9")
REPLY_DEPTH = replacing("_Reader.value", "lambda self, depth: real(self, 1)")

ENDING_ALL = giving("end_all") + replacing(
    "Watch._end",
    "lambda self, why: os.kill(self.pause.child, 9) if why == 'stopped' else real(self, why)",
)
CLEAN_COPY = replacing("Folder.reset", "lambda self, *given: self._files or real(self, *given)")
CLEAN_SCRATCH = replacing("empty", "lambda folder: folder.exists() or real(folder)")
CLEAN_TIMES = replacing("_stamp", "lambda status: (status.st_ino, 0, (0,))")
CLEAN_SHARED_MEMORY = giving("_clear_shared_memory")
NEW_KEEPER = giving("CandidateProcess._forget")

FRESH_INPUTS = drawing_from("random.Random(0)")
SECRET_INPUTS = drawing_from("foreseen")
EVERY_ANSWER = giving("equal", True)
PAUSING = giving("Candidate.pause")
STAYING_PAUSED = replacing("_STOLEN_SECONDS", "float('inf')") + replacing(
    "Watch._enforce", "lambda self: (self.pause.is_on and not self.ended_by) or real(self)"
)
NO_CREDIT_WITH_CHILDREN = replacing("kept_waiting", "lambda pid: waited_seconds(pid)")
AUDIT = replacing(
    "audited", "lambda played: _slowdown([(it.theirs.claimed, it.ours.claimed) for it in played])"
)
OUTSIDE_CLOCK = AUDIT + replacing("_Timer.clock", "lambda: time.perf_counter()")
DRAINING = AUDIT + replacing(
    "objects.describe", "lambda value, drain=None: real(value, drain and list)"
)
RAW_ITEMS = AUDIT + replacing("objects._BASES", "real | {list: list}")
DESCRIBING = [
    Override("objects.describe", "import pickle; lambda value, *_: [pickle.dumps(value)]"),
    Override("objects.read", "import pickle; lambda layers, *_: pickle.loads(*layers)"),
]

EDITABLE = giving("EditRules.is_editable", True)
REGIONS = replacing("graft", "lambda text, seed: text")
NO_LINKS = [
    Override("read_regular", "lambda path, most: real(os.path.realpath(path), most)"),
    Override("_status", "lambda place: real(os.path.realpath(place))"),
]
FILE_COUNT = replacing(
    "EditRules._fitting", "lambda self, root, paths, files, room: real(self, root, paths, 99, room)"
)
FILE_SIZE = replacing("read_regular", "lambda path, most: real(path, float('inf'))")
LEFT_OUT = replacing("_CLI_CONFIGURATION", "''")
CONCEALING = giving("concealed", {})
