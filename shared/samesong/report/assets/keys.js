// The keyboard. Keys act on the link that is on screen, wherever the focus is but in a field of text.

const SKIP_SECONDS = 5;

function isOnScreen() {
  const { top, bottom, height } = $("link").getBoundingClientRect();
  return height > 0 && bottom > $("entry").getBoundingClientRect().top && top < innerHeight;
}

const withLink = (action) => () => isOnScreen() && action();
const skip = (by) => withLink(() => player.seek(player.side, player.moment[player.side] + by));
const move = (by) => () => {
  if (document.activeElement.matches("button")) document.activeElement.blur(); // or Space would press it
  if (!isOnScreen()) $("entry").scrollTop = 0;
  step(by);
};
const KEYS = {
  " ": withLink(() => player.play()),
  s: withLink(() => player.switch()),
  arrowleft: skip(-SKIP_SECONDS),
  arrowright: skip(SKIP_SECONDS),
  j: move(1),
  k: move(-1),
  a: withLink(() => decide("confirm")),
  r: withLink(() => decide("reject")),
  d: withLink(() => decide("duplicate")),
  c: withLink(() => decide("cover")),
  u: withLink(undo),
  n: withLink(() => $("note").select()),
  "/": () => {
    document.body.classList.remove("reading", "single");
    $("search").focus();
    $("search").select();
  },
};

/** In a layout without Latin letters, a key is known by its place. */
function nameOf({ key, code }) {
  if (/^[ -~]+$/.test(key)) return key.toLowerCase();
  return code === "Slash" ? "/" : code.replace(/^Key/, "").toLowerCase();
}

addEventListener("keydown", (event) => {
  const { target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || $("history")?.open) return;
  if (target.matches?.("[type=text], [type=search]")) return void (["Enter", "Escape"].includes(event.key) && target.blur());
  const name = nameOf(event);
  if (!Object.hasOwn(KEYS, name) || (name === " " && target.matches?.("button:not(.row)"))) return;
  event.preventDefault();
  if (!event.repeat || name.length > 1 || "jk".includes(name)) KEYS[name]();
});
// Firefox presses a button as Space comes up.
addEventListener("keyup", (event) => event.key === " " && event.target.matches?.(".row, select") && event.preventDefault());
// After a click, Space should play and not press that button again. The Tab key's focus stays.
addEventListener("click", ({ detail }) => detail && document.activeElement.matches("button") && document.activeElement.blur());
$("play").onclick = () => player.play();
$("switch").onclick = () => player.switch();
