"""Detrends, along its chunked time axis, an array four times the memory limit of all the workers together.

    python bench/out_of_core.py [--workers 2] [--limit-mb 400] [--repeats 3]

The array lies in a temporary folder, one file for each chunk of time. rowwise and the same formula in dask.array each
compute every cell's slope and its largest anomaly, which needs the whole detrended array. Each run gets a new cluster.
dask.array keeps the array between passes, and so spills it; it is also timed reading the files again, as rowwise does.
"""

import argparse
import logging
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import dask
import dask.array as da
import numpy as np
from distributed import Client, KilledWorker, LocalCluster

import rowwise as rw

GRID = (180, 360)
STEPS_PER_FILE = 40
FILE_BYTES = STEPS_PER_FILE * GRID[0] * GRID[1] * 4


@rw.kernel
def detrend(y, t: rw.PerColumn):
    ok = ~np.isnan(y)
    dt, dy = t - np.mean(t, where=ok), y - np.mean(y, where=ok)
    slope = np.sum(dt * dy, where=ok) / np.sum(dt * dt, where=ok)
    return slope, dy - slope * dt


def with_rowwise(opened, t):
    return detrend(opened(), t, axis=0)


def with_dask(opened, t):
    y = opened()
    return with_dask_reading_again(lambda: y, t)


def with_dask_reading_again(opened, t):
    def masked(y):
        return y, da.where(da.isnan(y), np.float32(np.nan), t[:, None, None])

    y_mean, t_mean = (da.nanmean(each, axis=0) for each in masked(opened()))
    y, times = masked(opened())
    dt, dy = times - t_mean, y - y_mean
    slope = da.nansum(dt * dy, axis=0) / da.nansum(dt * dt, axis=0)
    return slope, opened() - y_mean - slope * (t[:, None, None] - t_mean)


CONTENDERS = {"rowwise": with_rowwise, "dask.array": with_dask, "dask.array, reading again": with_dask_reading_again}


def write_files(folder, t):
    random = np.random.default_rng(0)
    trend = random.normal(0.02, 0.01, GRID).astype(np.float32)
    for number, times in enumerate(t.reshape(-1, STEPS_PER_FILE, 1, 1)):
        noise = random.random((STEPS_PER_FILE, *GRID), np.float32)
        np.save(folder / f"{number}.npy", np.where(noise < 0.02, np.float32(np.nan), trend * times + noise))


def read_file(folder, block_id):
    return np.load(folder / f"{block_id[0]}.npy")


class Run(NamedTuple):
    seconds: float
    worker_seconds: float  # Processor time, which other programs on the machine disturb less.
    spilled_bytes: float
    results: list


def usage(dask_worker):
    return time.process_time(), dask_worker.data.cumulative_metrics.get(("disk-write", "bytes"), 0)


def run(contender, folder, t, options):
    def opened():
        """The array, under new keys each time."""
        chunks = ((STEPS_PER_FILE,) * (len(t) // STEPS_PER_FILE), *((size,) for size in GRID))
        name = f"read-{time.monotonic_ns()}"
        return da.map_blocks(read_file, folder, chunks=chunks, meta=np.empty((0, 0, 0), np.float32), name=name)

    cluster = LocalCluster(
        n_workers=options.workers,
        threads_per_worker=1,
        memory_limit=options.limit_mb * 10**6,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        local_directory=folder,
        silence_logs=logging.ERROR,
    )
    with cluster, Client(cluster) as client:
        client.run(lambda: (da.__name__, rw.__name__))  # Imports are not timed; tracing and compiling are.
        before, start = client.run(usage), time.perf_counter()
        slope, anomaly = contender(opened, da.from_array(t, STEPS_PER_FILE))
        futures = client.compute([slope, da.nanmax(anomaly, axis=0)])
        results = [future.result(timeout=options.patience) for future in futures]
        seconds, after = time.perf_counter() - start, client.run(usage)
        return Run(seconds, *sum(np.subtract(after[worker], before.get(worker, 0)) for worker in after), results)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--limit-mb", type=int, default=400, help="each worker's memory limit")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--patience", type=float, default=300, help="the seconds after which a run is given up")
    options = parser.parse_args()

    files = -(-4 * options.workers * options.limit_mb * 10**6 // FILE_BYTES)
    t = np.arange(files * STEPS_PER_FILE, dtype=np.float32) / 365
    print(f"{(len(t), *GRID)} float32, {files * FILE_BYTES / 1e9:.2f} GB in {files} files", end="; ")
    print(f"workers: {options.workers} of {options.limit_mb} MB; Dask {dask.__version__}", flush=True)
    with tempfile.TemporaryDirectory(prefix="rowwise-bench-") as name:
        write_files(Path(name), t)
        print(f"{'':<26}{'seconds':>9}{'range':>16}{'worker CPU s':>14}{'GB spilled':>12}")
        expected = None
        for label, contender in CONTENDERS.items():
            try:
                runs = [run(contender, Path(name), t, options) for _ in range(options.repeats)]
            except (TimeoutError, KilledWorker) as error:
                print(f"{label:<26}did not finish: {error}", flush=True)
                continue
            runs.sort(key=lambda each: each.seconds)
            seconds, worker_seconds, spilled_bytes, results = runs[len(runs) // 2]
            expected = expected or results
            for actual, wanted in zip(results, expected, strict=True):
                np.testing.assert_allclose(actual, wanted, atol=1e-4 * np.abs(wanted).max())
            spread = f"{runs[0].seconds:.1f} to {runs[-1].seconds:.1f}"
            print(f"{label:<26}{seconds:9.1f}{spread:>16}{worker_seconds:14.1f}{spilled_bytes / 1e9:12.2f}", flush=True)


if __name__ == "__main__":
    main()
