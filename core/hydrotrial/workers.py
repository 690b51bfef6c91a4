"""Where jobs run: a dask cluster, started only once there is work, or this process."""

import logging
import os
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import lru_cache
from queue import Empty, SimpleQueue
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any, NamedTuple, TypeVar

import cloudpickle
from threadpoolctl import ThreadpoolController

from hydrotrial.cluster import GPU, Cluster
from hydrotrial.errors import InputError, cause
from hydrotrial.keys import package_source

Task = TypeVar("Task")
Result = TypeVar("Result")

_SETTINGS = {
    "distributed.worker.multiprocessing-method": "spawn",
    "distributed.admin.large-graph-warning-threshold": "1GB",  # a regional fit lists all its sites
    "distributed.worker.profile.enabled": False,
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.scheduler.allowed-failures": 0,  # `Jobs` retries, in smaller blocks
    "distributed.nanny.pre-spawn-environ": {
        **dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), 1),
        "NUMBA_NUM_THREADS": 1,
        # With dask's own value every large array is a fresh, slow mapping of memory.
        "MALLOC_TRIM_THRESHOLD_": 2**28,
        "MALLOC_MMAP_THRESHOLD_": 2**25,
    },
}


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Sent(NamedTuple):
    task: Any
    gpu: bool
    at: float


class Workers:
    """`count` local worker processes, none (0) to work in this one, or those of a cluster."""

    def __init__(
        self,
        count: int | None,
        scheduler: str | None,
        code: Mapping[str, str],
        time_limit: float = 86_400,
        cluster: Cluster | None = None,
    ) -> None:
        if count is not None and count < 0:
            raise InputError(f"the number of workers cannot be {count}")
        if count is not None and scheduler:
            raise InputError("give a number of workers or a scheduler, not both")
        self.count = cores() if count is None else count
        self._scheduler, self._code, self._time_limit = scheduler, code, time_limit
        self._cluster = cluster if count is None and not scheduler else None
        self._client: Any = None
        self._checked: set[str] = set()
        self._cleanup = ExitStack()

    def close(self) -> None:
        self._cleanup.close()

    def slots(self) -> int:
        """How many jobs can run at once, when all workers have come."""
        if self._cluster:
            return self._cluster.jobs * self._cluster.cores
        return max(1, sum(self._connect().nthreads().values()) if self._scheduler else self.count)

    def _free(self, gpu: bool) -> dict[str, int]:
        """The threads of each worker that may take such a job, once its code has been checked."""
        workers = self._client.scheduler_info(n_workers=-1)["workers"]
        if new := workers.keys() - self._checked:
            self._check_code(sorted(new))
        return {
            name: own["nthreads"]
            for name, own in workers.items()
            if not gpu or GPU in own["resources"]
        }

    def map(
        self,
        function: Callable[[Task], Result],
        tasks: Sequence[Task],
        alone: bool = False,
        wants_gpu: Callable[[Task], bool] = lambda task: False,
    ) -> Iterator[tuple[Task, Result | Exception]]:
        """Each task with its result, or with why its worker ended, as they finish.

        dask blames a death on every task that waits on that worker. So tasks are handed over only
        as slots come free, or with `alone` one by one.
        """
        if not tasks or not (self.count or self._scheduler):
            yield from ((task, _call(function, task)) for task in tasks)
            return
        from distributed import KilledWorker

        client = self._connect()
        has_gpu = bool((self._cluster and self._cluster.gpu) or self._free(gpu=True))
        waiting = {
            gpu: deque(t for t in tasks if (has_gpu and wants_gpu(t)) == gpu)
            for gpu in (True, False)
        }
        running = dict[Any, _Sent]()
        finished = SimpleQueue[Any]()

        def fill() -> None:
            room = min(sum(self._free(gpu=False).values()), 1 if alone else len(tasks)) - len(
                running
            )
            for gpu, own in ((gpu, own) for gpu, own in waiting.items() if own):
                most = (
                    sum(self._free(gpu).values()) - sum(s.gpu for s in running.values())
                    if gpu
                    else room
                )
                for task in [own.popleft() for _ in range(min(room, most, len(own)))]:
                    sent = map(cloudpickle.dumps, (function, task))
                    needs = {GPU: 1} if gpu else None
                    future = client.submit(_call_sent, *sent, pure=False, resources=needs)
                    running[future] = _Sent(task, gpu, time.monotonic())
                    room = room - 1
                    future.add_done_callback(finished.put)

        fill()
        while running or any(waiting.values()):
            try:
                future = finished.get(timeout=0.5)
            except Empty:
                future = None
            ended = {future: running.pop(future)} if future in running else {}
            for late in [
                f for f, own in running.items() if time.monotonic() > own.at + self._time_limit
            ]:
                running[late] = running[late]._replace(at=time.monotonic())
                if self._stop(late):
                    yield (
                        running.pop(late).task,
                        TimeoutError(
                            f"it was stopped at the `time_limit` of {self._time_limit:g} s"
                        ),
                    )
            fill()
            for future, own in ended.items():
                try:
                    result = future.result()
                except KilledWorker as error:
                    result = error
                yield own.task, result

    def _stop(self, future: Any) -> bool:
        """Restart the task's worker; False if it has only been waiting for one."""
        busy = [worker for worker, keys in self._client.processing().items() if future.key in keys]
        if busy:
            future.cancel()
            with suppress(ValueError):  # a worker without a nanny stays as it is
                self._client.restart_workers(busy, timeout=60, raise_for_error=False)
        return bool(busy)

    def _connect(self) -> Any:
        if self._client is None:
            self._client = self._join() if self._scheduler else self._start()
        return self._client

    def _join(self) -> Any:
        from distributed import Client

        try:
            client = Client(self._scheduler, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"no dask scheduler answers at {self._scheduler}: {error}") from error
        return self._cleanup.enter_context(client)

    def _start(self) -> Any:
        import dask.config
        from distributed import Client

        # Workers are stopped wherever they are, so what they leave behind is removed from here.
        scratch = TemporaryDirectory(prefix="hydrotrial-", ignore_cleanup_errors=True)
        folder = self._cleanup.enter_context(scratch)
        self._cleanup.enter_context(dask.config.set(_SETTINGS | {"temporary-directory": folder}))
        cluster = self._cluster.start(self._cleanup) if self._cluster else self._start_here(folder)
        return self._cleanup.enter_context(Client(cluster, set_as_default=False))

    def _start_here(self, folder: str) -> Any:
        from distributed import LocalCluster

        # A spawned process would run the caller's script again. What workers need of it reaches
        # them by value, so it is hidden while they start.
        main = sys.modules["__main__"]
        hidden = {name: vars(main).get(name) for name in ("__spec__", "__file__")}
        vars(main).update(dict.fromkeys(hidden))
        self._cleanup.callback(vars(main).update, hidden)
        cluster = LocalCluster(
            n_workers=self.count,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=0,
            env={"TMPDIR": folder},
            silence_logs=logging.CRITICAL,
        )
        self._cleanup.enter_context(cluster)
        self._cleanup.callback(_kill_workers, cluster)
        return cluster

    def _check_code(self, workers: list[str]) -> None:
        """Results are filed under this process's source code, so the workers must hold the same."""
        by_value = {"__main__", *cloudpickle.list_registry_pickle_by_value()}
        packages = [name for name in self._code if name not in by_value]
        self._checked.update(workers)
        if not (self._scheduler or self._cluster) and len(self._checked) > self.count:
            return  # a local worker that was started again may still be coming up
        for worker, theirs in self._client.run(
            _source_digests, packages, workers=workers, on_error="return"
        ).items():
            if isinstance(theirs, OSError):
                continue  # it has gone since
            if isinstance(theirs, Exception):
                raise InputError(f"worker {worker} cannot run hydrotrial: {cause(theirs)}")
            for package in packages:
                if theirs[package] != self._code[package]:
                    state = "holds another version of" if theirs[package] else "lacks"
                    raise InputError(
                        f"worker {worker} {state} {package}; install the same everywhere, "
                        "and restart Python after editing it"
                    )


def _kill_workers(cluster: Any) -> None:
    """A busy worker takes seconds to stop by itself, and an engine that it started would go on."""
    import psutil
    from distributed import Status

    for nanny in cluster.workers.values() if sys.exception() else ():  # else all are idle
        nanny.status = Status.closing_gracefully  # or it would start another
        with suppress(psutil.Error):
            worker = psutil.Process(nanny.pid) if nanny.pid else None
            for process in [*worker.children(recursive=True), worker][::-1] if worker else ():
                with suppress(psutil.Error):
                    process.kill()


def _source_digests(packages: list[str]) -> dict[str, str]:
    return {package: package_source(package)[0] for package in packages}


@lru_cache(maxsize=1)
def _thread_pools(modules: int) -> ThreadpoolController:
    """Finding them is slow, and only an import can add one."""
    return ThreadpoolController()


def _call(function: Callable[[Any], Any], task: Any) -> Any:
    # Sums that a library splits over threads would depend on their number.
    with _thread_pools(len(sys.modules)).limit(limits=1):
        return function(task)


def _call_sent(function: bytes, task: bytes) -> Any:
    """Both come as bytes: a worker shuts down for good if dask itself cannot unpack a task."""
    try:
        unpacked = cloudpickle.loads(function), cloudpickle.loads(task)
    except Exception as error:
        raise InputError(
            f"a worker cannot load a plugin of the experiment ({cause(error)}); "
            "install it where the workers run, or use no workers"
        ) from None
    return _call(*unpacked)


def in_threads(
    function: Callable[[Task], Result], tasks: Sequence[Task]
) -> Iterator[tuple[Task, Result]]:
    """Like `Workers.map`, in this process: for reading files that workers may not see."""
    pool = ThreadPoolExecutor(min(cores(), 8))
    try:
        yield from zip(tasks, pool.map(function, tasks), strict=True)
    finally:
        pool.shutdown(cancel_futures=True)


def spread(function: Callable[[Task], None], tasks: Mapping[str, Task], gpu: bool = False) -> None:
    """From inside a job, run sub-tasks on all workers, freeing this one's slot while it waits.

    Jobs that ask for the same key share one computation.
    """
    distributed: ModuleType | None = sys.modules.get("distributed")
    in_worker = distributed and hasattr(distributed.worker.thread_state, "execution_state")
    if not (tasks and distributed and in_worker):
        for task in tasks.values():
            function(task)
        return
    with distributed.worker_client() as client:
        # The function may hold all of a fit's data, so it travels once.
        sent = client.submit(bytes, cloudpickle.dumps(function), pure=False, priority=1)
        # The waiting job still holds its GPU as a resource, so its tasks name the workers instead.
        workers = client.scheduler_info(n_workers=-1)["workers"] if gpu else {}
        where = [name for name, own in workers.items() if GPU in own["resources"]] or None
        futures = [
            client.submit(
                _call_sent,
                sent,
                cloudpickle.dumps(task),
                key=f"task-{key}",
                priority=1,
                workers=where,
            )
            for key, task in tasks.items()
        ]
        distributed.wait(futures)
        client.gather(futures)
