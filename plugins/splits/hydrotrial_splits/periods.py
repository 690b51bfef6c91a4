"""The same dates in every catchment."""

from typing import Annotated, Any, Literal, Self

import numpy as np
import xarray as xr
from pydantic import Field, TypeAdapter, WrapValidator, field_validator, model_validator

from hydrotrial import Case, Split, Splitter, steps
from hydrotrial.options import refuse
from hydrotrial_splits.dates import Period, bounds, check_inside, within
from hydrotrial_splits.years import YearRule, as_mask, ranks

_EXTREMES = {
    "warmest": ("tmean", -1),
    "coldest": ("tmean", 1),
    "wettest": ("precip", -1),
    "driest": ("precip", 1),
}


class ExtremeYears(YearRule):
    """Each catchment's most extreme hydrological years among those wholly inside a period."""

    within: Period
    """First and last date."""
    pick: Literal["warmest", "coldest", "wettest", "driest"] = "warmest"
    """Which years."""
    years: int = Field(default=5, ge=1)
    """How many. A catchment with fewer is not evaluated on this period."""

    def mask(self, data: xr.Dataset) -> xr.DataArray:
        variable, sign = _EXTREMES[self.pick]
        years, means = self.after_warmup(data, variable)
        start, stop = bounds(self.within)
        inside = (years.starts >= start) & (years.starts + years.hours <= stop)
        chosen = ranks(np.where(inside, sign * means, np.nan)) < self.years
        return as_mask(years.spread(chosen & (chosen.sum(axis=1) == self.years)[:, None]))


def _dates_or_years(given: Any, validate: Any) -> Any:
    is_years = isinstance(given, dict | ExtremeYears)
    return ExtremeYears.model_validate(given) if is_years else _DATES.validate_python(given)


_DATES: TypeAdapter[tuple[str, str]] = TypeAdapter(Period)
Evaluation = Annotated[Period | ExtremeYears, WrapValidator(_dates_or_years)]


class Periods(Splitter):
    """Calibrate on one period and evaluate on others. Its one case is called `main`."""

    calibration: Period
    """First and last date, both included. A year or a month alone stands for all of it."""
    evaluation: dict[str, Evaluation] = Field(min_length=1)
    """Periods by name; a single one needs no name. Extreme years are written
    {pick: warmest, years: 5, within: [2006, 2020]}."""
    allow_overlap: bool = False
    """Whether evaluation may share dates with calibration. Such scores are marked in-sample."""

    @field_validator("evaluation", mode="before")
    @classmethod
    def _name_a_single_period(cls, given: Any) -> Any:
        return {"evaluation": given} if isinstance(given, list | tuple) else given

    @property
    def inputs(self) -> tuple[str, ...]:
        picks = (own.pick for own in self.evaluation.values() if isinstance(own, ExtremeYears))
        return tuple(dict.fromkeys(_EXTREMES[pick][0] for pick in picks))

    @property
    def _dates(self) -> dict[str, tuple[str, str]]:
        return {
            name: own.within if isinstance(own, ExtremeYears) else own
            for name, own in self.evaluation.items()
        }

    @model_validator(mode="after")
    def _refuse_overlap(self) -> Self:
        for name, period in self._dates.items():
            if name == "calibration":
                refuse("this name is taken by the calibration period", "evaluation", name)
            if (
                steps.overlap([bounds(period)], [bounds(self.calibration)])
                and not self.allow_overlap
            ):
                refuse(
                    f"{period[0]} to {period[1]} overlaps the calibration, "
                    f"{' to '.join(self.calibration)}; if that is meant, add allow_overlap: true",
                    "evaluation",
                    name,
                )
        return self

    def check(self, start: np.datetime64, stop: np.datetime64) -> None:
        for name, period in {"calibration": self.calibration, **self._dates}.items():
            check_inside(name, period, start, stop)

    def split(self, data: xr.Dataset, seed: int) -> Split:
        time = data["time"]
        evaluation = {
            name: own.mask(data) if isinstance(own, ExtremeYears) else within(own, time)
            for name, own in self.evaluation.items()
        }
        meant = list(evaluation) if self.allow_overlap else []
        return Split([Case("main", within(self.calibration, time), evaluation, meant)])
