// Plays one side of a link, and switches to the other at the aligned moment.

class Player {
  side = 0;
  #paths = [];
  #path = null; // the one last followed: a chorus of B can align with several of A, and switching back must return

  constructor(boxes, changed) {
    this.changed = changed;
    this.sides = boxes.map((box, side) => {
      const audio = box.appendChild(Object.assign(new Audio(), { preload: "metadata" }));
      const slider = box.querySelector("input");
      slider.oninput = () => this.seek(side, slider.valueAsNumber);
      audio.onerror = () => this.#recover(side);
      for (const event of ["timeupdate", "play", "pause", "durationchange"]) audio.addEventListener(event, () => this.#update());
      return { box, audio, slider, warning: box.querySelector(".warning") };
    });
  }

  get playing() {
    return !this.sides[this.side].audio.paused;
  }

  /** [A, B] seconds: where the side in use is, and where a switch would land. */
  get moment() {
    const time = this.sides[this.side].audio.currentTime;
    const other = this.#across(time)?.time ?? this.sides[1 - this.side].audio.currentTime;
    return this.side ? [other, time] : [time, other];
  }

  /** Starts at the longest aligned stretch, and goes on playing if it was. `again`: more is known of the link. */
  show(link, again) {
    const playing = this.playing;
    const length = (path) => path.at(-1)[0] - path[0][0];
    this.#paths = pathsOf(link).sort((one, other) => length(other) - length(one));
    this.#path = this.#paths[0];
    this.sides.forEach((one, side) => {
      const track = (one.track = link.sides[side]);
      const lines = [track.name, joined(track.artist, track.year, track.collection), joined(track.path && fileName(track), track.sound)];
      [...one.box.querySelector(".text").children].forEach((line, at) => (line.textContent = lines[at]));
      one.box.title = [...lines, track.id].filter(Boolean).join("\n");
      one.box.querySelector(".keep").hidden = !track.kept;
    });
    if (again) return this.#update();
    this.side = 0;
    this.sides.forEach((one, side) => {
      const { track } = one;
      one.usable = one.warning.hidden = true;
      if (track.url) one.audio.src = track.url;
      else one.audio.removeAttribute("src");
      one.audio.load();
      one.audio.currentTime = this.#path?.[0][side] ?? 0;
    });
    link.sides.forEach(({ url, path }, side) => {
      if (!url) this.#fail(side, path ? `${path} is not a local file, and this page uses no network.` : "No audio.");
    });
    this.play(playing);
  }

  play(wanted = !this.playing) {
    this.sides.forEach(({ audio, usable }, side) => {
      // A failure is shown by `onerror`, and an interruption is none.
      if (wanted && usable && side === this.side) audio.play().catch(() => {});
      else audio.pause();
    });
    this.#update();
  }

  switch() {
    const across = this.#across(this.sides[this.side].audio.currentTime);
    this.#path = across?.path;
    this.seek(1 - this.side, across?.time ?? this.sides[1 - this.side].audio.currentTime);
  }

  seek(side, time) {
    if (!this.sides[side].usable) return;
    const playing = this.playing;
    this.side = side;
    this.sides[side].audio.currentTime = Math.max(time, 0);
    this.play(playing);
  }

  /** The other side's time on the path through `time`. Between paths, it is the nearest end of one. */
  #across(time) {
    if (!this.#paths.length) return null;
    const [from, to] = [this.side, 1 - this.side];
    const distance = (path) => Math.max(path[0][from] - time, time - path.at(-1)[from], 0);
    const path = this.#paths.reduce((best, one) => (distance(one) < distance(best) ? one : best), this.#path);
    const next = path.findIndex((point) => point[from] > time);
    if (next <= 0) return { path, time: path.at(next)[to] };
    const [before, after] = [path[next - 1], path[next]];
    return { path, time: before[to] + ((after[to] - before[to]) * (time - before[from])) / (after[from] - before[from]) };
  }

  /** The app converts what the browser cannot play, or says why it has no audio. */
  async #recover(side) {
    const { audio, track } = this.sides[side];
    const [url, time, playing] = [audio.src, audio.currentTime || (this.#path?.[0][side] ?? 0), this.playing];
    if (!url.startsWith("http")) {
      return this.#fail(side, `This browser cannot find or play ${track.path}. ` +
        "It may have moved, be on another machine, or be in a format that the browser lacks.");
    }
    if (!url.endsWith("&convert=1")) {
      Object.assign(audio, { src: `${url}&convert=1`, currentTime: time });
      return this.play(playing);
    }
    const answer = await fetch(url, { headers: { Range: "bytes=0-0" } }).catch(() => null);
    const why = !answer ? "the app does not answer" : answer.ok ? "the browser refuses it" : await answer.text();
    if (audio.src === url) this.#fail(side, `${track.path} cannot be played: ${why}.`);
  }

  #fail(side, message) {
    this.sides[side].usable = false;
    this.sides[side].audio.pause();
    Object.assign(this.sides[side].warning, { textContent: message, hidden: false });
    if (this.sides[1 - side].usable) this.side = 1 - side;
    this.#update();
  }

  #update() {
    const moment = this.moment;
    this.sides.forEach(({ box, audio, slider, track, usable }, side) => {
      const seconds = track.seconds ?? (Number.isFinite(audio.duration) ? audio.duration : 0);
      Object.assign(slider, { max: seconds, value: moment[side], hidden: !usable });
      box.querySelector("time").textContent = usable ? `${clock(moment[side])} / ${clock(seconds)}` : "";
      box.classList.toggle("current", usable && side === this.side);
    });
    this.changed(moment);
  }
}
