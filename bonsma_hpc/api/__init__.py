"""The Python API, which `bonsma_hpc` itself gives: jobs, their results, and what plug-ins need."""

from bonsma_hpc.algorithms.protocol import Evaluate, Generation, Scored, Search
from bonsma_hpc.algorithms.size_limit import SizeLimit
from bonsma_hpc.api.jobs import compare, search, train
from bonsma_hpc.api.plugins import NetworkBuilder
from bonsma_hpc.api.prediction import predict
from bonsma_hpc.api.results import FoundNetwork, Run, load_run
from bonsma_hpc.deploy.prediction import Prediction
from bonsma_hpc.networks.network import Network
from bonsma_hpc.planning.dry_run import Estimate
from bonsma_hpc.settings.schema import SearchSettings
from bonsma_hpc.spaces.space import Space

__all__ = [
    "Estimate",
    "Evaluate",
    "FoundNetwork",
    "Generation",
    "Network",
    "NetworkBuilder",
    "Prediction",
    "Run",
    "Scored",
    "Search",
    "SearchSettings",
    "SizeLimit",
    "Space",
    "compare",
    "load_run",
    "predict",
    "search",
    "train",
]
