// Many rows at once, as tiles that a click or Space marks.

const N_COLUMNS = 16;
const SIDEWAYS_PIXELS = 240;
const LEAD_IN = 60;

/** The text with each of `words` in a <mark>, from shortly before the first. */
function highlight(text, words) {
  if (words.length === 0) return [text];
  const literal = (word) => word.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
  const parts = text.split(new RegExp(`(${words.map(literal).join("|")})`, "i"));
  if (parts.length > 1 && parts[0].length > LEAD_IN) parts[0] = `…${parts[0].slice(-LEAD_IN / 2)}`;
  return parts.map((part, at) => (at % 2 ? el("mark", part) : part));
}

const holdsAny = (text, words) => words.some((word) => text.toLowerCase().includes(word.toLowerCase()));
const verdict = (item) => el("b", item.label ?? (item.confidence && percent(item.confidence)));

function drawTile(item, words) {
  const isFound = ([, value]) => holdsAny(value, words);
  const parts = [...item.cells.filter(isFound), ...item.texts.toSorted((a, b) => isFound(b) - isFound(a))];
  const text = parts.map(([, one]) => one).join(" · ");
  const peek = onClick(el("span.peek", "Enlarge"), (event) => {
    event.stopPropagation();
    enlarge(item);
  });
  return [
    item.picture ? pictureOf(item.tile, item.id) : Object.assign(el("p", highlight(text, words)), { dir: "auto" }),
    el("div.caption", el("span", rowName(item)), verdict(item)),
    Object.assign(peek, { ariaHidden: true }),
  ];
}

/** Rows of cells are compared best in columns. Of a wide table, those most telling for these rows. */
function chooseColumns(items, words) {
  const weights = new Map();
  for (const { cells, nTelling } of items) {
    cells.forEach(([name, value], at) => {
      const weight = nTelling && Math.max(0, nTelling - at) + (holdsAny(value, words) ? N_COLUMNS ** 2 : 0);
      weights.set(name, (weights.get(name) ?? 0) + weight);
    });
  }
  return [...weights.keys()].sort((a, b) => weights.get(b) - weights.get(a)).slice(0, N_COLUMNS);
}

function drawLine(item, words, columns) {
  const cells = new Map([...item.cells, ...item.texts]);
  return [el("div.caption", el("span", item.id), verdict(item)), columns.map((name) => el("span", highlight(cells.get(name) ?? "", words)))].flat();
}

class Grid {
  /** `mark` is what a marked tile means: "struck" or "selected". */
  constructor(items, mark, onChange, words = []) {
    Object.assign(this, { items, onChange, words: words.filter(Boolean), marked: new Set(), cursor: 0 });
    this.tiles = items.map((item, at) => {
      const tile = button(".tile", () => this.toggle(at));
      tile.dataset.row = item.row;
      return Object.assign(tile, { tabIndex: -1 });
    });
    const layout = task.hasPictures ? "pictures" : items.every((item) => item.texts.length > 0) ? "texts" : "lines";
    this.columns = layout === "lines" && chooseColumns(items, this.words);
    const header = this.columns && el("div.names", ["Row", ...this.columns].map((name) => el("span", name)));
    this.element = el(`div.grid.${mark}.${layout}`, header, this.tiles);
    if (this.columns) this.element.style.setProperty("--columns", this.columns.length + 1);
    this.redraw();
  }

  redraw() {
    this.tiles.forEach((tile, at) => {
      fill(tile, (this.columns ? drawLine : drawTile)(this.items[at], this.words, this.columns));
      tile.classList.toggle("answered", this.items[at].label !== null);
    });
    this.drawMarks();
  }

  drawMarks() {
    this.tiles.forEach((tile, at) => {
      tile.setAttribute("aria-pressed", this.marked.has(this.items[at]));
      tile.classList.toggle("cursor", at === this.cursor);
    });
  }

  get current() {
    return this.items[this.cursor];
  }

  toggle(at = this.cursor) {
    this.cursor = at;
    if (!this.marked.delete(this.current)) this.marked.add(this.current);
    this.drawMarks();
    this.onChange();
  }

  move(step) {
    if (this.tiles[this.cursor + step]) this.cursor += step;
    this.drawMarks();
    const { scrollLeft } = byId("stage");
    this.tiles[this.cursor].scrollIntoView({ block: "nearest" });
    byId("stage").scrollLeft = scrollLeft;
  }

  get keys() {
    const width = () => (this.columns ? 1 : getComputedStyle(this.element).gridTemplateColumns.split(" ").length);
    const sideways = (step) => (this.columns ? byId("stage").scrollBy(step * SIDEWAYS_PIXELS, 0) : this.move(step));
    return {
      ArrowLeft: () => sideways(-1),
      ArrowRight: () => sideways(1),
      ArrowUp: () => this.move(-width()),
      ArrowDown: () => this.move(width()),
    };
  }

  /** A tile shows only part of a row. */
  get enlargeAction() {
    return { key: ".", name: "Enlarge", run: () => enlarge(this.current) };
  }
}
