"""SWAT+ projects. The engine ends well on almost any input, so the checks are made here."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hydrotrial import InputError
from hydrotrial.errors import unknown
from hydrotrial_swat.notation import Edit
from hydrotrial_swat.output import read_channel
from hydrotrial_swat.project import Editor, Project, Setup, Texts, refuse_clipped, simulated_days
from hydrotrial_swat.weather import KINDS, Gauge, read_rows, year_and_day

CIO, CHANGES, OBJECTS = "file.cio", "calibration.cal", "object.prt"

_KIND = {"v": "absval", "r": "relchg", "a": "abschg"}
_NEVER_APPLIED = ("bedldcoef", "chseq", "spcon", "spexp", "wd_rto")
_LISTS = {kind: slot for slot, kind in enumerate(KINDS, start=4)}  # on the climate line
# file.cio also names files that a project without such objects does not have.
_ESSENTIAL = {
    "simulation": (1, 2, 4),
    "basin": (1, 2),
    "climate": (1, 2),
    "soils": (1,),
    "hru": (1,),
}


class Plus(Project):
    marker, result = "success.fin", "outlet.txt"
    usual = {
        "r__cn2.hru": (-0.25, 0.1),
        "v__cn3_swf.hru": (0, 1),
        "v__esco.hru": (0.05, 1),
        "v__perco.hru": (0, 1),
        "v__latq_co.hru": (0, 1),
        "r__awc.sol": (-0.5, 0.5),
        "v__surlag.bsn": (0.1, 6),
        "v__alpha.aqu": (0.01, 1),
        "v__revap_co.aqu": (0.02, 0.2),
    }

    @cached_property
    def _cio(self) -> dict[str, list[str]]:
        return {words[0]: words for line in self.lines(CIO)[1:] if (words := line.split())}

    def _file(self, line: str, slot: int) -> str:
        if len(words := self._cio.get(line, [])) <= slot:
            raise InputError(f"{self.folder / CIO} has no line `{line}` with {slot} file names")
        return words[slot]

    def _table(self, name: str, *columns: str) -> list[list[str]]:
        """Some columns of a file that has a title and a line of names."""
        lines = self.lines(name)
        names = lines[1].split() if len(lines) > 1 else []
        if absent := [column for column in columns if column not in names]:
            raise InputError(f"{self.folder / name}, line 2: expected the heading {absent[0]}")
        rows = [line.split() for line in lines[2:]]
        last = max(map(names.index, columns))
        for number, row in enumerate(rows, start=3):
            if 0 < len(row) <= last:
                raise InputError(f"{self.folder / name}, line {number} is cut short")
        if not any(rows):
            raise InputError(f"{self.folder / name} has no rows")
        return [[row[names.index(column)] for column in columns] for row in rows if row]

    def _numbers(self, name: str, *columns: str) -> NDArray:
        rows = self._table(name, *columns)
        try:
            return np.array(rows, float).T
        except ValueError as error:
            raise InputError(f"{self.folder / name}: {error}") from None

    @cached_property
    def _stations(self) -> dict[str, dict[str, str]]:
        rows = self._table(self._file("climate", 1), "name", *KINDS)
        return {name: dict(zip(KINDS, files, strict=True)) for name, *files in rows}

    def named(self) -> list[str]:
        weather = [name for own in self._stations.values() for name in own.values()]
        return [CIO, *weather, *(name for words in self._cio.values() for name in words[1:])]

    def check(self, own_weather: bool) -> None:
        for line, slots in _ESSENTIAL.items():
            for slot in slots:
                self.path(self._file(line, slot))
        time = self._file("simulation", 1)
        if self.number(time, self.lines(time), 3, 4) > 1:
            raise InputError(f"{self.folder / time}: sub-daily steps are not supported")
        for kind in KINDS:
            if (elsewhere := self._cio.get(f"{kind}_path", ["null"])[-1]) != "null":
                raise InputError(
                    f"{self.folder / CIO}: copy the weather in {elsewhere} into the project"
                )
        if not own_weather and self._numbers(self._file("basin", 1), "pet")[0, 0] == 3:
            raise InputError(f"{self.folder}: it reads PET, which would not follow the forcing")

    @cached_property
    def period(self) -> tuple[np.datetime64, np.datetime64]:
        lines = self.lines(name := self._file("simulation", 1))
        numbers = [self.number(name, lines, 3, column) for column in range(4)]
        return simulated_days(numbers[1::2], numbers[::2])

    @cached_property
    def areas(self) -> dict[int, float]:
        units, hectares = self._numbers(self._file("connect", 13), "id", "area")
        return dict(zip(units.astype(int).tolist(), (hectares / 100).tolist(), strict=True))

    @cached_property
    def place(self) -> dict[str, float]:
        area, *others = self._numbers(self._file("connect", 1), "area", "lat", "lon", "elev")
        means = np.average(others, axis=1, weights=area).tolist()
        return dict(zip(("latitude", "longitude", "elevation"), means, strict=True))

    @cached_property
    def gauges(self) -> list[Gauge]:
        hrus, stations = self._file("connect", 1), self._file("climate", 1)
        areas = Counter[tuple[str, str]]()
        for (station,), area in zip(
            self._table(hrus, "wst"), self._numbers(hrus, "area")[0], strict=True
        ):
            if station not in self._stations:
                raise InputError(
                    f"{self.folder / hrus}: {unknown('station', station, self._stations)}"
                )
            areas.update(dict.fromkeys(self._stations[station].items(), area))
        gauges = []
        for kind, name in dict.fromkeys(f for own in self._stations.values() for f in own.items()):
            if name in ("sim", "null"):
                continue
            path = self.path(name, stations)
            listed = self._file("climate", _LISTS[kind])
            if name not in map(str.strip, self.lines(listed)):
                raise InputError(
                    f"{self.folder / listed} does not list {name}, which {stations} names"
                )
            lines = self.lines(name)
            rows = (
                (n, line.split()) for n, line in enumerate(lines, start=1) if n > 3 and line.strip()
            )
            days, table = read_rows(path, rows, len(KINDS[kind]))
            years = np.ptp(year_and_day(days)[0]) + 1
            if self.number(name, lines, 3) < years:
                raise InputError(f"{path}, line 3: nbyr must be {years}, the years in the file")
            for variable, values in zip(KINDS[kind], table.T, strict=True):
                gauges.append(
                    Gauge(path, Path(name).stem, variable, days, values, areas[kind, name])
                )
        return gauges

    def configured(self, setup: Setup) -> Texts:
        (first_year, first_day), (last_year, last_day) = map(year_and_day, setup[:2])
        cio = {line: list(words) for line, words in self._cio.items()}
        cio["simulation"][3] = OBJECTS
        printing = self._file("simulation", 2)
        if self._file("chg", 2):
            cio["chg"][2] = CHANGES
        # Rows count by position, so every flag is turned off and none is removed.
        flags = [re.sub(r"(?<!\S)y(?!\S)", "n", line) for line in self.lines(printing)]
        texts = {
            self._file(
                "simulation", 1
            ): f"time\nnames\n{first_day} {first_year} {last_day} {last_year} 0\n",
            printing: "\n".join([*flags[:2], "0 0 0 0 0 1", *flags[3:]]),
            OBJECTS: f"objects\nnames\n1 sdc {setup.outlet} tot {self.result}\n",
        }
        if setup.weather:
            texts |= self._weather_texts(setup)
            for kind, slot in _LISTS.items():
                cio["climate"][slot] = f"{kind}.cli" if kind in setup.weather else "null"
        return texts | {
            CIO: "".join(f"{' '.join(words)}\n" for words in [["files"], *cio.values()])
        }

    def _weather_texts(self, setup: Setup) -> Texts:
        texts = {}
        place = " ".join(f"{value:.3f}" for value in self.place.values())
        for kind, rows in setup.weather.items():
            form = "%d %d" + " %.5f" * len(KINDS[kind])
            years = np.ptp(rows[:, 0]) + 1
            lines = [
                "forcing",
                "names",
                f"{years:.0f} 0 {place}",
                *(form % tuple(r) for r in rows.tolist()),
            ]
            texts[f"forcing.{kind}"] = "\n".join([*lines, ""])
            texts[f"{kind}.cli"] = f"files\nfilename\nforcing.{kind}\n"
        title, names, *stations = self.lines(name := self._file("climate", 1))
        own = {kind: f"forcing.{kind}" if kind in setup.weather else "sim" for kind in KINDS}
        cells = (
            zip(names.split(), line.split(), strict=False) for line in stations if line.strip()
        )
        stations = [" ".join(own.get(column, cell) for column, cell in row) for row in cells]
        return texts | {name: "\n".join([title, names, *stations, ""])}

    def check_edit(self, edit: Edit, low: float, high: float) -> list[str]:
        lines = self.lines(file := self._file("chg", 1))
        name = edit.name.lower()
        rows = {words[0]: n for n, line in enumerate(lines, 1) if n > 3 and (words := line.split())}
        if name not in rows:
            raise InputError(f"{edit.text}: {unknown('SWAT+ parameter', name, rows)}")
        limits = [self.number(file, lines, rows[name], column) for column in (2, 3)]
        if edit.extension not in ("", kind := lines[rows[name] - 1].split()[1]):
            raise InputError(f"{edit.text}: in SWAT+ this is {edit.kind}__{name}.{kind}")
        if edit.filters or edit.layers:
            raise InputError(f"{edit.text}: filters and layers are supported for SWAT2012 only")
        if name in _NEVER_APPLIED:
            raise InputError(f"{edit.text}: {file} lists it, but SWAT+ has no code to change it")
        refuse_clipped(edit, low, high, limits, file)
        held = f"SWAT+ holds the result of {edit.text} between {limits[0]:g} and {limits[1]:g}"
        return [] if edit.kind == "v" else [held]

    def editor(self, edits: Sequence[Edit], configured: Texts) -> Editor:
        own, count = [], 0
        if (name := self._file("chg", 2)) != "null":  # the project's changes stay, and come first
            lines = self.lines(name)
            count = int(self.number(name, lines, 2))
            own = _stated_changes([line for line in lines[3:] if line.strip()], count)

        def edited(values: NDArray) -> Texts:
            rows = [
                f"{edit.name.lower()} {_KIND[edit.kind]} {value:.8g}" + " 0" * 8
                for edit, value in zip(edits, values, strict=True)
                if not np.isnan(value)
            ]
            return {
                CHANGES: "\n".join(["changes", str(count + len(rows)), "names", *own, *rows, ""])
            }

        return edited

    def flow(self, scratch: Path, setup: Setup) -> pd.Series:
        return read_channel(scratch / self.result)


def _stated_changes(lines: list[str], count: int) -> list[str]:
    """The first `count` changes, each with the lines of its conditions; the rest do not count."""
    end = 0
    for _ in range(count):
        try:
            end += 1 + int(lines[end].split()[3])
        except (ValueError, IndexError):
            raise InputError(
                f"{CHANGES} does not hold the {count} changes that it states"
            ) from None
    return lines[:end]
