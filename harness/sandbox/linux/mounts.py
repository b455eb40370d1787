"""Turns `Permissions` into mounts: all of them for bubblewrap, and those in /tmp for Landlock."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from harness.sandbox.linux import kernel, tree
from harness.sandbox.spec import Permissions, ProcessSpec, access_rules, access_to

TMP = "/tmp"
_MOST_LINKS, _MNT_DETACH = 40, 2


class Mounts(NamedTuple):
    tmp: str | None  # It is mounted first, at /tmp.
    rules: dict[str, str]  # As `access_rules` gives them.
    links: dict[str, str]  # Their targets, by place.


def plan(spec: ProcessSpec, python: str, sockets: Iterable[str] = ()) -> Mounts:
    assert spec.permissions
    rules, entries = _rules(spec.permissions, sockets)
    links = _links(spec, [python, *entries], rules)
    if not spec.permissions.tmp or os.path.islink(TMP) or access_to(TMP, rules) != "deny":
        return Mounts(None, rules, links)
    # The folders on the way to what it may use of the machine's /tmp must not become writable.
    for path in filter(_is_in_tmp, [*rules, *links]):
        if (top := "/".join(path.split("/")[:3])) not in links:
            rules.setdefault(top, "deny")
    return Mounts(spec.permissions.tmp, dict(sorted(rules.items())), links)


def enter_own_tmp(mounts: Mounts) -> int:
    """Gives the id of its mount, or 0 if this process must do without.

    Landlock's right to write there reaches all that is mounted below, so the mounts set the rights.
    """
    if not mounts.tmp:
        return 0
    try:
        kernel.checked(kernel.libc.unshare(kernel.MOUNTS))
        os.chdir(TMP)  # Relative paths go on leading to the machine's own.
        kernel.bind(mounts.tmp, TMP)
    except OSError:
        return 0
    try:
        _mount_within_tmp(mounts)
    except OSError:
        kernel.checked(kernel.libc.umount2(TMP.encode(), _MNT_DETACH))
        return 0
    return tree.mount_of(os.open(TMP, os.O_PATH))


def _mount_within_tmp(mounts: Mounts) -> None:
    covers = []
    for path in filter(_is_in_tmp, mounts.rules):
        source, access = os.path.relpath(path, TMP), mounts.rules[path]
        if not os.path.exists(source):
            continue
        is_folder = os.path.isdir(source)
        if not os.path.exists(path):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            Path(path).mkdir() if is_folder else Path(path).touch()
        if access == "deny" and is_folder:
            kernel.mount("tmpfs", path)
            covers.append(path)
            continue
        kernel.bind(os.devnull if access == "deny" else source, path)
        if access != "write":
            kernel.make_read_only(path, with_mounts_below=True)
    for place in filter(_is_in_tmp, mounts.links):
        os.makedirs(os.path.dirname(place), exist_ok=True)
        os.symlink(mounts.links[place], place)
    for path in covers:
        kernel.make_read_only(path, with_mounts_below=False)


def _is_in_tmp(path: str) -> bool:
    return path.startswith(TMP + "/")


def _rules(permissions: Permissions, sockets: Iterable[str]) -> tuple[dict[str, str], list[str]]:
    """Also gives the entries of the root, and of each folder that is shown entry by entry."""
    read = [each for each in permissions.read if each != "/proc"]
    deny, entries = [*permissions.deny, *sockets], _entries("/")
    rules = access_rules(Permissions(tuple(read), permissions.write, tuple(deny)))
    # What does not exist yet cannot be covered, so only what is there now is shown of its folder.
    for path in [path for path, access in rules.items() if access == "deny"]:
        if not os.path.lexists(path):
            while not os.path.isdir(path):
                path = os.path.dirname(path)
            deny.append(path)
            entries += (found := _entries(path))
            read += (each for each in found if not os.path.islink(each))
    return access_rules(Permissions(tuple(read), permissions.write, tuple(deny))), entries


def _entries(folder: str) -> list[str]:
    with suppress(OSError):
        return [os.path.join(folder, name) for name in os.listdir(folder)]
    return []


def _links(spec: ProcessSpec, more: list[str], rules: dict[str, str]) -> dict[str, str]:
    """Rules hold real paths, so the links by which a child knows those must be made again."""
    assert spec.permissions
    names = {*more, spec.cwd, "/etc/resolv.conf", *spec.argv[:1], *spec.permissions.named}
    names |= {part for value in spec.env.values() for part in value.split(os.pathsep)}
    return {
        place: target
        for name in names
        if name.startswith("/")
        for place, target in _links_on_the_way(name).items()
        if access_to(place, rules) == "deny" and not place.startswith(("/proc/", "/dev/"))
    }


def _links_on_the_way(name: str) -> dict[str, str]:
    links: dict[str, str] = {}
    real, parts = "/", name.split("/")
    for _ in range(_MOST_LINKS):
        while parts and not os.path.islink(place := os.path.join(real, parts[0])):
            real, parts = os.path.normpath(place), parts[1:]
        if not parts:
            break
        with suppress(OSError):
            links[place] = target = os.readlink(place)
            real, parts = "/" if target.startswith("/") else real, [*target.split("/"), *parts[1:]]
    return links
