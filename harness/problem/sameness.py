"""When two programs count as one, and how long a program is."""

from harness.model import Changes, Files, digest


def fingerprint(seed: Files, changes: Changes) -> str:
    """Equal only for programs that cannot behave differently. The seed's is empty."""
    parts = [
        (path, file and (digest(file.content), file.executable)) for path, file in changes.items()
    ]
    return digest(repr(sorted(parts)).encode())[:32] if parts else ""


def growth(seed: Files, changes: Changes) -> int:
    """How much longer than the seed the program is."""
    added = sum(len(file.content) for file in changes.values() if file)
    return added - sum(len(seed[path].content) for path in changes if path in seed)
