"""The report's figures of projections."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from hydrotrial import Projected, Run, hookimpl
from hydrotrial.figures import (
    GREY,
    OBSERVED,
    Colours,
    Figure,
    Item,
    Mark,
    Panel,
    Section,
    Table,
    boxes,
    colours,
)
from hydrotrial.figures import MONTHS as INITIALS
from hydrotrial_climate.scenarios import REFERENCE
from hydrotrial_climate.statistics import MONTHS

_NAMES = {"mean": "mean flow", "q99": "Q99", "nm7q": "NM7Q"}


@hookimpl
def hydrotrial_sections(run: Run) -> Iterator[Section]:
    for name, done in run.projections().items():
        tables = done.record["tables"]
        title = f"Projection: {name}"
        if not done.is_current(run.manifest):
            yield Section(
                85, title, {"": ["The models have been fitted anew since; project again."]}
            )
            continue
        shown = dict(_windows(done, colours(run))) if "changes" in tables else {}
        if "climatology" in tables:
            shown["bias correction"] = _correction(done)
        if "stress" in tables:
            shown["stress test"] = _stress(done.table("stress"))
        yield Section(85, title, shown)


def _windows(done: Projected, colour_of: Colours) -> Iterator[tuple[str, list[Item]]]:
    tables = [done.table(name) for name in ("changes", "regimes", "spread", "extrapolation")]
    for window in tables[0]["window"].unique():
        changes, regimes, spread, beyond = (own[own["window"] == window] for own in tables)
        shares = spread.groupby("statistic", sort=False).median(numeric_only=True)
        outside = beyond.groupby(["climate_model", "scenario"]).median(numeric_only=True)
        items: list[Item] = [
            _changes(changes, colour_of),
            _regimes(regimes, colour_of),
            Table(
                "The range of changes and the shares of their variance, in the median catchment.",
                shares.drop(columns="count").reset_index(),
            ),
            Table(
                "How far outside the tested climate: in °C, in % of precipitation, "
                "and in % of years.",
                outside.reset_index(),
            ),
        ]
        yield window, items


def _changes(table: pd.DataFrame, colour_of: Colours) -> Figure:
    panels = [
        Panel("Scenario", f"Change in {title} (%)", **boxes(own, "scenario", "change", colour_of))
        for name, title in _NAMES.items()
        if len(own := table[table["statistic"] == name])
    ]
    caption = "Against each chain's own reference, over catchments and climate models."
    return Figure("projected-changes", caption, panels)


def _regimes(table: pd.DataFrame, colour_of: Colours) -> Figure:
    panels = []
    for scenario, rows in table.groupby("scenario", sort=False):
        marks = []
        for model, own in rows.groupby("model"):
            means = own.groupby("month")[[REFERENCE, "value"]].mean()
            marks.append(Mark("dashed", range(12), means[REFERENCE], model, colour_of[model]))
            marks.append(Mark("line", range(12), means["value"], model, colour_of[model]))
        panels.append(Panel("Month", "Flow (mm/day)", marks, scenario, x_ticks=INITIALS))
    caption = "Mean regime in the window, and dotted in the reference."
    return Figure("projected-regimes", caption, panels, 2)


def _correction(done: Projected) -> list[Item]:
    table = done.table("climatology").query("window == @REFERENCE")
    panels = []
    shades = {"raw": GREY, "corrected": "#CC3311", "observed": OBSERVED}
    for (model, variable), rows in table[table["variable"].isin(["precip", "tmean"])].groupby(
        ["climate_model", "variable"]
    ):
        marks = [
            Mark(
                "dashed" if version == "observed" else "line",
                range(12),
                means,
                version,
                shades[version],
            )
            for version, means in rows.groupby("version")[MONTHS].mean().iterrows()
        ]
        title = "Precipitation (mm/day)" if variable == "precip" else "Temperature (°C)"
        panels.append(Panel("Month", title, marks, model, x_ticks=INITIALS))
    signal = (
        done.table("signal")
        .groupby(["window", "climate_model", "scenario", "variable"])
        .median(numeric_only=True)
    )
    return [
        Figure(
            "correction",
            "The reference period's climate, as a mean over the catchments.",
            panels[:12],
            2,
        ),
        Table(
            "The change in the weather before and after correction, in % or °C.",
            signal.reset_index(),
        ),
    ]


def _stress(table: pd.DataFrame) -> list[Item]:
    changes = table.groupby(["model", "warming", "precip_change"])["mean_change"].median()
    most = float(changes.abs().max()) or 1
    titles, panels = ("Precipitation (%)", "Warming (°C)"), []
    for model, own in table.groupby("model", sort=False):
        cells = own.assign(flagged=own["implausible"] != "").groupby(["warming", "precip_change"])
        surface = cells["mean_change"].median().unstack()[::-1]
        flagged = cells["flagged"].mean().unstack()[::-1]
        text = surface.map("{:+.0f}".format) + np.where(flagged >= 0.5, " !", "")
        heat = Mark("heat", z=surface.to_numpy(), text=text.to_numpy())
        x, y = ([f"{n:+g}" for n in own] for own in (surface.columns, surface.index))
        panels.append(Panel(*titles, [heat], model, x, y, scale=("Mean flow (%)", -most, most)))
    caption = (
        "The median change in mean flow. ! marks a response that is implausible in half of "
        "the catchments or more."
    )
    return [Figure("stress", caption, panels, 2)]
