"""Running a benchmark's jobs in parallel, and keeping each result as soon as it comes."""

import argparse
import json
import time
import warnings
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed


def parser(description, name):
    """The options that every benchmark has."""
    options = argparse.ArgumentParser(description=description.splitlines()[0])
    options.add_argument("--data", default="data", help="see data_sets.py")
    options.add_argument("--out", type=Path, default=Path(f"results/{name}.jsonl"))
    options.add_argument("--jobs", type=int, default=-1, help="processes, of one thread each")
    options.add_argument("--small", action="store_true", help="a few seconds, to try the script")
    return options


def run_jobs(function, jobs, args):
    """``function(args, **job)`` gives a dict for each job. Jobs already in the file are skipped."""
    args.out.parent.mkdir(parents=True, exist_ok=True)
    args.out.touch()
    stored = [json.loads(line) for line in args.out.read_text().splitlines()]
    results = [one for one in stored if one["job"] in jobs]
    missing = [job for job in jobs if job not in [one["job"] for one in results]]
    parallel = Parallel(args.jobs, return_as="generator_unordered", batch_size=1)
    for result in parallel(delayed(_run)(function, args, job) for job in missing):
        with args.out.open("a") as file:
            print(json.dumps(result), file=file)
        print(json.dumps(result)[:200], flush=True)
        results.append(result)
    results.sort(key=lambda one: jobs.index(one["job"]))
    return pd.DataFrame([one.pop("job") | one for one in results])


def _run(function, args, job):
    start = time.perf_counter()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # peers that are given unscaled columns do not converge
        result = function(args, **job)
    return {"job": job, "seconds": round(time.perf_counter() - start, 1), **result}


def mean_and_spread(scores):
    """Percentages as "mean ± standard deviation"."""
    spread = f" ± {100 * scores.std():.2f}" if len(scores) > 1 else ""
    return f"{100 * scores.mean():.2f}{spread}"
