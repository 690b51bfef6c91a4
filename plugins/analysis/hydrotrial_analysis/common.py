"""What the analyses share: walking a run, and rank correlation."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from hydrotrial import Analysis, Run, Sample
from hydrotrial.ranking import METRIC
from hydrotrial.years import Month, Values


class Yearly(Analysis):
    variables = ("flow",)

    year_start: Month = 10
    """The month in which a hydrological year starts."""


def own_models(run: Run) -> list[str]:
    """The labels of the models, without the baselines."""
    return list(run.manifest["experiment"]["models"])


def ranked_scores(run: Run) -> pd.DataFrame:
    """The scores that models are ranked on: no components, and only the shared step."""
    return run.scores.merge(pd.DataFrame(run.manifest["ranked_on"]), on=METRIC)


def summaries(
    run: Run, analysis: Analysis, split: str | None = None, case: str | None = None
) -> Iterator[tuple[dict[str, str], xr.Dataset]]:
    """For each model and case that has any, where it is and what the analysis summarised."""
    trials = dict.fromkeys(
        (own["model"], own["split"], own["case"])
        for own in run.results(split=split, case=case)
        if own["scores"]
    )
    for trial in trials:
        if trial[0] in own_models(run) or analysis.with_baselines:
            found = run.summaries(analysis.registered_name(), *trial)
            if found.data_vars:
                yield dict(zip(("model", "split", "case"), trial, strict=True)), found


def by_period(sample: Sample, values: Sequence[Any], **coordinates: Any) -> xr.DataArray:
    """From arrays by `(catchment, ...)`, one for each period of flow."""
    periods = {"period": np.array([*sample.periods["flow"]], object)}
    dims = ("catchment", "period", *coordinates)
    return xr.DataArray(np.stack(values, axis=1), periods | coordinates, dims)


def stacked(parts: Sequence[tuple[Mapping[str, Any], Mapping[str, Any]]]) -> pd.DataFrame:
    """One table from pairs of constant columns and columns of equal length."""
    if not parts:
        return pd.DataFrame()
    rows = [{**where, **columns} for where, columns in parts]
    lengths = [max(len(own) for own in row.values() if not np.isscalar(own)) for row in rows]
    table = {}
    for name in rows[0]:
        cells = [row[name] for row in rows]
        constant = np.isscalar(cells[0])
        table[name] = pd.Index(cells).repeat(lengths) if constant else np.concatenate(cells)
    return pd.DataFrame(table)


def spearman(a: Values, b: Values) -> tuple[Values, Values, Values]:
    """Row by row over the pairs that are known: rho, its two-sided p by Student's t, and n."""
    from scipy.special import stdtr

    known = np.isfinite(a + b)
    n = known.sum(axis=1)
    x, y = (
        np.nan_to_num(
            pd.DataFrame(np.where(known, own, np.nan)).rank(axis=1).to_numpy()
            - (n[:, None] + 1) / 2
        )
        for own in (a, b)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        rho = np.where(
            n > 2, (x * y).sum(axis=1) / np.sqrt((x * x).sum(axis=1) * (y * y).sum(axis=1)), np.nan
        )
        return rho, 2 * stdtr(n - 2, -np.abs(rho) * np.sqrt((n - 2) / np.maximum(1 - rho**2, 0))), n
