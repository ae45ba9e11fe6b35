// A class's key answers at once, so a name that begins with one cannot be typed without "/".
// This notices the attempt, says what it did, and keeps the rest of the name from doing more.

/** The longest gap after a key that may still be typing, and the pause that ends a typed name. */
const TYPING_MS = { afterKey: 700, afterTail: 2000 };

const typing = {
  /** The class keys just pressed, and those of them that answered a row. */
  keys: "",
  answered: [],
  isTail: false,
  until: 0,

  /** Whether this key belongs to the tail of a name, and so must do nothing. */
  swallows({ key, target, timeStamp, shiftKey, ctrlKey, metaKey, repeat }) {
    if (["Shift", "CapsLock", "AltGraph", "Dead"].includes(key)) return false;
    const isText = ([...key].length === 1 || key === "Enter") && key !== "/" && !ctrlKey && !metaKey && !target.matches("input");
    if (!isText || timeStamp > this.until) Object.assign(this, { keys: "", answered: [], isTail: false });
    if (!isText) return false;
    const name = classList.forKey(key);
    if (this.keys && name === undefined) {
      this.isTail ||= key === "Enter" ? shiftKey || this.mayBeNumber() : !(screenKeys[key] ?? pageKeys[key]);
    }
    this.until = timeStamp + (this.isTail ? TYPING_MS.afterTail : TYPING_MS.afterKey);
    if (!this.isTail && !repeat && name !== undefined && classList.canAdd && !document.querySelector("dialog[open]")) {
      this.keys += key;
      if (byId("work").ariaBusy !== "true") this.answered.push(name);
    }
    return this.isTail;
  },

  /** Nothing tells 12 from a quick 1 and 2, so both keys answer, and the page only warns. */
  mayBeNumber() {
    return /\d\d$/.test(this.keys) && classList.names.some((name) => isNumber(name) && name.length > 1);
  },

  warning() {
    if (!this.isTail && !this.mayBeNumber()) return "";
    const n = this.answered.length;
    const undo = `Backspace undoes ${n > 1 ? "one at a time" : "that"}.`;
    return [
      "Typing a name? A class's key answers at once.",
      n > 0 && `“${this.keys.slice(-5)}” answered ${counted(n, "row")}: ${n > 5 ? "… " : ""}${this.answered.slice(-5).join(", ")}. ${undo}`,
      this.isTail && "The rest was ignored.",
      "Press / first to type a name.",
    ].filter(Boolean).join(" ");
  },
};
