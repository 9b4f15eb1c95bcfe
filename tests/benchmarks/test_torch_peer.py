"""PyTorch is a fair rival only if it computes what our trainer does."""

# ruff: noqa: E402
import numpy as np
import pytest

torch = pytest.importorskip("torch")

import keras

from benchmarks.speed.torch_model import TorchModel
from benchmarks.speed.torch_training import Augmentation, TorchTraining, learning_rate
from bonsma_hpc.algorithms.registry import space_for
from bonsma_hpc.algorithms.size_limit import SizeLimit
from bonsma_hpc.keys import generator_for
from bonsma_hpc.networks.layers import Conv, Dense, DepthwiseConv, Norm
from bonsma_hpc.networks.signal_layers import FilterBank
from bonsma_hpc.settings.loading import resolve
from bonsma_hpc.training import learner
from bonsma_hpc.training.augmentation import delayed, turned
from bonsma_hpc.training.batches import Part
from bonsma_hpc.training.model import plain_model
from bonsma_hpc.trials.recipes import Recipes
from bonsma_hpc.trials.trial import Trial

SETTINGS = resolve({})
RECIPE = Recipes(SETTINGS, 128, 32, ("conjugation",), "float32").short


def drawn(seed, length=128, mutations=0):
    limit, rng = SizeLimit(space_for(SETTINGS, length, 11), SETTINGS.search), generator_for(seed)
    genome = limit.draw(rng)
    for _ in range(mutations):
        genome = limit.mutate(genome, rng)
    return limit.space.network(genome)


def noise(count, length=128):
    return np.random.default_rng(0).standard_normal((count, length, 2), np.float32)


def in_keras_layout(network, model):
    """The weights of each layer of our plain model, by its name."""
    weights = {}
    for number, (node, module) in enumerate(zip(network.nodes, model.nodes, strict=True), 1):
        own = [x.numpy() for x in module.state_dict().values() if x.is_floating_point()]
        match node.layer:
            case FilterBank():
                taps = np.concatenate([own[0].T, own[0].T[-2::-1]]) / 4
                weights[f"bank{number}"] = [np.stack([taps, taps], axis=1)]
            case Conv(branches=branches):
                shares = zip(*(np.split(x.T, branches, axis=-1) for x in own), strict=True)
                weights |= {f"node{number}_branch{at}": share for at, share in enumerate(shares)}
            case DepthwiseConv():
                weights[f"node{number}"] = [own[0].transpose(2, 0, 1)]
            case Dense() | Norm():
                weights[f"node{number}"] = [x.T for x in own]
    return weights


def require_the_same_function(network):
    torch.manual_seed(0)
    model, frames = TorchModel(network, True), noise(8, network.frame_length)
    assert sum(x.numel() for x in model.parameters()) == network.parameters
    channels_first = torch.from_numpy(frames).mT.contiguous()
    with torch.no_grad():
        for weight in model.parameters():
            weight += 0.1 * torch.randn_like(weight)
        for _ in range(30):  # With fitted statistics, the norms magnify an error in any line.
            model(channels_first)
        logits = model.eval()(channels_first)
    ours = plain_model(network, RECIPE)
    for name, weights in in_keras_layout(network, model).items():
        ours.get_layer(name).set_weights(weights)
    np.testing.assert_allclose(logits.softmax(1), ours(frames), atol=2e-4)


def test_it_gives_our_outputs_for_the_same_weights():
    require_the_same_function(drawn(3))


@pytest.mark.slow
@pytest.mark.parametrize(("length", "mutations"), [(128, 0), (1024, 0), (301, 30)])
@pytest.mark.parametrize("seed", range(20))
def test_it_does_so_across_the_space(seed, length, mutations):
    require_the_same_function(drawn(seed, length, mutations))


def test_its_weights_start_as_ours_do():
    network = drawn(2)
    torch.manual_seed(0)
    ours, compared = plain_model(network, RECIPE), 0
    for name, weights in in_keras_layout(network, TorchModel(network, True)).items():
        for theirs, own in zip(weights, ours.get_layer(name).get_weights(), strict=True):
            if name.startswith("bank") or not np.ptp(own):
                np.testing.assert_allclose(theirs, own, atol=1e-6)
            else:
                assert theirs.std() == pytest.approx(own.std(), rel=2.5 / own.size**0.5)
                compared += 1
    assert compared


def test_it_augments_as_we_do():
    frames, augmentation = noise(64), Augmentation(RECIPE, 128)
    torch.manual_seed(0)
    draws = augmentation.draw(len(frames))
    sign, phase, delays, frequencies = (x.numpy()[:, 0] for x in draws)
    limits = 1, np.pi, RECIPE.time_shift, RECIPE.frequency_offset
    for values, limit in zip((sign, phase, delays, frequencies), limits, strict=True):
        assert -limit <= values.min() < -0.8 * limit and 0.8 * limit < values.max() <= limit
    mirrored = np.stack([frames[..., 0], frames[..., 1] * sign[:, None]], axis=-1)
    ours = turned(delayed(mirrored, delays), phase / (2 * np.pi), frequencies)
    theirs = augmentation.apply(torch.from_numpy(frames), *draws)
    np.testing.assert_allclose(theirs.mT, ours, atol=1e-4)


def test_it_has_our_schedule():
    for step in range(RECIPE.steps):
        assert learning_rate(RECIPE, step) == pytest.approx(learner.learning_rate(RECIPE, step))


def training_of(network, compiled=False):
    part = Part(noise(32), np.arange(32, dtype=np.int32) % 11, np.arange(32))
    torch.compiler.reset()
    return TorchTraining(Trial(network, RECIPE), part, part, compiled, []), part


def test_its_steps_are_those_of_adamw_with_clipping_in_keras():
    network = drawn(9)
    training, part = training_of(network)
    reference = TorchModel(network, True)
    reference.load_state_dict(training.model.state_dict())
    weights = list(reference.parameters())
    variables = [keras.Variable(x.detach().numpy().copy()) for x in weights]
    adam = keras.optimizers.AdamW(
        weight_decay=RECIPE.weight_decay, global_clipnorm=RECIPE.clip_norm
    )
    frames, labels = torch.from_numpy(part.all_frames).mT, torch.from_numpy(part.all_labels).long()
    start = weights[-2].detach().clone()
    for step in range(4):
        training.learn_from(frames, labels)
        loss = torch.nn.functional.cross_entropy(reference(frames), labels)
        adam.learning_rate = learning_rate(RECIPE, step)
        adam.apply([x.numpy() for x in torch.autograd.grad(loss, weights)], variables)
        for weight, variable in zip(weights, variables, strict=True):
            weight.data = torch.tensor(variable.numpy())
    # The last kernel: a bias before a norm has only rounding for a gradient, which Adam magnifies.
    moved = (training.model.nodes[-1].weight - start).detach()
    assert (moved - (weights[-2] - start)).abs().mean() < 0.01 * moved.abs().mean()


@pytest.mark.slow
def test_compiled_it_learns_the_same():
    outputs = []
    for compiled in (False, True):
        training, part = training_of(drawn(10), compiled)
        training.advance(10)
        outputs.append(training.model(torch.from_numpy(part.all_frames).mT).detach())
    np.testing.assert_allclose(*outputs, atol=0.02)
