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

function showFindings() {
  const { audit, hasModel } = summary;
  if (!hasModel) return showNoModel();
  const draw = () =>
    act(async () => {
      setStatus("Bringing the model up to date, then drawing rows…");
      await call("check", { n: N_CHECKS });
      setStatus("");
      await openView("audit");
    });
  const text =
    "Check rows drawn at random, without seeing the model's guess. That gives its accuracy with a 95% interval, and the rows that need no review. It is best done last: more labels make another model.";
  show({
    heading: audit?.accuracy ? [el("h2", "What the audit shows")] : [],
    stage: audit?.accuracy ? drawFindings(audit) : notice("How right is the model?", text),
    actions: [{ key: "Enter", name: `Check ${N_CHECKS} ${audit?.accuracy && audit.isCurrent ? "more" : "rows"}`, run: draw, primary: true }, undoAction()],
  });
  onSummary = () => JSON.stringify(summary.audit) !== JSON.stringify(audit) && showFindings();
}

// There is no skipping: passing over the hard rows would flatter the model.
views.audit = singleView("audit", (item, { answer }) => {
  if (!item) return showFindings();
  showRow(item, { note: `${counted(summary.nToCheck, "row")} to check · the guess is hidden`, answer, actions: [undoAction()] });
});
