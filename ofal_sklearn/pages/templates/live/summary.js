// What is always in view: the labels by class, how right the model is, and whether more labels pay.

let summary = null;
/** Called when the summary has changed, for a view that shows some of it. */
let onSummary = () => {};
const preloaded = new Map();

const stat = (id, value, detail, tone = "") =>
  fill(Object.assign(byId(id), { className: tone, title: detail }), el("strong", value), el("span", detail));

function drawAccuracy({ audit, estimate, baseline, hasModel, nLabels, nToCheck }) {
  const guessing = (share) => (share == null ? "" : ` · commonest class ${percent(share)}`);
  // While checking goes on, a running score would give away the guesses.
  if (audit?.accuracy && audit.isCurrent && nToCheck === 0) {
    const [value, low, high] = audit.accuracy.map(percent);
    stat("accuracy", `${value} right`, `Audited: ${low} to ${high}${guessing(audit.baseline)}`);
  } else if (estimate != null) {
    stat("accuracy", `About ${percent(estimate)} right`, `Estimated from your labels${guessing(baseline)}`);
  } else if (hasModel) {
    stat("accuracy", "Too early to score", nLabels < 10 ? "An estimate takes ten labels" : "Many classes have only one label");
  } else {
    stat("accuracy", "No model yet", "It takes labels of two classes");
  }
}

/** Fetch the pictures of the next rows now, so that a key need not wait for one. */
function preload(addresses) {
  for (const address of addresses) preloaded.set(address, preloaded.get(address) ?? Object.assign(new Image(), { src: address }));
  for (const address of [...preloaded.keys()].slice(0, -30)) preloaded.delete(address);
}

function drawSummary(latest) {
  setAlert(latest.problem);
  if (JSON.stringify(latest) === JSON.stringify(summary)) return;
  summary = latest;
  const { counts, advice, nLabels, nRows } = summary;
  classList.set(counts.map(([name]) => name), summary.keyOrder, new Map(counts));
  stat("labelled", counted(nLabels, "label"), `of ${counted(nRows, "row")}`);
  drawAccuracy(summary);
  if (advice) stat("pays", advice.headline.replace(/\.$/, ""), advice.reason, advice.pays === false ? "good" : "");
  else stat("pays", "Keep labelling", "The first rows are chosen to be unlike each other");
  byId("activity").textContent = summary.isTraining ? "Training" : summary.queueEntry < summary.entry ? "Learning" : "Up to date";
  byId("activity").className = byId("activity").textContent === "Up to date" ? "" : "working";
  byId("n-suspects").textContent = summary.suspects || "";
  byId("n-to-check").textContent = summary.nToCheck || "";
  byId("predictions").disabled = !summary.hasModel;
  byId("edit").hidden = counts.length === 0;
  preload(summary.preload);
  onSummary();
}
