// The to-do file, filled in, as files/spreadsheet_csv.py would write it.

function csvCell(text, isQuoted) {
  const safe = text.replace(new RegExp(task.formulaPattern, "g"), "$1'");
  return isQuoted || /[",\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

function download() {
  const labels = store.labels();
  const rows = [
    ...task.rows.map((cells, at) => cells.with(task.labelPosition, labels[at])),
    ...store.carried().map(({ line, label }) => task.header.map((name) => line[name] ?? "").with(task.labelPosition, label)),
  ];
  // A spreadsheet that expects another separator would split an unquoted cell there.
  const isQuoted = rows.flat().some((cell) => /[;\t]/.test(cell));
  const lines = [task.header, ...rows].map((cells) => `${cells.map((cell) => csvCell(cell, isQuoted)).join(",")}\r\n`);
  const href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  Object.assign(el("a"), { href, download: task.csvName }).click();
  store.markDownloaded();
  // A page cannot tell whether the browser went on to save the file, so it claims no more than this.
  fill(
    byId("download"),
    `Your browser was asked to download ${task.csvName}. Look for it in the downloads folder, and pass that copy to `,
    el("code", "ofal teach"),
    ". The file beside this page is still empty.",
  );
  byId("download").hidden = false;
}
