"""Sets of files as blobs: each file once, and a listing that names them."""

import json
from collections.abc import Callable

from harness.model import Blobs, Changes, File, Files, keep


def pack(changes: Changes, blobs: Blobs) -> str:
    listing = {
        path: file and [keep(blobs, file.content), file.executable]
        for path, file in changes.items()
    }
    return keep(blobs, json.dumps(listing, sort_keys=True))


def unpack(key: str, blob: Callable[[str], bytes]) -> Changes:
    listing = json.loads(blob(key))
    return {path: entry and File(blob(entry[0]), entry[1]) for path, entry in listing.items()}


def unpack_files(key: str, blob: Callable[[str], bytes]) -> Files:
    return {path: file for path, file in unpack(key, blob).items() if file}
