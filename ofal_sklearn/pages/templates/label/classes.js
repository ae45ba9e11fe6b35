// The list of classes: their keys, finding one by typing, and adding a new one.

const DIGITS = [..."1234567890"];
const LETTERS = [..."abcdefghijklmnopqrstuvwxyz"];
/** Among this many classes or fewer, a name that is only part of another may well be a new one. */
const FEW_CLASSES = 20;
const isNumber = (name) => /^[-+]?[\d.]+$/.test(name);
const tidy = (text) => text.normalize().trim().replace(/\s+/g, " ");
const fold = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase().replace(/[\s_-]+/g, " ");

/**
 * From key to class. A key depends only on the names before it, so adding a class moves none.
 * A name of one character is its own key, and the number 12 must not hide behind the key 1.
 * Words get digits alone, which leaves the letters free for typing a name.
 */
function assignKeys(names) {
  const classOfKey = new Map();
  for (const name of names) {
    const own = /^[\p{L}\d]$/u.test(name) ? [name.toLowerCase(), name.toUpperCase()] : [];
    const key = [...own, ...(isNumber(name) ? LETTERS : DIGITS)].find((one) => !classOfKey.has(one));
    if (key) classOfKey.set(key, name);
  }
  return classOfKey;
}

/** The names that hold every typed word: the name itself first, then by where the match starts. */
function findClasses(names, typed) {
  const wanted = fold(typed);
  const closeness = (name) => {
    const folded = fold(name);
    const tests = [name === typed, folded === wanted, folded.startsWith(wanted), folded.includes(` ${wanted}`), true];
    return tests.indexOf(true);
  };
  return names
    .filter((name) => wanted.split(" ").every((word) => fold(name).includes(word)))
    .sort((a, b) => closeness(a) - closeness(b));
}

const classList = {
  input: byId("class-name"),
  names: [],
  classOfKey: new Map(),
  counts: null,
  chosen: null,
  canAdd: true,
  options: [],
  buttons: new Map(),
  cursor: 0,
  onPick: () => {},

  /** `keyOrder` may also hold names that are gone, whose keys then stay unused. */
  set(names, keyOrder = names, counts = null) {
    const state = JSON.stringify([names, keyOrder]);
    this.counts = counts;
    if (state === this.state) return this.drawCounts();
    this.state = state;
    this.classOfKey = new Map([...assignKeys(keyOrder)].filter(([, name]) => names.includes(name)));
    const keyed = [...this.classOfKey.values()].filter((name) => name.length > 1 && !isNumber(name));
    this.names = [...new Set([...keyed, ...names.toSorted(inOrder)])];
    const keysBeginNames = names.some(isNumber) || [...this.classOfKey.keys()].some((key) => !DIGITS.includes(key));
    this.input.placeholder = `${keysBeginNames ? "Press / to type: find" : "Type to find"} or add a class`;
    this.draw();
  },

  offer(chosen, canAdd) {
    if (chosen === this.chosen && canAdd === this.canAdd) return;
    Object.assign(this, { chosen, canAdd });
    this.draw();
  },

  forKey: (key) => classList.classOfKey.get(key) ?? classList.classOfKey.get(key.toLowerCase()),

  /** The answer goes first, so that the list is redrawn while the server stores it. */
  pick(name) {
    this.onPick(name);
    this.close();
  },

  close() {
    this.input.blur();
    if (!this.input.value) return;
    this.input.value = "";
    this.draw();
  },

  draw() {
    const typed = tidy(this.input.value);
    const found = typed ? findClasses(this.names, typed) : this.names;
    const isTaken = (name) => name.toLowerCase() === typed.toLowerCase();
    this.newName = this.canAdd && typed && ![...this.names, task.cannotTell].some(isTaken) ? typed : null;
    this.options = this.newName ? [...found, this.newName] : found;
    const keyOfClass = new Map([...this.classOfKey].map(([key, name]) => [name, key]));
    this.buttons = new Map(found.map((name) => [name, this.drawClass(name, typed ? null : keyOfClass.get(name))]));
    this.drawCounts();
    const buttons = [...this.buttons.values()];
    if (this.newName) {
      buttons.push(button(".class.new", () => this.pick(typed), el("span", `New class “${typed}”`), el("kbd", "⇧ Enter")));
    }
    if (typed) buttons[this.cursor]?.classList.add("cursor");
    const list = byId("classes");
    const longest = Math.max(0, ...found.map((name) => name.length));
    list.className = typed || found.length <= 8 ? "" : "many";
    list.style.setProperty("--longest", longest);
    const hint = typed ? "No such class." : `No class yet.${this.canAdd ? " Type the name of this row's class." : ""}`;
    fill(list, buttons, this.options.length === 0 && el("p.muted", hint));
    list.querySelector(".cursor")?.scrollIntoView({ block: "nearest" });
  },

  drawClass(name, key) {
    const made = button(".class", () => this.pick(name), key && el("kbd", key), el("span", name), this.counts && el("small"));
    made.setAttribute("aria-pressed", name === this.chosen);
    return made;
  },

  /** In place, since most answers change one count and nothing else. */
  drawCounts() {
    if (!this.counts) return;
    const most = Math.max(1, ...this.counts.values());
    for (const [name, one] of this.buttons) {
      const count = this.counts.get(name) ?? 0;
      if (one.lastChild.textContent !== number(count)) one.lastChild.textContent = number(count);
      one.style.setProperty("--share", count / most);
    }
  },

  onInput() {
    // A slip of the finger must not make a class, nor "spam" pick "not spam": Enter first only points.
    const typed = tidy(this.input.value);
    const [best] = findClasses(this.names, typed);
    const isClear = best && (this.names.length > FEW_CLASSES || fold(best).startsWith(fold(typed)));
    this.cursor = isClear || this.names.length === 0 ? 0 : -1;
    this.draw();
  },

  onKey(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing || !(step || ["Enter", "Escape"].includes(event.key))) return;
    event.preventDefault();
    if (event.key === "Escape" || !tidy(this.input.value)) return this.close();
    if (event.key === "Enter" && event.shiftKey && this.newName) return this.pick(this.newName);
    if (event.key === "Enter" && this.options[this.cursor]) return this.pick(this.options[this.cursor]);
    const last = this.options.length - 1;
    this.cursor = !step && this.newName ? last : Math.max(0, Math.min(last, this.cursor + (step ?? 1)));
    this.draw();
  },
};

classList.input.addEventListener("input", () => classList.onInput());
classList.input.addEventListener("keydown", (event) => classList.onKey(event));
