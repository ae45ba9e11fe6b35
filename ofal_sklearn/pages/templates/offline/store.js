// The offline page's answers, kept in the browser for the whole project, so that they outlast both
// a reload and the next query. The history is the only record: undo is a pop, and takes a mistyped
// class away with it.

const keysHere = new Set(task.items.map((item) => item.key));

const store = {
  /** Entries are {key, label, line, downloadedFrom, keyOrder}; `line` has the row's own to-do columns. */
  history: [],
  works: true,

  load() {
    try {
      this.history = JSON.parse(localStorage.getItem(task.storageKey)) ?? [];
    } catch {
      this.works = false;
    }
  },

  save() {
    try {
      localStorage.setItem(task.storageKey, JSON.stringify(this.history));
    } catch {
      this.works = false;
    }
  },

  add({ key, line }, label) {
    const keyOrder = [...new Set([...this.classes()[1], label])].filter((name) => name !== task.cannotTell);
    const isSame = String(keyOrder) === String(this.keyOrder());
    this.history.push({ key, label, line, ...(isSame ? {} : { keyOrder }) });
    this.save();
  },

  /** Take back the last answer on this page, and give its row's position. */
  undo() {
    const [{ key }] = this.history.splice(this.lastHere(), 1);
    this.save();
    return task.items.findIndex((item) => item.key === key);
  },

  markDownloaded() {
    for (const entry of this.history) entry.downloadedFrom ??= task.pageId;
    this.save();
  },

  isHere: ({ key }) => keysHere.has(key),
  isPending: ({ downloadedFrom = task.pageId }) => downloadedFrom === task.pageId,
  lastHere: () => store.history.findLastIndex(store.isHere),
  latest: () => new Map(store.history.map((entry) => [entry.key, entry])),
  /** Answers given on an earlier page that never left the browser. They go into the next file. */
  carried: () => [...store.latest().values()].filter((entry) => store.isPending(entry) && !store.isHere(entry)),

  labels() {
    const latest = this.latest();
    return task.items.map((item) => latest.get(item.key)?.label ?? "");
  },

  /** The project's classes and those named here, and the order that fixes their keys. */
  classes() {
    const isClass = (name) => name !== task.cannotTell;
    const pending = this.history.filter((entry) => this.isPending(entry) || this.isHere(entry));
    const names = [...new Set([...task.classes, ...pending.map(({ label }) => label)])].filter(isClass);
    return [names, [...new Set([...this.keyOrder(), ...names])]];
  },

  /** The order in which this browser met the classes, which the project cannot know. */
  keyOrder: () => store.history.findLast((entry) => entry.keyOrder)?.keyOrder ?? [],
};
