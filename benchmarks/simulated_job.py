"""A whole job through the real master, journal and scheduler, with made-up trainings."""

from simulated_pool import SimulatedPool

from bonsma_hpc.algorithms.rehearsal import made_up_score
from bonsma_hpc.files import sha256_of
from bonsma_hpc.master.master import run_search
from bonsma_hpc.master.preflight import Request, check_request
from bonsma_hpc.master.stopping import StopConditions
from bonsma_hpc.planning.cost_model import CostModel
from bonsma_hpc.runs.status import Status
from bonsma_hpc.trials.trial import Result, SavedModel, Trial


def simulate(request: Request, workers: int, costs: CostModel) -> tuple[Status, SimulatedPool]:
    def made_up(training: Trial) -> Result:
        accuracy = made_up_score(training.network, short=False).accuracy
        seconds = costs.seconds(training)
        result = Result(
            validation_accuracy=accuracy,
            step_seconds=seconds / training.recipe.steps,
            seconds=seconds,
        )
        if training.recipe.final:
            (path := request.run / "checkpoints" / f"{training.key}.keras").touch()
            result.model = SavedModel(file=f"checkpoints/{path.name}", sha256=sha256_of(path))
            result.test_accuracy = accuracy - 0.01
        return result

    watch, pool = StopConditions(), SimulatedPool(workers, made_up)
    return run_search(check_request(request, watch.tick), pool, watch, lambda status: None), pool
