"""Spatial hold-outs."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import xarray as xr
from pydantic import Field

from hydrotrial import Holdout, InputError, LocalPath
from hydrotrial.errors import listing, unknown
from hydrotrial.keys import digest


def _by_fold(ids: Iterable[str], folds: Iterable[object]) -> dict[str, list[str]]:
    members: dict[str, list[str]] = {}
    for name, fold in zip(ids, folds, strict=True):
        members.setdefault(str(fold), []).append(name)
    return members


class KFold(Holdout):
    """Random folds of nearly equal size, fixed by the seed and the ids."""

    folds: int = Field(default=5, ge=2)
    """How many."""

    def assign(self, attributes: xr.Dataset, seed: int) -> dict[str, list[str]]:
        ids = sorted(attributes["catchment"].values, key=lambda name: digest(seed, name))
        if len(ids) < self.folds:
            raise InputError(f"holdout: {self.folds} folds need as many catchments, not {len(ids)}")
        return _by_fold(ids, np.arange(len(ids)) % self.folds + 1)


class ByAttribute(Holdout):
    """A fold for each value of an attribute, such as a region, or for each range of it."""

    attribute: str
    """Its name."""
    edges: tuple[float, ...] = ()
    """Where ranges meet. A value on an edge belongs to the upper one."""

    def assign(self, attributes: xr.Dataset, seed: int) -> dict[str, list[str]]:
        ids = attributes["catchment"].values
        return _by_fold(
            ids, classes(attributes, self.attribute, self.edges, "holdout", strict=True)
        )


def classes(
    attributes: xr.Dataset, name: str, edges: tuple[float, ...], who: str, strict: bool = False
) -> list[str]:
    """Each catchment's class: its value, or the range that holds it; "" if it has none."""
    known = [str(own) for own in attributes.data_vars if attributes[own].ndim == 1]
    if name not in known:
        raise InputError(f"{who}: {unknown('attribute', name, known)}")
    values = attributes[name].values
    limits = [-np.inf, *sorted(edges), np.inf]
    if values.dtype.kind == "f":
        ranges = [
            f"{limits[i]:g} to {limits[i + 1]:g}"
            for i in np.digitize(np.nan_to_num(values), limits) - 1
        ]
        names = ranges if edges else [f"{value:g}" for value in values]
        values = np.where(np.isnan(values), "", names)
    if strict and (values == "").any():
        raise InputError(
            f"{who}: {listing(attributes['catchment'].values[values == ''], 3)} has no {name}"
        )
    return [str(value) for value in values]


class GivenFolds(Holdout):
    """Folds from a table with the columns `catchment` and `fold`. An empty fold only trains."""

    path: LocalPath
    """The table."""

    def files(self) -> list[Path]:
        return [self.path]

    def assign(self, attributes: xr.Dataset, seed: int) -> dict[str, list[str]]:
        # Only this hold-out needs the table reader, which is slow to load.
        from hydrotrial_datasets.names import interpret
        from hydrotrial_datasets.sheet import Format, open_sheet

        sheet = open_sheet(self.path, Format(expected=("fold",)))
        headers = {interpret(header).name: header for header in sheet.headers}
        if not {"catchment", "fold"} <= headers.keys():
            raise InputError(f"{self.path} needs the columns catchment and fold")
        columns = sheet.parse([headers["catchment"], headers["fold"]]).cells.values()
        ids, folds = ([cell.strip() for cell in column.to_pylist()] for column in columns)
        if absent := sorted(set(attributes["catchment"].values) - set(ids)):
            raise InputError(f"{self.path} has no row for {listing(absent, 3)}")
        return {fold: members for fold, members in _by_fold(ids, folds).items() if fold}
