"""What one problem's processes are given besides the system."""

import sys
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Provisions:
    python: str = sys.executable
    read: tuple[Path, ...] = ()  # What that interpreter needs.
    # Folders of the seed from which the interpreter imports, since it is installed editable.
    installed: tuple[str, ...] = ()
    data: dict[str, Path] = field(default_factory=dict)  # By the path of its link.
    hidden_data: dict[str, Path] = field(default_factory=dict)  # For the evaluator alone.
    deny: tuple[Path, ...] = ()
    gpu: bool = False
