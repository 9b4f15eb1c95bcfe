"""How far an accuracy measured on some frames may lie from the true one."""

from scipy import stats


def accuracy_interval(accuracy: float, frames: int) -> tuple[float, float]:
    """Wilson's 95% interval, which takes the frames to be independent."""
    low, high = stats.binomtest(round(accuracy * frames), frames).proportion_ci(method="wilson")
    return float(low), float(high)
