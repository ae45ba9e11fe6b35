// Renaming a class. Giving it the name of another merges the two.

const editor = byId("editor");

/** From a class to the new name that is typed for it, until that is applied. */
const drafts = new Map();

function drawEditor(note = "Type a new name. The name of another class merges the two.") {
  byId("editor-note").textContent = note;
  fill(byId("editor-names"), classList.names.map((name) => new Option(name)));
  fill(byId("editor-classes"), classList.names.map(drawEditorLine));
}

function drawEditorLine(old) {
  const input = Object.assign(el("input"), { value: drafts.get(old) ?? old, maxLength: 200, ariaLabel: `New name of ${old}` });
  input.setAttribute("list", "editor-names");
  const other = () => classList.names.find((name) => name !== old && name.toLowerCase() === tidy(input.value).toLowerCase());
  const rename = () =>
    act(async () => {
      const name = other() ?? tidy(input.value);
      const text = `${old} ${other() ? "merged into" : "renamed to"} ${name}`;
      const { batch } = await call("rename_class", { old, new: name }).catch((error) => {
        byId("editor-note").textContent = error.message;
        throw error;
      });
      remember(batch, text);
      drafts.delete(old);
      drawEditor(`Saved: ${text}. Undo takes it back.`);
    }, "Not saved. ");
  const apply = button(".primary", rename);
  const drawApply = () => {
    apply.hidden = ["", old].includes(tidy(input.value));
    apply.textContent = other() ? "Merge" : "Rename";
  };
  drawApply();
  input.addEventListener("input", () => {
    drafts.set(old, input.value);
    drawApply();
  });
  input.addEventListener("keydown", (event) => event.key === "Enter" && !event.isComposing && !apply.hidden && rename());
  return el("div", input, apply, el("small", number(classList.counts.get(old))));
}

function openEditor() {
  drafts.clear();
  drawEditor();
  editor.showModal();
  editor.querySelector("input")?.focus();
}

onClick(byId("edit"), openEditor);
onClick(byId("editor-close"), () => editor.close());
// What is on the card may bear a name that is gone. The same row stays.
editor.addEventListener("close", () => {
  const row = byId("stage").querySelector("article")?.dataset.row;
  act(() => openView(viewName, { row: row && Number(row) }));
});
pageKeys.F2 = openEditor;
