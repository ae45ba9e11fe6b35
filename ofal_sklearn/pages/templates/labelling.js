"use strict";

const byId = (id) => document.getElementById(id);
const task = JSON.parse(byId("task").textContent);
const articles = [...byId("viewer").children];
const tiles = [...byId("strip").children];
const SHORTCUTS = [..."1234567890abcdefghijklmnopqrstuvwxyz"];

// The history of answers is the only record. Labels and added classes are read from it, so that
// undo is a pop, and takes a mistyped class away with it.
let state = { history: [], current: 0, savedLabels: "" };
let storageWorks = true;

function restore() {
  try {
    state = JSON.parse(localStorage.getItem(task.storageKey)) ?? state;
  } catch {
    storageWorks = false;
  }
}

function update(change) {
  Object.assign(state, change);
  try {
    localStorage.setItem(task.storageKey, JSON.stringify(state));
  } catch {
    storageWorks = false;
  }
  render();
}

function labels() {
  const latest = task.rows.map(() => "");
  for (const { row, label } of state.history) latest[row] = label;
  return latest;
}

function classes() {
  const names = new Set([...task.classes, ...state.history.map(({ label }) => label)]);
  names.delete(task.cannotTell);
  return [...names];
}

// A class of one character is its own key, so that the digit 7 is not behind the key 8.
// Adding a class never moves the keys that the hand has learnt.
function shortcuts() {
  const classOfKey = new Map();
  const isFree = (key) => SHORTCUTS.includes(key) && !classOfKey.has(key);
  const given = task.classes.filter((name) => SHORTCUTS.includes(name.toLowerCase()));
  for (const name of new Set([...given, ...classes()])) {
    const key = [name.toLowerCase(), ...SHORTCUTS].find(isFree);
    if (key) classOfKey.set(key, name);
  }
  return classOfKey;
}

function answer(label) {
  const row = state.current;
  state.history.push({ row, label });
  const now = labels();
  const nextEmpty = [now.indexOf("", row), now.indexOf(""), row].find((found) => found >= 0);
  update({ current: nextEmpty });
}

function undo() {
  const last = state.history.pop();
  if (last) update({ current: last.row });
}

function goTo(row) {
  if (row >= 0 && row < task.rows.length) update({ current: row });
}

function answerTyped(event) {
  event.preventDefault();
  const input = byId("class-name");
  const typed = input.value.normalize().trim().replace(/\s+/g, " ");
  input.value = "";
  input.blur();
  if (typed) answer(classes().find((name) => name.toLowerCase() === typed.toLowerCase()) ?? typed);
}

function csvCell(text) {
  const safe = new RegExp(task.formulaPattern).test(text) ? `'${text}` : text;
  return /[",\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

function save() {
  const now = labels();
  const rows = task.rows.map((cells, row) => cells.with(task.labelPosition, now[row]));
  const lines = [task.header, ...rows].map((cells) => `${cells.map(csvCell).join(",")}\r\n`);
  const link = element("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  link.download = task.csvName;
  link.click();
  update({ savedLabels: JSON.stringify(now) });
}

// Text only ever enters the page as a text node, never as markup.
function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

const isSaved = () => state.savedLabels === JSON.stringify(labels());

function status(nAnswered) {
  if (isSaved()) return ["good", `Saved ${task.csvName} to your downloads. Give that file to ofal teach.`];
  if (!storageWorks) return ["warn", "This browser keeps nothing across a reload. Save before you leave."];
  if (nAnswered === task.rows.length) return ["good", "All answered. Save the file to finish."];
  return ["", "Answers are kept if you reload the page."];
}

function renderClasses(chosen) {
  const keyOfClass = new Map([...shortcuts()].map(([key, name]) => [name, key]));
  const buttons = classes().map((name) => {
    const key = keyOfClass.has(name) ? [element("kbd", keyOfClass.get(name))] : [];
    const button = element("button", ...key, element("span", name));
    button.setAttribute("aria-pressed", name === chosen);
    button.onclick = () => answer(name);
    return button;
  });
  byId("classes").replaceChildren(...buttons);
  byId("class-names").replaceChildren(...classes().map((name) => new Option(name)));
  byId("cannot-tell").setAttribute("aria-pressed", chosen === task.cannotTell);
}

function render() {
  const now = labels();
  const nAnswered = now.filter(Boolean).length;
  now.forEach((label, row) => {
    articles[row].hidden = row !== state.current;
    tiles[row].setAttribute("aria-current", row === state.current);
    tiles[row].lastChild.textContent = label;
    tiles[row].lastChild.classList.toggle("unsure", label === task.cannotTell);
  });
  tiles[state.current].scrollIntoView({ block: "nearest", inline: "nearest", container: "nearest" });
  renderClasses(now[state.current]);
  byId("progress").value = nAnswered;
  byId("count").textContent = `${nAnswered} of ${now.length} answered`;
  byId("undo").disabled = state.history.length === 0;
  [byId("status").className, byId("status").textContent] = status(nAnswered);
}

const startTyping = () => byId("class-name").focus();
const cannotTell = () => answer(task.cannotTell);
const previous = () => goTo(state.current - 1);
const next = () => goTo(state.current + 1);

function actionFor(event) {
  const key = event.key.toLowerCase();
  const isTyping = event.target === byId("class-name");
  if (event.ctrlKey || event.metaKey) return isTyping ? { s: save }[key] : { s: save, z: undo }[key];
  if (isTyping) return { escape: () => event.target.blur() }[key];
  if (event.altKey) return undefined;
  const move = { arrowleft: previous, arrowright: next }[key];
  // A key held down must not label, or undo, a run of rows unseen.
  if (move || event.repeat) return move;
  const name = shortcuts().get(key);
  if (name !== undefined) return () => answer(name);
  return { "?": cannotTell, "+": startTyping, backspace: undo }[key];
}

document.addEventListener("keydown", (event) => {
  const action = actionFor(event);
  if (!action) return;
  event.preventDefault();
  action();
});
// The same page in a second tab must add to these answers, not overwrite them.
window.addEventListener("storage", () => {
  restore();
  render();
});
window.addEventListener("beforeunload", (event) => {
  if (!storageWorks && state.history.length > 0 && !isSaved()) event.preventDefault();
});

byId("typed-class").onsubmit = answerTyped;
byId("cannot-tell").onclick = cannotTell;
byId("undo").onclick = undo;
byId("previous").onclick = previous;
byId("next").onclick = next;
byId("save").onclick = save;
tiles.forEach((tile, row) => {
  tile.onclick = () => goTo(row);
  const picture = articles[row].querySelector("img");
  if (picture) tile.firstChild.replaceWith(picture.cloneNode());
});

restore();
update({});
