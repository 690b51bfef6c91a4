"""The answer in plain words."""

from collections.abc import Iterator, Sequence

import pandas as pd

from hydrotrial import Run
from hydrotrial.errors import listing
from hydrotrial.figures import Item, Section, Table, views
from hydrotrial.ranking import CASE, METRIC
from hydrotrial_report.common import compared, metric_name, table_of

LEVEL = 0.05
_FEWEST = 6  # catchments; with fewer, no sign test can reach the level after correction


def sections(run: Run) -> Iterator[Section]:
    own = list(run.manifest["experiment"]["models"])
    first = run.manifest["ranked_on"][0]
    scores = compared(run).query("rank == 0")
    tested = scores[(scores["period"] != "calibration") & scores["model"].isin(own)]
    unseen = ~tested.groupby([*CASE, "period"])["in_sample"].transform("any")
    tested = tested[unseen] if unseen.any() else tested
    tests = table_of(run, "sign_tests")
    findings = {}
    overall = _overall(tested, metric_name(first))
    for label, rows in views(tested, [*CASE, "period"]):
        place = rows[[*CASE, "period", *METRIC]].iloc[:1]
        in_case = scores.merge(place[CASE])
        paragraphs = _one_test(
            in_case, place["period"].item(), own, None if tests is None else tests.merge(place)
        )
        findings[label] = [*overall, *paragraphs, *_what_failed(run)]
    yield Section(
        0, "The answer", findings or {"": ["No model could be scored.", *_what_failed(run)]}
    )
    ranking = run.ranking().drop(columns="external")
    caption = f"Medians over the catchments that all models finished, by the {first['step']}."
    hidden = [*CASE, "in_sample"]
    tables = {}
    for label, rows in views(ranking, CASE):
        rows = rows.assign(
            setting=rows["setting"] + rows["in_sample"].map({True: ", in sample", False: ""})
        )
        tables[label] = [
            Table(
                caption,
                rows.sort_values("period", key=lambda p: p == "calibration", kind="stable").drop(
                    columns=hidden
                ),
            )
        ]
    yield Section(5, "Ranking", tables)


def _overall(tested: pd.DataFrame, metric: str) -> list[str]:
    medians = tested.groupby([*CASE, "period", "model"])["distance"].median().unstack()
    if min(medians.shape) < 2:
        return []
    wins = medians.idxmin(axis=1).value_counts()
    counts = listing(f"{model} in {count}" for model, count in wins.items())
    return [f"Of the run's {len(medians)} tests, the best median {metric} goes to {counts}."]


def _one_test(
    scores: pd.DataFrame, period: str, own: Sequence[str], tests: pd.DataFrame | None
) -> Iterator[str]:
    rows, first = scores[scores["period"] == period], scores.iloc[0]
    medians = rows.groupby("model")[["distance", "value"]].median().sort_values("distance")
    models = [m for m in medians.index if m in own]
    metric = metric_name(first)
    count = rows["catchment"].nunique()
    best = models[0]

    def stated(model: str) -> str:
        ungauged = (rows.loc[rows["model"] == model, "setting"] == "ungauged").all()
        return f"{model} ({medians['value'][model]:.3g}{', ungauged' * bool(ungauged)})"

    score = f"median {metric} over {count} catchments" if count > 1 else metric
    where = f"In the period “{period}” of {first['split']}, case {first['case']}"
    if len(models) == 1:
        yield f"{where}, the {score} of {best} is {medians['value'][best]:.3g}."
    else:
        yield (
            f"{where}, {stated(best)} is the most accurate by {score}, ahead of "
            f"{listing(map(stated, models[1:]))}. "
            f"{_significance(tests, 'value', models[:2], count)}"
        )
    distances = scores.pivot(index="catchment", columns=["period", "model"], values="distance")
    if "calibration" in distances:
        losses = (
            (distances[period] - distances["calibration"])
            .reindex(columns=models)
            .median()
            .dropna()
            .sort_values()
        )
        changes = listing(
            f"{model} {'loses' if loss > 0 else 'gains'} {abs(loss):.2g}"
            for model, loss in losses.items()
        )
        if len(losses) > 1:
            test = (
                _significance(tests, "change", losses.index[:2], count) if count >= _FEWEST else ""
            )
            yield f"From the calibration period, {losses.index[0]} holds up best: {changes}. {test}"
        elif len(losses):
            yield f"From the calibration period, {changes}."
    if baselines := [model for model in medians.index if model not in own]:
        behind = [m for m in models if medians["distance"][m] >= medians["distance"][baselines[0]]]
        verdict = f"It is not beaten by {listing(behind)}." if behind else "Every model beats it."
        yield f"The best simple baseline is {stated(baselines[0])}. {verdict}"


def _significance(
    tests: pd.DataFrame | None, tested: str, models: Sequence[str], count: int
) -> str:
    if count < _FEWEST:
        return (
            f"With {count} catchment{'s' * (count > 1)}, no test across catchments can show "
            "a significant difference."
        )
    if tests is None:
        return "Significance was not tested."
    model, other = models
    pair = tests[
        (tests["tested"] == tested)
        & tests["model"].isin([model, other])
        & tests["other"].isin([model, other])
    ]
    if pair.empty:
        return ""
    test = pair.sort_values("p_holm").iloc[0]
    verdict = "significant" if test["p_holm"] < LEVEL else "not significant"
    p = "p < 0.001" if test["p_holm"] < 0.001 else f"p = {test['p_holm']:.2g}"
    if test["alternative"] == "better":
        loser = test["other"]
        return (
            f"{test['model']} beats {loser} in {test['ahead']} of {count} catchments, which "
            f"is {verdict} ({p})."
        )
    return f"The difference between {model} and {other} is {verdict} ({p})."


def _what_failed(run: Run) -> list[Item]:
    if run.failures.empty:
        return ["Nothing failed."]
    count = len(set(run.failures["catchment"]) - {""})
    text = (
        f"There were failures in {count} catchment{'s' * (count != 1)}, which the "
        "comparisons leave out."
    )
    return [
        text if count else "Part of the analysis failed.",
        Table("What failed; all is in failures.csv.", grouped(run.failures, "cause", 10)),
    ]


def grouped(table: pd.DataFrame, column: str, most: int) -> pd.DataFrame:
    """Equal remarks on one row, the commonest first."""
    ids = table.groupby(["model", column], sort=False)["catchment"].unique()
    ids = ids.iloc[(-ids.map(len)).argsort(kind="stable")[:most]]
    return ids.map(lambda own: listing(own, 4)).rename("catchments").reset_index()
