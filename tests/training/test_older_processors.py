import os
import subprocess
import sys

import pytest

from bonsma_hpc.cluster.trainer_handle import trainer_environment

ONE_STEP = """
import numpy as np
from bonsma_hpc.networks.layers import Conv, DepthwiseConv, Fold, GlobalPool, Norm, Pool
from bonsma_hpc.networks.network import NetworkBuilder
from bonsma_hpc.training.batches import Batches, Part
from bonsma_hpc.training.fused import FusedModel
from bonsma_hpc.training.learner import Learner
from bonsma_hpc.trials.trial import Recipe

builder = NetworkBuilder(64)
for layer in (
    *(Conv(4, 17, "relu", stride=2), DepthwiseConv(5), Conv(32, 7, "relu"), Norm(), Pool("max")),
    *(DepthwiseConv(7), Fold(4), Conv(16, 9, "relu"), GlobalPool("average")),
):
    builder.add(layer)
recipe = Recipe(seed=0, steps=1, batch_size=32, learning_rate=0.01)
train = Part(np.ones((32, 64, 2), np.float32), np.zeros(32, np.int32), np.arange(32))
learner = Learner(FusedModel(builder.finish(3), recipe), recipe, Batches(train, recipe))
learner.advance(learner.initial_state(), 0, 1)
"""


@pytest.mark.slow
@pytest.mark.skipif(os.uname().machine != "x86_64", reason="AVX2 is x86's")
def test_without_avx_512_no_convolution_falls_back_to_reference_code():
    switches = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ONEDNN_VERBOSE": "1", "KERAS_BACKEND": "tensorflow"}
    environment = trainer_environment(None) | switches
    log = subprocess.check_output([sys.executable, "-c", ONE_STEP], env=environment, text=True)
    convolutions = [line for line in log.splitlines() if ",convolution," in line]
    assert len(convolutions) >= 10
    assert [line for line in convolutions if ",convolution,ref" in line] == []
