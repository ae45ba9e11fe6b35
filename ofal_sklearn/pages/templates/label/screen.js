// What is on the card, and what each key does there. Every action is both a key and a button.

const KEY_SIGNS = { Backspace: "⌫", ArrowLeft: "←", ArrowRight: "→", " ": "Space", Escape: "Esc" };
const SCROLL_STEPS = { ArrowDown: 0.2, ArrowUp: -0.2, PageDown: 0.9, PageUp: -0.9 };

let screenKeys = {};
/** Keys that hold on every screen. "Ctrl+s" stands for the command key too. */
const pageKeys = {};

/**
 * Replace the card. An action is {key, name, run, disabled, primary}; `keys` have no button.
 * `pick` is called with the class that the user chooses, which with `canAdd` may be a new one.
 */
function show({ heading = [], stage, advice = [], actions = [], keys = {}, question, chosen = null, pick, canAdd = Boolean(pick) }) {
  const shown = actions.filter(Boolean);
  fill(byId("heading"), heading);
  if (byId("stage").firstChild !== stage) {
    fill(byId("stage"), stage);
    byId("stage").scrollTo(0, 0);
  }
  fill(byId("advice"), advice);
  fill(byId("actions"), shown.map(drawAction));
  screenKeys = { ...keys, ...Object.fromEntries(shown.filter((one) => !one.disabled).map((one) => [one.key, one.run])) };
  byId("question").textContent = question ?? (pick ? "Which class is it?" : "Classes");
  byId("classes").toggleAttribute("data-idle", !pick);
  classList.onPick = pick ?? (() => {});
  classList.offer(chosen, canAdd);
}

function drawAction({ key, name, run, disabled = false, primary = false }) {
  const made = button(primary ? ".primary" : ".quiet", run, el("kbd", KEY_SIGNS[key] ?? key), name);
  return Object.assign(made, { disabled });
}

/** Show one row. `answer` is called with its class, or with the mark for "cannot tell". */
function showRow(item, { note, answer, actions = [], ...rest }) {
  show({
    heading: [el("h2", rowName(item)), note && el("span.muted", note)],
    stage: drawRow(item),
    pick: answer,
    actions: [
      { key: "?", name: "Cannot tell", run: () => answer(task.cannotTell) },
      ...actions,
      item.picture && { key: " ", name: "Enlarge", run: () => enlarge(item) },
    ],
    ...rest,
  });
}

function actionFor(event) {
  const { key, target } = event;
  if (document.querySelector("dialog[open]") || event.defaultPrevented) return null;
  const isTyping = target.matches("input");
  // AltGr, which types [ and ] on many keyboards, arrives as Ctrl and Alt together.
  if ((event.ctrlKey && !event.altKey) || event.metaKey) {
    return key === "z" ? !isTyping && !event.repeat && screenKeys.Backspace : pageKeys[`Ctrl+${key}`];
  }
  // Shift+Enter ends a typed name, and must not accept a guess when the typing missed the box.
  if (key === "Enter" && event.shiftKey) return null;
  if (isTyping || (target.matches("button, a") && [" ", "Enter"].includes(key))) return null;
  if (event.altKey && !/^[[\]]$/.test(key)) return null;
  const name = classList.forKey(key);
  const action = name === undefined ? (screenKeys[key] ?? pageKeys[key]) : () => classList.onPick(name);
  // A key held down must not label, or undo, a run of rows unseen.
  if (action) return event.repeat && !key.startsWith("Arrow") ? () => {} : action;
  if (key in SCROLL_STEPS) return () => byId("stage").scrollBy(0, SCROLL_STEPS[key] * byId("stage").clientHeight);
  // Any other letter begins the name of a class, and lands in the box that now has the focus.
  if (/^[\p{L}\d]$/u.test(key)) classList.input.focus();
  return null;
}

pageKeys["/"] = pageKeys["+"] = () => classList.input.focus();

const warnOfTyping = (text) => Object.assign(byId("typing"), { textContent: text, hidden: !text });

document.addEventListener("keydown", (event) => {
  // The space in a name may have enlarged a picture, which would hide the warning.
  const action = typing.swallows(event) ? () => byId("zoom").close() : actionFor(event);
  // The warning stays through the undo that it asks for.
  if ((action && action !== screenKeys.Backspace) || event.key === "Escape") warnOfTyping(typing.warning());
  if (!action) return;
  event.preventDefault();
  action();
});
classList.input.addEventListener("focus", () => warnOfTyping(""));
byId("classes").addEventListener("click", () => warnOfTyping(""));
