"""``ofal label`` in a real browser: its speed, the worth of its labels, and what a kill loses.

A simulated user starts with no label and no class, and answers once a second from the true labels.
It needs playwright, and Chromium on PATH or in CHROMIUM. Run it alone on an idle machine.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from threading import Timer

import harness
import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright
from sklearn.datasets import load_wine

from ofal_sklearn import OFALActiveLearner, Project

SETS = ("shuttle", "banking77", "cifar10")
BATCH = 10
COUNTS = ["keys while training", "shown as saved before kills", "lost"]

# Times are the browser's own: from the key's event to the frame after the next row is drawn, with
# its picture decoded, and until the page's own polling finds that the queue rests on that answer.
# The stopwatch sends no request, since those would slow what it times.
STOPWATCH = """() => {
  window.timings = [];
  let pressed = 0;
  addEventListener("keydown", (event) => (pressed = event.timeStamp), true);
  new MutationObserver(async () => {
    const [start, entry, isTraining] = [pressed, summary.entry, summary.isTraining];
    await document.querySelector("article img")?.decode();
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    const timing = { row: performance.now() - start, isTraining };
    while (summary.queueEntry < entry && !summary.problem) {
      await new Promise((resolve) => setTimeout(resolve, 25));
    }
    timings.push({ ...timing, queue: performance.now() - start });
  }).observe(document.getElementById("stage"), { childList: true });
}"""
NEXT_ROW = """(last) => {
  const row = document.querySelector("article")?.dataset.row;
  return document.body.matches(".gone") ? [null] : row && row != last && [Number(row)];
}"""


def write_data(name, args, folder):
    """The data without its labels, and the true class of each row."""
    if name == "cifar10":
        photos = sorted(Path(args.data, "cifar10", "train").glob("*/*"))
        photos = [photos[at] for at in np.random.default_rng(0).permutation(len(photos))]
        (folder / name).mkdir()
        for at, photo in enumerate(photos):
            shutil.copy(photo, folder / name / f"{at:05}{photo.suffix}")
        return folder / name, np.array([photo.parent.name for photo in photos], dtype=object)
    if name == "wine":
        table = load_wine(as_frame=True).frame.rename(columns={"target": "label"})
    else:
        (path,) = Path(args.data).glob(f"**/{name}.csv")
        table = pd.read_csv(path)
    table = table.sample(min(len(table), 50_000), random_state=0)
    truth = table.pop("label").astype(str).to_numpy(object)
    table.to_csv(folder / f"{name}.csv", index=False)
    return folder / f"{name}.csv", truth


@contextmanager
def labelling(browser, *arguments):
    """The running command, and its page."""
    command = [sys.executable, "-m", "ofal_sklearn", "label", *map(str, arguments), "--no-browser"]
    # Linux shares the cores out by session, and Playwright gives the browser a new one. The command
    # gets one too, or in a session of raised priority it would starve the browser.
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as server:
        try:
            address = next(filter(None, (re.search(r"http\S+", line) for line in server.stdout)))
            with browser.new_page(viewport={"width": 1366, "height": 650}) as page:
                page.goto(address[0])
                yield server, page
        finally:
            server.kill()


def answer(page, name):
    """By the class's key if it has one, and otherwise by typing its name."""
    keys = page.evaluate("Object.fromEntries([...classList.classOfKey].map(([k, n]) => [n, k]))")
    if name in keys:
        page.keyboard.press(keys[name])
    else:
        page.keyboard.press("/")
        page.keyboard.insert_text(name)
        page.keyboard.press("Shift+Enter")


def next_row(page, last):
    return page.wait_for_function(NEXT_ROW, arg=last, polling=25).json_value()[0]


def label_steadily(page, truth, n_answers):
    row = next_row(page, -1)
    page.evaluate(STOPWATCH)
    start = time.monotonic()
    for n_given in range(n_answers):
        time.sleep(max(0, start + n_given + 1 - time.monotonic()))
        answer(page, truth[row])
        row = next_row(page, row)
    page.wait_for_function(f"() => timings.length === {n_answers}", polling=250)
    assert page.evaluate("summary.problem") is None
    return pd.DataFrame(page.evaluate("timings"))


def label_until_killed(server, page, truth, rng):
    """Answer as fast as the page allows. Gives the answers that it showed as saved."""
    row = next_row(page, -1)
    Timer(rng.uniform(0.5, 2), server.kill).start()
    while row is not None:
        answer(page, truth[row])
        row = next_row(page, row)
    return {row: truth[row] for row in page.evaluate("done.map(({ row }) => row)")}


def in_batches(pool, truth, n_answers, seed):
    learner = OFALActiveLearner(X_pool=pool, random_state=seed)
    learner.run(lambda rows: truth[rows], BATCH, budget=n_answers)
    return float((learner.transduce()["label"] == truth).mean())


def measure(name, seed, args, browser, folder):
    data, truth = write_data(name, args, folder)
    path = folder / "project.ofal"
    with labelling(browser, data, "--out", path, "--seed", seed) as (_, page):
        timings = label_steadily(page, truth, args.answers)
        with page.expect_download(timeout=300_000) as download:
            page.click("#predictions")
        predicted = pd.read_csv(download.value.path(), dtype=str, keep_default_na=False)["label"]

    rng, shown = np.random.default_rng(seed), {}
    for _ in range(args.kills if seed == args.seeds[0] else 0):
        with labelling(browser, path) as (server, page):
            shown |= label_until_killed(server, page, truth, rng)
    project = Project.open(path)
    while_training = timings["row"][timings["isTraining"]]
    by_page = 100 * (predicted == truth).mean()
    by_batches = 100 * in_batches(project.features, truth, args.answers, seed)
    return {
        "set": name,
        "seed": seed,
        "key to row, median ms": timings["row"].median(),
        "key to row, p95 ms": timings["row"].quantile(0.95),
        "while training, p95 ms": while_training.quantile(0.95),
        "keys while training": len(while_training),
        "answer to queue, median ms": timings["queue"].median(),
        "answer to queue, p95 ms": timings["queue"].quantile(0.95),
        "accuracy, page": by_page,
        "accuracy, batches of ten": by_batches,
        "difference": by_page - by_batches,
        "shown as saved before kills": len(shown),
        "lost": len(shown.items() - project.labels.items()),
    }


def summarise(results):
    """Counts are added up. The rest is the mean and the standard deviation over the seeds."""
    by_set = results.drop(columns="seed").groupby("set", sort=False)
    spread = by_set.std().map(lambda sd: f" ± {sd:.1f}" if sd >= 0 else "")
    table = by_set.mean().map("{:.1f}".format) + spread
    table[COUNTS] = by_set[COUNTS].sum()
    return table.T


def main():
    options = harness.parser(__doc__, "labelling")
    options.add_argument("--sets", nargs="+", default=SETS, help="or any other table or text set")
    options.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    options.add_argument("--answers", type=int, default=100)
    options.add_argument("--kills", type=int, default=2, help="on the first seed of each set")
    args = options.parse_args()
    if args.small:
        args.sets, args.seeds, args.answers, args.kills = ["wine"], [0], 10, 1
    args.out.parent.mkdir(parents=True, exist_ok=True)
    results = []
    with sync_playwright() as playwright:
        chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=chromium)
        for name in args.sets:
            for seed in args.seeds:
                with tempfile.TemporaryDirectory() as folder:
                    results.append(measure(name, seed, args, browser, Path(folder)))
                with args.out.open("a") as file:
                    print(json.dumps(results[-1]), file=file)
    print(summarise(pd.DataFrame(results)).to_string())


if __name__ == "__main__":
    main()
