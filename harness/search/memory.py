"""What a run has learned, in bounded notes."""

from harness.search.state import State


def notes(state: State) -> str:
    return state.settings.notes
