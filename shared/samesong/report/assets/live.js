// The source of the app's page. It asks the catalog for each screen, and stores each decision at once.

const NEEDS = ["disputed", "lapsed", "audit", "possible", "weak"];
const TOKEN = new URLSearchParams(location.search).get("token");
const MOST_COUNTED = 100000;

function address(path, values = {}) {
  const given = Object.entries({ ...values, token: TOKEN }).filter(([, value]) => value);
  return `${location.origin}/${path}?${new URLSearchParams(given)}`;
}

async function ask(path, values, body) {
  const response = await fetch(address(path, values), body && { method: "POST", body, keepalive: !(body instanceof Blob) }).catch(() => {
    throw new Error("The app does not answer. Start it again, and open the address that it prints.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

function served(answer) {
  const entries = unpack(answer);
  for (const { tracks } of entries) for (const track of tracks) track.url = track.path && address("audio", { id: track.id });
  return entries;
}

class LiveSource {
  #after = null;
  #waiting = 0;
  #decided = new Set();
  #turn = Promise.resolve();
  #view = null;

  get more() {
    return this.#after !== null;
  }

  get progress() {
    const waiting = `${this.#waiting.toLocaleString("en")}${this.#waiting >= MOST_COUNTED ? "+" : ""} to review`;
    return joined(waiting, this.#decided.size && `${this.#decided.size} decided`);
  }

  count(shown) {
    if (shown) return counted(shown, "pair") + (this.more ? " so far" : "");
    return this.#view?.show === "open" && !this.#view.search ? "Nothing needs a person. “All links” has the rest." : "Nothing was found.";
  }

  holds({ kind }, { show, search }) {
    return show === "open" ? Boolean(search) || NEEDS.includes(kind) : !NEEDS.includes(show) || kind === show;
  }

  /** The first page of a view, or with `earlier` entries, those and the next page. */
  async list(view, order, earlier = []) {
    const identity = ({ mark, links: [{ recordings: [a, b] = [] }] }) => (a?.[0] === b?.[0] ? mark : JSON.stringify([...a, ...b].sort()));
    const entries = new Map(earlier.map((entry) => [entry.links.length ? identity(entry) : entry, entry]));
    let after = earlier.length ? this.#after : null;
    this.#view = view;
    do {
      const answer = await ask("queue", { show: view.show, in: view.kind, search: view.search, after });
      if (this.#view !== view) return null; // a later view has been asked for
      for (const entry of served(answer)) if (!entries.has(identity(entry))) entries.set(identity(entry), entry);
      [this.#after, this.#waiting] = [(after = answer.after), answer.waiting];
    } while (after && entries.size === earlier.length);
    return view.sort === "doubt" ? [...entries.values()] : [...entries.values()].sort(order);
  }

  of(link) {
    return link.stored;
  }

  noteOf(link, reviewer) {
    return this.own(link, reviewer)?.note ?? "";
  }

  /** The reviewer's latest word on a link that still counts. */
  own(link, reviewer) {
    return link.reviews?.find((review) => review.reviewer === (link.signed ?? reviewer) && !review.undone);
  }

  canUndo(link, reviewer) {
    return Boolean(this.own(link, reviewer));
  }

  async find(pair) {
    const [a, b] = JSON.parse(pair);
    return served(await ask("claim", {}, JSON.stringify({ a, b })))[0];
  }

  /** Claims the entry, and brings it up to date, with its plot. `isWanted` is asked once its turn has come. */
  open(entry, reviewer, isWanted) {
    return this.#inTurn(async () => isWanted() && this.#update(entry, await this.#post("claim", entry.links[0], { reviewer }), true));
  }

  decide(link, decision, remark, entry) {
    return this.#inTurn(async () => {
      this.#update(entry, await this.#post("review", link, { decision, ...remark }));
      // A token can have a name of its own, under which the catalog signs.
      link.signed = link.reviews.find((review) => review.decision === decision && review.reviewer === remark.reviewer) ? undefined : link.reviews[0].reviewer;
      this.#decided.add(link.pair);
    });
  }

  undo(link, { reviewer }, entry) {
    return this.#inTurn(async () => {
      const own = this.own(link, reviewer);
      if (own) this.#update(entry, await this.#post("undo", link, { number: own.number }));
      if (!this.own(link, reviewer)) this.#decided.delete(link.pair);
    });
  }

  /** The entry of a file's matches or of its timeline, and any warnings. */
  async identify(file, collection) {
    const answer = await ask("query", { name: file.name, in: collection }, file);
    const [entry] = served(answer);
    Object.assign(entry.tracks[0], { url: URL.createObjectURL(file), path: file.name, file: file.name });
    return [entry, answer.warnings];
  }

  #post(path, { pair }, values) {
    const [a, b] = JSON.parse(pair);
    return ask(path, {}, JSON.stringify({ a, b, ...values }));
  }

  /** Requests keep their order, so that a late claim never hides a decision. */
  #inTurn(work) {
    const done = this.#turn.then(work);
    this.#turn = done.catch(() => {});
    return done;
  }

  #update(entry, answer, whole) {
    const [{ kind, reason, links: [now], tracks }] = served(answer);
    const [link] = entry.links;
    this.#waiting += this.#waiting < MOST_COUNTED ? NEEDS.includes(kind) - NEEDS.includes(entry.kind) : 0;
    Object.assign(entry, { kind, reason }, whole && { tracks, score: now.score });
    Object.assign(link, whole ? now : { stored: now.stored, reviews: now.reviews });
  }
}
