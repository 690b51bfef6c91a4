"""Sampling uncertainty of scores and of differences between models."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import Field, field_validator

from hydrotrial import Metric, Run, Sample
from hydrotrial.options import refuse
from hydrotrial.years import Values, Years
from hydrotrial_analysis.common import Yearly, by_period, own_models, stacked, summaries
from hydrotrial_metrics import KGE, NSE, MomentMetric, Moments
from hydrotrial_metrics.moments import scored_pairs

_SUMS = ["n", "obs", "sim", "obs2", "sim2", "product"]
_FEWEST_DAYS, _FEWEST_YEARS = 100, 10


def moments_from(sums: Values) -> Moments:
    obs, sim, obs2, sim2, product = sums[1:] / sums[0]
    var_obs, var_sim = obs2 - obs * obs, sim2 - sim * sim
    var_obs[var_obs < 1e-10 * obs2] = var_sim[var_sim < 1e-10 * sim2] = (
        0  # constant, but for rounding
    )
    return Moments(
        obs, sim, var_obs, var_sim, product - obs * sim, np.maximum(obs2 + sim2 - 2 * product, 0)
    )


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
        years = Years(sample.data["time"].values, self.year_start)
        arrays = {}
        for transform in dict.fromkeys(metric.transform for metric in self._metrics()):
            sums = np.zeros(
                (len(sample.periods["flow"]), sample.data.sizes["catchment"], len(years.labels), 6)
            )
            for out, period in zip(sums, sample.periods["flow"].values(), strict=True):
                counts = years.total(period.scored).astype(int)
                enough: Any = years.share(period.scored) * years.hours >= 24 * _FEWEST_DAYS
                with np.errstate(divide="ignore"):
                    pairs = list(scored_pairs(period.observed, period.simulated, transform))
                for row, (obs, sim) in enumerate(pairs):
                    if len(present := np.flatnonzero(counts[row])):
                        starts = (counts[row].cumsum() - counts[row])[present]
                        terms = (obs, sim, obs * obs, sim * sim, obs * sim)
                        totals = [
                            counts[row, present],
                            *(np.add.reduceat(t, starts) for t in terms),
                        ]
                        out[row, present] = np.transpose(totals)
                out[~enough] = 0
            arrays[transform] = by_period(sample, list(sums), year=years.labels, sum=_SUMS)
        return xr.Dataset(arrays)

    def tables(self, run: Run) -> dict[str, pd.DataFrame]:
        cases: dict[tuple[str, str], dict[str, xr.Dataset]] = {}
        for where, found in summaries(run, self):
            cases.setdefault((where["split"], where["case"]), {})[where["model"]] = found
        overall = []
        each = []
        models = own_models(run)
        for (split, case), by_model in cases.items():
            aligned = xr.concat(by_model.values(), "model", join="outer").fillna(0)
            for period in aligned["period"].values:
                sums = aligned.sel(period=period).transpose("model", "catchment", "sum", "year")
                where = {"split": split, "case": case, "period": period}
                for label, ids, counts, scores in self._resample(
                    sums, [*by_model], run.manifest["experiment"]["seed"]
                ):
                    pairs = [(a, b) for a, b in combinations(scores, 2) if a in models]
                    for model, other in [*((model, "") for model in scores), *pairs]:
                        values = scores[model] - scores[other] if other else scores[model]
                        names = where | {"metric": label, "model": model, "minus": other}
                        few = {
                            "catchments": len(ids),
                            "under_ten_years": (counts < _FEWEST_YEARS).sum(),
                        }
                        overall.append((names, few | self._interval(_medians(values)[None])))
                        if {model, other} <= {*models, ""}:
                            each.append(
                                (
                                    names,
                                    {"catchment": ids, "years": counts} | self._interval(values),
                                )
                            )
        return {"bootstrap": stacked(overall), "bootstrap_catchments": stacked(each)}

    def _resample(
        self, sums: xr.Dataset, models: list[str], seed: int
    ) -> Iterator[tuple[str, Any, Any, dict[str, Values]]]:
        """For each metric, scores by `(catchment, draw)`. The first draw is the sample itself."""
        counted: Any = next(iter(sums.data_vars.values())).values[:, :, 0] > 0
        present = counted.any(axis=(1, 2))
        years = counted[present].all(axis=0)
        shared = years.sum(axis=1) > 1
        if not (present.any() and shared.any()):
            return
        years = years[shared]
        arrays = {t: own.values[present][:, shared] for t, own in sums.items()}
        for metric in self._metrics():
            scores = np.empty((present.sum(), len(years), 1 + self.draws), np.float32)
            for row, own in enumerate(years):
                totals = arrays[metric.transform][:, row][..., own] @ _draws(
                    own.sum(), self.draws, seed
                )
                with np.errstate(divide="ignore", invalid="ignore"):
                    scores[:, row] = metric.from_moments(moments_from(totals.swapaxes(0, 1)))[""]
            if (known := np.isfinite(scores).all(axis=(0, 2))).any():
                ids = sums["catchment"].values[shared][known]
                labels = np.array(models)[present].tolist()
                yield (
                    metric.label,
                    ids,
                    years[known].sum(axis=1),
                    dict(zip(labels, scores[:, known], strict=True)),
                )

    def _interval(self, values: Values) -> dict[str, Values]:
        draws = np.sort(values[:, 1:], axis=1)
        tail = round((1 - self.level) / 2 * (self.draws - 1))
        return {"value": values[:, 0], "lower": draws[:, tail], "upper": draws[:, -1 - tail]}


def _medians(values: Values) -> Values:
    """Over catchments. Sorting rows is several times faster than `np.median`."""
    ordered = np.sort(np.ascontiguousarray(values.T), axis=1)
    return (ordered[:, (len(values) - 1) // 2] + ordered[:, len(values) // 2]) / 2
