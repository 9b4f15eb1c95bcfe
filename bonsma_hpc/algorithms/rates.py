"""The self-adapting rates of Equations 5 and 6."""

import math


def adapt_crossover_rate(parent_rate: float, child_accuracy: float, memory: float) -> float:
    """Equation 5, where `memory` is gamma."""
    return memory * parent_rate + (1 - memory) * child_accuracy


def adapt_mutation_rate(rate: float, normal_draw: float, speed: float) -> float:
    """Equation 6, where `speed` is tau; rearranged so that a rate of 0 divides nothing."""
    return rate / (rate + (1 - rate) * math.exp(-speed * normal_draw))
