"""Takes one search from its first training to its last. A resume replays it from the journal."""

import logging
from collections.abc import Callable, Generator, Sequence
from operator import attrgetter
from typing import TypeVar

from bonsma_hpc.algorithms.dominance import finalists, hypervolume, pareto_front
from bonsma_hpc.algorithms.protocol import Evaluate, Generation, Scored
from bonsma_hpc.master.entrant import Entrant
from bonsma_hpc.master.evaluator import Batch, Evaluator, Results
from bonsma_hpc.planning.gpu_budget import GpuBudget
from bonsma_hpc.planning.time_left import Pace
from bonsma_hpc.runs.outcome import Finalist, GenerationRecord, Outcome, Totals
from bonsma_hpc.runs.status import Phase
from bonsma_hpc.runs.writer import RunWriter, member
from bonsma_hpc.trials.trial import Result, Trial
from bonsma_hpc.trials.work import SPENT, work_of

_CUT_SHORT = "the rest of --max-gpu-hours is kept for the final training"
_STARTS_OVER = (
    "%s began under an earlier release, with another radio space. It is made anew in today's, and "
    "the %d fully trained networks that are known to be its own compete for the front. The rest "
    "may differ from what that release would have found."
)
_ONLY_FINALS = (
    "%s ended under an earlier release, and only its final training is left. The rest may differ "
    "from what that release would have found."
)

_UNDERFUNDED = "No full training fitted in the budget. Start a new run with more search.max_work."
_ALL_DIVERGED = (
    "Every network diverged. Start a new run with a lower training.learning_rate, "
    "or with training.scale_input = true."
)

Value = TypeVar("Value")
Waiting = Generator[Batch, Results, Value]

log = logging.getLogger(__name__)


class Campaign:
    def __init__(
        self,
        entrant: Entrant,
        workshop: Evaluator,
        ledger: RunWriter,
        allowance: GpuBudget,
        workers: int,
        on_generation: Callable[[Generation, GenerationRecord], None] = lambda *_: None,
    ) -> None:
        """Its estimates of time are for that many `workers`."""
        self.settings = entrant.settings
        self.outcome = Outcome()
        self.phase: Phase = "search"
        self.asked: dict[str, Trial] = {}
        self._entrant = entrant
        self._objective = self.settings.search.objective
        self._final_recipe = entrant.recipes.final
        self._workshop = workshop
        self._ledger = ledger
        self._allowance = allowance
        self._workers = workers
        self._on_generation = on_generation
        self._pace = Pace(self.settings)
        self._front: list[Scored] = []
        self._finals = entrant.given_trainings
        self._in_hand: Sequence[Trial] = []
        # A choice made under the cap stands for as long as the limits that led to it do.
        self._limits = [
            allowance.hours,
            self.settings.search.generations,
            self.settings.final.model_dump(mode="json"),
        ]
        plans = [plan for plan in ledger.of_type("plan") if plan["limits"] == self._limits]
        self._plan = plans[-1] if plans else None

    def run(self) -> Waiting[None]:
        outcome = self.outcome
        if not self._finals:
            outcome.reason = self._inherit() or (yield from self._follow())
            if not self._front:
                outcome.failure = _UNDERFUNDED if outcome.reason == SPENT else _ALL_DIVERGED
                return
        finals = self._choose_finals()
        self.phase = "final"
        results = yield from self._train(Batch(finals))
        assert results is not None
        if finals:
            trained = zip(finals, results, strict=True)
            members = [_finalist(*pair) for pair in trained if not pair[1].diverged]
            outcome.front = sorted(members, key=attrgetter(self._objective))
            if not members:
                outcome.failure = (
                    "Every network diverged in its final training. Run the command again with "
                    "fewer steps for it, or start a new run with a lower training.learning_rate."
                )

    def seconds_left(self) -> float | None:
        if not self._workshop.costs.is_measured:
            return None
        in_hand = self._workshop.seconds_left(self._in_hand, self._workers)
        if self.phase == "final":
            return in_hand
        search = self._pace.seconds_left(in_hand, self.outcome.tallies[-1].work)
        final = self._workshop.seconds_left(self._finals, self._workers)
        return None if search is None else search + final

    def _inherit(self) -> str | None:
        """Take over a search that cannot be replayed. Gives the reason if it had ended."""
        if not (inheritance := self._entrant.inheritance):
            return None
        stored, outcome = inheritance.stored, self.outcome
        is_cap_raised = (self._allowance.hours or 0) > (stored.gpu_hours or 0)
        ended = inheritance.has_ended(self.settings) and not (
            is_cap_raised and stored.outcome.reason == _CUT_SHORT
        )
        kept = inheritance.chosen(self.settings.final) if ended else inheritance.competitors
        results = [(training.network, self._ledger.results[training.key]) for training in kept]
        scores = [Scored(n, r.validation_accuracy, r.diverged is not None) for n, r in results]
        self._set_front(pareto_front(scores, self._objective))
        self.asked |= inheritance.trainings
        name = f"{stored.arm}, seed {stored.seed}," if stored.arm else "This search"
        if not ended:
            log.warning(_STARTS_OVER, name, len(kept))
            return None
        if self._workshop.missing(self._finals):
            log.warning(_ONLY_FINALS, name)
        outcome.milestones = stored.outcome.milestones
        if len(stored.outcome.tallies) > 1:
            outcome.tallies, outcome.seconds = stored.outcome.tallies, stored.outcome.seconds
        else:
            self._count(list(inheritance.trainings.values()))
        return stored.outcome.reason

    def _follow(self) -> Waiting[str]:
        search = self._entrant.search()
        scores: list[Scored] | None = None
        while True:
            try:
                request = search.send(scores)
            except StopIteration as end:
                return str(end.value)
            if isinstance(request, Generation):
                scores = None
                self._complete(request)
            elif (scores := (yield from self._evaluate(request))) is None:
                return _CUT_SHORT

    def _evaluate(self, request: Evaluate) -> Waiting[list[Scored] | None]:
        """None if the allowance ends the search here."""
        trainings = self._entrant.recipes.for_request(request)
        if self._plan and self._batches == self._plan["batches"]:
            return None
        if self._workshop.missing(trainings) and not self._affords(trainings, request):
            return None
        fresh = {t.key: t for t in trainings if t.key not in self.asked}
        results = yield from self._train(Batch(trainings, lambda: self._affords([], request)))
        if results is None:
            self.asked = {key: t for key, t in self.asked.items() if key not in fresh}
            return None
        scores = [
            Scored(network, result.validation_accuracy, result.diverged is not None, short)
            for (network, short), result in zip(request.entries, results, strict=True)
        ]
        self._set_front(pareto_front(self._front + scores, self._objective))
        self._count(list(fresh.values()))
        return scores

    def _train(self, batch: Batch) -> Waiting[Results]:
        self.asked |= {training.key: training for training in batch.trainings}
        self._in_hand = batch.trainings
        return (yield batch)

    @property
    def _batches(self) -> int:
        return len(self.outcome.tallies) - 1

    def _count(self, fresh: list[Trial]) -> None:
        self._pace.add_batch(self._workshop.seconds_for(fresh, self._workers))
        outcome = self.outcome
        outcome.seconds += sum(self._ledger.results[training.key].seconds for training in fresh)
        work = outcome.tallies[-1].work + sum(map(work_of, fresh))
        volume = hypervolume(self._front, self._objective)
        trainings = outcome.tallies[-1].trainings + len(fresh)
        outcome.tallies.append(Totals(trainings=trainings, work=work, hypervolume=volume))

    def _affords(self, batch: Sequence[Trial], request: Evaluate) -> bool:
        if self._allowance.hours is None:
            return True
        if self._front:
            return self._allowance.affords(batch, self._finals)
        # With nothing to show yet the search goes on, unless even one small model is out of reach.
        if self._final_recipe and self._workshop.costs.is_measured:
            cheapest = min((network for network, _ in request.entries), key=attrgetter("macs"))
            self._allowance.trim([Trial(cheapest, self._final_recipe)])
        return True

    def _set_front(self, front: list[Scored]) -> None:
        self._front = front
        self.outcome.front = [Finalist(**member(scored).model_dump()) for scored in front]
        if recipe := self._final_recipe:
            chosen = finalists(front, self.settings.final, self._objective)
            self._finals = [Trial(scored.network, recipe) for scored in chosen]

    def _complete(self, generation: Generation) -> None:
        milestone = GenerationRecord(
            generation=generation.number,
            hausdorff_distance=generation.hausdorff_distance,
            population=[member(scored) for scored in generation.population],
            **self.outcome.tallies[-1].model_dump(),
        )
        self.outcome.milestones.append(milestone)
        self._pace.end_generation()
        self._on_generation(generation, milestone)

    def _choose_finals(self) -> list[Trial]:
        if self._allowance.hours is None:
            return self._finals
        planned = [t for t in self._finals if self._plan and t.network.id in self._plan["ids"]]
        if planned:
            return planned
        finals = self._allowance.trim(self._finals)
        ids = [training.network.id for training in finals]
        self._ledger.record("plan", limits=self._limits, batches=self._batches, ids=ids)
        if dropped := len(self._finals) - len(finals):
            log.warning("--max-gpu-hours leaves %d networks of the front untrained", dropped)
        return finals


def _finalist(training: Trial, result: Result) -> Finalist:
    assert result.model
    return Finalist(
        **member(Scored(training.network, result.validation_accuracy)).model_dump(),
        test_accuracy=result.test_accuracy,
        model=result.model.file,
        by_snr=tuple(result.assessment.by_snr) if result.assessment else (),
    )
