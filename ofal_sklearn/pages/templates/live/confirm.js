// Rows that the model puts in one class, to confirm together after striking out the wrong ones.

let confirming = null;

/** Enter confirms every tile, so there are only as many as can be seen without scrolling. */
function countVisible(grid) {
  byId("stage").scrollTop = 0;
  const bottom = byId("stage").getBoundingClientRect().top + byId("stage").clientHeight;
  return Math.max(1, grid.tiles.filter((tile) => tile.getBoundingClientRect().bottom <= bottom).length);
}

views.confirm = async ({ label = confirming }) => {
  await call("state");
  if (!summary.hasModel) return showNoModel();
  label = confirming = classList.names.includes(label) ? label : classList.names[0];
  const { items } = await call("grid", { label });
  const choice = { question: "Class to confirm", chosen: label, canAdd: false, pick: (name) => goToView("confirm", { label: name }) };
  if (items.length === 0) {
    const text = "Rows that are struck out, wait under Audit or are open in another tab are not shown. Choose another class, or search for more examples of this one.";
    return show({ stage: notice(`The model puts no more rows in ${label}`, text), actions: [undoAction()], ...choice });
  }
  let grid = new Grid(items, "struck", draw);
  const rowsOf = (isStruck) => grid.items.filter((item) => grid.marked.has(item) === isStruck).map(({ row }) => row);
  const confirm = () =>
    act(async () => {
      const rows = rowsOf(false);
      const struck = rowsOf(true);
      const { batch, before } = await call("answer", { rows, label, origin: "suggestion", struck });
      const nSaved = before.filter((old) => old === null).length;
      if (batch !== null) remember(batch, `${counted(nSaved, "row")} as ${label}`, { view: "confirm" });
      else if (rows.length > 0) tellUnsaved("Nothing saved: these rows were answered elsewhere meanwhile.");
      else tellUnsaved(`Nothing saved: ${counted(struck.length, "row")} struck out, to answer under Label.`);
      await openView("confirm");
    }, "Not saved. ");
  const shownAt = performance.now();

  function draw() {
    show({
      heading: [el("h2", "Are these all ", el("em", label), "?"), el("span.muted", "Strike out the wrong ones. They come next under Label.")],
      stage: grid.element,
      keys: grid.keys,
      actions: [
        { key: "Enter", name: `Confirm ${rowsOf(false).length}`, run: () => performance.now() - shownAt > ENTER_DELAY_MS && confirm(), primary: true },
        { key: " ", name: "Strike out", run: () => grid.toggle() },
        grid.enlargeAction,
        undoAction(),
      ],
      ...choice,
    });
  }

  /** Those that stay are spread over the whole range of confidence, as the server drew them. */
  function fit() {
    if (!grid.element.isConnected) return;
    for (let n = countVisible(grid); n < grid.items.length; n = countVisible(grid)) {
      const { items: all, marked } = grid;
      grid = new Grid(Array.from({ length: n }, (_, at) => all[Math.floor((at * all.length) / n)]), "struck", draw);
      grid.marked = marked;
      grid.drawMarks();
      draw();
    }
  }

  draw();
  fit();
  window.onresize = fit;
};
