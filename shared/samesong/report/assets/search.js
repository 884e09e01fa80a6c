// Searches a page's entries, with text folded as title matching folds it.

/** The words of a text: without case, accents or apostrophes. */
function wordsOf(text) {
  const plain = (text) => text.replace(/[^\0-\x7f]/gu, (letter) => data.plain[letter] ?? letter);
  const lower = plain(plain(text).normalize("NFKD").toLowerCase()).replaceAll("ß", "ss").replaceAll("ς", "σ");
  const bare = lower.replace(/['\p{Cf}\u0300-\u036f\u0591-\u05c7\u064b-\u065f]/gu, "").normalize("NFC");
  return bare.split(/[^\p{L}\p{M}\p{N}]+/u).filter(Boolean);
}

/** Those that have every word, with exact titles first. A file's name counts, but not its folders. */
function searched(entries, text) {
  const words = wordsOf(text);
  if (!words.length) return text.trim() ? [] : entries;
  const found = entries.filter((entry) => {
    entry.text ??= wordsOf(
      [entry.id, ...entry.tracks.flatMap(({ id, title, artist, album, isrc, year, path, file }) =>
        [title, artist, album, isrc?.replace(/\W/g, ""), isrc, year, file, id === path ? "" : id])].join(" "),
    ).join(" ");
    return words.every((word) => entry.text.includes(word));
  });
  const whole = words.join(" ");
  const isExact = (entry) => (entry.titles ??= entry.tracks.map(({ name }) => wordsOf(name).join(" "))).includes(whole);
  return [...found.filter(isExact), ...found.filter((entry) => !isExact(entry))];
}
