"""What a run would have to do, found without touching its folder."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from hydrotrial.experiment import Experiment
from hydrotrial.folder import Folder
from hydrotrial.jobs import Jobs, Request
from hydrotrial.runner import plan_of
from hydrotrial.store import Entry, Store
from hydrotrial.workers import Workers

# What a result of a usual model takes: a simulation by the step, since it has states besides flow.
_BYTES = {"fit": 1_000, "score": 20_000}
_BYTES_PER_STEP = 24


class _Counting(Jobs):
    """Computes the stages that planning needs in a scratch folder, and only counts the others."""

    def __init__(self, scratch: Store, real: Store, workers: Workers, slots: int) -> None:
        super().__init__(scratch, workers, lambda **_: None)
        self.real = real
        self.slots = slots
        self.rows = list[dict[str, Any]]()

    def ensure(self, stage: str, requests: Sequence[Request], here: bool = False) -> None:
        distinct = {request.key: request for request in requests}
        kind = requests[0].task.kind if requests else ""
        stored = self.real.index(kind) if requests else {}
        missing = [own for key, own in distinct.items() if key not in stored]
        if stage in ("read", "split"):
            super().ensure(stage, requests, here)
            size = (
                sum(self.store.folder.sizes(f"store/{kind}").values())
                * len(missing)
                / len(distinct)
            )
        else:
            self._of(kind).update({key: Entry(key, "", {}) for key in distinct})
            size = sum(_BYTES.get(stage, _BYTES_PER_STEP * own.length) for own in missing)
        counts = {"results": len(distinct), "cached": len(distinct) - len(missing)}
        jobs = len(self.blocks(missing, self.slots)) if missing else 0
        self.rows.append({"stage": stage, **counts, "jobs": jobs, "megabytes": size / 1e6})

    def each(
        self, stage: str, function: Callable[[Any], Any], items: Sequence[Any]
    ) -> Iterator[tuple[Any, Any]]:
        return iter(())


def dry_run(
    experiment: Experiment, out: str | os.PathLike[str], workers: int | None = None
) -> pd.DataFrame:
    """By stage: the results wanted, those cached in `out`, the jobs to run and about their size."""
    names = experiment.data.selected()
    folder = Folder(out)
    folder.check_free()
    slots = Workers(workers, None, {}, cluster=experiment.cluster).slots()
    with TemporaryDirectory(prefix="hydrotrial-") as scratch, closing(Workers(0, None, {})) as none:
        jobs = _Counting(Store(Folder(scratch)), Store(folder), none, slots)
        plan_of(experiment, names, jobs)[0].execute(jobs)
    return pd.DataFrame(jobs.rows).groupby("stage", sort=False).sum().reset_index()
