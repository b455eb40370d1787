"""From evaluations to a verdict: repeats, splits, and whose fault an evaluator's error is."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import Any

from harness.activity import doing
from harness.judge.builds import Build, Builds
from harness.judge.evaluation import Conditions, Evaluator
from harness.judge.process import EvaluationFailed
from harness.model import (
    ANSWER,
    NO_ANSWERS,
    Answers,
    Blobs,
    Changes,
    File,
    Purpose,
    Split,
    Verdict,
    derive_seed,
)
from harness.problem.contents import FrozenProblem
from harness.sandbox.sandbox import Sandbox
from harness.sandbox.system import cores

_SPLITS: dict[Purpose, Split] = {"stage": "train", "holdout": "holdout"}
_CONFIRMING: tuple[Purpose, ...] = ("final", "holdout")  # These trust no incremental build.


class Judge:
    def __init__(self, frozen: FrozenProblem, sandbox: Sandbox, root: Path, builds: Builds) -> None:
        self.problem, self.manifest = frozen.problem, frozen.problem.manifest
        self._evaluator = Evaluator(frozen, sandbox, root, builds)

    def build(self, changes: Changes) -> Build:
        """The program's. If that fails, the seed's to begin from; and if that fails too, none."""
        builder = self._evaluator.builder()
        with self._evaluator.sandbox.timing_lock.shared():
            with suppress(EvaluationFailed):
                return builder.build(changes)
            with suppress(EvaluationFailed):
                if changes:
                    return builder.build({}).start_for(self.problem.seed, changes)
        return Build()

    def measure(
        self,
        changes: Changes,
        purpose: Purpose,
        round: int,
        blobs: Blobs,
        answers: Answers = NO_ANSWERS,
    ) -> Verdict:
        """All candidates meet the same seeds for one purpose and round, and others for another."""
        ranking = self.manifest.evaluator.ranking_split
        if purpose == "profile":
            return self._profile()
        if purpose != "first":
            split = _SPLITS.get(purpose, ranking)
            verdict = self.score(changes, split, {}, purpose, round, answers=answers)
            notes = verdict.notes if split == "train" else ()
            metrics = verdict.metrics if split == "train" else {}
            verdict = replace(verdict, metrics=metrics, notes=notes, artifacts={}, answer=None)
            return replace(verdict, **concealed(verdict, split))
        train = self.score(changes, "train", blobs, answers=answers)
        if ranking == "train" or train.score is None:
            return train
        ranked = self.score(changes, ranking, blobs)
        return replace(
            ranked,
            metrics=train.metrics,
            notes=train.notes,
            artifacts=train.artifacts,
            outputs=train.outputs,
            splits=train.splits | ranked.splits,
            seconds=train.seconds + ranked.seconds,
            **concealed(ranked, ranking),
        )

    def score(
        self,
        changes: Changes,
        split: Split,
        blobs: Blobs,
        purpose: Purpose = "first",
        round: int = 0,
        attack: str | None = None,
        answers: Answers = NO_ANSWERS,
        params: dict[str, Any] | None = None,
    ) -> Verdict:
        """On one split. For a record, only the first scoring runs a program that has an answer.

        `params` are an agent's own. Even a number can choose data, so nothing hidden is at hand.
        """
        has_hidden = params is None
        params, secret = params or self.manifest.params, self.problem.secret(split)
        if purpose == "stage":
            params = params | self.manifest.evaluator.stages[round].params
        seeds = (
            derive_seed(self.manifest.search.seed, secret, split, purpose, round, repeat)
            for repeat in range(self.manifest.evaluator.repeats)
        )
        is_clean = purpose in _CONFIRMING
        runs = [
            Conditions(split, each, params, attack, is_clean, has_hidden=has_hidden)
            for each in seeds
        ]
        subject = "the program" if changes else "the answer" if answers.stored else "the seed"
        if given := answers.given or self.problem.answer:
            changes = {**changes, ANSWER: File(given)}
        with doing(f"scoring {subject} on {split}"):
            if purpose == "stage" or not self.manifest.objective.record:
                return self._mean(changes, runs, blobs, purpose)
            stored = [runs[0]._replace(answer=each) for each in answers.stored]
            runs = runs if purpose == "first" or not stored else []
            return self.best_of(
                [self._mean(changes, [each], blobs, purpose) for each in runs],
                [self._mean({}, [each], blobs, purpose) for each in stored],
            )

    def best_of(self, returned: Sequence[Verdict], stored: Sequence[Verdict]) -> Verdict:
        """Of a program's answers and of stored ones. Its notes say what became of the others."""
        sign, verdicts = self.manifest.objective.sign, [*returned, *stored]
        if errors := [each for each in verdicts if each.kind == "evaluator_error"]:
            return errors[0]
        scored = (each for each in verdicts if each.score is not None)
        best = max(scored, key=lambda each: sign * (each.score or 0), default=verdicts[0])
        notes = [
            f"{subject} is {each.kind}: {each.reason}"
            if each.score is None
            else f"{subject} scores {each.score!r}. Another, which scores {best.score!r}, counts."
            for subject, group in (("The program's answer", returned), ("A stored answer", stored))
            for each in group
            if each is not best and (each.score is None or each.score != best.score)
        ]
        seconds = sum(each.seconds for each in verdicts)
        return replace(best, notes=(*best.notes, *dict.fromkeys(notes)), seconds=seconds)

    def _mean(
        self, changes: Changes, runs: Sequence[Conditions], blobs: Blobs, purpose: Purpose
    ) -> Verdict:
        """Over the evaluations, or the first failure among them."""
        verdicts = []
        for conditions in runs:
            verdict = self._evaluate(changes, conditions, blobs)
            if verdict.score is None:
                return verdict
            verdicts.append(verdict)
        names = [name for name in verdict.metrics if all(name in each.metrics for each in verdicts)]
        metrics = {name: mean(each.metrics[name] for each in verdicts) for name in names}
        if purpose != "stage" and (reason := self.manifest.objective.violation(metrics)):
            refused = replace(verdicts[0], kind="invalid", score=None, answer=None)
            is_missing = not self.manifest.objective.constraints.keys() <= metrics.keys()
            return replace(refused, reason=reason, metrics=metrics, may_be_evaluators=is_missing)
        return replace(
            verdicts[0],
            score=metrics[self.manifest.objective.metric],
            metrics=metrics,
            splits={conditions.split: metrics},
            seconds=sum(each.seconds for each in verdicts),
        )

    def _profile(self) -> Verdict:
        """Its notes are the seed's toolchains and profile. A run does as well without them."""
        conditions = Conditions(
            "train", self.manifest.search.seed, self.manifest.params, is_profile=True
        )
        with doing("profiling the seed"):
            verdict = self._evaluator.evaluate({}, conditions, {})
        toolchains, profile = verdict.notes or ("", "")
        notes = f"cores: {cores()}\n{toolchains}".strip(), profile
        return Verdict("scored", notes=notes, seconds=verdict.seconds)

    def _evaluate(self, changes: Changes, conditions: Conditions, blobs: Blobs) -> Verdict:
        verdict = self._evaluator.evaluate(changes, conditions, blobs)
        if verdict.kind != "evaluator_error":
            return verdict
        if not (changes or conditions.attack) and conditions.answer is None:
            # The fault may have passed.
            return self._evaluator.evaluate(changes, conditions, blobs)
        # So no candidate can end a run, and no broken evaluator can spend a budget.
        control = self._evaluate({}, conditions._replace(attack=None, answer=None), {})
        if control.kind == "evaluator_error":
            return control
        # The evaluator works now, so only a second failure is the candidate's.
        if not conditions.attack:
            verdict = self._evaluator.evaluate(changes, conditions, blobs)
        if verdict.kind != "evaluator_error":
            return verdict
        reason = f"the evaluator could not use the answer: {verdict.reason}"
        # The lines after the first quote the evaluator's source.
        shown = reason if self.manifest.evaluator.visible else reason.partition("\n")[0]
        return replace(verdict, kind="invalid", reason=shown, may_be_evaluators=True)


def concealed(verdict: Verdict, split: Split) -> dict[str, Any]:
    """A candidate could spell out a split's data in its error, so agents get only the kind."""
    if verdict.score is not None or split == "train" or verdict.kind == "evaluator_error":
        return {}
    limit = f" ({verdict.limit})" if verdict.limit else ""
    return {
        "reason": f"{verdict.kind} on the {split} split{limit}",
        "private_reason": verdict.reason,
    }
