"""How well a 95 % band holds the observations."""

import numpy as np

from hydrotrial import Period
from hydrotrial_metrics.extremes import PeriodMetric, percentile_of_known
from hydrotrial_metrics.moments import Values, mean_where, ratio


def band(period: Period) -> tuple[Values, Values]:
    """The model's own, or else its simulation plus the calibration's residual percentiles.

    Fitted on the period that it is judged on, a band would cover 95 % by construction.
    """
    if period.band:
        return period.band
    fitted = period.calibration or period
    residuals = fitted.observed.values - fitted.simulated.values
    lower, upper = (
        np.maximum(period.simulated.values + percentile_of_known(residuals, percentile)[:, None], 0)
        for percentile in (2.5, 97.5)
    )
    return lower, upper


class PFactor(PeriodMetric):
    """The share of observations inside the 95 % band, its limits included."""

    ideal, signed = 0.95, True
    citation = "Abbaspour, Johnson and van Genuchten (2004), Vadose Zone Journal 3, 1340-1352"

    def evaluate(self, period: Period) -> Values:
        lower, upper = band(period)
        observed = period.observed.values
        inside = (observed >= lower) & (observed <= upper)
        return mean_where(np.where(np.isnan(upper - lower), np.nan, inside), period.scored)


class RFactor(PeriodMetric):
    """The mean width of the 95 % band, over the standard deviation of the observations."""

    ideal = 0.0
    citation = PFactor.citation

    def evaluate(self, period: Period) -> Values:
        lower, upper = band(period)
        observed = period.observed.values
        shifted = observed - np.fmin.reduce(observed, axis=1, keepdims=True)
        deviation = np.sqrt(
            mean_where((shifted - mean_where(shifted, period.scored)[:, None]) ** 2, period.scored)
        )
        return ratio(mean_where(upper - lower, period.scored), deviation)
