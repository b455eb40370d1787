"""The wrapper for macOS: `sandbox-exec`, with a profile that denies whatever it does not name."""

from __future__ import annotations

import fcntl
import os
from contextlib import ExitStack, suppress

from harness.errors import UserError
from harness.sandbox.backend import Wrapper
from harness.sandbox.spec import ProcessSpec, access_rules

PROGRAM = "/usr/bin/sandbox-exec"  # Never one from PATH, which a project could have put there.

# Of the rules that match, the last one counts. Left out on purpose are the user's preferences, the
# list of all processes, and the services that start programs outside or hold the clipboard.
_BASE = """
(version 1)
(deny default)

; The default does not cover this, and it would show the driver's variables.
(deny process-info*)
(allow process-fork process-exec)
(allow signal process-info* (target same-sandbox))

; Finding a file means looking at the folders and links on the way, and dyld opens the root.
(allow file-read-metadata)
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/tty") (literal "/dev/dtracehelper"))
(allow file-read-data file-write-data (subpath "/dev/fd"))

; It may open only the terminals that it made, and may set up the one that it was handed.
(allow pseudo-tty)
(allow file-read* file-write* file-ioctl (literal "/dev/ptmx"))
(allow file-read* file-write*
  (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
(allow file-ioctl (regex #"^/dev/ttys[0-9]+$"))

; Runtimes ask about the processor and the system as they start. Java and V8 ask by writing.
(allow sysctl-read
  (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.") (sysctl-name-prefix "kern.os")
  (sysctl-name-prefix "kern.max") (sysctl-name-prefix "kern.tcsm_")
  (sysctl-name-prefix "kern.proc.pid.") (sysctl-name-prefix "kern.proc.pgrp.")
  (sysctl-name "kern.argmax") (sysctl-name "kern.bootargs") (sysctl-name "kern.hostname")
  (sysctl-name "kern.ngroups") (sysctl-name "kern.secure_kernel") (sysctl-name "kern.usrstack64")
  (sysctl-name "kern.version") (sysctl-name "security.mac.lockdown_mode_state")
  (sysctl-name "sysctl.proc_cputype") (sysctl-name "vm.loadavg"))
(allow sysctl-write (sysctl-name "kern.grade_cputype") (sysctl-name "kern.tcsm_enable"))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))

; The user's name, groups and folders, notice of a new time zone, and the power state.
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.PowerManagement.control"))

; For multiprocessing and OpenMP.
(allow ipc-posix-sem)
(allow ipc-posix-shm*
  (ipc-posix-name-prefix "/psm_") (ipc-posix-name-prefix "/__KMP_REGISTERED_LIB_"))
(allow system-socket (socket-domain AF_UNIX))
"""
_NETWORK = """
; By address only: of the machine's Unix sockets, just the one that looks up names.
(allow system-socket)
(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow sysctl-read (sysctl-name-prefix "net.routetable."))

; The network's settings, and the checking of certificates. The keychains' files stay unreadable.
(allow mach-lookup
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration")
  (global-name "com.apple.networkd")
  (global-name "com.apple.SecurityServer")
  (global-name "com.apple.trustd.agent")
  (global-name "com.apple.ocspd"))
"""
# A rule for one operation outranks any for its whole family, so all three name the same ones.
_READING = "file-read-data file-read-xattr file-map-executable"
_RULES = {
    "read": f"(allow {_READING} (subpath PATH))",
    "deny": f"(deny {_READING} (subpath PATH))",
    # The folder itself must stay: the driver would follow a link that was put in its place.
    "write": f"(allow {_READING} file-write* (subpath PATH)) (allow network* (subpath PATH))"
    " (deny file-write-unlink (literal PATH))",
    "list": "(allow file-read-data (literal PATH))",
}


class Seatbelt(Wrapper):
    remedy = (
        "Please report this message, with the output of `sw_vers` and of "
        "`log show --last 2m --predicate 'sender == \"Sandbox\"'`"
    )
    weaker = (
        "a daemon that hides on purpose can outlive its evaluation or session, still confined",
        "semaphores and shared memory can carry a note from one evaluation to the next",
        "files that were removed but are still open do not count toward limits.disk_mb",
    )

    def __init__(self) -> None:
        if not os.path.exists(PROGRAM):
            raise UserError("sandbox", "seatbelt needs macOS", "Leave --sandbox out")

    def command(
        self, spec: ProcessSpec, python: str, files: ExitStack
    ) -> tuple[list[str], list[int]]:
        assert spec.permissions
        profile, parameters = [_BASE, _NETWORK if spec.permissions.network else ""], []
        rules = access_rules(spec.permissions)
        # Python lists a folder to import from it, though all else in there may be denied.
        parents = {os.path.dirname(path) for path, access in rules.items() if access == "read"}
        listed = [(path, "list") for path in sorted(parents) if rules.get(path) == "deny"]
        # Paths go as parameters, so that no name can be read as a rule.
        for number, (path, access) in enumerate([*rules.items(), *listed]):
            profile.append(_RULES[access].replace("PATH", f'(param "PATH_{number}")'))
            parameters.append(f"-DPATH_{number}={_as_stored(path)}")
        return [PROGRAM, "-p", "\n".join(profile), *parameters, "--"], []


def _as_stored(path: str) -> str:
    """The disk ignores letter case, so a rule could spell a path otherwise than the kernel does."""
    with suppress(OSError, AttributeError), ExitStack() as files:
        files.callback(os.close, descriptor := os.open(path, os.O_RDONLY | os.O_NONBLOCK))
        stored = fcntl.fcntl(descriptor, getattr(fcntl, "F_GETPATH"), bytes(1024))  # noqa: B009
        return os.fsdecode(stored.partition(b"\0")[0])
    return path
