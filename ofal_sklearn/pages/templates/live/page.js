// Starting the page, and keeping its figures fresh.

const POLL_MS = { learning: 40, idle: 1000 };

/** This also tells the server that the tab still holds its rows, and notices when it is gone. */
async function poll() {
  let last = 0;
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS.learning));
    const isLearning = summary?.queueEntry < summary?.entry && !summary.problem && !document.body.matches(".gone");
    if (!isLearning && performance.now() - last < POLL_MS.idle) continue;
    last = performance.now();
    // While the model learns, the server holds the reply, which costs far less than asking again.
    await call("state", isLearning ? { after: summary.queueEntry } : {}).catch((error) => error instanceof Refusal || reportError(error));
  }
}

async function downloadPredictions() {
  const name = byId("predictions").lastElementChild;
  if (name.textContent !== "Predictions") return;
  name.textContent = "Preparing…";
  try {
    const file = await (await request("predictions.csv")).blob();
    Object.assign(el("a"), { href: URL.createObjectURL(file), download: "predictions.csv" }).click();
  } catch (error) {
    setStatus(error.message, "warn");
  }
  name.textContent = "Predictions";
}

const viewInAddress = () => (Object.hasOwn(views, location.hash.slice(1)) ? location.hash.slice(1) : "label");

onClick(byId("predictions"), downloadPredictions);
pageKeys["Ctrl+s"] = downloadPredictions;
window.addEventListener("hashchange", () => goToView(viewInAddress()));
goToView(viewInAddress());
poll();
