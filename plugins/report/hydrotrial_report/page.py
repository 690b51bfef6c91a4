"""Sections as one HTML file that needs no network.

Plots are written as plotly.js's JSON directly; building them through plotly.py takes seconds.
"""

import json
from base64 import b64encode
from collections.abc import Iterator, Sequence
from html import escape
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from hydrotrial.figures import Figure, Item, Mark, Panel, Section, Table
from hydrotrial_report.drawing import five_numbers, hues, is_heat, legend

_HERE = Path(__file__).parent
_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"
)


def html(title: str, sections: Sequence[Section]) -> str:
    plots: list[dict[str, Any]] = []
    body = "".join(_section(number, own, plots) for number, own in enumerate(sections))
    links = "".join(f'<a href="#s{n}">{escape(own.title)}</a>' for n, own in enumerate(sections))
    data = json.dumps(plots, separators=(",", ":"), default=float).replace("<", "\\u003c")
    spec = find_spec("plotly")
    assert spec and spec.origin
    library = (Path(spec.origin).parent / "package_data/plotly.min.js").read_text(encoding="utf-8")
    style, script = ((_HERE / name).read_text(encoding="utf-8") for name in ("page.css", "page.js"))
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">
<title>{escape(title)}</title><style>{style}</style></head>
<body><nav>{links}</nav><main><h1>{escape(title)}</h1>{body}</main>
<script>{library}</script><script>const PLOTS = {data};
{script}</script></body></html>"""


def _section(number: int, section: Section, plots: list[dict[str, Any]]) -> str:
    options = "".join(f"<option>{escape(label)}</option>" for label in section.views)
    choice = f'<select aria-label="Choose what to show">{options}</select>' * (
        len(section.views) > 1
    )
    shown = "".join(
        "<div "
        f'class="view"{" hidden" * bool(n)}>{"".join(_item(own, plots) for own in items)}</div>'
        for n, items in enumerate(section.views.values())
    )
    return (
        "<section "
        f'id="s{number}"><header><h2>{escape(section.title)}</h2>{choice}</header>{shown}</section>'
    )


def _item(item: Item, plots: list[dict[str, Any]]) -> str:
    if isinstance(item, str):
        return f"<p>{escape(item)}</p>"
    content = _table(item) if isinstance(item, Table) else _figure(item, plots)
    return f"<figure>{content}<figcaption>{escape(item.caption)}</figcaption></figure>"


def _table(table: Table) -> str:
    aligned = [' class="number"' * (own.kind in "fiu") for own in table.rows.dtypes]

    large = [own.dtype.kind == "f" and own.abs().median() > 3 for _, own in table.rows.items()]

    def row(tag: str, cells: Sequence[Any]) -> str:
        texts = [
            ("" if c != c else f"{c:.{1 if big else 3}f}")
            if isinstance(c, float)
            else escape(str(c))
            for c, big in zip(cells, large, strict=True)
        ]
        return "<tr>" + "".join(
            f"<{tag}{a}>{text}</{tag}>" for a, text in zip(aligned, texts, strict=True)
        )

    rows = "".join(row("td", own) for own in table.rows.itertuples(index=False))
    return f'<div class="table"><table>{row("th", list(table.rows))}{rows}</table></div>'


def _figure(figure: Figure, plots: list[dict[str, Any]]) -> str:
    keys = "".join(
        '<button aria-pressed="true"><i '
        f'style="background:{escape(colour)}"></i>{escape(name)}</button>'
        for name, colour in legend(figure).items()
    )
    names = list(legend(figure))
    panels = ""
    for panel in figure.panels:
        height = max(300, 90 + 24 * len(panel.y_ticks)) if figure.columns < 4 else 220
        panels += f'<div class="plot" data-plot="{len(plots)}" style="height:{height}px"></div>'
        traces = [
            trace | {"name": escape(mark.name), "meta": names.index(mark.name) if mark.name else -1}
            for mark in panel.marks
            for trace in _traces(mark, panel)
        ]
        plots.append({"data": traces, "layout": _layout(panel)})
    columns = min(figure.columns, max(len(figure.panels), 2))
    return (
        f'<div class="legend">{keys}</div><div class="panels" '
        f'style="--columns:{columns}">{panels}</div>'
    )


def _numbers(values: Any) -> dict[str, str]:
    return {"dtype": "f4", "bdata": b64encode(np.asarray(values, "<f4").tobytes()).decode()}


def _x(values: Any) -> dict[str, Any]:
    values = np.asarray(values)
    if values.dtype.kind != "M":
        return {"x": _numbers(values)}
    apart = np.unique(np.diff(values.astype("M8[ms]").astype(np.int64)))
    if len(apart) == 1:
        return {"x0": str(values[0].astype("M8[s]")), "dx": int(apart[0])}
    return {"x": values.astype("M8[D]").astype(str).tolist()}


def _texts(values: Any) -> Any:
    """plotly reads some HTML in its texts."""
    return escape(values) if isinstance(values, str) else [*map(_texts, values)]


def _scale(panel: Panel) -> dict[str, Any]:
    assert panel.scale
    colours = hues(panel)
    return {
        "colorscale": [[n / (len(colours) - 1), own] for n, own in enumerate(colours)],
        "colorbar": {
            "title": {"text": escape(panel.scale[0]), "side": "right"},
            "thickness": 10,
            "outlinewidth": 0,
        },
    }


def _traces(mark: Mark, panel: Panel) -> Iterator[dict[str, Any]]:
    colour, (_, low, high) = mark.colour, panel.scale or ("", 0, 0)
    if mark.kind in ("line", "dashed"):
        line = {
            "color": colour,
            "width": 1 if len(mark.y) > 600 else 1.8,
            "dash": "solid" if mark.kind == "line" else "dot",
        }
        yield {"mode": "lines", **_x(mark.x), "y": _numbers(mark.y), "line": line}
    elif mark.kind == "band":
        edge = {"mode": "lines", **_x(mark.x), "line": {"width": 0}, "hoverinfo": "skip"}
        yield edge | {"y": _numbers(mark.y)}
        yield edge | {"y": _numbers(mark.z), "fill": "tonexty", "fillcolor": f"{colour}30"}
    elif mark.kind == "points":
        marker = (
            {"color": colour, "size": 4, "opacity": 0.5}
            if len(mark.y) > 200
            else {"color": colour, "size": 7, "opacity": 0.8}
        )
        if mark.z is not None:
            marker |= {
                "color": _numbers(mark.z),
                "cmin": low,
                "cmax": high,
                "opacity": 1,
                **_scale(panel),
            }
        text = {} if mark.text is None else {"text": _texts(mark.text)}
        yield {"mode": "markers", **_x(mark.x), "y": _numbers(mark.y), "marker": marker, **text}
    elif mark.kind == "box":
        parts = zip(
            ("lowerfence", "q1", "median", "q3", "upperfence"),
            five := five_numbers(mark.y),
            strict=True,
        )
        yield {
            "type": "box",
            "x": [mark.x],
            "width": mark.z,
            "line": {"color": colour, "width": 1.5},
            **{n: [v] for n, v in parts},
        }
        if mark.text:
            yield {
                "mode": "text",
                "x": [mark.x],
                "y": five[-1:],
                "text": [escape(mark.text)],
                "textposition": "top center",
                "hoverinfo": "skip",
                "cliponaxis": False,
            }
    elif mark.kind == "bars":
        yield {
            "type": "bar",
            "orientation": "h",
            "x": _numbers(mark.x),
            "y": _numbers(mark.y),
            "marker": {"color": colour},
            "hoverinfo": "x",
        }
    else:
        cells = [
            [None if own != own else own for own in row]
            for row in np.asarray(mark.z, float).tolist()
        ]
        text = {
            "text": _texts(mark.text),
            "texttemplate": "%{text}",
            "hoverinfo": "skip",
            "textfont": {"color": "#111"},
        }
        yield {
            "type": "heatmap",
            "z": cells,
            "zmin": low,
            "zmax": high,
            "xgap": 2,
            "ygap": 2,
            **_scale(panel),
            **text,
        }


def _axis(
    title: str, ticks: Sequence[str], limits: Sequence[float] | None, framed: bool
) -> dict[str, Any]:
    axis = {
        "title": {"text": escape(title), "standoff": 8},
        "automargin": True,
        "gridcolor": "#eee",
        "zerolinecolor": "#ccc",
    }
    axis |= {
        "showline": framed,
        "linecolor": "#555",
        "ticks": "outside" * framed,
        "hoverformat": ".3~g" if title != "Date" else "",
    }
    if ticks:
        axis |= {
            "tickvals": list(range(len(ticks))),
            "ticktext": _texts(ticks),
            "showgrid": False,
            "zeroline": False,
        }
        limits = (-0.5, len(ticks) - 0.5)
    return axis | ({"range": list(limits)} if limits else {})


def _layout(panel: Panel) -> dict[str, Any]:
    x = _axis(panel.x, panel.x_ticks, panel.x_range, not is_heat(panel))
    y = _axis(panel.y, panel.y_ticks, panel.y_range, not is_heat(panel))
    if panel.y_ticks:
        y["range"].reverse()
    if panel.log:
        y |= {"type": "log", "dtick": 1} | (
            {"range": np.log10(y["range"]).tolist()} if "range" in y else {}
        )
    if panel.aspect:
        y |= {"scaleanchor": "x", "scaleratio": panel.aspect}
    return {
        "title": {"text": escape(panel.title), "font": {"size": 13}},
        "xaxis": x | ({"type": "date"} if panel.x == "Date" else {}),
        "yaxis": y,
        "margin": {"t": 30 if panel.title else 14, "r": 12, "b": 45, "l": 55},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#222"},
        "showlegend": False,
        "barmode": "overlay",
    }
