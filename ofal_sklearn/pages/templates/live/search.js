// Rows found by their words, or by being like another row. A class key labels those selected.

const searchBox = Object.assign(el("input"), {
  id: "search",
  type: "search",
  autocomplete: "off",
  placeholder: task.hasPictures ? "Search the file names" : "Search the rows, then Enter",
  ariaLabel: "Search the rows",
});
const searchBar = el("div.search", searchBox, button("", runSearch, "Find"));
let lastLike = null;

function runSearch() {
  searchBox.blur();
  goToView("search", { like: null });
}

function showFound({ items, nHeld, words }, note) {
  const heading = [searchBar, el("span.muted", note, nHeld > 0 && ` · another tab holds ${number(nHeld)}`)];
  if (items.length === 0) {
    const stage = nHeld > 0
      ? notice("Another tab holds these rows", "Label them there, or close that tab and search again.")
      : notice("No row found", "Try fewer or shorter words.");
    return show({ heading, stage, actions: [undoAction()] });
  }
  const grid = new Grid(items, "selected", draw, words);
  const targets = () => (grid.marked.size > 0 ? [...grid.marked] : [grid.current]);
  const answer = (label) =>
    act(async () => {
      const chosen = targets();
      const { batch, before } = await call("answer", { rows: chosen.map(({ row }) => row), label });
      const text = chosen.length > 1 ? `${counted(chosen.length, "row")} as ${label}` : describe(rowName(chosen[0]), label);
      remember(batch, text, { view: "search" }, unseenLabels(chosen, before, label));
      for (const item of chosen) item.label = label;
      grid.marked.clear();
      grid.redraw();
      grid.move(1);
      draw();
    }, "Not saved. ");

  function draw() {
    show({
      heading,
      stage: grid.element,
      keys: grid.keys,
      question: grid.marked.size > 1 ? `Which class are these ${grid.marked.size}?` : "Which class is it?",
      pick: answer,
      actions: [
        { key: " ", name: "Select", run: () => grid.toggle() },
        grid.enlargeAction,
        undoAction(),
        { key: "=", name: "More like this", run: () => goToView("search", { like: grid.current }) },
      ],
    });
  }

  draw();
}

views.search = async ({ like = lastLike, text = searchBox.value.trim(), isTyping = false }) => {
  if (like) {
    searchBox.value = "";
    showFound(await call("similar", { row: like.row }), `Most like ${rowName(like)}`);
  } else if (text) {
    const found = await call("search", { text });
    const { items, nFound, nHeld } = found;
    showFound(found, `${counted(nFound, "row")}${nFound - nHeld > items.length ? `, first ${items.length} shown` : ""}`);
  } else {
    const help = task.hasPictures
      ? el("p", "From any picture, ", el("kbd", "="), " finds more like it.")
      : el("p", el("code", "refund late"), " ", el("code", '"lost card"'), " ", el("code", "town=Oslo"), " ", el("code", "age>60"));
    const stage = notice("Find a first example", "A rare class may never come up by itself. Look for one, and label it here.", help);
    show({ heading: [searchBar], stage, actions: [undoAction()] });
  }
  lastLike = like;
  if (isTyping || !(like || text)) searchBox.focus();
};

searchBox.addEventListener("keydown", (event) => {
  // The empty box takes the focus by itself, and must not trap someone who steps through the views.
  const isStep = !searchBox.value && ["[", "]"].includes(event.key);
  if (event.isComposing || !(isStep || ["Enter", "Escape"].includes(event.key))) return;
  event.preventDefault();
  searchBox.blur();
  if (isStep) pageKeys[event.key]();
  if (event.key === "Enter") runSearch();
});
