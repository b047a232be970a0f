"""Time, peak memory, passes and traffic of fits to Parquet files that are larger than a fit may hold.

    python benchmarks/scale.py                      # 10^7 and 10^8 rows, which need 6 GB of disk
    python benchmarks/scale.py --rows 1e7 --cases gaussian --cluster-rows 0

Each measurement runs in a new process, after a small fit that compiles the kernels. It needs Linux or macOS.
"""

import argparse
import json
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import psutil

import lissom as ls

COVARIATES = ("x0", "x1", "x2", "x3")
SMOOTHS = " + ".join(f"s({name}, bs='cr', k=10)" for name in COVARIATES)
CASES = ("gaussian", "poisson", "cv")
ROWS_PER_FILE = 2_500_000
BYTES_PER_ROW = 50

Figures = dict[str, Any]


def simulate(n_rows: int, seed: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=(4, n_rows))
    signal = 2 * np.sin(np.pi * x[0]) + np.exp(2 * x[1]) + 0.2 * x[2] ** 11 * (10 * (1 - x[2])) ** 6
    signal += 10 * (10 * x[2]) ** 3 * (1 - x[2]) ** 10
    responses = {"y": signal + 2 * rng.normal(size=n_rows), "count": rng.poisson(np.exp(signal / 7))}
    return dict(zip(COVARIATES, x, strict=True)) | responses


def write_files(folder: Path, n_rows: int) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    if (free := shutil.disk_usage(folder).free) < (needed := 1.2 * BYTES_PER_ROW * n_rows):
        sys.exit(f"{n_rows:,} rows need {needed / 1e9:.1f} GB of disk, but {folder} has {free / 1e9:.1f} GB free.")
    rows_per_file = min(ROWS_PER_FILE, -(-n_rows // 4))
    for index, start in enumerate(range(0, n_rows, rows_per_file)):
        table = pa.table(simulate(min(rows_per_file, n_rows - start), seed=index))
        pq.write_table(table, folder / f"part-{index}.parquet", row_group_size=250_000, use_dictionary=["count"])


def run_case(case: str, data: Any) -> Figures:
    if case == "cv":
        return {"score": ls.cross_validate(f"y ~ {SMOOTHS}", data, method="REML", refit="smoothing", seed=0).cv_score}
    model = ls.GAM(f"{'y' if case == 'gaussian' else 'count'} ~ {SMOOTHS}", case).fit(data, method="REML")
    return {"passes": model.passes, "edf": model.edf}


def timed(case: str, data: Any) -> Figures:
    start = time.perf_counter()
    return run_case(case, data) | {"seconds": time.perf_counter() - start}


def measure_stream(case: str, pattern: str) -> Figures:
    run_case(case, simulate(50_000, seed=0))
    figures = timed(case, pattern)
    # On Linux, ru_maxrss would include the peak of the process that started this one.
    if sys.platform == "linux":
        peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 2**10
    else:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return figures | {"peak MiB": peak}


def measure_cluster(case: str, pattern: str, n_workers: int) -> Figures:
    """Traffic is all that crosses the loopback interface, Dask's own messages too, so nothing else should use it."""
    import dask.dataframe as dd
    import pandas as pd
    from distributed import Client, LocalCluster

    from lissom.fitting import setup

    summarise_all, knots = setup.summarise_all, {}

    def counted(rows: Any, model: Any) -> Any:
        summary, knots["passes"] = summarise_all(rows, model)
        knots["end"] = loopback_bytes()
        return summary, knots["passes"]

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=n_workers, **options) as workers, Client(workers):
        run_case(case, dd.from_pandas(pd.DataFrame(simulate(50_000, seed=0)), npartitions=4))
        setup.summarise_all, start = counted, loopback_bytes()
        figures = timed(case, frame := dd.read_parquet(pattern))
        later = (loopback_bytes() - knots["end"]) / (figures["passes"] - knots["passes"])
        return figures | {
            "partitions": frame.optimize().npartitions,
            "passes for knots": knots["passes"],
            "MB in all of those": (knots["end"] - start) / 1e6,
            "MB in each later pass": later / 1e6,
        }


def loopback_bytes() -> int:
    return psutil.net_io_counters(pernic=True)["lo" if sys.platform == "linux" else "lo0"].bytes_sent


def report(case: str, folder: Path, n_rows: int, n_workers: int = 0) -> Figures:
    """One measurement, made in a new process."""
    job = json.dumps([case, str(folder / "*.parquet"), n_workers])
    output = subprocess.run([sys.executable, __file__, "--measure", job], stdout=subprocess.PIPE, check=True).stdout
    figures = json.loads(output)
    where = f"Dask x {n_workers}" if n_workers else "stream"
    listed = ", ".join(f"{name} {value:.4g}" for name, value in figures.items())
    print(f"{case:<9}{where:<9}{n_rows:>13,} rows: {listed}", flush=True)
    return figures


def judge(target: str, value: float, met: bool) -> None:
    print(f"{'met' if met else 'MISSED':<7}{target}: {value:.4g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=float, nargs="*", default=[1e7, 1e8], help="sizes to stream")
    parser.add_argument("--cases", choices=CASES, nargs="+", default=CASES)
    parser.add_argument("--cluster-rows", type=float, default=4e7, help="size for one and two Dask workers; 0 for none")
    parser.add_argument("--folder", help="where the temporary files go")
    parser.add_argument("--measure", type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        case, pattern, n_workers = options.measure
        print(json.dumps(measure_cluster(case, pattern, n_workers) if n_workers else measure_stream(case, pattern)))
        return

    streamed, speed_ups = {}, {}
    for n_rows in sorted({int(size) for size in [*options.rows, options.cluster_rows] if size}):
        with tempfile.TemporaryDirectory(prefix="lissom-scale-", dir=options.folder) as name:
            write_files(folder := Path(name), n_rows)
            for case in options.cases:
                if n_rows in options.rows:
                    streamed[case, n_rows] = report(case, folder, n_rows)
                if n_rows == options.cluster_rows and case != "cv":
                    # A short fit feels every disturbance, so one and two workers take turns and keep their best.
                    turns = range(3 if case == "gaussian" else 1)
                    times = [[report(case, folder, n_rows, workers)["seconds"] for workers in (1, 2)] for _ in turns]
                    speed_ups[case] = np.divide(*np.min(times, axis=0))

    if large := streamed.get(("gaussian", 10**8)):
        judge("10^8 rows in under 60 s", large["seconds"], large["seconds"] < 60)
        judge("10^8 rows in under 1024 MiB", large["peak MiB"], large["peak MiB"] < 1024)
        if small := streamed.get(("gaussian", 10**7)):
            growth = large["peak MiB"] / small["peak MiB"]
            judge("memory at 10^8 rows at most 1.25 times that at 10^7", growth, growth <= 1.25)
    for case, speed_up in speed_ups.items():
        judge(f"two workers at least 1.6 times one, {case}", speed_up, speed_up >= 1.6)


if __name__ == "__main__":
    main()
