"""A GNU Radio block that classifies bursts. Its installer adds bonsma-hpc's `receiver` package."""

from .block import Classifier

__all__ = ["Classifier"]
