"""From the probability of the chosen thread to `confidence`."""

import math

from ..config import Decoding


def log_odds(probability: float) -> float:
    probability = min(max(probability, 1e-4), 1 - 1e-4)
    return math.log(probability / (1 - probability))


def calibrate(thread_probability: float, decoding: Decoding) -> float:
    slope, intercept = decoding.calibration
    return rounded(1 / (1 + math.exp(-slope * log_odds(thread_probability) - intercept)))


def rounded(probability: float) -> float:
    """To four places. `round` goes through decimal digits, and takes five times as long."""
    return int(probability * 10_000 + 0.5) / 10_000
