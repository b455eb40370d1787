"""So that no lucky measurement stays champion: what to measure again, and who wins.

Leaders `race` during the search. At its end come the `finale` (a play-off, then a final against
the seed) and the winner's `confirmation` on the holdout.
"""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import islice
from math import ceil, inf, isclose, sqrt
from statistics import mean, stdev, variance
from typing import NamedTuple

from harness.manifest import Manifest
from harness.model import SEED, Purpose, Scoring, Verdict
from harness.search.state import RACE_ROUNDS, Attempt, State

_HOLDOUT_ROUNDS = (3, 6, 12)  # After each of these, a gain on the holdout may be decided.
_FALSE_PASS = 0.01  # The chance that a program which gains nothing there passes.

_PLAYOFF_ROUNDS = (1, 3, 6, 10, 16)  # The field is halved after each of these.
_FINAL_ROUNDS = (3, 5, 8, 16, 32, 64)  # After each of these, the final may be decided.
_CHEAP_FINAL_ROUNDS, _DOUBTFUL_ROUNDS, _COARSE_ROUNDS = 16, 6, 10
_CHEAP_SECONDS = 0.25  # Below this the clock plays no part, so that such runs are repeatable.
_FINAL_SECONDS, _RACE_SECONDS = 120, 60  # What these may take in even the shortest run.
_FALSE_WIN = 0.005  # The chance that a program which is no better than the seed wins the final.
_FALSE_DROP = 0.01  # The chance that one as good as the leader is taken for hopeless.


class Finale(NamedTuple):
    winner: Attempt | None  # So far.
    wanted: list[Scoring]  # What must still be measured before the run can end.


def race(state: State) -> list[Scoring]:
    """A leader is measured again before it breeds. Under noise, so are close rivals."""
    if (leader := state.leader) is None:
        return []
    awaited = () if state.overlaps else state.pending
    unfinished = min((state.work(each).assignment.generation for each in awaited), default=inf)
    if leader.assignment.generation >= unfinished:
        return []
    if (wanted := _missing([leader], "race", 1)) or not state.is_noisy:
        return wanted
    if RACE_ROUNDS * _cost(leader) > max(_RACE_SECONDS, leader.session_seconds):
        return []
    # By first score too: fresh seeds that happen to be easy must not shield a leader.
    ranks = (*state.ranking.ranks[:2], *state.ranking.first_ranks[:2])
    field = [state.attempts[number] for number in dict.fromkeys(rank[-1] for rank in ranks)]
    # Not the rounds of a race under way: which of those have ended depends on timing.
    samples = {
        each.number: each.scores("first", "race")[
            : None if each.has_raced else 1 + (each is leader)
        ]
        for each in field
    }
    rivals = sorted(_hopeful(state, field, samples), key=lambda each: each.number)
    due = (
        each for each in rivals if each.assignment.generation < unfinished and not each.has_raced
    )
    # One at a time, so that who is raced does not depend on which measurement ends first.
    return _missing(islice(due, 1), "race", RACE_ROUNDS) if len(rivals) > 1 else []


def finale(state: State) -> Finale:
    if (winner := state.leader) is None:
        return Finale(None, [])
    if state.is_noisy:
        winner, wanted = _playoff(state)
        if not wanted:
            winner, wanted = _final(state, winner)
    else:
        if state.seed.rank and winner.rank and winner.rank[0] == state.seed.rank[0]:
            winner = state.seed
        rounds = _rounds_to_trust(winner.score or 0, _cost(winner), _closing_seconds(state))
        wanted = _missing([winner], "final", rounds)
    if not wanted and "holdout" in state.manifest.evaluator.splits:
        wanted = _missing([state.attempts[each] for each in {SEED, winner.number}], "holdout", 1)
    return Finale(winner, wanted)


def confirmation(state: State, winner: Attempt) -> list[Scoring] | Verdict:
    """Of its gain on the holdout: what to measure (nothing once it has passed), or its fall."""
    if not state.manifest.evaluator.confirm or winner.number == SEED or winner.is_overruled:
        return []
    pair = (state.seed, winner)
    for rounds in _HOLDOUT_ROUNDS:
        keys: list[tuple[Purpose, int]] = [("holdout", round) for round in range(rounds)]
        for failed in (winner.measured.get(key) for key in keys):
            if failed and failed.score is None:
                return Verdict("rejected", None, failed.reason, private_reason=_cause(failed))
        wanted = [
            Scoring(each.number, *key) for key in keys for each in pair if key not in each.measured
        ]
        if wanted:
            return wanted
        before, after = (each.scores("holdout")[:rounds] for each in pair)
        if len(before) < rounds:
            return Verdict("rejected", reason="the seed fails on the holdout, so no gain is shown")
        sign = state.manifest.objective.sign
        gains = [sign * (ours - seeds) for seeds, ours in zip(before, after)]
        error = stdev(gains) / sqrt(rounds)
        if mean(gains) > student(rounds - 1, _FALSE_PASS / len(_HOLDOUT_ROUNDS)) * error:
            return []
        if mean(gains) + error <= 0:
            break
    reason = "its gain vanishes on the holdout"
    scores = f"it scores {mean(after):.4g} there, and the seed {mean(before):.4g}"
    return Verdict("rejected", reason=reason, private_reason=f"{reason}: {scores}")


def _cause(failed: Verdict) -> str:
    return f"it fails on the holdout ({failed.kind}): {failed.full_reason}"


def interval(values: Sequence[float], confidence: float = 0.95) -> tuple[float, float] | None:
    """Student's interval for the mean."""
    if len(values) < 2:
        return None
    half = student(len(values) - 1, (1 - confidence) / 2) * stdev(values) / sqrt(len(values))
    return mean(values) - half, mean(values) + half


def student(freedom: int, chance: float) -> float:
    """The number of standard errors that luck alone exceeds with this chance."""
    from scipy.special import stdtrit  # Late: it takes longer to import than `status` to run.

    return float(stdtrit(freedom, 1 - chance))


def most_measurements(
    manifest: Manifest, attempts: int, is_noisy: bool, cost: float, searched: float
) -> dict[str, float]:
    """For `check`: how often programs of this cost are measured again, in a search that long."""
    seconds = _share_for_closing(searched)
    affordable, holdouts = _affordable(seconds, cost), "holdout" in manifest.evaluator.splits
    field, playoff, before = min(attempts + 1, manifest.evaluator.race), 0, 0
    for rounds in _PLAYOFF_ROUNDS if is_noisy else ():
        playoff += field * (rounds - before)
        field, before = max(2, (field + 1) // 2), rounds
    leaders = 1 + ceil(attempts / manifest.search.population)
    return {
        "races": (attempts + 1) * RACE_ROUNDS if is_noisy else leaders,
        "the play-off": min(playoff, affordable),
        "the final": 2 * _looks(seconds, cost)[-1]
        if is_noisy
        else max(1, min(_COARSE_ROUNDS, affordable)),
        "the holdout": 2 * (_HOLDOUT_ROUNDS[-1] if manifest.evaluator.confirm else holdouts),
    }


def are_equal(scores: Sequence[float]) -> bool:
    return all(isclose(each, scores[0]) for each in scores)


def is_exact(scores: Sequence[float], cost: float) -> bool:
    """For `check` and `verify`: whether these have agreed as often as a run's winner must."""
    return are_equal(scores) and len(scores) >= 2 + _rounds_to_trust(scores[0], cost, _RACE_SECONDS)


def _rounds_to_trust(score: float, cost: float, seconds: float) -> int:
    """How often a score that came out the same twice must do so again, given that much time."""
    return int(max(1, min(_COARSE_ROUNDS, _affordable(seconds, cost)))) if _is_coarse(score) else 1


def _is_coarse(score: float) -> bool:
    """As a count or a share of cases is. Two such scores may well agree by chance."""
    return isclose(score, Fraction(score).limit_denominator(10_000), rel_tol=1e-12)


def _playoff(state: State) -> tuple[Attempt, list[Scoring]]:
    """Successive halving on shared fresh seeds. Whoever is far behind drops out at no cost."""
    field = list(islice(state.ranked(), state.manifest.evaluator.race))
    samples = {each.number: each.scores("first", "race") for each in field}
    left, before = _affordable(_closing_seconds(state), _cost(field[0])), 0
    for rounds in _PLAYOFF_ROUNDS:
        field = _hopeful(state, field, samples)
        field = field[: max(1, int(min(len(field), left / (rounds - before))))]
        if len(field) == 1:
            break
        if wanted := _missing(field, "playoff", rounds):
            return field[0], wanted
        left, before = left - len(field) * (rounds - before), rounds
        for each in field:
            samples[each.number] = each.scores("first") + each.scores("playoff")[:rounds]
        field.sort(key=lambda each: state.ranking.rank(each, mean(samples[each.number])))
        field = field[: max(2, (len(field) + 1) // 2)]
    return field[0], []


def _hopeful(state: State, field: list[Attempt], samples: dict[int, list[float]]) -> list[Attempt]:
    """The first of the field, and those that may truly be as good."""
    repeated = [own for each in field if len(own := samples[each.number]) > 1]
    if not (squares := sum(variance(each) * (len(each) - 1) for each in repeated)):
        return field
    freedom, lead = sum(len(each) - 1 for each in repeated), samples[field[0].number]
    # A leader far above the others is also noisier than they are.
    noise = max(sqrt(squares / freedom), stdev(lead) if len(lead) > 1 else 0)
    reach = max(3, student(freedom, _FALSE_DROP)) * noise

    def is_hopeful(attempt: Attempt) -> bool:
        own = samples[attempt.number]
        gap = _merit(state, field[0], mean(lead)) - _merit(state, attempt, mean(own))
        return gap <= reach * sqrt(1 / len(own) + 1 / len(lead))

    return list(filter(is_hopeful, field))


def _final(state: State, challenger: Attempt) -> tuple[Attempt, list[Scoring]]:
    """Against the seed, on measurements that played no part in the choice and so hold no luck."""
    if state.seed.score is None:
        rounds = _looks(_closing_seconds(state), _cost(challenger))[0]
        return challenger, _missing([challenger], "final", rounds)
    pair = list({SEED: state.seed, challenger.number: challenger}.values())
    looks = _looks(_closing_seconds(state), max(map(_cost, pair)))
    for rounds in looks:
        if (wanted := _missing(pair, "final", rounds)) or challenger is state.seed:
            return challenger, wanted
        gains = _gains(state, challenger, rounds)
        fresh = [gain for (purpose, _), gain in gains.items() if purpose == "final"]
        if not fresh or len(gains) < 2:  # The seed fails where the challenger does not.
            return challenger, []
        # The earlier rounds flatter the challenger, but they still tell how large the noise is.
        gain, noise = mean(fresh), stdev(gains.values())
        if not noise and len(gains) < _COARSE_ROUNDS and rounds < looks[-1]:
            continue
        chance = _FALSE_WIN / len(looks)
        if gain > student(len(gains) - 1, chance) * noise / sqrt(len(fresh)):
            return challenger, []
        # A few huge scores can hide a sure gain from that test. Luck never leads so many rounds.
        if len(fresh) >= _CHEAP_FINAL_ROUNDS and min(fresh) > 0:
            return challenger, []
        at_the_last_look = student(looks[-1], chance) * noise / sqrt(looks[-1])
        if gain + noise / sqrt(len(fresh)) <= at_the_last_look:
            break
    return state.seed, []


def _looks(seconds: float, cost: float) -> list[int]:
    """After how many rounds the final may be decided."""
    if cost <= _CHEAP_SECONDS:  # Then a narrow interval costs next to nothing.
        return [each for each in _FINAL_ROUNDS if each >= _CHEAP_FINAL_ROUNDS]
    most = max(_FINAL_SECONDS, seconds) / (2 * cost)
    # A lead that is still in doubt is worth a few more rounds, whatever they cost.
    last = int(min(_FINAL_ROUNDS[-1], max(_DOUBTFUL_ROUNDS, most)))
    early = (2, *_FINAL_ROUNDS) if most < _FINAL_ROUNDS[0] else _FINAL_ROUNDS
    return [*(each for each in early if each < last), last]


def _gains(state: State, challenger: Attempt, finals: int) -> dict[tuple[Purpose, int], float]:
    """Its lead over the seed in each round that both have had, since they met the same cases."""
    ours, seeds = challenger.rounds(), state.seed.rounds()
    return {
        key: _merit(state, challenger, ours[key]) - _merit(state, state.seed, seeds[key])
        for key in ours.keys() & seeds.keys()
        if key[0] != "final" or key[1] < finals
    }


def _merit(state: State, attempt: Attempt, score: float) -> float:
    return -state.ranking.rank(attempt, score)[0]


def _cost(attempt: Attempt) -> float:
    """Seconds to measure it again. The first time, it also ran its tests and every split."""
    verdict = attempt.measured.get(("race", 0)) or attempt.first
    return verdict.seconds if verdict else 0


def _closing_seconds(state: State) -> float:
    latest = state.generations.get(state.generation, ())
    return _share_for_closing(max(each.elapsed for each in (state.seed, *latest)))


def _share_for_closing(searched: float) -> float:
    """What the play-off may take, and the final: half of a short search, 5% of a long one."""
    return max(min(searched / 2, 600), searched / 20)


def _affordable(seconds: float, cost: float) -> float:
    return inf if cost <= _CHEAP_SECONDS else seconds // cost


def _missing(attempts: Iterable[Attempt], purpose: Purpose, rounds: int) -> list[Scoring]:
    """Round by round, so that a slow spell of the machine meets all of them alike."""
    field = list(attempts)
    return [
        Scoring(each.number, purpose, round)
        for round in range(rounds)
        for each in field
        if (purpose, round) not in each.measured
    ]
