"""The parent as a model without files sees it, and the programs that an answer makes of it."""

from harness.agents.api import python, reading
from harness.agents.api.patching import Misfit, Patcher
from harness.model import Changes, File, overlay, shorten
from harness.problem import Problem
from harness.problem.edits import EditRules

_EDITABLE_CHARACTERS, _PROTECTED_CHARACTERS = 400_000, 16_000


class Program:
    def __init__(self, problem: Problem, rules: EditRules, parent: Changes) -> None:
        self.problem, self.rules, self.parent = problem, rules, parent
        self.files = overlay(problem.seed, parent)
        self.texts = {
            path: file.text.replace("\r\n", "\n")
            for path, file in self.files.items()
            if len(file.content) <= _EDITABLE_CHARACTERS and b"\0" not in file.content
        }
        self.evaluator = problem.files[problem.manifest.evaluator.file].text

    def shown(self) -> dict[str, object]:
        """For the `api` skill."""
        editable = {path: text for path, text in self.texts.items() if self.rules.is_editable(path)}
        protected = {path: text for path, text in self.texts.items() if path not in editable}
        files = _within(editable, _EDITABLE_CHARACTERS)
        is_visible = self.problem.manifest.evaluator.visible
        return {
            "evaluator": is_visible and shorten(self.evaluator.strip(), _PROTECTED_CHARACTERS),
            "protected": _within(protected, _PROTECTED_CHARACTERS),
            "files": files,
            "has_regions": any("EVOLVE-BLOCK" in text for text in files.values()),
        }

    def candidates(self, answer: str, most: int, is_cut: bool) -> list[tuple[str, Changes]]:
        """Each with the model's words on it. Raises Misfit if there is none."""
        found, misfits = [], []
        for words, edits in reading.proposals(answer, self.texts, most > 1, is_cut)[:most]:
            if not edits and not is_cut and python.is_bare_code(answer):
                words, edits = "", [reading.Edit(None, None, f"{answer}\n")]
            try:
                found.append((words, self._changes(edits)))
            except Misfit as error:
                misfits.append(error)
        if not found:
            raise misfits[0]
        return found

    def _changes(self, edits: list[reading.Edit]) -> Changes:
        if not edits:
            raise Misfit("the answer holds no code block and no SEARCH/REPLACE block")
        files = []
        for path, text in Patcher(self.texts, self.rules, self.evaluator).apply(edits).items():
            before = self.files.get(path, File(b""))
            text = text.replace("\n", "\r\n") if b"\r\n" in before.content else text
            files.append((path, File(text.encode(errors="replace"), before.executable)))
        changes = self.rules.apply(self.parent, files)
        if breach := self.rules.violation(changes):
            raise Misfit(breach.reason)
        if changes == self.parent:
            raise Misfit("the edit leaves the program as it was")
        return changes


def _within(texts: dict[str, str], room: int) -> dict[str, str]:
    """As many whole files as fit: those with regions first, then the smallest."""
    chosen = {}
    for path, text in sorted(
        texts.items(), key=lambda each: ("EVOLVE-BLOCK" not in each[1], len(each[1]))
    ):
        if len(text) <= room:
            chosen[path] = text.rstrip("\n")
            room -= len(text)
    return dict(sorted(chosen.items()))
