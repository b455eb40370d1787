"""The program that agents work on."""

from harness.manifest.section import Names, Section


class Workspace(Section):
    seed: str = "seed"
    """The folder that holds the starting program."""
    editable: Names = ("**",)
    """The files that agents may change or add, as gitignore-style patterns."""
