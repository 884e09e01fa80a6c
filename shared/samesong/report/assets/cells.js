// What the lists show of entries, links, tracks and reviews.

const DECIDED = { confirm: "accepted", reject: "rejected", duplicate: "as duplicate", cover: "as cover" };

const decisionBadge = (decision) =>
  decision === "reject" ? badge("✕ rejected", "reject") : decision && badge(`✓ ${DECIDED[decision]}`, "confirm");

/** `of` gives a link's decision. */
function entryCells({ kind, name, tracks, links, score }, of, reviewer) {
  const artists = [...new Set(tracks.slice(0, 8).map((track) => track.artist))].filter(Boolean).join(", ");
  const made = links.filter((link) => link.pair).map(of);
  const rejected = made.filter((decision) => decision === "reject").length;
  const holder = links[0]?.holder;
  return [
    twoLines(name, joined(holder && holder !== reviewer && `with ${holder}`, counted(tracks.length, "track"), artists)),
    made.length === 1 ? decisionBadge(made[0])
      : rejected ? badge(`✕ ${rejected} rejected`, "reject")
      : made.length && made.every(Boolean) && badge("✓ reviewed", "confirm"),
    kind === "link" ? !made[0] && badge(links[0].verdict) : badge(kind),
    element("span", "score", links.length ? score.toFixed(2) : "–"),
  ];
}

/** A name that tells the track from the other side, which may be a copy with the same tags. */
function nameBeside(track, other) {
  const name = joined(track.artist, track.name);
  return name === joined(other.artist, other.name) ? joined(fileName(track), name) : name;
}

/** An upload's name says nothing, so its id stands for it. */
function fileName({ id, file }) {
  return file && !/^[0-9a-f]{64}/.test(file) ? file : id.split(/[\\/]/).pop();
}

function linkCells(link, of, kind) {
  const [a, b] = link.sides;
  const span = kind === "timeline" && link.segments[0].slice(0, 2).map(clock).join("–");
  return [
    twoLines(span || nameBeside(a, b), nameBeside(b, a)),
    decisionBadge(of(link)),
    badge(link.verdict),
    element("span", "score", link.score.toFixed(2)),
  ];
}

function trackCells(track, { tracks, kind }) {
  const role = track === tracks[0] && { work: "representative", query: "query" }[kind];
  return [
    twoLines(joined(track.artist, track.name), joined(track.sound, track.collection, track.id, track.year, track.isrc)),
    role && badge(role),
    track.kept && badge("keep"),
    element("span", "score", track.seconds ? clock(track.seconds) : "–"),
  ];
}

function reviewRow({ reviewer, decision, at, note, overrules, undone }, ...more) {
  const when = at && new Date(at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  const about = joined(reviewer, when, reviewer && overrules && "overrules the earlier ones", undone && "undone");
  const words = element("span", "words", element("span", "soft", about), note && element("q", "", note), ...more);
  return element("li", undone ? "undone" : "", decisionBadge(decision) || badge("withdrawn", "none"), words);
}
