// Drawing a row: its picture, its running text and its cells. Rows come from pages/rows.py.

const SMALL_PICTURE_SIDE = 128;
const LONG_TEXT = 400;

const rowName = (item) => (item.picture && !/^\d+$/.test(item.id) ? item.id : `Row ${item.id}`);

function pictureOf(source, name) {
  const picture = Object.assign(el("img"), { src: source, alt: name, draggable: false });
  // Stretched over the whole card, a tiny picture is harder to recognise.
  const measure = () =>
    picture.classList.toggle("small", Math.max(picture.naturalWidth, picture.naturalHeight) <= SMALL_PICTURE_SIDE);
  picture.addEventListener("load", measure);
  measure();
  return picture;
}

function drawCell([name, value, rank]) {
  const cell = el("div", Object.assign(el("dt", name), { title: name }), el("dd", value));
  if (rank === null) return cell;
  const gauge = Object.assign(el("span.gauge"), { title: `Above ${percent(rank)} of this column's other values` });
  gauge.style.setProperty("--rank", rank);
  cell.append(gauge);
  return cell;
}

function drawText([name, text], isNamed) {
  const paragraph = Object.assign(el(text.length > LONG_TEXT ? "p.long" : "p", text), { dir: "auto" });
  return el("div.text", isNamed && el("h3", name), paragraph);
}

function drawRow(item) {
  const row = el("article");
  row.dataset.row = item.row;
  if (item.picture) {
    row.classList.add("picture");
    fill(row, onClick(pictureOf(item.picture, item.id), () => enlarge(item)));
    return row;
  }
  const [telling, rest] = [item.cells.slice(0, item.nTelling), item.cells.slice(item.nTelling)];
  const isPlain = item.texts.length === 1 && item.cells.length === 0;
  const isMinor = telling.length + item.texts.length > 0;
  row.classList.toggle("plain", isPlain);
  fill(
    row,
    item.texts.map((text) => drawText(text, !isPlain)),
    telling.length > 0 && [el("h3", "Least usual in this row"), el("dl", telling.map(drawCell))],
    telling.length > 0 && el("h3", counted(rest.length, "other column")),
    rest.length > 0 && el(isMinor ? "dl.minor" : "dl", rest.map(drawCell)),
    item.nHidden > 0 && el("p.muted", `Not shown: ${counted(item.nHidden, "more column")}, with more usual values.`),
  );
  return row;
}

function enlarge(item) {
  const zoom = byId("zoom");
  zoom.className = item.picture ? "photo" : "";
  fill(zoom, item.picture ? pictureOf(item.large ?? item.picture, item.id) : drawRow(item), el("p", rowName(item), " · Esc closes"));
  zoom.showModal();
}

byId("zoom").addEventListener("click", () => byId("zoom").close());
byId("zoom").addEventListener("keydown", (event) => {
  if (![" ", "."].includes(event.key) || event.repeat) return;
  event.preventDefault();
  event.stopPropagation();
  byId("zoom").close();
});
