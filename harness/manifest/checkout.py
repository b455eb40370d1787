"""Where in the user's git history a run began."""

from harness.manifest.section import Section


class Checkout(Section):
    commit: str
    uncommitted: tuple[str, ...] = ()  # Files of the seed that were not as in that commit.
    inherited: tuple[str, ...] = ()  # Files that `start --from` replaced.
