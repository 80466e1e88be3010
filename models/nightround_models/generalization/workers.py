"""Where independent searches run: on local processes, or on a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

import joblib

from nightround.errors import NightroundError

PATIENCE_SECONDS = 30


@contextmanager
def workers(jobs: int | None, cluster: str | None) -> Iterator[None]:
    """Inside, joblib uses the cluster or else local processes, by default one per core."""
    if cluster is None:
        # Left to itself, joblib would hand the patients' records over through temporary files.
        with joblib.parallel_config(n_jobs=jobs or -1, max_nbytes=None):
            yield
        return
    try:
        from distributed import Client
    except ModuleNotFoundError:
        raise NightroundError(
            "A cluster needs Dask here and on its workers: pip install distributed"
        ) from None
    try:
        client = Client(cluster, timeout=PATIENCE_SECONDS)  # type: ignore[no-untyped-call]
        client.wait_for_workers(1, timeout=PATIENCE_SECONDS)
    except (OSError, ValueError) as error:
        raise NightroundError(
            f"No Dask scheduler with a worker answers at {cluster} ({error}). "
            "Check the address, and start `dask worker` on a machine that has Nightround."
        ) from None
    with client, joblib.parallel_config(backend="dask", n_jobs=-1):
        yield
