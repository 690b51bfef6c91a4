"""Staging: each catchment is read once, checked, stored in zarr and summarised for planning."""

import uuid
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import groupby
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from hydrotrial import contract, steps
from hydrotrial.climate import CLIMATE
from hydrotrial.errors import CatchmentError, Excluded, InputError, cause, listing
from hydrotrial.interfaces import Dataset
from hydrotrial.jobs import Jobs, Output, Request
from hydrotrial.keys import digest, file_digest, fingerprint
from hydrotrial.steps import Span, Step
from hydrotrial.store import Entry, Store
from hydrotrial.threads import in_threads


class Series(NamedTuple):
    """A series from its first value to its last."""

    digest: str
    start: int
    stop: int
    gaps: int
    first_gap: int | None


@dataclass(frozen=True)
class Site:
    """A staged catchment. Series without any value, and missing attributes, are not listed."""

    id: str
    piece: str
    step: Step
    series: dict[str, Series]
    attributes: dict[str, Any]
    notes: list[str]
    product: str = ""

    @classmethod
    def of(cls, name: str, piece: str, facts: dict[str, Any]) -> "Site":
        series = {variable: Series(*summary) for variable, summary in facts["series"].items()}
        return cls(name, piece, facts["step"], series, facts["attributes"], facts["notes"])

    @property
    def span(self) -> Span:
        return hull([Span(series.start, series.stop) for series in self.series.values()])

    def under(self, product: str) -> "Site":
        """As a model sees it that asks for a forcing product: with its series in place."""
        if not product:
            return self
        suffix = f"@{product}"
        own = {n.removesuffix(suffix): s for n, s in self.series.items() if n.endswith(suffix)}
        own.pop("flow", None)
        return replace(self, series=self.series | own, product=product)

    @property
    def products(self) -> set[str]:
        return {name.partition("@")[2] for name in self.series if not name.startswith("flow@")}

    def stored_as(self, name: str) -> str:
        own = f"{name}@{self.product}"
        return own if own in self.series and name != "flow" else name

    def has(self, name: str) -> bool:
        if name in CLIMATE:
            return all(series in self.series for series in CLIMATE[name].inputs)
        return name in self.series or name in self.attributes

    def content(self, names: Collection[str]) -> dict[str, Any]:
        """What a key must hold for a job that reads `names`."""
        return {
            name: self.series[name].digest if name in self.series else self.attributes.get(name)
            for name in sorted(with_climate_inputs(names))
        }


def hull(spans: Sequence[Span]) -> Span:
    return Span(min(span.start for span in spans), max(span.stop for span in spans))


def with_climate_inputs(names: Collection[str]) -> set[str]:
    return {*names, *(n for name in names if name in CLIMATE for n in CLIMATE[name].inputs)}


@dataclass(frozen=True)
class Read:
    kind: ClassVar[str] = "data"
    dataset: Dataset

    def compute(self, store: Store, items: Sequence[str]) -> Output:
        facts, records, sites = [], [], []
        for name in items:
            record, fact = read_one(self.dataset, name)
            facts.append(fact)
            if record is not None:
                records.append(record)
                sites.append(Site.of(name, "", fact))
        return (stack(records, sites) if sites else None), facts


def read_one(dataset: Dataset, name: str) -> tuple[xr.Dataset | None, dict[str, Any]]:
    """A record and its summary, or the reason why there is none."""
    try:
        record = dataset.read(name)
        return record, summarise(record, name)
    except CatchmentError as error:
        return None, {"excluded" if isinstance(error, Excluded) else "failed": cause(error)}


def stack(records: Sequence[xr.Dataset], sites: Sequence[Site]) -> xr.Dataset:
    boundaries = steps.edges(hull([site.span for site in sites]), common_step(sites))
    block = {}
    for row, (record, site) in enumerate(zip(records, sites, strict=True)):
        own = steps.hours(record["time"].values)
        inside = (own >= site.span.start) & (own < site.span.stop)
        first = np.searchsorted(boundaries, site.span.start)
        for name in site.series:
            series = record.variables[name]
            if name not in block:
                empty = np.full((len(sites), len(boundaries) - 1), np.nan)
                block[name] = (("catchment", "time"), empty, series.attrs)
            block[name][1][row, first : first + inside.sum()] = series.values[inside]
    coordinates = {
        "catchment": contract.ids([site.id for site in sites]),
        "time": steps.stamps(boundaries[:-1]),
    }
    return contract.label(xr.Dataset(block, coordinates))


def summarise(record: xr.Dataset, catchment: str) -> dict[str, Any]:
    """Check a record, and give the facts from which a `Site` is made."""
    step = contract.check_record(record, catchment)
    boundaries = steps.edges_of(record["time"].values, step)
    series, attributes = {}, {}
    for name, variable in record.data_vars.variables.items():
        known = np.asarray(pd.notna(variable.values))
        if "time" not in variable.dims:
            if known.all():
                attributes[name] = variable.values.tolist()
        elif known.any():
            first = known.argmax()
            last = len(known) - known[::-1].argmax()
            gaps = boundaries[first:last][~known[first:last]].tolist()
            start, stop = boundaries[[first, last]].tolist()
            values = np.where(known, variable.values, np.float64("nan"))[first:last]
            key = digest(step, start, values, variable.attrs)
            series[name] = Series(key, start, stop, len(gaps), gaps[0] if gaps else None)
    if not series:
        raise CatchmentError("its record holds no value")
    notes = list(record.attrs.get("notes", ()))
    return {"step": step, "series": series, "attributes": attributes, "notes": notes}


def common_step(sites: Collection[Site]) -> Step:
    examples = {site.step: site.id for site in sites}
    if len(examples) > 1:
        found = listing(f"{name} is by the {step}" for step, name in examples.items())
        raise InputError(f"the catchments of one data set need the same time step, but {found}")
    return next(iter(examples))


def source_keys(dataset: Dataset, names: Sequence[str]) -> dict[str, str]:
    """For each catchment, a key that changes with the reader, its options or its files."""
    reader = fingerprint(dataset, ignore=("catchments",))
    content = cache(file_digest)

    def key(name: str) -> str:
        files = dataset.sources(name)
        return uuid.uuid4().hex if files is None else digest(reader, name, [*map(content, files)])

    return dict(in_threads(key, names))


@dataclass
class Staged:
    sites: dict[str, Site] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    excluded: dict[str, str] = field(default_factory=dict)

    def add(self, name: str, piece: str, facts: dict[str, Any]) -> None:
        if "failed" in facts:
            self.failed[name] = facts["failed"]
        elif "excluded" in facts:
            self.excluded[name] = facts["excluded"]
        else:
            self.sites[name] = Site.of(name, piece, facts)

    def require_sites(self) -> None:
        if not self.sites:
            name, why = next(iter((self.failed | self.excluded).items()))
            raise InputError(f"no catchment can be used. {name}: {why}")
        common_step(self.sites.values())


def stage(dataset: Dataset, names: Sequence[str], jobs: Jobs) -> Staged:
    task = Read(dataset)
    staged = Staged()
    requests = [
        Request(key, task, name, block_size=32) for name, key in source_keys(dataset, names).items()
    ]
    jobs.ensure("read", requests, here=True)
    for name, request in sorted(zip(names, requests, strict=True), key=lambda own: own[0]):
        outcome = jobs.outcome(request)
        if isinstance(outcome, Entry):
            staged.add(name, outcome.piece, outcome.facts)
        else:
            staged.failed[name] = outcome
    staged.require_sites()
    return staged


def read_series(store: Store, sites: Sequence[Site], names: Collection[str]) -> xr.Dataset:
    """Those of `names` that are series of these sites, on the data's own step."""
    parts = []
    for stored, group in groupby(
        sites, lambda s: {s.stored_as(n): n for n in names if n in s.series}
    ):
        parts.append(store.gather({site.id: site.piece for site in group}, stored).rename(stored))
    return contract.join(parts)


def attribute_table(sites: Sequence[Site], names: Collection[str] | None = None) -> xr.Dataset:
    """Static attributes over `catchment`; NaN, or "" for text, where a site lacks one."""
    examples = {name: value for site in sites for name, value in site.attributes.items()}
    table = {}
    for name, example in examples.items():
        if names is None or name in names:
            text = isinstance(example, str)
            blank = "" if text else np.full(np.shape(example), np.nan)
            values = [site.attributes.get(name, blank) for site in sites]
            column = np.array(values, dtype=object if text else np.float64)
            table[name] = (("catchment", "percentile")[: column.ndim], column)
    return xr.Dataset(table, {"catchment": contract.ids([site.id for site in sites])})
