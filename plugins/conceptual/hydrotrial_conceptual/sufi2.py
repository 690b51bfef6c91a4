"""Sequential uncertainty fitting, version 2."""

from typing import Literal

import numpy as np
from pydantic import Field

from hydrotrial import CatchmentError
from hydrotrial_conceptual.optimizer import Optimizer, Problem, Sampling, latin_hypercube
from hydrotrial_conceptual.parameters import Values


class SUFI2(Optimizer):
    """SUFI-2: rounds of Latin hypercube samples, in ranges that close in on the best run.

    The last round also gives each parameter's sensitivity, the 95PPU band and GLUE weights.
    """

    citation = "Abbaspour, Johnson and van Genuchten (2004), Vadose Zone Journal 3, 1340-1352"

    samples: int = Field(default=200, ge=5, le=10_000)
    """Model runs in each round."""
    rounds: int = Field(default=3, ge=1, le=100)
    """The ranges are updated between rounds."""
    behavioural: float = Field(default=0.5, gt=0)
    """For GLUE, the largest distance from the objective's ideal: 0.4 asks for an NSE over 0.6."""
    band: Literal["95ppu", "glue"] = "95ppu"
    """Whether the last round's runs count equally in the band, or by their GLUE weights."""

    def minimize(self, problem: Problem, rng: np.random.Generator) -> Values:
        return self.explore(problem, rng)[0]

    def explore(self, problem: Problem, rng: np.random.Generator) -> tuple[Values, Sampling]:
        n = problem.dimension
        if self.samples < n + 2:
            raise CatchmentError(f"sufi2 needs {n + 2} or more samples for {n} parameters")
        following = np.array([np.zeros(n), np.ones(n)])
        lowest = np.inf
        best = np.zeros(n)
        for _ in range(self.rounds):
            ranges = following
            points = ranges[0] + (ranges[1] - ranges[0]) * latin_hypercube(self.samples, n, rng)
            losses = problem.loss(points)
            if (ran := np.isfinite(losses)).sum() < n + 2:
                raise CatchmentError(f"only {ran.sum()} of a round's {len(ran)} runs gave a score")
            if losses.min() < lowest:
                lowest = losses.min()
                best = points[losses.argmin()]
            margin = confidence_margin(points[ran], losses[ran])
            following = np.clip(updated_ranges(ranges, best, margin), 0, 1)
        glue = glue_weights(losses, self.behavioural)
        if self.band == "glue" and not glue.any():
            raise CatchmentError(
                f"no run is behavioural; the best is {losses.min():.3g} from ideal"
            )
        weights = glue if self.band == "glue" else ran / ran.sum()
        tests = sensitivity(points[ran], -losses[ran])
        return best, Sampling(points, losses, weights, glue, ranges, *tests)


def confidence_margin(points: Values, goals: Values) -> Values:
    """Half of each parameter's 95 % interval, from C = s² (JᵀJ)⁻¹.

    The sensitivity matrix J has a row Δgoal / Δparameter for every pair of runs.
    """
    from scipy.special import stdtrit

    count, n = points.shape
    hessian = np.zeros((n, n))
    for i in range(1, count):
        apart = points[:i] - points[i]
        rows = (goals[:i, None] - goals[i]) / np.where(apart == 0, np.inf, apart)
        hessian += rows.T @ rows
    covariance = goals.var(ddof=1) * np.linalg.pinv(hessian, hermitian=True)
    return stdtrit(count - n, 0.975) * np.sqrt(np.abs(np.diag(covariance)))


def updated_ranges(ranges: Values, best: Values, margin: Values) -> Values:
    """The interval around the best run, widened by half of the larger gap to the old range."""
    lower, upper = best - margin, best + margin
    widening = np.maximum(lower - ranges[0], ranges[1] - upper) / 2
    return np.array([lower - widening, upper + widening])


def sensitivity(points: Values, goals: Values) -> tuple[Values, Values]:
    """t-statistics and p-values of the multiple regression of the goal on the parameters."""
    from scipy.special import stdtr

    x, y = points - points.mean(axis=0), goals - goals.mean()
    inverse = np.linalg.pinv(x.T @ x, hermitian=True)
    freedom = len(x) - x.shape[1] - 1
    slopes = inverse @ x.T @ y
    variance = ((y - x @ slopes) ** 2).sum() / freedom
    with np.errstate(divide="ignore", invalid="ignore"):
        t = slopes / np.sqrt(variance * np.diag(inverse))
    return t, 2 * stdtr(freedom, -np.abs(t))


def glue_weights(losses: Values, behavioural: float) -> Values:
    """In proportion to how far each run beats the threshold. All are 0 if none does."""
    likelihood = np.maximum(behavioural - losses, 0)
    return likelihood / (likelihood.sum() or 1)
