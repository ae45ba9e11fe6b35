// Rows found by their words, or by being like another row. A class key labels those selected.

const searchBox = Object.assign(el("input"), {
  id: "search",
  type: "search",
  autocomplete: "off",
  placeholder: task.hasPictures ? "Search the file names" : "Search the rows, then Enter",
  ariaLabel: "Search the rows",
});
let lastLike = null;

function showFound(items, note, words) {
  const heading = [searchBox, el("span.muted", note)];
  if (items.length === 0) return show({ heading, stage: notice("No row found", "Try fewer or shorter words."), actions: [undoAction()] });
  const grid = new Grid(items, "selected", draw, words);
  const targets = () => (grid.marked.size > 0 ? [...grid.marked] : [grid.current]);
  const answer = (label) =>
    act(async () => {
      const chosen = targets();
      const { batch } = await call("answer", { rows: chosen.map(({ row }) => row), label });
      const text = chosen.length > 1 ? `${counted(chosen.length, "row")} as ${label}` : describe(rowName(chosen[0]), label);
      remember(batch, text, { view: "search" });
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
    const { items } = await call("similar", { row: like.row });
    showFound(items, `Most like ${rowName(like)}`);
  } else if (text) {
    const { items, nFound, words } = await call("search", { text });
    showFound(items, `${counted(nFound, "row")}${nFound > items.length ? `, first ${items.length} shown` : ""}`, words);
  } else {
    const help = task.hasPictures
      ? el("p", "From any picture, ", el("kbd", "="), " finds more like it.")
      : el("p", el("code", "refund late"), " ", el("code", '"lost card"'), " ", el("code", "town=Oslo"), " ", el("code", "age>60"));
    const stage = notice("Find a first example", "A rare class may never come up by itself. Look for one, and label it here.", help);
    show({ heading: [searchBox], stage, actions: [undoAction()] });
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
  if (event.key === "Enter") goToView("search", { like: null });
});
