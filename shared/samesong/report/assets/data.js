// Gives names to the columns that packing.py packs.

const packed = document.getElementById("data");
const data = JSON.parse(packed.textContent);
packed.remove();

function asTrack([id, title, artist, year, isrc, seconds, path, url, sketch, sound, album, collection], stored) {
  if (path === true) path = id;
  if (url === true) url = path;
  const file = path?.split(/[\\/]/).pop();
  const name = title ?? (id === path ? file : id);
  // `key` is the id that decisions name.
  return { id, key: stored ? id : null, name, title, artist, year, isrc, seconds, path, file, url: url && `file://${url}`, sketch, sound, album, collection };
}

function asLink(tracks, [a, b, verdict, stored, score, audio, title, lyrics, composer, semitones, tempo, segments]) {
  const keys = [tracks[a].key, tracks[b].key];
  // The same for both directions of a link, and null where the catalog could not take a decision.
  const pair = keys.includes(null) || keys[0] === keys[1] ? null : JSON.stringify(keys.sort());
  const evidence = { audio, title, lyrics, ...(composer ? { composer } : {}) };
  return { sides: [tracks[a], tracks[b]], pair, verdict, stored, score, evidence, semitones, tempo, segments };
}

/** The entries of a page, or of an answer of the app. */
function unpack({ tracks: rows, entries, outside, keys }) {
  // A row of one column is not in the catalog.
  const tracks = rows.map((row, at) => Object.assign(asTrack(row, row.length > 1), { number: keys?.[at] }));
  if (outside) Object.assign(tracks[0], { key: outside.own, outside: true });
  return entries.map(([kind, id, reason, members, rows, kept, state]) => {
    const links = rows.map((row) => Object.assign(asLink(tracks, row), state));
    for (const number of kept) tracks[number].kept = true;
    // A group is as doubtful as its weakest link, and a query as good as its best match.
    const pick = kind === "work" || kind === "recording" ? Math.min : Math.max;
    const score = links.reduce((so, link) => pick(so, link.score), links[0]?.score ?? 0);
    const own = members.map((number) => tracks[number]);
    const isPair = kind === "ungrouped" || state.reviews;
    const name = isPair && own[0].name !== own[1].name ? `${own[0].name} / ${own[1].name}` : own[0].name;
    // What the address calls it.
    const mark = id || (isPair ? links[0].pair : own[0].id);
    return { kind, id, mark, name, reason, tracks: own, links, score };
  });
}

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
