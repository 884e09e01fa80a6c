// The source of a page that is a file. Decisions stay in the browser until the catalog has imported them.

const PADDED = /^[\s\x1c-\x1f\x85]|[\s\x1c-\x1f\x85]$/; // what the importer would trim

class SavedSource {
  entries = unpack(data);
  more = false;
  /** By pair: `decision` (null forgets), `reviewer`, `note`, when it was made (`at`), and whether it is `saved`. */
  #changes = new Map();
  #links = new Map(); // one of each pair
  #names = new Map(); // the pairs, by their names in the browser's storage
  #reviewed = new Map(data.reviewed.map(([a, b, at]) => [JSON.stringify([a, b].sort()), Date.parse(at)]));

  constructor(changed) {
    for (const { links } of this.entries) for (const link of links) if (link.pair) this.#links.set(link.pair, link);
    for (const [pair, link] of this.#links) this.#names.set(this.#name(link), pair);
    this.#withStorage(() => Object.keys(localStorage).forEach((name) => this.#read(name)));
    addEventListener("storage", ({ key }) => {
      this.#read(key); // from another tab
      changed();
    });
  }

  get pending() {
    return this.#changes.size;
  }

  get progress() {
    const decided = [...this.#links.values()].filter((link) => this.of(link)).length;
    const unsaved = [...this.#changes.values()].filter((change) => !change.saved).length;
    const total = `${decided.toLocaleString("en")} of ${counted(this.#links.size, "link")} reviewed`;
    return this.#links.size ? joined(total, unsaved && `${unsaved} unsaved`, this.pending > unsaved && `${this.pending - unsaved} to import`) : "";
  }

  count(shown) {
    const more = data.leftOut ? `${counted(data.leftOut, "weaker ungrouped pair")} left out` : "";
    const all = this.entries.length;
    return all ? joined(`${shown.toLocaleString("en")} of ${all.toLocaleString("en")}`, more) : "Nothing was found.";
  }

  /** Whether the entry belongs in the view, but for its search. */
  holds({ kind, links }, view) {
    const isOpen = (link) => link.pair && !this.of(link);
    const states = {
      all: () => true,
      open: () => links.some(isOpen),
      done: () => links.some((link) => link.pair) && !links.some(isOpen),
      rejected: () => links.some((link) => this.of(link) === "reject"),
      possible: () => links.some((link) => link.verdict === "possible"),
    };
    return (!view.kind || kind === view.kind) && states[view.show]();
  }

  list(view, order) {
    return searched(this.entries.filter((entry) => this.holds(entry, view)).sort(order), view.search);
  }

  of({ pair, stored }) {
    return this.#changes.has(pair) ? this.#changes.get(pair).decision : stored;
  }

  noteOf({ pair }) {
    return this.#changes.get(pair)?.note ?? "";
  }

  canUndo(link) {
    return Boolean(this.of(link)) || this.#changes.has(link.pair);
  }

  decide(link, decision, { reviewer, note }) {
    const earlier = this.#changes.get(link.pair);
    if (this.of(link) === decision && (earlier?.note ?? "") === note) return;
    const at = Math.max(Date.now(), (earlier?.at ?? 0) + 1, (this.#reviewed.get(link.pair) ?? 0) + 1);
    this.#write(link, { decision, reviewer, note, at, sent: earlier?.sent });
  }

  undo(link, remark) {
    const change = this.#changes.get(link.pair);
    // Once a file may have been imported, going back to what the catalog had is a change as well.
    if (change && !change.sent) this.#write(link, null);
    else this.decide(link, change && change.decision !== link.stored ? link.stored : null, { ...remark, note: "" });
  }

  /** Downloads all that the catalog lacks, under a name that no earlier file has. */
  save() {
    const lines = [...this.#changes].map(([pair, change]) => {
      const link = this.#links.get(pair);
      this.#write(link, { ...change, saved: true, sent: true });
      const ids = link.sides.map((track) => track.key);
      const escaped = ids.some((id) => PADDED.test(id)) ? "percent" : undefined;
      const [a, b] = escaped ? ids.map(encodeURIComponent) : ids;
      const keys = link.sides[0].number ? [data.catalog, ...link.sides.map((track) => track.number)].join(" ") : undefined;
      const [reviewer, note, at] = [change.reviewer || undefined, change.note || undefined, new Date(change.at)];
      return JSON.stringify({ a, b, decision: change.decision ?? "forget", reviewer, note, at, escaped, keys }) + "\n";
    });
    const href = URL.createObjectURL(new Blob(lines, { type: "application/jsonl" }));
    const download = `decisions-${new Date().toISOString().replace(/\D/g, "")}.jsonl`;
    Object.assign(document.createElement("a"), { href, download }).click();
    return download;
  }

  #name({ sides, pair }) {
    return `samesong:${data.catalog}:${sides[0].number ? sides.map((track) => track.number).sort() : pair}`;
  }

  #read(name) {
    const pair = this.#names.get(name);
    if (!pair) return;
    const change = JSON.parse(localStorage.getItem(name));
    const isImported = change?.saved && this.#reviewed.get(pair) >= change.at;
    if (change && !isImported) this.#changes.set(pair, change);
    else this.#changes.delete(pair);
  }

  #write(link, change) {
    if (change) this.#changes.set(link.pair, change);
    else this.#changes.delete(link.pair);
    const name = this.#name(link);
    this.#withStorage(() => (change ? localStorage.setItem(name, JSON.stringify(change)) : localStorage.removeItem(name)));
  }

  #withStorage(work) {
    try {
      work();
    } catch {
      notify("This browser cannot keep your decisions. Save them before you leave the page.");
      onbeforeunload = (event) => void ([...this.#changes.values()].some(({ saved }) => !saved) && event.preventDefault());
    }
  }
}
