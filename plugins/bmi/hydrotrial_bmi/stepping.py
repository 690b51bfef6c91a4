"""One run of a BMI model."""

import json
import pkgutil
import re
import traceback
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
import yaml
from numpy.typing import NDArray

from hydrotrial import contract, steps
from hydrotrial.errors import CatchmentError, cause
from hydrotrial.steps import Step
from hydrotrial_conceptual import failed_run
from hydrotrial_datasets import units

PLACEHOLDER = re.compile(r"\{(\w+)\}")
_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86400}


class Job(NamedTuple):
    model: str
    config: Any
    """Text, or values to write as JSON or YAML."""
    suffix: str
    names: list[str]
    usual: list[float]
    inputs: Mapping[str, str]
    file: Mapping[str, tuple[str, str]]
    flow: str
    units: Mapping[str, str]
    forcing: xr.Dataset
    step: Step


def filled(config: Any, values: Mapping[str, Any]) -> Any:
    """With `{name}` replaced. A value that is nothing but a placeholder stays a number."""
    if isinstance(config, dict):
        return {key: filled(own, values) for key, own in config.items()}
    if isinstance(config, list):
        return [filled(own, values) for own in config]
    if not isinstance(config, str):
        return config
    if (whole := PLACEHOLDER.fullmatch(config)) and whole[1] in values:
        return values[whole[1]]
    return PLACEHOLDER.sub(lambda match: str(values.get(match[1], match[0])), config)


def _line(job: Job, variable: str, unit: str) -> tuple[NDArray, NDArray]:
    """On each step, a value in `unit` is zero + slope × value in the contract's."""
    edges = steps.edges_of(job.forcing["time"].values, job.step)
    if variable not in contract.VARIABLES:
        return np.zeros(1), np.ones(1)
    if not units.fits(variable, unit):
        raise CatchmentError(f"{variable} cannot be in {unit!r}; give its unit under `units`")
    area = float(job.forcing.get("area", np.nan))
    zero, one = (
        units.convert(np.full(len(edges) - 1, at), variable, unit, edges, area) for at in (0.0, 1.0)
    )
    return zero, one - zero


def _in_unit(job: Job, variable: str, unit: str) -> NDArray:
    zero, slope = _line(job, variable, unit)
    return (job.forcing[variable].values - zero) / slope


def run_model(values: NDArray, *, job: Job) -> xr.Dataset:
    parameters = dict(
        zip(job.names, np.where(np.isnan(values), job.usual, values).tolist(), strict=True)
    )
    with TemporaryDirectory(prefix="bmi-") as folder:
        try:
            model = pkgutil.resolve_name(job.model)()
            model.initialize(_write_files(job, parameters, Path(folder)))
            try:
                return xr.Dataset({"flow": ("time", _step_through(job, model, parameters))})
            finally:
                model.finalize()
        except Exception as error:
            return failed_run(
                cause(error), "" if isinstance(error, CatchmentError) else traceback.format_exc()
            )


def _write_files(job: Job, parameters: Mapping[str, float], folder: Path) -> str:
    forcing, config = folder / "forcing.nc", folder / f"config{job.suffix}"
    if job.file:
        series = {
            name: ("time", _in_unit(job, own, unit), {"units": unit})
            for own, (name, unit) in job.file.items()
        }
        xr.Dataset(series, {"time": job.forcing["time"].values}).to_netcdf(
            forcing, engine="netcdf4"
        )
    static = {str(name): own.item() for name, own in job.forcing.data_vars.items() if not own.dims}
    content = filled(job.config, {**static, **parameters, "forcing": forcing.as_posix()})
    if not isinstance(job.config, str):
        content = json.dumps(content) if job.suffix == ".json" else yaml.safe_dump(content)
    config.write_text(str(content), encoding="utf-8")
    return str(config)


def _step_through(job: Job, model: Any, parameters: Mapping[str, float]) -> NDArray:
    def unit(name: str) -> str:
        return job.units.get(name) or model.get_var_units(name)

    def buffer(name: str) -> NDArray:
        return np.empty(
            model.get_var_nbytes(name) // model.get_var_itemsize(name), model.get_var_type(name)
        )

    def assign(name: str, own: NDArray, value: float) -> None:
        own[:] = value
        model.set_value(name, own.copy())

    seconds = 3600 if job.step == "hour" else 86400
    word = model.get_time_units().split()[0].lower()
    scale = next((own for start, own in _SECONDS.items() if word.startswith(start)), np.nan)
    updates = seconds / (model.get_time_step() * scale)
    if not (updates >= 1 and updates == round(updates)):
        raise CatchmentError(
            f"its step of {model.get_time_step():g} {word} does not divide a {job.step}"
        )
    for name in parameters.keys() - set(PLACEHOLDER.findall(str(job.config))):
        assign(name, buffer(name), parameters[name])
    inputs = [
        (name, buffer(name), _per_update(job, own, unit(name), updates))
        for own, name in job.inputs.items()
    ]
    flow = np.zeros(job.forcing.sizes["time"])
    out = buffer(job.flow)
    for position in range(len(flow)):
        for _ in range(int(updates)):
            for name, own, series in inputs:
                assign(name, own, series[position])
            model.update()
            model.get_value(job.flow, out)
            flow[position] += out.sum() / out.size
    per_step = flow / updates if _is_rate(unit(job.flow)) else flow
    return per_step * _line(job, "flow", unit(job.flow))[1]


def _is_rate(unit: str) -> bool:
    return bool(units.amount_and_time(unit)[1])


def _per_update(job: Job, variable: str, unit: str, updates: float) -> NDArray:
    """A plain depth is shared out over the model's own steps."""
    is_depth = variable in ("precip", "pet") and not _is_rate(unit)
    return _in_unit(job, variable, unit) / (updates if is_depth else 1)
