// Puts the page together: the list of entries, the chosen link, and the place that the address keeps.

const KINDS = { work: "Works", recording: "Recordings", ungrouped: "Ungrouped", query: "Queries" };
const VERDICTS = { duplicate: "Duplicate", cover: "Cover", possible: "Possible cover", none: "No match" };
const FILTERS = ["search", "kind", "show", "sort"];
const RENEW_SECONDS = 30; // a third of a claim's life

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

const source = data.live ? new LiveSource() : new SavedSource(showDecisions);
const decisionOf = (link) => source.of(link);
const reviewer = () => $("reviewer").value.trim().replace(/\s+/g, " ");
const remark = () => ({ reviewer: reviewer(), note: $("note").value.trim() });
const isItem = (entry) => Boolean(entry?.links[0]?.reviews);
let view = {};

const entryList = new List($("entries"), (entry) => entryCells(entry, decisionOf, reviewer()), (entry) => {
  history.pushState(null, "");
  document.body.classList.add("reading");
  showEntry(entry);
});
const linkList = new List($("links"), (link) => linkCells(link, decisionOf, entryList.chosen?.kind), showLink);
const trackList = new List($("tracks"), (track) => trackCells(track, entryList.chosen ?? { tracks: [] }));
const plot = new Plot($("plot"), (moment) => player.seek(player.side, moment[player.side]));
const player = new Player([$("side-a"), $("side-b")], (moment) => {
  $("play").firstChild.textContent = player.playing ? "Pause" : `Play ${"AB"[player.side]}`;
  $("switch").firstChild.textContent = `Switch to ${"BA"[player.side]}`;
  $("play").disabled = !player.sides.some((side) => side.usable);
  $("switch").disabled = !player.sides.every((side) => side.usable);
  plot.draw($("play").disabled ? null : moment);
});

/** Lists what the filters select. The entry that is named, or else the one that was open, stays open. */
async function filter(mark = entryList.chosen?.mark, at = linkList.items.indexOf(linkList.chosen), restoring = false) {
  view = Object.fromEntries(FILTERS.map((id) => [id, $(id).value]));
  const found = await source.list(view, ORDERS[view.sort]);
  if (!found) return;
  let entry = found.find((one) => one.mark === mark);
  if (!entry && mark && restoring) {
    // It was decided, and so has left this view.
    entry = data.live ? await source.find(mark).catch(() => null) : source.entries.find((one) => one.mark === mark);
    if (entry) found.unshift(entry);
  }
  entryList.show(found);
  if (entry && entry === entryList.chosen) entryList.mark(entry), keepPlace();
  else if (entry) showEntry(entry, Math.min(Math.max(at, 0), entry.links.length - 1));
  else showEntry(found[0], 0, 1);
  showDecisions();
}

/** Orders what is listed, with the entries that were decided meanwhile. */
function sort() {
  if (data.live && $("sort").value === "doubt") return filter(undefined, undefined, true);
  view = { ...view, sort: $("sort").value };
  const ordered = entryList.items.toSorted(ORDERS[view.sort]);
  entryList.show(data.live ? ordered : searched(ordered, view.search));
  entryList.mark(entryList.chosen);
  keepPlace();
}

let loading = null;
function loadMore() {
  if (!source.more) return;
  return (loading ??= source.list(view, ORDERS[view.sort], entryList.items).then((found) => {
    if (found) entryList.show(found, $("entries").scrollTop);
    showDecisions();
  }).finally(() => (loading = null)));
}

/** With `onward`, it goes on in that direction if another reviewer has the entry, or has just decided it. */
async function showEntry(entry, at = 0, onward = 0) {
  $("entry").hidden = !entry;
  entryList.mark(entry);
  linkList.show(entry?.links ?? []);
  trackList.show(entry?.tracks ?? []);
  showLink(entry?.links.at(at));
  if (!isItem(entry)) return;
  const [isCurrent, wasWaiting] = [() => entryList.chosen === entry, source.holds(entry, view)];
  await source.open(entry, reviewer(), isCurrent);
  if (!isCurrent()) return;
  trackList.show(entry.tracks);
  showLink(entry.links[0], true);
  const isTaken = ![null, reviewer()].includes(entry.links[0].holder) || (wasWaiting && !source.holds(entry, view));
  if (onward > 0 && isTaken && !view.search) await step(onward);
}

function showLink(link, again = false) {
  $("link").hidden = !link;
  linkList.mark(link);
  keepPlace();
  if (!link) return player.sides.forEach(({ audio }) => audio.pause()), showDecisions();
  if (!again) $("note").value = source.noteOf(link, reviewer());
  $("verdict").replaceChildren(element("b", link.verdict, VERDICTS[link.verdict]), ` score ${link.score.toFixed(2)}`);
  const shift = link.semitones ? `${counted(Math.abs(link.semitones), "semitone")} ${link.semitones > 0 ? "higher" : "lower"}` : "in the same key";
  $("relation").textContent = link.tempo ? `B is ${shift}, at ${link.tempo.toFixed(2)} × the tempo` : "No audio was aligned";
  $("evidence").replaceChildren(
    ...Object.entries(link.evidence).flatMap(([signal, value]) => [
      element("dt", "", signal),
      element("dd", "", value !== null && Object.assign(element("meter", ""), { value, ariaLabel: signal })),
      element("dd", "score", value === null ? "–" : value.toFixed(2)),
    ]),
  );
  plot.show(link);
  $("link").classList.toggle("plotless", !plot.image && !link.segments.length);
  $("caption").textContent = joined(plot.image && "Blue: alike", "Orange: aligned", "Click to seek");
  player.show(link, again);
  showDecisions();
}

function showDecisions() {
  $("progress").textContent = source.progress;
  $("count").textContent = source.count(entryList.items.filter((entry) => source.holds(entry, view)).length);
  if (!data.live) $("save").disabled = !source.pending;
  entryList.refresh();
  linkList.refresh();
  const [entry, link] = [entryList.chosen, linkList.chosen];
  if (!entry) return;
  const about = {
    work: `Versions of one work · the first represents it: ${entry.reason}`,
    recording: `Copies of one recording · the first is the one to keep: ${entry.reason}`,
    ungrouped: "Linked or reviewed, but not in one group",
    query: joined(entry.links.length ? "The query and its matches" : "No match", entry.reason),
    timeline: "What the file plays, in order",
  };
  Object.assign($("name"), { textContent: entry.name, title: entry.name });
  $("about").textContent = joined(about[entry.kind] ?? entry.reason, entry.id);
  if (!link) return;
  const own = data.live && source.own(link, reviewer())?.decision;
  for (const button of $("decide").children) {
    button.disabled = !link.pair;
    button.ariaPressed = String(button.dataset.decision === (own || source.of(link)));
  }
  $("note").disabled = !link.pair;
  $("undo").disabled = !source.canUndo(link, reviewer());
  $("overrule").hidden = !(entry.kind === "disputed" && own);
  $("said").replaceChildren(...(link.reviews ?? []).slice(0, 20).map((review) => reviewRow(review)));
  const why = link.sides.every(({ key }) => key !== null) ? "This is the query’s own track."
    : link.sides[0].outside && link.sides[0].path ? "To decide on this file’s links, add it to the catalog first."
    : "Only links between tracks can be decided.";
  const holder = link.holder && link.holder !== reviewer() && `${link.holder} is working on this link.`;
  $("standing").textContent = !link.pair ? why : [link.stored && `The catalog has this link ${DECIDED[link.stored]}.`, holder].filter(Boolean).join(" ");
}

/** To the next or previous link, and on through the entries. */
async function step(by) {
  const link = linkList.items[linkList.items.indexOf(linkList.chosen) + by];
  if (link) return showLink(link);
  if (by > 0 && entryList.chosen === entryList.items.at(-1)) await loadMore();
  const entry = entryList.items[entryList.items.indexOf(entryList.chosen) + by];
  if (entry) await showEntry(entry, by > 0 ? 0 : -1, by);
}

/** `change` is the source's `decide` or `undo`, for the link on screen. */
async function record(change) {
  const [entry, link] = [entryList.chosen, linkList.chosen];
  if (!link?.pair) return;
  if (data.live && !reviewer()) return $("reviewer").focus(), notify("Give your name, and then decide.");
  try {
    await change(link, entry);
    $("notice").hidden ||= data.live;
  } catch (error) {
    notify(`Not stored: ${entry.name}. ${error.message}`);
  }
  showDecisions();
}

const decide = (decision, more) => record((link, entry) => source.decide(link, decision, { ...remark(), ...more }, entry));
const undo = () => record((link, entry) => source.undo(link, remark(), entry));

function keepPlace() {
  const reading = document.body.classList.contains("reading") ? "1" : "";
  const place = { ...view, entry: entryList.chosen?.mark, link: linkList.items.indexOf(linkList.chosen), reading };
  try {
    history.replaceState(null, "", `#${new URLSearchParams(Object.entries(place).filter(([, value]) => value))}`);
  } catch {} // a browser limits how often
}

function restorePlace() {
  const place = new URLSearchParams(location.hash.slice(1));
  for (const id of FILTERS) {
    $(id).value = (!document.body.classList.contains("single") && place.get(id)) || ""; // else they are hidden
    if ($(id).selectedIndex < 0) $(id).selectedIndex = 0;
  }
  document.body.classList.toggle("reading", place.has("reading"));
  entryList.chosen = null;
  return filter(place.get("entry"), Number(place.get("link")) || 0, true);
}

async function identify(file) {
  if (!file) return;
  notify(`Listening to ${file.name}…`);
  const [entry, warnings] = await source.identify(file, view.kind).catch((error) => Promise.reject(new Error(`${file.name}: ${error.message}`)));
  $("notice").hidden = true;
  if (warnings.length) notify(warnings.join(". "));
  entryList.show([entry, ...entryList.items]);
  document.body.classList.add("reading");
  showEntry(entry);
}

async function showHistory() {
  const rows = (await ask("history")).map((review) => {
    const open = Object.assign(element("button", "pair", `${review.a} / ${review.b}`), { title: `${review.a}\n${review.b}` });
    open.onclick = () => {
      $("history").close();
      document.body.classList.add("reading");
      filter(JSON.stringify([review.a, review.b].sort()), 0, true);
    };
    return reviewRow(review, open);
  });
  $("reviews").replaceChildren(...(rows.length ? rows : [element("li", "soft", "Nothing has been decided yet.")]));
  $("history").showModal();
}

addEventListener("unhandledrejection", (event) => (event.preventDefault(), notify(event.reason.message)));
addEventListener("popstate", restorePlace);
$("filters").oninput = ({ target }) => (target.id === "sort" ? sort() : filter(target.id === "search" ? null : undefined));
$("back").onclick = () => {
  document.body.classList.remove("reading");
  entryList.mark(entryList.chosen);
  keepPlace();
};
for (const button of $("decide").children) button.onclick = () => decide(button.dataset.decision);
$("undo").onclick = ({ detail }) => detail < 2 && undo();
$("overrule").onclick = () => decide(source.own(linkList.chosen, reviewer()).decision, { overrule: true });
// A note that is written after the decision joins it.
$("note").onchange = () => {
  const decision = data.live ? source.own(linkList.chosen, reviewer())?.decision : source.of(linkList.chosen);
  if (decision) decide(decision);
};
try {
  $("reviewer").value = sessionStorage.getItem("samesong:reviewer") ?? data.live?.reviewer ?? "";
  $("reviewer").onchange = () => sessionStorage.setItem("samesong:reviewer", reviewer());
} catch {} // the browser keeps nothing

if (data.live) {
  for (const name of Object.keys(data.live.collections)) $("kind").add(new Option(name));
  $("kind").hidden = $("kind").length < 2;
  $("entries").addEventListener("scroll", ({ target }) => target.scrollTop + 2 * target.clientHeight > target.scrollHeight && loadMore());
  $("pick").onclick = () => $("file").click();
  $("file").onchange = ({ target }) => identify(target.files[0]).finally(() => (target.value = ""));
  addEventListener("dragover", (event) => event.preventDefault());
  addEventListener("drop", (event) => (event.preventDefault(), identify(event.dataTransfer.files[0])));
  $("recent").onclick = showHistory;
  $("close").onclick = () => $("history").close();
  $("export").href = address("history.csv");
  setInterval(async () => {
    const entry = entryList.chosen;
    if (document.hidden || !isItem(entry)) return;
    await source.open(entry, reviewer(), () => entryList.chosen === entry);
    showDecisions();
  }, 1000 * RENEW_SECONDS);
} else {
  const kinds = new Set(source.entries.map((entry) => entry.kind));
  for (const [kind, name] of Object.entries(KINDS)) if (kinds.has(kind)) $("kind").add(new Option(name, kind));
  document.body.classList.toggle("single", source.entries.length === 1);
  $("save").onclick = () => {
    notify(`${counted(source.pending, "decision")} saved with your downloads. Import the file: samesong review ${source.save()}`);
    showDecisions();
  };
}
restorePlace();
