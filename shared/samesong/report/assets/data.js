// Gives names to the columns that packing.py packs.

const source = document.getElementById("data");
const data = JSON.parse(source.textContent);
source.remove();

const tracks = data.tracks.map(([id, title, artist, year, isrc, seconds, path, url, sketch], at) => {
  if (path === true) path = id;
  if (url === true) url = path;
  const name = title ?? (id === path ? id.split(/[\\/]/).pop() : id);
  // The id that decisions name. A row of one column is not in the catalog.
  const key = data.tracks[at].length > 1 ? id : null;
  return { id, key, name, title, artist, year, isrc, seconds, path, url: url && `file://${url}`, sketch };
});
if (data.outside) tracks[0].key = data.outside.own;

function asLink([a, b, verdict, stored, score, audio, title, lyrics, composer, semitones, tempo, segments]) {
  const keys = [tracks[a].key, tracks[b].key];
  // The same for both directions of a link, and null where the catalog could not take a decision.
  const pair = keys.includes(null) || keys[0] === keys[1] ? null : JSON.stringify(keys.sort());
  const evidence = { audio, title, lyrics, ...(composer ? { composer } : {}) };
  return { sides: [tracks[a], tracks[b]], pair, verdict, stored, score, evidence, semitones, tempo, segments };
}

const entries = data.entries.map(([kind, id, reason, members, rows]) => {
  const links = rows.map(asLink);
  // A group is as doubtful as its weakest link, and a query as good as its best match.
  const pick = kind === "work" || kind === "recording" ? Math.min : Math.max;
  const score = links.reduce((so, link) => pick(so, link.score), links[0]?.score ?? 0);
  const own = members.map((number) => tracks[number]);
  const name = kind === "ungrouped" && own[0].name !== own[1].name ? `${own[0].name} / ${own[1].name}` : own[0].name;
  return { kind, id, name, reason, tracks: own, links, score };
});

/** For each segment, its [A, B] seconds in order. */
function pathsOf(link) {
  return link.segments.map(([a, aEnd, b, bEnd, ...bends]) =>
    [0, ...bends, 0].map((bend, at) => {
      const share = at / (bends.length + 1);
      return [a + (aEnd - a) * share, b + (bEnd - b) * share + bend / 10];
    }),
  );
}

/** Frames of 12 pitch classes, as unit vectors. */
function framesOf(track) {
  const bytes = Uint8Array.from(atob(track.sketch), (character) => character.charCodeAt(0));
  return Array.from({ length: bytes.length / 6 }, (_, frame) => {
    const values = [...bytes.subarray(6 * frame, 6 * frame + 6)].flatMap((byte) => [(byte & 15) - 8, (byte >> 4) - 8]);
    const size = Math.hypot(...values) || 1;
    return Float32Array.from(values, (value) => value / size);
  });
}
