"""lissom beside its fastest peers: time, ratio, peak memory and the difference between the answers.

    python benchmarks/speed.py [WORD ...]      # only the workloads whose names hold one of the words, or "start-up"

Each contender runs in a new process, on Linux. R's run if Rscript is on the path, or RSCRIPT names it.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from operator import itemgetter
from pathlib import Path

import numpy as np
from datasets import simulate
from workloads import WORKLOADS, other_response_workloads
from workloads import smooths as standard_smooths

import lissom as ls

GROWING = {
    "Gaussian fit, tp basis",
    "te(a, c, k=10) + s(b)",
    "Random effect of 1,000 levels",
    "Prediction with standard errors",
    "10-fold CV, gaussian",
    "Leave-one-out",
    "Fit by NCV",
    "Bandwidth search",
    "30 bandwidths",
    "loess",
    "select_smoothing_parameter",
    "Whittaker smoother",
    "Cox fit",
    "Quantile(0.9) fit",
} | {workload.name for workload in other_response_workloads()}
RSCRIPT = shutil.which(os.environ.get("RSCRIPT", "Rscript"))
SECONDS = 1.0  # of repeats for each contender, which runs at least three times unless that takes over ten seconds


def megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1e3


def measure(contender, data, rows):
    """The median time after the first run, and that run's peak memory beyond the input."""
    contender(data(min(rows, 5000), seed=1))()  # loads libraries and kernels
    run, times = contender(data(rows)), []
    Path("/proc/self/clear_refs").write_text("5")
    before = megabytes("VmRSS")
    while sum(times) < SECONDS or (len(times) < 3 and sum(times) < 10):
        answer, start = None, time.perf_counter()
        answer = run()
        times.append(time.perf_counter() - start)
        if len(times) == 1:
            peak = megabytes("VmHWM") - before
    return {"seconds": np.median(times[1:] or times), "megabytes": peak, "answer": list(map(float, answer()))}


def in_new_process(command, **environment):
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr[-2000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def run_peers(index, workload, folder):
    results = {name: in_new_process([sys.executable, __file__, "--one", str(index), name]) for name in workload.python}
    if RSCRIPT:
        for name, expression in workload.r.items():
            if not (path := folder / f"{id(workload.data)}-{workload.rows}.csv").exists():
                workload.data(workload.rows).to_csv(path, index=False)
            command = [RSCRIPT, Path(__file__).with_name("peers.R"), path, expression, str(SECONDS)]
            results[name] = in_new_process(command, OPENBLAS_NUM_THREADS="1")
    return results


def table_row(workload, ours, peers):
    cells = [workload.name, f"{workload.rows:,}", f"{1e3 * ours['seconds']:.1f}"]
    if not peers:
        return [*cells, "none run", "", "", "", f"{ours['megabytes']:.0f}", ""]
    name, best = min(peers.items(), key=lambda item: item[1]["seconds"])
    ratio, theirs = best["seconds"] / ours["seconds"], np.array(best["answer"])
    difference = np.abs(ours["answer"] - theirs).max() / np.abs(theirs).max() if "lissom" not in name else None
    return [
        *cells,
        name,
        f"{1e3 * best['seconds']:.1f}",
        f"{ratio:.1f}x" if ratio >= 2 else f"{ratio:.2f}x",
        f"{workload.target:.3g}x" + (" (missed)" if ratio < workload.target else ""),
        f"{ours['megabytes']:.0f} / {best['megabytes']:.0f}",
        "" if difference is None else f"{difference:.0e}",
    ]


def print_table(header, rows):
    print("\n| " + " | ".join(header) + " |\n" + "| --- " * len(header) + "|")
    for row in rows:
        print("| " + " | ".join(row) + " |", flush=True)


def run_lissom(index, *rows):
    return in_new_process([sys.executable, __file__, "--one", str(index), "lissom", *map(str, rows)])


def ratio_rows(chosen):
    with tempfile.TemporaryDirectory() as folder:
        for index, workload in chosen:
            # Short runs and close races feel every disturbance, so contenders take turns and keep their best.
            rounds = []
            while len(rounds) < 3:
                rounds.append({"": run_lissom(index)} | run_peers(index, workload, Path(folder)))
                ours, *peers = (result["seconds"] for result in rounds[0].values())
                is_close = 0.6 < min(peers, default=np.inf) / ours / workload.target < 1
                if not (is_close or workload.rows <= 1000):
                    break
            best = {name: min((each[name] for each in rounds), key=itemgetter("seconds")) for name in rounds[0]}
            yield table_row(workload, best.pop(""), best)


def growth_rows(chosen):
    for name, index in {workload.name: index for index, workload in chosen if workload.name in GROWING}.items():
        runs = [run_lissom(index, rows) for rows in (10**5, 10**6)]
        small, large = (1e3 * run["seconds"] for run in runs)
        yield [name, f"{small:.0f}", f"{large:.0f}", f"{large / small:.1f}", f"{runs[1]['megabytes']:.0f}"]


def process_seconds(command, repeats=1, **environment):
    """With Python's bytecode cached, as it is in an installed package."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | environment
    run = partial(subprocess.run, command, capture_output=True, check=True, env=environment)
    return np.median(timeit.repeat(run, number=1, repeat=repeats))


def start_up_rows():
    yield ["`import lissom`, in a new process", f"{process_seconds([sys.executable, '-c', 'import lissom'], 5):.2f} s"]
    path = Path(__file__).parents[1] / "examples" / "airquality.csv"
    formula = "log(Ozone) ~ s(Solar.R) + s(Wind) + s(Temp)"
    command = [sys.executable, "-m", "lissom", "fit", path, formula]
    with tempfile.TemporaryDirectory() as cache:
        first = process_seconds(command, NUMBA_CACHE_DIR=cache)
        yield ["`lissom fit` of three smooths to 153 rows, the very first time", f"{first:.2f} s"]
        turns = [partial(process_seconds, command, NUMBA_CACHE_DIR=cache)]
        if RSCRIPT:
            script = f"library(mgcv); summary(gam({formula}, data = read.csv('{path}'), method = 'REML'))"
            turns.append(partial(process_seconds, [RSCRIPT, "-e", script], OPENBLAS_NUM_THREADS="1"))
        ours, *peers = np.median([[turn() for turn in turns] for _ in range(15)], axis=0)
    yield ["The same, in a new process", f"{ours:.2f} s"]
    for theirs in peers:
        yield [
            "The same by `Rscript` and mgcv",
            f"{theirs:.2f} s: a ratio of {theirs / ours:.2f}x, for a target of 1.25x",
        ]
    with tempfile.TemporaryDirectory() as cache:
        script = "import lissom, numpy; lissom.LocalPolynomial().fit(*numpy.random.default_rng(0).random((2, 500))).edf"
        first = process_seconds([sys.executable, "-c", script], NUMBA_CACHE_DIR=cache)
        yield ["A local fit, the very first time", f"{first:.2f} s, for a target of 4 s"]
    data = simulate(1000)
    model, row = ls.GAM(f"y ~ {standard_smooths()}").fit(data), data[:1]
    yield [
        "Prediction of one row of a pandas frame",
        f"{timeit.timeit(lambda: model.predict(row), number=1000):.2f} ms",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--one", nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.one:
        index, name, *rows = options.one
        workload = WORKLOADS[int(index)]
        print(
            json.dumps(measure(workload.python.get(name, workload.lissom), workload.data, int(*rows) or workload.rows))
        )
        return
    words = [word.lower() for word in options.words or [""]]
    chosen = [(j, workload) for j, workload in enumerate(WORKLOADS) if any(w in workload.name.lower() for w in words)]
    columns = "Workload; Rows; lissom, ms; Fastest peer; Peer, ms; Ratio; Target; MB, lissom / peer; Difference"
    print_table(columns.split("; "), ratio_rows(chosen))
    if not options.words:
        print_table(["Workload", "10^5 rows, ms", "10^6 rows, ms", "Growth", "MB at 10^6"], growth_rows(chosen))
    if any(word in "start-up" for word in words):
        print_table(["Start-up", "Time"], start_up_rows())


if __name__ == "__main__":
    main()
