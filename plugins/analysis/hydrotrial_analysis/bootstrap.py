"""Sampling uncertainty of scores and of differences between models."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import combinations

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray
from pydantic import Field, field_validator

from hydrotrial import Analysis, Metric, Period, Run, Sample
from hydrotrial.options import refuse
from hydrotrial.years import Values, Years
from hydrotrial_analysis.common import Yearly, by_period, own_models, stacked, summaries
from hydrotrial_metrics import KGE, NSE, MomentMetric, Moments
from hydrotrial_metrics.moments import Transform, scored_pairs

_SUMS = ["n", "obs", "sim", "obs2", "sim2", "product"]
_FEWEST_DAYS, _FEWEST_YEARS = 100, 10


def yearly_sums(period: Period, years: Years, transform: Transform) -> Values:
    """By `(catchment, year, sum)`; zero for a year with too few scored days."""
    counts = years.total(period.scored).astype(int)
    sums = np.zeros((*counts.shape, len(_SUMS)))
    with np.errstate(divide="ignore"):
        pairs = list(scored_pairs(period.observed, period.simulated, transform))
    for out, count, (obs, sim) in zip(sums, counts, pairs, strict=True):
        if (present := count > 0).any():
            starts = (count.cumsum() - count)[present]
            terms = (obs, sim, obs * obs, sim * sim, obs * sim)
            totals = [np.add.reduceat(term, starts) for term in terms]
            out[present] = np.transpose([count[present], *totals])
    sums[years.share(period.scored) * years.hours < 24 * _FEWEST_DAYS] = 0
    return sums


def moments_from(sums: Values) -> Moments:
    obs, sim, obs2, sim2, product = sums[1:] / sums[0]
    var_obs, var_sim = obs2 - obs * obs, sim2 - sim * sim
    # A constant series is left with some variance by rounding.
    var_obs[var_obs < 1e-10 * obs2] = 0
    var_sim[var_sim < 1e-10 * sim2] = 0
    squared_error = np.maximum(obs2 + sim2 - 2 * product, 0)
    return Moments(obs, sim, var_obs, var_sim, product - obs * sim, squared_error)


@lru_cache(maxsize=128)
def _draws(years: int, count: int, seed: int) -> Values:
    """How often each year is taken, by `(year, draw)`. The first draw is the sample itself."""
    drawn = np.random.default_rng(seed).multinomial(years, np.full(years, 1 / years), count)
    return np.vstack([np.ones(years), drawn]).T.copy()


class Bootstrap(Yearly):
    """Paired intervals from resampling hydrological years with 100 or more scored days.

    Every model, and every catchment with the same years, gets the same draws. Under ten years an
    interval is too narrow, and is marked.
    """

    citation = "Clark et al. (2021), Water Resources Research 57, doi:10.1029/2020WR029001"
    with_baselines = True

    metrics: tuple[Metric, ...] = (NSE(), KGE())
    """Any that follow from moments: nse, kge, kge_prime, rmse, r2, pbias, apbias."""
    draws: int = Field(default=1000, ge=100, le=100_000)
    """Resamples."""
    level: float = Field(default=0.9, gt=0, lt=1)
    """The share of them inside an interval."""

    @field_validator("metrics")
    @classmethod
    def _from_moments(cls, metrics: tuple[Metric, ...]) -> tuple[Metric, ...]:
        for position, metric in enumerate(metrics):
            if not isinstance(metric, MomentMetric) or metric.variable != "flow" or metric.step:
                refuse("only metrics of the moments of flow can be resampled", position)
        return metrics

    def _metrics(self) -> list[MomentMetric]:
        return [metric for metric in self.metrics if isinstance(metric, MomentMetric)]

    def summarise(self, sample: Sample) -> xr.Dataset:
        years, arrays = Years(sample.data["time"].values, self.year_start), {}
        for transform in dict.fromkeys(metric.transform for metric in self._metrics()):
            sums = [yearly_sums(own, years, transform) for own in sample.periods["flow"].values()]
            arrays[transform] = by_period(sample, sums, year=years.labels, sum=_SUMS)
        return xr.Dataset(arrays)

    def tables(self, run: Run) -> dict[str, pd.DataFrame]:
        overall, each = [], []
        models, seed = own_models(run), run.manifest["experiment"]["seed"]
        for where, sums in _sums_by_period(run, self):
            for metric in self._metrics():
                ids, years, scores = self._resample(sums, metric, seed)
                pairs = [(a, b) for a, b in combinations(scores, 2) if a in models]
                counts = {"catchments": len(ids), "under_ten_years": (years < _FEWEST_YEARS).sum()}
                for model, other in [*((model, "") for model in scores), *pairs]:
                    values = scores[model] - scores[other] if other else scores[model]
                    names = where | {"metric": metric.label, "model": model, "minus": other}
                    overall.append((names, counts | self._interval(_medians(values)[None])))
                    if {model, other} <= {*models, ""}:
                        columns = {"catchment": ids, "years": years} | self._interval(values)
                        each.append((names, columns))
                scores.clear()  # before the next metric's are made
        return {"bootstrap": stacked(overall), "bootstrap_catchments": stacked(each)}

    def _resample(
        self, sums: Mapping[str, xr.Dataset], metric: MomentMetric, seed: int
    ) -> tuple[NDArray, NDArray, dict[str, Values]]:
        """The catchments that all models can be judged in, the years of each, and by model the
        scores by `(catchment, draw)`."""
        first = next(iter(sums.values()))
        arrays = [own[metric.transform].values for own in sums.values()]
        shared = np.all([own[:, :, 0] > 0 for own in arrays], axis=0)
        scores = np.empty((len(arrays), len(shared), 1 + self.draws), np.float32)
        usable: list[int] = []
        for row in np.flatnonzero(shared.sum(axis=1) > 1).tolist():
            by_year = np.array([own[row, shared[row]].T for own in arrays])
            totals = by_year @ _draws(shared[row].sum(), self.draws, seed)
            out = scores[:, len(usable)]
            with np.errstate(divide="ignore", invalid="ignore"):
                out[:] = metric.from_moments(moments_from(totals.swapaxes(0, 1)))[""]
            if np.isfinite(out).all():
                usable.append(row)
        by_model = dict(zip(sums, scores[:, : len(usable)], strict=True)) if usable else {}
        return first["catchment"].values[usable], shared[usable].sum(axis=1), by_model

    def _interval(self, values: Values) -> dict[str, Values]:
        tail = round((1 - self.level) / 2 * (self.draws - 1))
        lower, upper = np.sort(values[:, 1:], axis=1)[:, [tail, -1 - tail]].T
        return {"value": values[:, 0].copy(), "lower": lower, "upper": upper}


def _sums_by_period(
    run: Run, analysis: Analysis
) -> Iterator[tuple[dict[str, str], dict[str, xr.Dataset]]]:
    """For each period of each case, the sums of the models scored there, on the same axes."""
    for case in run.manifest["cases"]:
        where = {"split": case["split"], "case": case["case"]}
        by_model = {own["model"]: sums for own, sums in summaries(run, analysis, **where)}
        aligned = xr.align(*by_model.values(), join="outer", fill_value=0, copy=False)
        by_model = dict(zip(by_model, aligned, strict=True))
        for period in aligned[0]["period"].values if aligned else ():
            sums = {model: own.sel(period=period) for model, own in by_model.items()}
            if scored := {model: own for model, own in sums.items() if _has_years(own)}:
                yield where | {"period": period}, scored


def _has_years(sums: xr.Dataset) -> bool:
    return bool((next(iter(sums.data_vars.values())).values[:, :, 0] > 0).any())


def _medians(values: Values) -> Values:
    """Over catchments. Sorting rows is several times faster than `np.median`."""
    ordered = values.T.copy()
    ordered.sort(axis=1)
    return (ordered[:, (len(values) - 1) // 2] + ordered[:, len(values) // 2]) / 2
