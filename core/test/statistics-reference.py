"""Writes statistics-reference.json: python3 statistics-reference.py (needs SciPy).

SciPy has the exact signed-rank test but no interval for it. So the interval is found from its definition,
as the shifts that the test does not reject, and the estimate as the shift at which the test's two rank sums
balance. Neither uses Walsh averages, as core/statistics.ts does.
"""

import json
from pathlib import Path

import numpy as np
import scipy
from scipy.stats import wilcoxon


def boundary(holds, inside: float, outside: float) -> float:
    """The point between `inside` and `outside` where `holds` stops being true."""
    for _ in range(42):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if holds(middle) else (inside, middle)
    return inside


def case(target: np.ndarray, baseline: np.ndarray) -> dict:
    logs = np.log(target / baseline)
    below, above = logs.min() - 0.987, logs.max() + 1.234
    half = len(logs) * (len(logs) + 1) / 4

    def rank_sum(shift: float) -> float:
        return wilcoxon(logs - shift, alternative="greater", method="exact").statistic

    def accepted(shift: float) -> bool:
        return wilcoxon(logs - shift, method="exact").pvalue > 0.05

    first = boundary(lambda shift: rank_sum(shift) > half, below, above)
    last = boundary(lambda shift: rank_sum(shift) < half, above, below)
    estimate = (first + last) / 2
    shifts = {
        "speedup": estimate,
        "low": boundary(accepted, estimate, below),
        "high": boundary(accepted, estimate, above),
    }
    ratios = {name: round(float(np.exp(shift)), 9) for name, shift in shifts.items()}
    return {"target": target.tolist(), "baseline": baseline.tolist(), **ratios}


random = np.random.default_rng(1)
cases = []
for pairs, ratio, noise in [
    (6, 2.0, 0.1),
    (7, 1.0, 0.01),
    (8, 1.4, 0.1),
    (8, 0.6, 0.5),
    (10, 1.05, 0.05),
    (13, 23.0, 0.2),
    (20, 1.2, 0.1),
    (20, 0.9, 0.2),
    (50, 1.0, 0.1),
    (100, 1.1, 0.3),
]:
    target, baseline = (np.round(1000 * mean * random.lognormal(0, noise, pairs), 2) for mean in (ratio, 1))
    cases.append(case(target, baseline))

text = json.dumps({"scipy": scipy.__version__, "cases": cases})
Path(__file__).with_suffix(".json").write_text(text + "\n")
