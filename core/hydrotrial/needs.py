"""What each model needs of the data, and whether the data can give it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from hydrotrial import steps
from hydrotrial.climate import CLIMATE
from hydrotrial.errors import InputError, listing, unknown
from hydrotrial.experiment import Experiment
from hydrotrial.interfaces import Model
from hydrotrial.staging import Site, common_step, hull
from hydrotrial.steps import STEPS, Span, Step


@dataclass(frozen=True)
class Needs:
    """The needs of a model together with those of its bases."""

    step: Step
    warmup: int
    """In hours."""
    inputs: tuple[str, ...]
    required: tuple[str, ...]
    given: tuple[str, ...]
    """What the model itself is handed, where a site has it."""
    fit_on: str
    run_on: str
    """Forcing products; "" is the data set's own."""
    reach: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """By catchment, the span of any weather that the model or a base brings itself."""

    @classmethod
    def of(cls, chain: Sequence[Model], step: Step, catchments: Sequence[str] = ()) -> "Needs":
        for model in reversed(chain):
            reachable = [own for own in STEPS[STEPS.index(step) :] if own in model.steps]
            if not reachable:
                runs = " or ".join(model.steps)
                raise InputError(f"it runs by the {runs}, but its input is by the {step}")
            step = reachable[0]
        own = chain if chain[0].scope == "transfer" else chain[:1]
        given = _distinct([(*model.inputs, *model.attributes, *model.optional) for model in own])
        if "flow" in given:
            raise InputError("it asks for observed flow as an input, which no simulation may see")
        fit_on = run_on = ""
        for model in reversed(chain):
            # A model built on a base learns from the base's simulation, so on that one's forcing.
            fit_on = model.forcing or run_on
            run_on = model.run_on or fit_on
        return cls(
            step,
            24 * max(model.warmup_days for model in chain),
            _distinct([model.inputs for model in chain]),
            _distinct([(*model.inputs, *model.attributes) for model in chain]),
            given,
            fit_on if fit_on != "default" else "",
            run_on if run_on != "default" else "",
            {name: span for name in catchments if (span := _reach(chain, name))},
        )

    def span(self, site: Site, product: str) -> Span | str:
        """The time over which the model runs in a catchment, or why it cannot."""
        if product and product not in site.products:
            return f"has no forcing from {product}"
        site = site.under(product)
        if absent := [name for name in self.required if not site.has(name)]:
            return f"has no {listing(absent)}"
        inputs = {name: site.series[name] for name in self.inputs if name in site.series}
        for name, series in inputs.items():
            if series.first_gap is not None:
                when = steps.show(series.first_gap, site.step)
                return f"{name} is missing on {series.gaps} steps, first on {when}; see `fill_gaps`"
        start = max((series.start for series in inputs.values()), default=site.span.start)
        stop = min((series.stop for series in inputs.values()), default=site.span.stop)
        first, last = self.reach.get(site.id, (start, stop))
        span, last_step = steps.whole(Span(max(start, first), min(stop, last)), self.step)
        if last_step < span.start + self.warmup:
            return f"its forcing does not outlast the warm-up of {self.warmup // 24} days"
        return span


def _reach(chain: Sequence[Model], catchment: str) -> Span | None:
    spans = [steps.hours(own).tolist() for model in chain if (own := model.reach(catchment))]
    return Span(max(own[0] for own in spans), min(own[1] for own in spans)) if spans else None


def _distinct(groups: Sequence[Sequence[str]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for group in groups for name in group))


def require(who: str, names: Sequence[str], sites: Sequence[Site]) -> None:
    """Refuse the experiment if no catchment at all has one of `names`."""
    for name in names:
        if not any(site.has(name) for site in sites):
            source = f" (from {listing(CLIMATE[name].inputs)})" if name in CLIMATE else ""
            have = sorted({n for site in sites for n in (*site.series, *site.attributes)})
            hints = "".join(f". {note}" for note in sites[0].notes if name in note.casefold())
            raise InputError(
                f"{who} needs {name}{source}, which the data lack; "
                f"they have {listing(have, 30)}{hints}"
            )


def _check_product(who: str, needs: Needs, product: str, sites: Sequence[Site]) -> None:
    products = {name or "default" for site in sites for name in site.products}
    if product and product not in products:
        raise InputError(f"{who}: {unknown('forcing product', product, sorted(products))}")
    require(who, needs.required, [site.under(product) for site in sites])
    if all(isinstance(needs.span(site, product), str) for site in sites):
        why = needs.span(sites[0], product)
        raise InputError(f"{who} can run in no catchment. {sites[0].id}: {why}")


def check(experiment: Experiment, by_id: Mapping[str, Site]) -> dict[str, Needs]:
    """Refuse an experiment that the data cannot serve; otherwise give each model's needs."""
    sites = list(by_id.values())
    step = common_step(sites)
    needs: dict[str, Needs] = {}
    for label in experiment.entrants:
        try:
            if label in experiment.models:
                needs[label] = Needs.of(experiment.chain(label), step, list(by_id))
            else:  # a baseline is fitted on just the steps that models are ranked on
                common = steps.coarsest(own.step for own in needs.values())
                longest = max(own.warmup for own in needs.values())
                needs[label] = replace(Needs.of(experiment.chain(label), common), warmup=longest)
        except InputError as error:
            raise InputError(f"models.{label}: {error}") from None
        for product in {needs[label].fit_on, needs[label].run_on}:
            _check_product(f"models.{label}", needs[label], product, sites)
    for metric in experiment.metrics:
        require(f"metric {metric.label}", [metric.variable], sites)
        if metric.step and steps.coarsest([step, metric.step]) != metric.step:
            raise InputError(
                f"metric {metric.label}: the data are by the {step}, not {metric.step}"
            )
    start, stop = steps.stamps(hull([site.span for site in sites]))
    for label, splitter in experiment.splits.items():
        require(f"splits.{label}", splitter.inputs, sites)
        try:
            splitter.check(start, stop)
        except InputError as error:
            raise InputError(f"splits.{label}: {error}") from None
    return needs
