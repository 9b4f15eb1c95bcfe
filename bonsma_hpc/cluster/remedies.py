"""What to tell the user when a fault will not go away."""

from bonsma_hpc.cluster.placement import Slot
from bonsma_hpc.trials.messages import Fault
from bonsma_hpc.trials.trial import Trial

_BY_CAUSE = {
    "memory": (
        "Ask for more memory (sbatch --mem) or a larger GPU, or use fewer workers, and run the "
        "command again. Failing that, start a new run with a lower training.batch_size or "
        "search.max_activations."
    ),
    "hang": "If a step can rightly take that long, raise --hang-time; then run the command again.",
}
_OTHERWISE = "See logs/trainer-*.log in the run folder, try other nodes, and run the command again."


def cannot_train(trial: Trial, slot: Slot, fault: Fault) -> str:
    network = trial.network
    return (
        f"Network {network.id} ({network.parameters:,} parameters) could not be trained anywhere, "
        f"even alone on a device. Last fault, {slot}: {fault.detail}.\n"
        f"Nothing is lost. {_BY_CAUSE.get(fault.cause, _OTHERWISE)}"
    )


def cannot_start(slot: Slot, fault: Fault) -> str:
    if fault.cause == "memory":
        return f"A test step failed for {slot}: {fault.detail}.\n{_BY_CAUSE['memory']}"
    if not slot.on_gpu:
        return f"No worker can run a test step. Last fault, {slot}: {fault.detail}.\n{_OTHERWISE}"
    return (
        f"A test step failed on GPU {slot.gpu} of {slot.host}: {fault.detail}.\n"
        "Use the GPU image (or install the cuda extra), or avoid the node with sbatch --exclude. "
        "To train on CPUs instead, pass --device cpu."
    )
