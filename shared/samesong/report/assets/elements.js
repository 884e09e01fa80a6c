// Builds the page's elements. Users' text only ever becomes text nodes.

const $ = (id) => document.getElementById(id);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const joined = (...parts) => parts.filter(Boolean).join(" · ");
const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children.filter(Boolean));
  return made;
}

const badge = (text, kind = text) => element("span", `badge ${kind}`, text);

function twoLines(first, second) {
  const text = element("span", "text", element("b", "", first), element("span", "soft", second));
  return Object.assign(text, { title: `${first}\n${second}` });
}

function notify(message) {
  Object.assign($("notice"), { textContent: message, hidden: false });
}

/** A list of any length, of which only the rows in sight exist. */
class List {
  static ROW = 56; // pixels, as in page.css
  items = [];
  chosen = null;
  #rows = new Map();

  /** `cells` gives an item's elements. With `choose`, the rows are buttons. */
  constructor(box, cells, choose) {
    Object.assign(this, { box, cells, choose, sheet: box.appendChild(element("div", "sheet")) });
    box.addEventListener("scroll", () => this.#fill());
    new ResizeObserver(() => this.#fill()).observe(box);
  }

  show(items, scrollTop = 0) {
    this.items = items;
    this.sheet.style.height = `${items.length * List.ROW}px`;
    this.box.scrollTop = scrollTop;
    this.sheet.replaceChildren();
    this.#rows.clear();
    this.#fill();
  }

  mark(item) {
    this.chosen = item;
    const top = this.items.indexOf(item) * List.ROW;
    this.box.scrollTop = Math.min(top, Math.max(this.box.scrollTop, top + List.ROW - this.box.clientHeight));
    this.refresh();
  }

  refresh() {
    for (const [at, row] of this.#rows) this.#write(row, this.items[at]);
    this.#fill();
  }

  #write(row, item) {
    row.replaceChildren(...this.cells(item).filter(Boolean));
    row.ariaCurrent = String(item === this.chosen);
  }

  #fill() {
    const first = Math.max(0, Math.floor(this.box.scrollTop / List.ROW) - 4);
    const end = Math.min(this.items.length, first + Math.ceil(this.box.clientHeight / List.ROW) + 9);
    for (const [at, row] of this.#rows) {
      if (at >= first && at < end) continue;
      row.remove();
      this.#rows.delete(at);
    }
    for (let at = end - 1; at >= first; at--) {
      if (this.#rows.has(at)) continue;
      const [row, item] = [element(this.choose ? "button" : "div", "row"), this.items[at]];
      row.style.top = `${at * List.ROW}px`;
      if (this.choose) row.onclick = () => this.choose(item);
      this.#write(row, item);
      this.sheet.insertBefore(row, this.#rows.get(at + 1) ?? null); // in order, for the Tab key
      this.#rows.set(at, row);
    }
  }
}
