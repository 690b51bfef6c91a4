"""The jobs of a projection: making a scenario's weather, and running fitted models on it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import xarray as xr

from hydrotrial import contract, steps
from hydrotrial.context import Context
from hydrotrial.errors import CatchmentError
from hydrotrial.jobs import Output
from hydrotrial.modelling import Instead, Simulate, Target, load, numbered
from hydrotrial.scenarios import Scenario
from hydrotrial.staging import Site
from hydrotrial.steps import Span
from hydrotrial.store import Store


def forcing_names(site: Site) -> list[str]:
    return [name for name in site.series if "@" not in name and name not in ("flow", "swe")]


def _by_catchment(tables: Mapping[str, pd.DataFrame], ids: Sequence[str]) -> list[dict[str, Any]]:
    rows: dict[str, dict[str, list]] = {name: {} for name in ids}
    for title, table in tables.items():
        for row in table.to_dict("records"):
            rows[row["catchment"]].setdefault(title, []).append(row)
    return list(rows.values())


@dataclass(frozen=True)
class MakeWeather:
    kind: ClassVar[str] = "weather"
    scenario: Scenario
    seed: int

    def compute(self, store: Store, items: Sequence[Target]) -> Output:
        site = items[0].site
        observed = load(store, items, [*forcing_names(site), "latitude", "longitude"])
        boundaries = steps.edges(site.span, site.step)
        observed["period"] = (("catchment", "time"), [numbered(own, boundaries) for own in items])
        context = Context(site.step, self.seed)
        weather, tables = self.scenario.weather(observed.set_coords("period"), context)
        weather = contract.label(weather.reset_coords(drop=True).astype(np.float32))
        return weather, _by_catchment(tables, [own.site.id for own in items])


@dataclass(frozen=True)
class Drive:
    kind: ClassVar[str] = "projection"
    scenario: Scenario
    chain: Sequence[Simulate]
    """The model, after the bases whose simulations it needs."""

    def compute(self, store: Store, items: Sequence[tuple[str, Sequence[Target]]]) -> Output:
        """Each item is the piece with a catchment's weather, and its target for each link."""
        pieces = {own[0].site.id: piece for piece, own in items}
        site = items[0][1][0].site
        weather = store.gather(pieces).astype(np.float64)
        needs = self.chain[-1].setup.needs
        inputs = [weather[name].values for name in needs.inputs or weather]
        (known,) = np.nonzero(np.isfinite(inputs).all(axis=(0, 1)))
        span = Span(*steps.edges_of(weather["time"].values, site.step)[[known[0], known[-1] + 1]])
        instead = Instead(weather, span, None)
        for link, task in enumerate(self.chain):
            simulation = task.run(store, [targets[link] for _, targets in items], instead)
            instead = instead._replace(base=simulation)
        flow = simulation["flow"]
        warm = flow.sel(time=slice(steps.stamps(span.start + needs.warmup), None))
        if (broken := ~np.isfinite(warm.values)).any():
            when = str(warm["time"].values[broken.any(axis=0).argmax()])[:10]
            raise CatchmentError(
                f"simulated flow is not finite on {broken.sum()} steps from {when}"
            )
        tables = self.scenario.summarise(warm, needs.step)
        return xr.Dataset({"flow": flow.astype(np.float32)}), _by_catchment(tables, list(pieces))
