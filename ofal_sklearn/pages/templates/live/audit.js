// The audit: rows drawn with known chances, checked without the model's guess, and what they show.

const N_CHECKS = 50;

function drawByClass(byClass) {
  const interval = (line, name) =>
    line[name] === null
      ? el("td.muted", "–")
      : el("td", percent(line[name]), el("small", `${percent(line[`${name}_low`])} to ${percent(line[`${name}_high`])}`));
  const lines = Object.entries(byClass).sort(([a], [b]) => inOrder(a, b));
  return el(
    "table",
    el("tr", ["Class", "Share of rows", "Precision", "Recall"].map((name) => el("th", name))),
    lines.map(([name, line]) => el("tr", el("td", name), ["share", "precision", "recall"].map((one) => interval(line, one)))),
  );
}

function drawFindings({ accuracy, nChecked, isCurrent, promise, byClass }) {
  const [value, low, high] = accuracy.map(percent);
  return el(
    "div.findings",
    el("p.figure", el("strong", `${value} right`), el("span.muted", `95% interval ${low} to ${high}, from ${counted(nChecked, "check")}`)),
    !isCurrent && el("p.stale", "This speaks for an earlier model, which has been trained since. More checks begin a new audit."),
    el("p", promise),
    el("p.muted", el("code", "ofal predict --accept 0.95"), " marks the rows that need no review, at this level or another."),
    drawByClass(byClass),
  );
}

const drawChecks = () =>
  act(async () => {
    onSummary = () => {};
    setStatus("");
    show({ stage: notice("Drawing rows…", "The model is brought up to date first. A view that you choose meanwhile opens afterwards.") });
    await call("check", { n: N_CHECKS }).finally(() => openView("audit"));
  });

function showFindings() {
  const { audit, hasModel } = summary;
  if (!hasModel) return showNoModel();
  const text =
    "Check rows drawn at random, without seeing the model's guess. That gives its accuracy with a 95% interval, and the rows that need no review. It is best done last: more labels make another model.";
  show({
    heading: audit?.accuracy ? [el("h2", "What the audit shows")] : [],
    stage: audit?.accuracy ? drawFindings(audit) : notice("How right is the model?", text),
    actions: [{ key: "Enter", name: `Check ${N_CHECKS} ${audit?.accuracy && audit.isCurrent ? "more" : "rows"}`, run: drawChecks, primary: true }, undoAction()],
  });
  onSummary = () => JSON.stringify(summary.audit) !== JSON.stringify(audit) && showFindings();
}

// There is no skipping: passing over the hard rows would flatter the model.
views.audit = singleView("audit", (item, { answer, onceSeen }) => {
  if (!item) return showFindings();
  const isStale = () => summary.audit?.isCurrent === false;
  const draw = () => {
    const wasStale = isStale();
    showRow(item, {
      note: `${counted(summary.nToCheck, "row")} to check · the guess is hidden`,
      answer,
      advice: wasStale && el("p.stale", "The model has been trained since these rows were drawn, so checking them measures the earlier one."),
      actions: [undoAction(), wasStale && { key: "Enter", name: "Draw anew for the current model", run: onceSeen(drawChecks), primary: true }],
    });
    onSummary = () => isStale() !== wasStale && draw();
  };
  draw();
});
