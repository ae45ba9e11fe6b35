// The views of one row at a time: labelling the queue, and reviewing labels that look wrong.

/** Enter also ends the typing of a class, and a second one must not accept a guess unseen. */
const ENTER_DELAY_MS = 300;

/** A view that gets its rows from the server, and draws each, or null at the end, with `draw`. */
function singleView(view, draw) {
  const present = ({ item }) => {
    const shownAt = performance.now();
    const skip = async () => {
      present(await call("next", { view, skip: item.row }));
      tellUnsaved(`${rowName(item)} skipped.`);
    };
    onSummary = () => {};
    draw(item, {
      answer: (label, origin = view === "audit" ? "check" : "page") =>
        act(async () => {
          const result = await call("answer", { rows: [item.row], label, origin, then: view });
          remember(result.batch, describe(rowName(item), label), { view, row: item.row }, unseenLabels([item], result.before, label));
          present(result);
        }, "Not saved. "),
      skip: { key: "ArrowRight", name: "Skip", run: () => act(skip) },
      similar: { key: "=", name: "More like this", run: () => goToView("search", { like: item }) },
      onceSeen: (action) => () => performance.now() - shownAt > ENTER_DELAY_MS && action(),
    });
  };
  return async ({ row }) => present(await (row === undefined ? call("next", { view }) : call("show", { view, row })));
}

const chip = (name, detail, run, key) => button(".chip", run, el("span", name), el("small", detail), key && el("kbd", key));

views.label = singleView("label", (item, { answer, skip, similar, onceSeen }) => {
  if (!item && summary.nToCheck > 0) {
    const text = `Audit holds ${counted(summary.nToCheck, "row")} with no answer yet. Answer there.`;
    return showNotice("The rest wait under Audit", text, () => summary.nToCheck === 0);
  }
  if (!item) return showNotice("No row is left", "Every row has an answer, or is open in another tab. The predictions hold them all.");
  const guesses = item.guesses.filter(([name]) => classList.names.includes(name));
  const chips = guesses.map(([name, share], at) => chip(name, percent(share), () => answer(name, "suggestion"), at === 0 && "Enter"));
  showRow(item, {
    answer,
    chosen: item.label,
    advice: chips.length > 0 ? [el("span.muted", "Model's guess"), ...chips] : summary.hasModel && el("span.muted", "No guess for this row"),
    keys: guesses.length > 0 ? { Enter: onceSeen(() => answer(guesses[0][0], "suggestion")) } : {},
    actions: [undoAction(), skip, similar],
  });
});

views.review = singleView("review", (item, { answer, skip, similar, onceSeen }) => {
  if (!item) {
    const nSkipped = summary.suspects;
    const title = nSkipped ? "No more to review here" : "No label looks wrong";
    const text = "A label is listed only when models that were not taught it disagree with it strongly.";
    return showNotice(title, text, () => summary.suspects > nSkipped);
  }
  const { label, suspect } = item;
  showRow(item, {
    note: `${counted(summary.suspects, "label")} to review`,
    question: "Which class is it really?",
    answer,
    chosen: label,
    advice: [
      el("span.muted", "Labelled"),
      chip(label, "keep", () => answer(label), "Enter"),
      suspect && [el("span.muted", "The model says"), chip(suspect.suggested, "change", () => answer(suspect.suggested, "suggestion"))],
    ].flat(),
    keys: { Enter: onceSeen(() => answer(label)) },
    actions: [undoAction(), skip, similar],
  });
});
