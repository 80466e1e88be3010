"""The one training loop."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from nightround_models import progress

WARM_UP = 0.1  # of the steps


@dataclass(frozen=True)
class Job:
    network: nn.Module
    losses: Iterator[Tensor]
    """Of one batch after another, each computed when it is asked for."""
    steps: int
    rate: float
    decay: float
    share_of_rate: Callable[[str], float] = lambda _: 1.0
    """By a parameter's name."""


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Weights start from the seed. Sums split over threads round differently, so each job keeps to one."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)


def optimise(jobs: Sequence[Job], description: str, side_by_side: bool = False) -> None:
    """AdamW, with a rate that rises and then falls to nothing. The result does not depend on the cores."""
    interrupted = threading.Event()
    with (
        progress.bar(description, sum(job.steps for job in jobs)) as done,
        ThreadPoolExecutor(os.cpu_count() if side_by_side else 1) as pool,
    ):

        def run(job: Job) -> None:
            for _ in _steps(job):
                if interrupted.is_set():
                    return
                done.update()

        try:
            list(pool.map(run, jobs))
        finally:
            interrupted.set()


def _steps(job: Job) -> Iterable[None]:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # unused weights decay to such numbers, which are many times slower
    by_share: dict[float, list[nn.Parameter]] = {}
    for name, parameter in job.network.named_parameters():
        by_share.setdefault(job.share_of_rate(name), []).append(parameter)
    groups = [{"params": parameters} for parameters in by_share.values()]
    optimiser = torch.optim.AdamW(groups, weight_decay=job.decay, betas=(0.9, 0.99), fused=True)
    job.network.train()
    for step, loss in zip(range(1, job.steps + 1), job.losses, strict=False):
        done = step / (job.steps + 1)
        for group, share in zip(optimiser.param_groups, by_share, strict=True):
            group["lr"] = job.rate * share * min(done / WARM_UP, 1, 1.5 * (1 - done))
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        yield
    job.network.eval()
