"""Bias correction by calendar month. Series run over `(catchment, day)`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from hydrotrial_climate.calendars import Days

WET = 0.1
"""The least precipitation of a wet day, in mm."""

_NODES = (np.arange(100) + 0.5) / 100
_TEMPERATURES = ("tmean", "tmin", "tmax")


def month_of(time: NDArray[np.datetime64]) -> NDArray[np.int64]:
    """From 0."""
    return time.astype("M8[M]").astype(int) % 12


def monthly_means(values: NDArray, time: NDArray[np.datetime64]) -> NDArray:
    """By `(catchment, month)`, over the steps that have a value."""
    known = np.isfinite(values)
    months = month_of(time)
    totals = [np.bincount(months, own, 12) for own in np.where(known, values, 0)]
    with np.errstate(invalid="ignore"):
        return np.divide(totals, [np.bincount(months, own, 12) for own in known])


def quantile_map(
    variable: str,
    observed: NDArray,
    modelled: NDArray,
    fit_days: Days,
    values: NDArray,
    days: Days,
    rngs: Sequence[np.random.Generator],
    delta: bool = False,
    windows: Sequence[Days] = (),
) -> NDArray:
    """Correct `values` by how `modelled` differs from `observed` on `fit_days`.

    `delta` chooses quantile delta mapping, which keeps the model's change in each quantile. It
    ranks the values within each of `windows`, and elsewhere within blocks of about 30 years.
    """
    import xsdba

    modelled = np.where(np.isnan(observed), np.nan, modelled)
    if variable == "precip":
        observed, modelled, values = (
            _without_ties(own, rngs) for own in (observed, modelled, values)
        )
    elif variable not in _TEMPERATURES:  # the model's unit may be any multiple of the observed
        scale = np.nanmean(observed, axis=1, keepdims=True) / np.nanmean(
            modelled, axis=1, keepdims=True
        )
        modelled, values = modelled * scale, values * scale
    kind = "*" if delta and variable == "precip" else "+"
    method = xsdba.QuantileDeltaMapping if delta else xsdba.EmpiricalQuantileMapping
    pair = (_by_month(own, fit_days) for own in (observed, modelled))
    fit = method.train(*pair, nquantiles=_NODES, kind=kind, group="time", skip_input_checks=True)
    corrected = np.empty_like(values)
    blocks = np.array_split(days, max(1, round(len(days) / 10957)))
    for own in [*blocks, *windows] if delta else [days]:
        inside = np.isin(days, own)
        corrected[:, inside] = _adjusted(fit, values[:, inside], own)
    if variable == "precip":
        corrected = corrected if delta else _with_tail(corrected, values, days, fit)
        return np.where(corrected < WET - 1e-6, 0, corrected)
    if variable == "humidity":
        corrected = np.minimum(corrected, np.nanmax(observed, axis=1, keepdims=True))
    return corrected if variable in _TEMPERATURES else np.maximum(corrected, 0)


def _without_ties(precip: NDArray, rngs: Sequence[np.random.Generator]) -> NDArray:
    """Dry days get random amounts below `WET`, so that a model may be too wet or too dry.

    This is the singularity stochastic removal of Vrac, Noël and Vautard (2016).
    """
    traces = np.array([rng.uniform(0.01, 0.5, precip.shape[1]) for rng in rngs]) * WET
    return np.where(precip < WET - 1e-6, traces, precip)


def _positions(days: Days) -> tuple[NDArray, NDArray]:
    months = month_of(days)
    return months, (months[:, None] == np.arange(12)).cumsum(axis=0)[
        np.arange(len(days)), months
    ] - 1


def _by_month(values: NDArray, days: Days) -> xr.DataArray:
    """Months as a dimension. xsdba's own grouping would interpolate in two, far more slowly."""
    months, rank = _positions(days)
    table = np.full((len(values), 12, rank.max() + 1), np.nan)
    table[:, months, rank] = values
    time = np.arange(table.shape[2]).astype("M8[D]").astype("M8[ns]")
    return xr.DataArray(
        table, {"time": time}, ("catchment", "of_year", "time"), attrs={"units": ""}
    )


def _adjusted(fit: Any, values: NDArray, days: Days) -> NDArray:
    options = {"interp": "linear", "extrapolation": "constant", "skip_input_checks": True}
    raw = _by_month(values, days)
    table = fit.adjust(raw, **options).transpose(*raw.dims).values
    if fit.kind == "*":
        # Relative to a modelled quantile near zero, any change is unbounded. It is held to double.
        modelled, factors = _quantiles(fit)
        ranks = pd.DataFrame(raw.values.reshape(-1, raw.shape[2]).T).rank(pct=True)
        for at, rank in zip(np.ndindex(table.shape[:2]), ranks.to_numpy().T, strict=True):
            low, truth = (
                np.interp(rank, _NODES, own) for own in (modelled[at], modelled[at] * factors[at])
            )
            table[at] = np.where(
                low < 10 * WET,
                np.minimum(table[at], 2 * truth + raw.values[at] * (truth < WET)),
                table[at],
            )
    return table[:, *_positions(days)]


def _quantiles(fit: Any) -> tuple[NDArray, NDArray]:
    """The model's, and their corrections, by `(catchment, month, quantile)`."""
    table = fit.ds.squeeze("group", drop=True).transpose("catchment", "of_year", "quantiles")
    return table["hist_q"].values, table["af"].values


def _with_tail(corrected: NDArray, raw: NDArray, days: Days, fit: Any) -> NDArray:
    """Past the top quantile its ratio holds, so new extremes are possible and stay in scale."""
    top, change = (own[:, month_of(days), -1] for own in _quantiles(fit))
    beyond = (top + change) * (1 + (raw - top) / np.maximum(top, 10 * WET))
    return np.where(raw > top, beyond, corrected)


def in_order(series: dict[str, NDArray]) -> dict[str, NDArray]:
    """Corrected one by one, tmin can end above tmax."""
    if not series.keys() >= {"tmin", "tmax"}:
        return series
    low, high = np.sort([series["tmin"], series["tmax"]], axis=0)
    ordered = series | {"tmin": low, "tmax": high}
    return ordered | ({"tmean": series["tmean"].clip(low, high)} if "tmean" in series else {})
