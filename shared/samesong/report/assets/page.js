// Puts the page together: the list of entries, the chosen link, and the keys.

const KINDS = { work: "Works", recording: "Recordings", ungrouped: "Ungrouped", query: "Queries" };
const VERDICTS = { duplicate: "Duplicate", cover: "Cover", possible: "Possible cover", none: "No match" };
const DECIDED = { confirm: "accepted", reject: "rejected", duplicate: "as duplicate", cover: "as cover" };
const SKIP_SECONDS = 5;

const isOpen = (link) => link.pair && !decisions.of(link);
const STATES = {
  all: () => true,
  open: ({ links }) => links.some(isOpen),
  done: ({ links }) => links.some((link) => link.pair) && !links.some(isOpen),
  rejected: ({ links }) => links.some((link) => decisions.of(link) === "reject"),
  possible: ({ links }) => links.some((link) => link.verdict === "possible"),
};
const collator = new Intl.Collator(undefined, { numeric: true });
// Groups that were barely made, and then the links that came nearest to making one.
const certainty = ({ id, score }) => (id ? score : 3 - score);
const ORDERS = {
  doubt: (a, b) => certainty(a) - certainty(b),
  weakest: (a, b) => a.score - b.score,
  strongest: (a, b) => b.score - a.score,
  largest: (a, b) => b.tracks.length - a.tracks.length,
  name: (a, b) => collator.compare(a.name, b.name),
};

const decisions = new Decisions(showDecisions);
const entryList = new List($("entries"), entryCells, (entry) => {
  document.body.classList.add("reading");
  showEntry(entry);
});
const linkList = new List($("links"), linkCells, showLink);
const trackList = new List($("tracks"), trackCells);
const plot = new Plot($("plot"), (moment) => player.seek(player.side, moment[player.side]));
const player = new Player([$("side-a"), $("side-b")], (moment) => {
  $("play").firstChild.textContent = player.playing ? "Pause" : `Play ${"AB"[player.side]}`;
  $("switch").firstChild.textContent = `Switch to ${"BA"[player.side]}`;
  $("play").disabled = !player.sides.some((side) => side.usable);
  $("switch").disabled = !player.sides.every((side) => side.usable);
  plot.draw($("play").disabled ? null : moment);
});

function entryCells({ kind, name, tracks, links, score }) {
  const artists = [...new Set(tracks.slice(0, 8).map((track) => track.artist))].filter(Boolean).join(", ");
  const done = STATES.done({ links });
  return [
    twoLines(name, joined(counted(tracks.length, "track"), artists)),
    done && badge("✓", "confirm"),
    badge(kind),
    element("span", "score", links.length ? score.toFixed(2) : "–"),
  ];
}

function linkCells(link) {
  const [a, b] = link.sides;
  const decision = decisions.of(link);
  return [
    twoLines(...[a, b].map((track) => joined(track.artist, track.name))),
    decision && badge(DECIDED[decision], decision === "reject" ? "reject" : "confirm"),
    badge(link.verdict),
    element("span", "score", link.score.toFixed(2)),
  ];
}

function trackCells(track) {
  const entry = entryList.chosen;
  const role = track === entry.tracks[0] && (entry.id ? (entry.kind === "work" ? "representative" : "keep") : entry.kind === "query" && "query");
  return [
    twoLines(joined(track.artist, track.name), joined(track.id, track.year, track.isrc)),
    role && badge(role),
    element("span", "score", track.seconds ? clock(track.seconds) : "–"),
  ];
}

function folded(text) {
  return text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
}

function textOf(entry) {
  const fields = entry.tracks.map(({ id, title, artist, isrc, year, path }) => joined(id, title, artist, isrc, year, path !== id && path));
  return (entry.text = folded([entry.id, ...fields].join("\n")));
}

function filter() {
  const words = folded($("search").value).split(/\s+/).filter(Boolean);
  const [kind, state] = [$("kind").value, STATES[$("show").value]];
  const found = entries.filter(
    (entry) => (!kind || entry.kind === kind) && state(entry) && words.every((word) => (entry.text ?? textOf(entry)).includes(word)),
  );
  entryList.show(found.sort(ORDERS[$("sort").value]));
  const more = data.leftOut ? `${counted(data.leftOut, "weaker ungrouped pair")} left out` : "";
  $("count").textContent = entries.length
    ? joined(`${found.length.toLocaleString("en")} of ${entries.length.toLocaleString("en")}`, more)
    : "Nothing was found.";
  if (found.includes(entryList.chosen)) entryList.refresh();
  else showEntry(found[0]);
}

function showEntry(entry, at = 0) {
  $("entry").hidden = !entry;
  entryList.mark(entry);
  linkList.show(entry?.links ?? []);
  trackList.show(entry?.tracks ?? []);
  showLink(entry?.links.at(at));
  if (!entry) return;
  const about = {
    work: `Versions of one work · the first represents it: ${entry.reason}`,
    recording: `Copies of one recording · the first is the one to keep: ${entry.reason}`,
    ungrouped: "Linked or reviewed, but not in one group",
    query: joined(entry.links.length ? "The query and its matches" : "No match", entry.reason),
  };
  $("name").textContent = entry.name;
  $("about").textContent = joined(about[entry.kind], entry.id);
}

function showLink(link) {
  $("link").hidden = !link;
  linkList.mark(link);
  if (!link) return player.sides.forEach(({ audio }) => audio.pause());
  $("verdict").replaceChildren(element("b", link.verdict, VERDICTS[link.verdict]), ` score ${link.score.toFixed(2)}`);
  const shift = link.semitones ? `${counted(Math.abs(link.semitones), "semitone")} ${link.semitones > 0 ? "higher" : "lower"}` : "in the same key";
  $("relation").textContent = link.tempo ? `B is ${shift}, at ${link.tempo.toFixed(2)} × the tempo` : "No audio was aligned";
  $("evidence").replaceChildren(
    ...Object.entries(link.evidence).flatMap(([signal, value]) => [
      element("dt", "", signal),
      element("dd", "", value !== null && Object.assign(element("meter", ""), { value })),
      element("dd", "score", value === null ? "–" : value.toFixed(2)),
    ]),
  );
  plot.show(link);
  $("link").classList.toggle("plotless", !plot.image && !link.segments.length);
  $("caption").textContent = joined(plot.image && "Blue: alike", "Orange: aligned", "Click to seek");
  player.show(link);
  showDecisions();
}

function showDecisions() {
  const { unsaved, decided, pairs, changes } = decisions;
  $("progress").textContent = pairs ? joined(`${decided.toLocaleString("en")} of ${counted(pairs, "link")} reviewed`, unsaved && `${unsaved} unsaved`) : "";
  $("save").disabled = !changes.size;
  entryList.refresh();
  linkList.refresh();
  const link = linkList.chosen;
  if (!link) return;
  for (const button of $("decide").children) {
    button.disabled = !link.pair;
    button.ariaPressed = String(button.dataset.decision === decisions.of(link));
  }
  const [query] = link.sides;
  const why = link.sides.every(({ key }) => key !== null) ? "This is the query’s own track."
    : data.outside && query.path ? "To decide on this file’s links, add it to the catalog and write the page again."
    : "Only links between tracks can be decided.";
  $("standing").textContent = !link.pair ? why : link.stored ? `The catalog has this link ${DECIDED[link.stored]}.` : "";
}

/** To the next or previous link, and on through the entries. */
function step(by) {
  const link = linkList.items[linkList.items.indexOf(linkList.chosen) + by];
  const entry = entryList.items[entryList.items.indexOf(entryList.chosen) + by];
  if (link) showLink(link);
  else if (entry) showEntry(entry, by > 0 ? 0 : -1);
}

function decide(decision) {
  if (linkList.chosen?.pair) decisions.toggle(linkList.chosen, decision);
  showDecisions();
}

const withLink = (action) => () => linkList.chosen && action();
const skip = (by) => withLink(() => player.seek(player.side, player.moment[player.side] + by));
const KEYS = {
  " ": withLink(() => player.play()),
  s: withLink(() => player.switch()),
  arrowleft: skip(-SKIP_SECONDS),
  arrowright: skip(SKIP_SECONDS),
  j: () => step(1),
  k: () => step(-1),
  a: () => decide("confirm"),
  r: () => decide("reject"),
  d: () => decide("duplicate"),
  c: () => decide("cover"),
  "/": () => $("search").select(),
};

addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if ($("filters").contains(target)) return void (["Enter", "Escape"].includes(key) && target.blur());
  const action = KEYS[key.toLowerCase()];
  if (!action || (key === " " && target.matches("button"))) return;
  event.preventDefault();
  if (!event.repeat || !"ardc s".includes(key.toLowerCase())) action();
});
// After a click, Space should play and not press that button again. The Tab key's focus stays.
addEventListener("click", ({ detail }) => detail && document.activeElement.matches("button") && document.activeElement.blur());
$("play").onclick = KEYS[" "];
$("switch").onclick = KEYS.s;
$("back").onclick = () => {
  document.body.classList.remove("reading");
  entryList.mark(entryList.chosen);
};
$("filters").oninput = filter;
$("save").onclick = () => {
  decisions.save();
  notify(`${counted(decisions.changes.size, "decision")} saved with your downloads. Import the file: samesong review decisions.jsonl`);
  showDecisions();
};
for (const button of $("decide").children) button.onclick = () => decide(button.dataset.decision);

const kinds = new Set(entries.map((entry) => entry.kind));
for (const [kind, name] of Object.entries(KINDS)) if (kinds.has(kind)) $("kind").add(new Option(name, kind));
document.body.classList.toggle("single", entries.length === 1);
filter();
showDecisions();
