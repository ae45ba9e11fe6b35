// Talking to the server. Nothing on the page changes until the server has replied.

const GONE =
  "The server is gone, so nothing more can be saved. Every answer shown as saved is in the project. Run ofal label again to go on.";
const tab = crypto.randomUUID();
let nSent = 0;
let nHeard = 0;

/** A failure whose message is meant for the user. */
class Refusal extends Error {}

async function request(address, options) {
  const reply = await fetch(address, options).catch(() => null);
  // 403 is from a later run on the same port, which has another token.
  if (!reply || reply.status === 403) {
    setAlert(GONE);
    document.body.classList.add("gone");
    throw new Refusal("The server is gone.");
  }
  document.body.classList.remove("gone");
  if (!reply.ok) throw new Refusal(await reply.text());
  return reply;
}

/** Call a method of web/session.py. */
async function call(name, parameters = {}) {
  const order = ++nSent;
  const reply = await request(`calls/${name}`, { method: "POST", body: JSON.stringify({ tab, ...parameters }) });
  const result = await reply.json().catch(() => Promise.reject(new Refusal("The server is gone.")));
  if (order > nHeard) {
    nHeard = order;
    drawSummary(result.summary);
  }
  return result;
}

let isBusy = false;
/** What to do once the page is free. */
let whenFree = null;

/** Do one thing at a time: a key pressed before the next row is there must not label it. */
async function act(action, failure = "") {
  if (isBusy) return;
  isBusy = true;
  byId("work").ariaBusy = true;
  try {
    await action();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    setStatus(`${failure}${error.message}`, "warn");
  } finally {
    isBusy = false;
    byId("work").ariaBusy = false;
    const waiting = whenFree;
    whenFree = null;
    waiting?.();
  }
}

/** This tab's own batches, newest last, each {batch, text, view, row}. They outlast a reload. */
const done = JSON.parse(sessionStorage.getItem(location.pathname)) ?? [];
const keepDone = () => sessionStorage.setItem(location.pathname, JSON.stringify(done.slice(-200)));

/** After a step that stored nothing, and that Undo therefore passes over. */
function tellUnsaved(text) {
  setStatus(done.length > 0 ? `${text} Undo takes back: ${done.at(-1).text}` : text, "note");
}

/** `replaced` are the answers that this one overwrote, and that the page had not shown. */
function remember(batch, text, place = {}, replaced = []) {
  if (batch === null) return tellUnsaved(`No change: ${text} already.`);
  done.push({ batch, text, ...place });
  keepDone();
  if (replaced.length === 0) return setStatus(`✓ Saved: ${text}`, "good");
  setStatus(`✓ Saved: ${text}. It replaces “${replaced.join("”, “")}”, given elsewhere meanwhile. Undo brings that back.`, "warn");
}

/** Of the labels that `items` had `before` this answer, those that came after they were drawn. */
const unseenLabels = (items, before, label) => [...new Set(before.filter((old, at) => ![null, label, items[at].label].includes(old)))];

const undoAction = () => ({
  key: "Backspace",
  name: "Undo",
  disabled: done.length === 0,
  run: () =>
    act(async () => {
      const { batch, text, view = viewName, row } = done.at(-1);
      // A batch that another command has undone is refused, and must not block those before it.
      await call("undo", { batch }).finally(() => document.body.matches(".gone") || done.pop());
      keepDone();
      await openView(view, { row });
      setStatus(`Undone: ${text}`);
    }, "Not undone. "),
});

const describe = (what, label) => (label === task.cannotTell ? `cannot tell ${what}` : `${what} is ${label}`);

window.addEventListener("pagehide", () => navigator.sendBeacon(`leave/${tab}`));
