// The reviewer's decisions: kept in the browser as they are made, and saved as a file for `samesong review`.

const PADDED = /^[\s\x1c-\x1f\x85]|[\s\x1c-\x1f\x85]$/; // what the importer would trim

class Decisions {
  /** By pair, those that differ from the catalog's: `decision` (null forgets), and the page that `saved` it. */
  changes = new Map();
  #stored = new Map();
  #prefix = `samesong:${data.catalog}:`;

  constructor(changed) {
    for (const { links } of entries) for (const { pair, stored } of links) if (pair) this.#stored.set(pair, stored);
    this.#withStorage(() => Object.keys(localStorage).forEach((key) => this.#read(key)));
    addEventListener("storage", ({ key }) => {
      this.#read(key ?? ""); // from another tab
      changed();
    });
  }

  get pairs() {
    return this.#stored.size;
  }

  get decided() {
    let count = 0;
    for (const [pair, stored] of this.#stored) count += Boolean(this.of({ pair, stored }));
    return count;
  }

  get unsaved() {
    return [...this.changes.values()].filter((change) => !change.saved).length;
  }

  of({ pair, stored }) {
    return this.changes.has(pair) ? this.changes.get(pair).decision : stored;
  }

  /** Making the same decision again withdraws it. */
  toggle(link, wanted) {
    const decision = this.of(link) === wanted ? null : wanted;
    // Once a file may have been imported, going back to what the catalog had is a change as well.
    const sent = this.changes.get(link.pair)?.sent;
    this.#write(link.pair, decision === link.stored && !sent ? null : { decision, sent });
  }

  save() {
    const lines = [...this.changes].map(([pair, change]) => {
      this.#write(pair, { ...change, saved: data.page, sent: true });
      const ids = JSON.parse(pair);
      const escaped = ids.some((id) => PADDED.test(id)) ? "percent" : undefined;
      const [a, b] = escaped ? ids.map(encodeURIComponent) : ids;
      return JSON.stringify({ a, b, decision: change.decision ?? "forget", escaped }) + "\n";
    });
    const href = URL.createObjectURL(new Blob(lines, { type: "application/jsonl" }));
    Object.assign(document.createElement("a"), { href, download: "decisions.jsonl" }).click();
  }

  #read(key) {
    const pair = key.slice(this.#prefix.length);
    if (!key.startsWith(this.#prefix) || !this.#stored.has(pair)) return;
    const change = JSON.parse(localStorage.getItem(key));
    // What another page saved is in its file, and the catalog may have moved on since.
    if (change && (change.saved ?? data.page) === data.page) this.changes.set(pair, change);
    else this.changes.delete(pair);
  }

  #write(pair, change) {
    if (change) this.changes.set(pair, change);
    else this.changes.delete(pair);
    const key = this.#prefix + pair;
    this.#withStorage(() => (change ? localStorage.setItem(key, JSON.stringify(change)) : localStorage.removeItem(key)));
  }

  #withStorage(work) {
    try {
      work();
    } catch {
      notify("This browser cannot keep your decisions. Save them before you leave the page.");
      onbeforeunload = (event) => void (this.unsaved && event.preventDefault());
    }
  }
}
