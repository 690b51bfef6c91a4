import pickle
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hydrotrial
from hydrotrial import CatchmentError, InputError
from hydrotrial.errors import Excluded
from hydrotrial_datasets import Table, Zarr, pet, table

DATES = pd.date_range("2001-01-01", periods=400, name="date")
RNG = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "precip (mm/d)": RNG.gamma(1, 3, 400).round(1),
        "tmean (degC)": RNG.normal(3, 6, 400).round(2),
        "flow (mm/d)": RNG.gamma(2, 0.5, 400).round(3),
    },
    DATES,
)
CLEAN.iloc[5, 2] = np.nan
TEXT = CLEAN.to_csv()
HEADER, BODY = TEXT.split("\n", 1)


def read(tmp_path, text, **options):
    (tmp_path / "c.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return Table(path=tmp_path / "c.csv", **options).read("c")


def assert_clean(record):
    np.testing.assert_array_equal(record["time"], DATES)
    for header in CLEAN:
        np.testing.assert_allclose(record[header.split()[0]], CLEAN[header], rtol=1e-12)


def with_parts(**parts):
    return pd.concat([pd.DataFrame(parts, DATES), CLEAN], axis=1).to_csv(index=False)


SAME = {
    "clean": TEXT,
    "windows": "\ufeff" + TEXT.replace("\n", "\r\n"),
    "old mac": TEXT.replace("\n", "\r"),
    "european": CLEAN.to_csv(sep=";", decimal=",", date_format="%d.%m.%Y"),
    "quoted commas": CLEAN.to_csv(decimal=","),
    "tabs": CLEAN.to_csv(sep="\t"),
    "blanks": HEADER.replace(",", "  ") + "\n" + CLEAN.to_csv(sep=" ", header=False, na_rep="NA"),
    "spaces": TEXT.replace(",", " , "),
    "capitals": HEADER.upper() + "\n" + BODY,
    "other names": "Date,P [mm],T (°C),Q_mm_d\n" + BODY,
    "title": "Gauge 7, upper river\nDate,2024-01-01\n\n# exported\n" + TEXT,
    "units row": "date,precip,tmean,flow\n,mm/day,°C,(mm d-1)\n" + BODY,
    "commented header": "# " + TEXT,
    "empty rows": TEXT.replace("\n2001-02-01", "\n\n,,,\n  \n# checked, fine\n2001-02-01") + ",,,\n",
    "gap code": CLEAN.to_csv(na_rep="-999"),
    "gap word": CLEAN.to_csv(na_rep="#N/A"),
    "minus sign": TEXT.replace(",-", ",−"),
    "descending": CLEAN[::-1].to_csv(),
    "text column": CLEAN.assign(remark="ok").to_csv(),
    "unnamed index": CLEAN.rename_axis(None).to_csv(),
    "parts": with_parts(Year=DATES.year, Month=DATES.month, Day=DATES.day),
    "day of year": with_parts(YEAR=DATES.year, DOY=DATES.day_of_year),
    "serial": with_parts(date=np.arange(36892, 37292)),
    **{
        form: CLEAN.to_csv(date_format=form)
        for form in ("%d/%m/%Y", "%m/%d/%Y", "%Y/%m/%d", "%Y%m%d", "%d %b %Y", "%d-%b-%Y", "%Y-%m-%d 09:00", "%Y-%m-%dT00:00:00+02:00", "%m/%d/%Y 12:00:00 AM")
    },
}  # fmt: skip


@pytest.mark.parametrize("form", SAME)
def test_files_as_people_save_them(tmp_path, form):
    assert_clean(read(tmp_path, SAME[form]))


REFUSED = {
    "": "is empty",
    HEADER: "no rows below the header",
    BODY: "no row of column names",
    CLEAN[:10].to_csv(
        date_format="%d/%m/%Y"
    ): "line 3, column 'date': '02/01/2001' may be day or month first",
    CLEAN.to_csv(date_format="%d/%m/%y"): "date_format",
    TEXT.replace("2001-01-03", "2001-01-02"): "line 4: 2001-01-02 is already on line 3",
    TEXT.replace("2001-02-28", "2001-02-30"): "line 60, column 'date': '2001-02-30' is not a date",
    TEXT.replace("\n2001-01-03,", "\n\n2001-01-03,ca. "): "line 5, column 'precip (mm/d)': 'ca. ",
    TEXT.replace("2001-01-03,", "2001-01-03,1,"): "line 4",
    TEXT + "Total,1,2,3": "line 402",
    TEXT.replace("flow (mm/d)", "flow"): "no unit is given for 'flow'",
    TEXT.replace("flow (mm/d)", "flow (m3/s)"): "needs the catchment's area",
    TEXT.replace("degC", "mm"): "'mm' is not a known unit of tmean",
    TEXT.replace("tmean (degC)", "rain (mm)"): "could be precip",
    "rain (mm),snow (mm),"
    + TEXT.replace("precip", "x").replace("\n2", "\n0,0,2"): "may leave out the snowfall",
    with_parts(water_year=2001, month=DATES.month, day=DATES.day): "give the calendar year",
    CLEAN[::7].to_csv(): "rows are 7 days apart",
    "date;flow (L/s)\n2001-01-01;1,234\n2001-01-02;950": "decimal mark or a thousands mark",
    "date;P (mm);flow (L/s)\n2001-01-01;0,5;1.234\n2001-01-02;0;950": "decimal mark or a thousands mark",
    TEXT.replace("degC", "°C").encode("cp1252"): "encoding: cp1252",
}


@pytest.mark.parametrize("text", REFUSED, ids=REFUSED.values())
def test_what_is_ambiguous_or_wrong_is_refused(tmp_path, text):
    with pytest.raises(InputError, match=r"c\.csv.*" + re.escape(REFUSED[text])):
        read(tmp_path, text)


def test_options_settle_what_a_file_does_not_say(tmp_path):
    text = "Tag;Regen;Luft;Pegel\n" + CLEAN.to_csv(
        sep=";", header=False, na_rep="Lücke", date_format="%d/%m/%y"
    )
    columns = {"precip": "regen", "tmean": "Luft", "flow": "Pegel"}
    units = {"Regen": "mm", "tmean": "C", "flow": "mm/d"}
    options = {"columns": columns, "units": units, "date_format": "%d/%m/%y", "missing": "Lücke"}
    assert_clean(read(tmp_path, text.encode("utf-16"), encoding="utf-16", **options))
    with pytest.raises(InputError, match="did you mean 'Pegel'"):
        read(tmp_path, text, **options | {"columns": columns | {"flow": "Pegl"}})


def test_excel_parquet_and_netcdf(tmp_path):
    CLEAN.to_excel(tmp_path / "a.xlsx", startrow=2)
    CLEAN.to_parquet(tmp_path / "b.parquet")
    variables = {h.split()[0]: ("date", CLEAN[h], {"units": h.split()[1][1:-1]}) for h in CLEAN}
    xr.Dataset(variables, {"date": DATES}).to_netcdf(tmp_path / "c.nc")
    for name in "abc":
        assert_clean(Table(path=tmp_path).read(name))


def test_long_table_separate_flow_attributes_and_import(tmp_path):
    forcing = pd.concat([CLEAN.iloc[:, :2].assign(gauge_id=name) for name in ("007", "7")])
    forcing.sort_index().to_csv(tmp_path / "forcing.csv")
    flow = CLEAN.iloc[:, 2]
    pd.DataFrame({"007": flow * 10 / 86.4, "7": flow * 20 / 86.4}).to_csv(tmp_path / "flow.csv")
    (tmp_path / "a.csv").write_text(
        "ID;Area (ha);Lat;Forest (%);Region\n007;1000;47,5;30;north\n7;2000;48;;south"
    )
    options = {
        "columns": {"flow": "{id}"},
        "units": {"flow": "m3/s"},
        "attributes": tmp_path / "a.csv",
    }
    reader = Table(path=tmp_path / "forcing.csv", flow=tmp_path / "flow.csv", **options)
    data = reader.load()
    assert data["catchment"].values.tolist() == ["007", "7"]
    for name in ("007", "7"):
        assert_clean(data.sel(catchment=name))
    first = data.sel(catchment="007")
    assert [first[name].item() for name in ("area", "latitude", "forest", "region")] == [
        10,
        47.5,
        0.3,
        "north",
    ]
    hydrotrial.import_data(reader, tmp_path / "all.zarr")
    xr.testing.assert_equal(Zarr(path=tmp_path / "all.zarr").load(), data)


@pytest.mark.parametrize(
    ("header", "value", "dates", "expected"),
    [
        ("flow (m³/s)", 1, "2001-01-01 2001-01-02", 86.4 / 50),
        ("flow (L/s)", 1000, "2001-01-01T01:00 2001-01-01T02:00", 3.6 / 50),
        ("flow (cfs)", 1, "2004-02 2004-03", 0.028316846592 * 86.4 * 29 / 50),
        ("flow (l/s/km2)", 10, "2001-01-01 2001-01-02", 0.864),
        ("flow (ML/d)", 50, "2001-01-01 2001-01-02", 1),
        ("precip (kg m-2 s-1)", 1e-4, "2001-01-01 2001-01-02", 8.64),
        ("precip (mm/h)", 1, "2001-01-01 2001-01-02", 24),
        ("precip (mm/d)", 2, "2001-02-28 2001-03-31", 56),
        ("precip (mm/month)", 62, "2001-01-01 2001-01-02", 2),
        ("precip (mm/yr)", 700, "2000 2001", 700),
        ("precip (inches)", 1, "2001-01-01 2001-01-02", 25.4),
        ("tmean (K)", 283.15, "2001-01-01 2001-01-02", 10),
        ("tmean (°F)", 50, "2001-01-01 2001-01-02", 10),
    ],
)
def test_units_by_hand(tmp_path, header, value, dates, expected):
    text = f"date,{header}\n" + "".join(f"{date},{value}\n" for date in dates.split())
    assert read(tmp_path, text, attributes={"area": 50})[header.split()[0]][0] == pytest.approx(
        expected
    )


def test_hourly_flow_beside_daily_forcing_never_counts_a_gap_as_zero(tmp_path):
    hours = pd.Series(
        0.01, pd.date_range("2001", periods=72, freq="h", name="date"), name="flow (mm/h)"
    )
    hours.drop(hours.index[30]).to_csv(tmp_path / "q.csv")
    flow = read(tmp_path, TEXT, flow=tmp_path / "q.csv")["flow"]
    np.testing.assert_allclose(flow[:4], [0.24, np.nan, 0.24, np.nan])


def test_gaps_are_filled_only_on_request_and_reported(tmp_path):
    text = CLEAN.drop(DATES[[10, 50, 51, 52]]).to_csv()
    assert read(tmp_path, text)["precip"].isnull().sum() == 4
    filled = read(tmp_path, text, fill_gaps=2)
    assert filled["precip"].isnull().sum() == 3 and np.isnan(filled["flow"][10])
    assert filled["tmean"][10] == pytest.approx(CLEAN.iloc[[9, 11], 1].mean())
    assert filled["precip"][10] == pytest.approx(
        CLEAN.drop(DATES[10]).query("date.dt.month == 1").iloc[:, 0].mean()
    )
    assert "precip is filled on 1 steps, first on 2001-01-11" in filled.attrs["notes"]


def test_unit_mistakes_stop_a_catchment_and_glaciers_pass(tmp_path):
    def with_ratio(ratio):
        return read(tmp_path, CLEAN.assign(**{"flow (mm/d)": ratio * CLEAN.iloc[:, 0]}).to_csv())

    with_ratio(1.3)
    for ratio in (5, 0.0005):
        with pytest.raises(CatchmentError, match=f"flow is {ratio} times the precipitation"):
            with_ratio(ratio)


@pytest.mark.parametrize(
    ("option", "passes", "fails"),
    [
        ("min_years", 1, 2),
        ("max_missing", 0.01, 0.001),
        ("min_area", 5, 20),
        ("max_flow", 500, 300),
        ("max_regulation", 0.5, 0.2),
    ],
)
def test_screening(tmp_path, option, passes, fails):
    attributes = {"area": 10, "reservoir_volume": 1e6}
    read(tmp_path, TEXT, attributes=attributes, screen={option: passes})
    with pytest.raises(Excluded, match=f"{option} is {fails}"):
        read(tmp_path, TEXT, attributes=attributes, screen={option: fails})


def test_oudin_matches_airgr(shared, tmp_path):
    daily = pd.read_csv(shared / "reference/airgr/runs/PE_Oudin_daily.csv.gz")
    hourly = pd.read_csv(shared / "reference/airgr/runs/PE_Oudin_hourly.csv.gz")
    cases = [(daily, lat, f"PE_lat_{lat}") for lat in (45.5, -33.9, 0, 72)] + [(hourly, 45.5, "PE")]
    for reference, latitude, column in cases:
        text = reference[["date", "T"]].to_csv(index=False)
        ours = read(tmp_path, text, units={"T": "C"}, attributes={"latitude": latitude})["pet"]
        np.testing.assert_allclose(ours, reference[column], atol=1e-9)


def test_hargreaves_matches_the_worked_examples_of_fao_56():
    assert pet.extraterrestrial_radiation(np.array(246), -20) == pytest.approx(32.2, abs=0.05)
    assert pet.hargreaves(20.7, 26.6 - 14.8, np.array(196), 45.72) == pytest.approx(5.0, abs=0.05)


@pytest.mark.parametrize("divided_by", ["year", "catchment"])
def test_long_tables_in_many_files_are_not_reopened_for_each_catchment(
    tmp_path, monkeypatch, divided_by
):
    whole = pd.concat(
        [
            CLEAN.assign(id=f"{n:02}", part=np.arange(400) // 50 if divided_by == "year" else n % 8)
            for n in range(40)
        ]
    )
    for part, rows in whole.groupby("part"):
        rows.drop(columns="part").to_csv(tmp_path / f"{part}.csv")
    opened, real = [], table.open_source
    monkeypatch.setattr(
        table, "open_source", lambda path, rules: opened.append(path) or real(path, rules)
    )
    data = Table(path=tmp_path).load()
    assert_clean(data.sel(catchment="17"))
    assert len(opened) <= 2 * 8


def test_an_hour_column_is_not_added_to_dates_that_hold_it(tmp_path):
    time = pd.date_range("2001", periods=30, freq="h", unit="s")
    for dates in (time, time.date):
        text = pd.DataFrame({"date": dates, "hour": time.hour, "P (mm)": 1}).to_csv(index=False)
        np.testing.assert_array_equal(read(tmp_path, text)["time"], time)


def test_many_threads_do_not_take_each_others_open_files(tmp_path, monkeypatch):
    for file in range(8):
        tables = {f"{file}-{n}": CLEAN for n in range(5)}
        pd.concat(tables, names=["id"]).to_csv(tmp_path / f"{file}.csv")
    data, opened, in_step = Table(path=tmp_path), [], threading.Barrier(8)
    names, open_source = data.available(), table.open_source
    monkeypatch.setattr(table, "open_source", lambda *a: opened.append(a) or open_source(*a))

    def read_file(file):
        for name in names[5 * file : 5 * file + 5]:
            in_step.wait(60)
            data.read(name)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(read_file, range(8)))
    assert len(opened) <= 8 and len(pickle.dumps(data)) < 2000
