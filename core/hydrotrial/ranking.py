"""Ranking models on the catchments that all of them finished."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

CASE = ["split", "case"]
METRIC = ["metric", "variable", "step"]
"""The columns of the scores that name a case, and those that name a metric."""

_GROUP = [*CASE, "period"]


def rank(
    scores: pd.DataFrame, ranked_on: Sequence[Mapping[str, Any]], external: Sequence[str] = ()
) -> pd.DataFrame:
    """Median scores by split, case, period and model, best first by the first metric.

    A model that finished no catchment of a case is not compared in it.
    """
    names = _column_names(ranked_on)
    own = [*_GROUP, "model"]
    shared = compared(scores, ranked_on)
    first = shared[shared["rank"] == 0].groupby(own)
    distances = first["distance"].median()
    everyone = scores[[*own, "setting", "in_sample"]].drop_duplicates()
    # A model without the first metric, such as snow, is described by all its catchments.
    facts = pd.concat(
        [
            shared.loc[shared["rank"] == 0, list(everyone)].drop_duplicates(),
            everyone[~everyone.set_index(own).index.isin(distances.index)],
        ]
    )
    ranking = facts.groupby(own).agg(
        setting=("setting", lambda each: "/".join(sorted(set(each)))),
        in_sample=("in_sample", "any"),
    )
    ranking = ranking.reindex(pd.MultiIndex.from_frame(everyone[own].drop_duplicates()))
    ranking.insert(0, "rank", distances.groupby(_GROUP).rank(method="min").astype("Int64"))
    ranking["external"] = ranking.index.get_level_values("model").isin(external)
    ranking["catchments"] = (
        first.size().reindex(ranking.index).groupby(_GROUP).transform("max").fillna(0).astype(int)
    )
    medians = shared.groupby([*own, "rank"])["value"].median().unstack()
    for position, name in enumerate(names):
        ranking[name] = medians.get(position, np.nan)
    ranking = ranking.reset_index()
    ranking["order"] = ranking.groupby(_GROUP, sort=False).ngroup()
    return ranking.sort_values(["order", "rank"], kind="stable", ignore_index=True).drop(
        columns="order"
    )


def compared(scores: pd.DataFrame, ranked_on: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """The ranked scores in the catchments where every model that has the metric has a value.

    `rank` is the metric's place in `ranked_on`, and `distance` how far the value is from its ideal.
    """
    metrics = pd.DataFrame(ranked_on).drop_duplicates(METRIC).reset_index(names="rank")
    table = scores.dropna(subset="value").merge(metrics, on=METRIC)
    table = finished_by_all(table, [*_GROUP, "rank"])
    return table.assign(distance=(table["value"] - table["ideal"]).abs())


def finished_by_all(table: pd.DataFrame, group: list[str]) -> pd.DataFrame:
    """Within each group, the rows of the catchments that every model has."""
    models = table.groupby(group)["model"].transform("nunique")
    return table[table.groupby([*group, "catchment"])["model"].transform("size") == models]


def _column_names(ranked_on: Sequence[Mapping[str, Any]]) -> list[str]:
    """Each metric's label, with its variable and step where they tell it apart."""
    names = []
    for metric in ranked_on:
        other_variable = [] if metric["variable"] == "flow" else [metric["variable"]]
        other_step = [] if metric["step"] == ranked_on[0]["step"] else [metric["step"]]
        names.append("_".join([metric["metric"], *other_variable, *other_step]))
    return names
