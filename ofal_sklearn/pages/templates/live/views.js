// Moving between the views. Each is an async function that draws itself with show().

const views = {};
const viewButtons = [...byId("views").children];
let viewName = null;

function markView(name) {
  viewName = name;
  history.replaceState(null, "", `#${name}`);
  for (const one of viewButtons) one.setAttribute("aria-current", one.dataset.view === name);
}

async function openView(name, options = {}) {
  const before = viewName ?? name;
  onSummary = () => {};
  markView(name);
  await views[name](options).catch((error) => {
    markView(before);
    throw error;
  });
}

/** Unlike an answer, a change of view can safely wait until the page is free. */
function goToView(name, options) {
  whenFree = isBusy ? () => goToView(name, options) : null;
  act(() => {
    setStatus("");
    return openView(name, options);
  });
}

function stepView(step) {
  const at = viewButtons.findIndex((one) => one.dataset.view === viewName);
  goToView(viewButtons.at((at + step) % viewButtons.length).dataset.view);
}

/** Show a notice instead of rows, and open the view again once `until` holds of the summary. */
function showNotice(title, text, until = () => false) {
  show({ stage: notice(title, text), actions: [undoAction()] });
  onSummary = () => until() && act(() => openView(viewName));
}

const showNoModel = () =>
  showNotice("No model yet", "Label rows of two classes first. This view then opens by itself.", () => summary.hasModel);

for (const one of viewButtons) onClick(one, () => goToView(one.dataset.view));
pageKeys["["] = () => stepView(-1);
pageKeys["]"] = () => stepView(1);
pageKeys["Ctrl+f"] = () => goToView("search", { isTyping: true });
