"""Tables for TEEHR, the evaluation warehouse."""

import json
import re
import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import xarray as xr

from hydrotrial import Exporter, InputError, Run, steps
from hydrotrial_suites.general import write_parquet
from hydrotrial_suites.series import Result, blocks, results_of

_EVERY = {"hour": "hourly", "day": "daily", "month": "monthly", "year": "yearly"}
_GEO = {
    "version": "1.1.0",
    "primary_column": "geometry",
    "columns": {"geometry": {"encoding": "WKB", "geometry_types": ["Point"]}},
}


class TEEHR(Exporter):
    """A folder of Parquet tables: primary and secondary time series, locations and their crosswalk.

    Flow is in m^3/s, or in mm/s if a catchment has no area.
    """

    def write(self, run: Run, path: Path) -> None:
        results = results_of(run, self)
        static = run.attributes()
        several = len({own[1:] for own in results}) > 1
        names = {
            own: re.sub(r"\W", "_", "_".join(own if several else own[:1]), flags=re.ASCII)
            for own in results
        }
        if len({*names.values(), "observed"}) <= len(names):
            raise InputError(
                "TEEHR's names hold only letters, digits and _, in which two labels are alike"
            )
        ids = sorted({name for own in results.values() for name in own})
        static = static.sel(catchment=ids)
        area = static["area"] if "area" in static and static["area"].notnull().all() else None
        seen: set[tuple[str, str]] = set()

        def simulated() -> Iterator[pd.DataFrame]:
            for result, own in results.items():
                for block in blocks(run, result, own):
                    table = _table(
                        block["simulated"].where(block["period"] > 0), block.attrs["step"], area
                    )
                    yield table.assign(
                        configuration_name=names[result],
                        location_id="sim-" + table["location_id"],
                        member=pd.Series(dtype="str"),
                    )

        def observed() -> Iterator[pd.DataFrame]:
            for result, own in results.items():
                for block in _new_blocks(run, result, own, seen):
                    table = _table(block["observed"], block.attrs["step"], area)
                    yield table.assign(
                        configuration_name="observed", location_id="obs-" + table["location_id"]
                    )

        path.mkdir()
        write_parquet(simulated(), path / "secondary_timeseries.parquet")
        write_parquet(observed(), path / "primary_timeseries.parquet")
        primary, secondary = ([f"{kind}-{name}" for name in ids] for kind in ("obs", "sim"))
        crosswalk = pd.DataFrame(
            {"primary_location_id": primary, "secondary_location_id": secondary}
        )
        crosswalk.to_parquet(path / "location_crosswalks.parquet")
        position = [
            static[n].values if n in static else np.full(len(ids), np.nan)
            for n in ("longitude", "latitude")
        ]
        points = [struct.pack("<BIdd", 1, 1, x, y) for x, y in zip(*position, strict=True)]
        locations = pa.table(
            {"id": primary, "name": ids, "geometry": points}, metadata={"geo": json.dumps(_GEO)}
        )
        pyarrow.parquet.write_table(locations, path / "locations.parquet")


def _new_blocks(
    run: Run, result: Result, ids: list[str], seen: set[tuple[str, str]]
) -> Iterator[xr.Dataset]:
    """Observations are written once for each step."""
    step = run.manifest["needs"][result.model]["step"]
    if ids := [name for name in ids if (name, step) not in seen]:
        seen.update((name, step) for name in ids)
        yield from blocks(run, result, ids)


def _table(flow: xr.DataArray, step: steps.Step, area: xr.DataArray | None) -> pd.DataFrame:
    rate = flow / (3600 * np.diff(steps.edges_of(flow["time"].values, step)))
    values = (rate if area is None else rate * area * 1000).to_series().dropna()
    return pd.DataFrame(
        {
            "reference_time": np.full(len(values), "NaT", "M8[us]"),
            "value_time": values.index.get_level_values("time").as_unit("us"),
            "value": values.to_numpy(np.float32),
            "variable_name": f"streamflow_{_EVERY[step]}_mean",
            "unit_name": "mm/s" if area is None else "m^3/s",
            "location_id": values.index.get_level_values("catchment").astype(str),
        }
    )
