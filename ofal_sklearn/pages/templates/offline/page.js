// The offline page: a fixed batch of rows, one at a time, above a strip of them all.

/** The position of the row on the card, or -1 once every row has an answer. */
let current = -1;

const tiles = task.items.map((item, at) =>
  button("", () => goTo(at), item.picture ? pictureOf(item.picture, item.id) : el("span", item.id), el("span.answer")),
);

function goTo(position) {
  current = position;
  render();
}

function nextEmpty(from) {
  const labels = store.labels();
  return [labels.indexOf("", from), labels.indexOf("")].find((found) => found >= 0) ?? -1;
}

function answer(label) {
  store.add(task.items[current], label);
  byId("download").hidden = true;
  goTo(nextEmpty(current));
}

function render() {
  const labels = store.labels();
  const nAnswered = labels.filter(Boolean).length;
  const last = labels.length - 1;
  classList.set(...store.classes());
  const undo = { key: "Backspace", name: "Undo", run: () => goTo(store.undo()), disabled: store.lastHere() < 0 };
  const back = { key: "ArrowLeft", name: "Back", run: () => goTo(current < 0 ? last : current - 1), disabled: current === 0 };
  const skip = { key: "ArrowRight", name: "Skip", run: () => goTo(current < last ? current + 1 : nextEmpty(0)) };
  if (current < 0) {
    const finish = button(".primary", download, "Download answers");
    show({ stage: notice("All answered", "Download the answers to finish, or pick a row below to change it.", finish), actions: [undo, back] });
  } else {
    showRow(task.items[current], { note: `${current + 1} of ${labels.length}`, answer, chosen: labels[current], actions: [undo, back, skip] });
  }
  tiles.forEach((tile, at) => {
    tile.setAttribute("aria-current", at === current);
    tile.lastChild.textContent = labels[at];
    tile.lastChild.classList.toggle("unsure", labels[at] === task.cannotTell);
  });
  tiles[current]?.scrollIntoView({ block: "nearest", inline: "nearest" });
  Object.assign(byId("progress"), { max: labels.length, value: nAnswered });
  byId("count").textContent = `${nAnswered} of ${labels.length} answered`;
  renderStatus();
}

function renderStatus() {
  const nCarried = store.carried().length;
  if (!store.works) setStatus("This browser keeps nothing. Download before you leave.", "warn");
  else if (nCarried > 0) setStatus(`The file will also hold ${counted(nCarried, "earlier answer")}.`);
  else setStatus("Answers are kept if you reload the page.");
}

// The same page in a second tab must add to these answers, not overwrite them.
window.addEventListener("storage", () => {
  store.load();
  render();
});
window.addEventListener("beforeunload", (event) => {
  if (!store.works && store.history.length > 0 && byId("download").hidden) event.preventDefault();
});
pageKeys["Ctrl+s"] = download;
onClick(byId("save"), download);

fill(byId("strip"), tiles);
store.load();
goTo(nextEmpty(0));
