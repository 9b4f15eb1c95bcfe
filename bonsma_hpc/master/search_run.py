"""Takes one search from its first trial to its last. A resume replays it from the journal."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from itertools import chain
from operator import attrgetter

from bonsma_hpc.algorithms.pareto import hypervolume
from bonsma_hpc.algorithms.protocol import Generation, Scored
from bonsma_hpc.algorithms.registry import Known
from bonsma_hpc.errors import CommandError
from bonsma_hpc.logs import Log
from bonsma_hpc.planning.gpu_budget import GpuBudget
from bonsma_hpc.planning.time_left import search_seconds_left
from bonsma_hpc.runs.history import CUT_SHORT, History
from bonsma_hpc.runs.outcome import GenerationRecord, Outcome, Totals, outcome_path
from bonsma_hpc.runs.status import FrontMember, Member, Phase
from bonsma_hpc.runs.writer import RunWriter
from bonsma_hpc.trials.search_loop import SPENT, SearchLoop
from bonsma_hpc.trials.search_spec import SearchSpec
from bonsma_hpc.trials.trial import Result, Trial

_CHANGED = "%s: its seed no longer asks for the trainings that it did, as after an upgrade. "
_MAY_DIFFER = " The rest may differ from what that release would have found."
_STARTS_OVER = (
    "It is made anew, and the %d networks that it had fully trained compete for the front."
)
_ONLY_FINALS = "It had ended, so only its final training is left."
_KEPT = "It had ended, and keeps that result. To search again, give a new run folder."

_UNDERFUNDED = "No full training fitted in the budget. Start a new run with more search.max_work."
_ALL_DIVERGED = (
    "Every network diverged. Start a new run with a lower training.learning_rate, "
    "or with training.scale_input = true."
)
_FINALS_DIVERGED = (
    "Every network diverged in its final training. Run the command again with "
    "fewer steps for it, or start a new run with a lower training.learning_rate."
)

log = Log(__name__)


class SearchRun:
    def __init__(self, spec: SearchSpec, writer: RunWriter, budget: GpuBudget) -> None:
        """Its estimates of time use the budget's costs and number of workers."""
        self.spec = spec
        self.phase: Phase = "search"
        self.is_finished = False
        self.batches = self._run()
        """Take the next once all of one's results are in the journal, or it `is_over_budget`."""
        self.ahead: list[list[Trial]] = []
        """Those that are expected to follow the one in hand."""
        self._writer, self._budget = writer, budget
        self._costs, self._workers = budget.costs, budget.workers
        self._history = History(writer, spec.arm, spec.settings, budget.hours)
        self._objective = spec.settings.search.objective
        self._start()

    @property
    def trials(self) -> dict[str, Trial]:
        """All that it has asked for, by key."""
        return self._loop.trials | {t.key: t for t in chain(self._in_hand, *self.ahead)}

    def is_over_budget(self, adding: Sequence[Trial] = ()) -> bool:
        """Whether the search must end now, for its final training to fit under the cap."""
        if self._budget.hours is None or self.phase == "final":
            return False
        if self._loop.front:
            return not self._budget.affords(adding, self._loop.final_trials())
        # With nothing to show yet the search goes on, unless even one small model is out of reach.
        least = min((t.network for t in self._in_hand), key=attrgetter("macs"), default=None)
        if least and self._costs.is_measured and (recipe := self.spec.recipes.final_for(least)):
            self._budget.trim([Trial(least, recipe)])
        return False

    def seconds_left(self, steps_taken: Mapping[str, int]) -> float | None:
        def seconds(trials: Sequence[Trial]) -> float:
            return self._costs.makespan(self._writer.missing(trials), self._workers(), steps_taken)

        if not self._costs.is_measured:
            return None
        if self.phase == "final":
            return seconds(self._in_hand)
        in_hand, work = seconds(self._in_hand), self.outcome.tallies[-1].work
        search = search_seconds_left(self.spec.settings, self._generation_seconds, in_hand, work)
        return None if search is None else search + seconds(self._loop.final_trials())

    def _start(self) -> None:
        self.outcome = Outcome()
        self._loop = SearchLoop(self.spec, self._record_generation)
        self._generation_seconds = [0.0]
        self._in_hand: Sequence[Trial] = []

    def _run(self) -> Iterator[Sequence[Trial]]:
        reason = None
        while self.spec.settings.network is None:
            if reason := self._take_over() or (yield from self._search()):
                break
            self._history.carry_over()
            self._start()
        outcome = self.outcome
        outcome.reason, self.phase = reason, "final"
        if reason and not self._loop.front:
            outcome.failure = _UNDERFUNDED if reason == SPENT else _ALL_DIVERGED
        elif finals := self._choose_finals():
            self._in_hand = finals
            yield finals
            trained = [(t, r) for t in finals if not (r := self._writer.results[t.key]).diverged]
            members = (_trained_member(*pair) for pair in trained)
            outcome.front = sorted(members, key=attrgetter(self._objective))
            outcome.failure = None if trained else _FINALS_DIVERGED
        self._finish()

    def _search(self) -> Generator[Sequence[Trial], None, str | None]:
        """Gives the reason why it ended, or None if it departs from the journal."""
        end, missing = self._history.end, self._writer.missing
        for known in self.spec.known_networks:
            _log_known(self.spec, known)
        for batch in self._loop:
            if end and self._batches_done == end.batches:
                return CUT_SHORT if end.reason in (CUT_SHORT, None) else None
            if not self._history.follows(self._batches_done, batch, len(self.outcome.milestones)):
                return None
            self._in_hand = batch
            if not missing(batch):
                yield batch
            elif not self.is_over_budget(batch):
                # Under a cap, work ahead must not take what this batch and the finals need.
                if not self.is_over_budget([*batch, *chain(*self._loop.ahead)]):
                    self.ahead = self._loop.ahead
                yield batch
            self._in_hand, self.ahead = [], []
            if missing(batch):
                return CUT_SHORT
            self._count(self._tell(batch))
        return None if end and self._batches_done < end.batches else self._loop.reason

    def _take_over(self) -> str | None:
        """Start from what was carried over, if anything was. Gives the reason if that had ended."""
        if not (carried := self._history.carried):
            return None
        competitors = self._history.competitors(carried, self.spec.recipes.search)
        self._tell(competitors)
        self._loop.trials.clear()  # If the search asks for them again, they count as its work.
        if not self._history.has_ended(carried):
            log.warning(_CHANGED + _STARTS_OVER + _MAY_DIFFER, self.spec, len(competitors))
            return None
        trials = self._history.trials(carried.keys)
        self._loop.trials |= {trial.key: trial for trial in trials}
        has_finals_left = self._writer.missing(self._loop.final_trials())
        log.warning(
            _CHANGED + (_ONLY_FINALS + _MAY_DIFFER if has_finals_left else _KEPT), self.spec
        )
        self.outcome = carried.outcome.model_copy(deep=True, update={"front": self.outcome.front})
        if not self._batches_done:
            self._count(trials)
        return carried.outcome.reason

    @property
    def _batches_done(self) -> int:
        return len(self.outcome.tallies) - 1

    def _tell(self, batch: Sequence[Trial]) -> list[Trial]:
        new = self._loop.tell(batch, [self._writer.results[trial.key] for trial in batch])
        self.outcome.front = [FrontMember(**dict(_member(scored))) for scored in self._loop.front]
        return new

    def _count(self, new: Sequence[Trial]) -> None:
        lag = len(self._loop.ahead)
        self._generation_seconds[-1] += self._costs.pace(new, self._workers(), lag)
        self.outcome.seconds += sum(self._writer.results[trial.key].seconds for trial in new)
        before = self.outcome.tallies[-1]
        totals = Totals(
            trainings=before.trainings + len(new),
            work=before.work + sum(trial.work for trial in new),
            hypervolume=hypervolume(self._loop.front, self._objective),
        )
        self.outcome.tallies.append(totals)

    def _record_generation(self, generation: Generation) -> None:
        record = GenerationRecord(
            generation=generation.number,
            hausdorff_distance=generation.hausdorff_distance,
            population=[_member(scored) for scored in generation.population],
            **dict(self.outcome.tallies[-1]),
        )
        self.outcome.milestones.append(record)
        self._generation_seconds.append(0.0)
        if self.spec.arm:
            return
        is_new = not self._writer.layout.generation(generation.number).exists()
        self._writer.write_generation(record, generation.heritage)
        if is_new:
            best = max(generation.population, key=attrgetter("accuracy"))
            log.info(
                "Generation %d is complete; its best has %s on validation with %s parameters",
                *(generation.number, f"{best.accuracy:.1%}", f"{best.parameters:,}"),
            )

    def _choose_finals(self) -> list[Trial]:
        """The choice stands for as long as the limits that led to it do."""
        wanted, end = self._loop.final_trials(), self._history.end
        if planned := [trial for trial in wanted if end and trial.network.id in end.ids]:
            return planned
        finals = self._budget.trim(wanted)
        if dropped := len(wanted) - len(finals):
            log.warning("--max-gpu-hours leaves %d networks of the front untrained", dropped)
        self._history.record_end(self._batches_done, self.outcome.reason, finals)
        return finals

    def _finish(self) -> None:
        outcome, writer = self.outcome, self._writer
        self.is_finished = True
        networks = {t.network.id: t.network for t in self.trials.values()}
        networks |= {scored.network.id: scored.network for scored in self._loop.front}
        for member in outcome.front:
            writer.write_derived(writer.layout.network(member.id), networks[member.id])
        if self.spec.arm:
            is_new = not (path := outcome_path(writer.layout, self.spec.settings)).exists()
            writer.write_derived(path, outcome)
            if outcome.failure:
                log.warning("%s has no result. %s", self.spec, outcome.failure)
            elif is_new:
                log.info("Finished: %s", self.spec)
            return
        if outcome.reason:
            log.info("The search ended because %s", outcome.reason)
        writer.drop_generations_from(max((g.generation + 1 for g in outcome.milestones), default=0))
        if outcome.failure:
            raise CommandError(outcome.failure)


def _log_known(spec: SearchSpec, known: Known) -> None:
    name = f"{spec}: the known network {known.network.id} ({known.network.parameters:,} parameters)"
    if known.role == "breeds":
        log.info("%s is in the first population", name)
    elif objection := spec.settings.search.target_objection(known.network):
        log.warning("%s is left out: it %s", name, objection)
    elif known.role == "excluded":
        log.warning("%s is left out: it is over a size cap, or outside what [space] allows", name)
    else:
        why = "no genome of the space" if known.genome is None else "not in the first population"
        log.warning("%s competes for the front but does not breed: it is %s", name, why)


def _member(scored: Scored) -> Member:
    sizes = {name: getattr(scored.network, name) for name in ("id", "parameters", "macs")}
    return Member(**sizes, validation_accuracy=scored.accuracy)


def _trained_member(trial: Trial, result: Result) -> FrontMember:
    assert result.model
    member = _member(Scored(trial.network, result.validation_accuracy))
    return FrontMember(
        **dict(member),
        test_accuracy=result.test_accuracy,
        test_share=result.test_share,
        model=result.model.file,
    )
