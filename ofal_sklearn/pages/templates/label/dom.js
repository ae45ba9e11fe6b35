// Small helpers. Users' text only ever enters the page as a text node, never as markup.

const byId = (id) => document.getElementById(id);
const task = JSON.parse(byId("task").textContent);

/** el("p.note", "text", child) makes <p class="note">. Children that are null or false are left out. */
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  fill(made, ...children);
  return made;
}

function fill(parent, ...children) {
  parent.replaceChildren(...children.flat().filter((child) => child != null && child !== false));
}

/** The second click of a double-click would land on a row that nobody has seen yet. */
function onClick(element, action) {
  element.addEventListener("click", (event) => event.detail <= 1 && action(event));
  // A clicked button must not keep the focus, or Enter would press it again.
  element.addEventListener("mousedown", (event) => event.preventDefault());
  return element;
}

const button = (selector, action, ...children) => onClick(el(`button${selector}`, ...children), action);
const number = (value) => value.toLocaleString("en");
const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
const percent = (share) => `${Math.round(100 * share)}%`;
const inOrder = new Intl.Collator("en", { numeric: true }).compare;

/** The middle of a card with no row to show. */
const notice = (title, text, ...more) => el("div.notice", el("h2", title), el("p", text), ...more);

function setStatus(text, tone = "") {
  Object.assign(byId("status"), { textContent: text, title: text, className: tone });
}

function setAlert(text) {
  Object.assign(byId("alert"), { textContent: text, hidden: !text });
}
