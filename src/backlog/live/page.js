// The viewer (L7). The server says what each card holds (updates.py); this draws it without disturbing a
// reader. What the server sends only ever reaches the page as text nodes.
const HELD_LINES = 2000, RETRY_MS = 1000, SILENCE_MS = 8000;
const $ = (selector, within = document) => within.querySelector(selector);
const cards = new Map();

// Characters that would act instead of showing: controls, and those that reorder text.
const visible = (text) =>
  text.replace(/[\0-\x08\x0b-\x1f]/g, (c) => String.fromCharCode(0x2400 + c.charCodeAt(0)))
    .replace(/[\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g,
      (c) => `<U+${c.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}>`);

// Replaces only what differs, so that a selection in the rest survives.
function write(element, text) {
  const node = element.firstChild ?? element.appendChild(new Text());
  const old = node.data;
  if (old === text) return;
  let same = 0;
  while (same < old.length && old[same] === text[same]) same++;
  node.replaceData(same, old.length - same, text.slice(same));
}

// Whether the reader has a selection in the element, or is about to make one.
function inUse(element) {
  const { type, anchorNode, focusNode } = getSelection();
  return element.matches(":active") || (type === "Range" && [anchorNode, focusNode].some((n) => element.contains(n)));
}

class Tail {
  first = 0; // the number of lines[0] in the stream
  lines = [];
  firstDrawn = 0; // the same for the first line on the page, which lags while the tail is held
  following = true;
  scrollTop = 0;

  constructor(element) {
    this.element = element;
    this.pre = $("pre", element);
    this.pre.addEventListener("scroll", () => this.draw());
  }

  update({ first, keep, lines, exact }) {
    this.lines = this.lines.slice(first - this.first).slice(0, keep).concat(lines.map(visible));
    Object.assign(this, { first, exact, stale: true });
  }

  // A held tail only grows at its end: nothing is dropped from the top, and it does not scroll.
  draw() {
    if (!this.stale && this.pre.scrollTop === this.scrollTop) return;
    const { scrollTop, scrollHeight, clientHeight } = this.pre;
    if (scrollHeight - scrollTop - clientHeight < 8) this.following = true;
    else if (scrollTop < this.scrollTop) this.following = false;
    const held = !this.following || inUse(this.pre);
    if (!held) this.dropOldLines();
    const offset = this.first - this.firstDrawn;
    const joins = offset === 0 || (offset > 0 && offset < this.pre.children.length);
    const paused = !joins || offset + this.lines.length > HELD_LINES;
    if (this.stale && !paused) this.drawLines(offset);
    this.drawLabels(paused ? "paused" : held && this.stale && "more below");
    if (this.stale && !held) this.pre.scrollTop = this.pre.scrollHeight;
    this.scrollTop = this.pre.scrollTop;
    this.stale &&= held;
  }

  dropOldLines() {
    const count = this.first >= this.firstDrawn ? this.first - this.firstDrawn : Infinity;
    for (const line of [...this.pre.children].slice(0, count)) line.remove();
    this.firstDrawn = this.first;
  }

  drawLines(offset) {
    const drawn = [...this.pre.children].slice(offset);
    this.lines.forEach((line, n) => write(drawn[n] ?? this.pre.appendChild(document.createElement("span")), line));
    for (const line of drawn.slice(this.lines.length)) line.remove();
    this.element.hidden = !this.pre.children.length;
  }

  drawLabels(hold) {
    const cut = this.firstDrawn;
    const count = `${cut.toLocaleString("en")} earlier line${cut === 1 ? "" : "s"} cut`;
    write($(".cut", this.element), !this.exact ? `at least ${count}` : cut ? count : "");
    const resume = this.following ? "clear the selection" : "scroll to the end";
    write($(".held", this.element), hold ? `${hold}: ${resume} to follow` : "");
  }
}

class Card {
  element = $("#card").content.firstElementChild.cloneNode(true);
  tails = { out: new Tail($(".out", this.element)), err: new Tail($(".err", this.element)) };

  update({ heading, tails }) {
    this.heading = heading;
    const { handle, what, badge, tone, notes, owner, scope, started } = heading;
    const time = started && new Date(started * 1000).toLocaleTimeString();
    const where = [owner && `owner: ${owner}`, scope && `scope: ${scope}`, time && `started ${time}`];
    const texts = { handle, what, badge, where: where.filter(Boolean).join(" · "), notes: notes.join(" ") };
    for (const [name, text] of Object.entries(texts)) write($(`.${name}`, this.element), visible(text));
    this.element.className = tone;
    for (const [stream, change] of Object.entries(tails)) this.tails[stream].update(change);
  }

  draw() {
    const list = $(this.heading.running ? "#members" : "#results");
    if (this.element.parentNode !== list && !inUse(this.element)) this.moveTo(list);
    for (const tail of Object.values(this.tails)) tail.draw();
  }

  moveTo(list) {
    const rank = (this.element.dataset.rank = this.heading.rank);
    list.insertBefore(this.element, [...list.children].find((other) => other.dataset.rank > rank) ?? null);
    for (const tail of Object.values(this.tails)) tail.pre.scrollTop = tail.scrollTop; // a move resets it
  }
}

// Keeps selected text at its place in the window while cards above it come, grow and go.
function keepingSelectionStill(change) {
  const main = $("main"), anchor = getSelection().anchorNode?.parentElement;
  main.classList.toggle("selected", inUse(main));
  if (!inUse(main)) main.style.paddingTop = "";
  if (!inUse(main) || !main.contains(anchor)) return change();
  const top = anchor.getBoundingClientRect().top;
  change();
  if (!anchor.isConnected) return;
  const drift = () => anchor.getBoundingClientRect().top - top;
  scrollBy(0, drift());
  if (drift() <= -1) main.style.paddingTop = `${parseFloat(main.style.paddingTop || 0) - drift()}px`;
}

function show({ changed = {}, dropped = [] }) {
  keepingSelectionStill(() => {
    for (const key of dropped) cards.get(key).dropped = true;
    for (const [key, change] of Object.entries(changed)) {
      if (!cards.has(key)) cards.set(key, new Card());
      cards.get(key).dropped = false;
      cards.get(key).update(change);
    }
    for (const [key, card] of cards) {
      if (!card.dropped || inUse(card.element)) {
        card.draw();
      } else {
        card.element.remove();
        cards.delete(key);
      }
    }
  });
}

function say(state, notice = "") {
  document.body.className = state;
  document.title = state === "live" ? "backlog monitor" : `backlog monitor (${state})`;
  write($("#state"), state);
  write($("#notice"), notice);
  $("#notice").hidden = !notice;
}

async function* updates(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let open = "", read; !(read = await reader.read()).done; ) {
    const lines = read.value.split("\n");
    lines[0] = open + lines[0];
    open = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

let heardAt = new Date();

// Follows one connection to its end, and returns the state and the notice that the end calls for.
async function follow() {
  const silence = new AbortController(); // a frozen host, or a broken tunnel, closes nothing
  let timer = setTimeout(() => silence.abort(), SILENCE_MS), fresh = true;
  const headers = { Authorization: `Bearer ${sessionStorage.getItem(tokenKey)}` };
  try {
    const response = await fetch("cards", { headers, signal: silence.signal });
    if (response.status === 401)
      return ["refused", "This page needs its token. Open the whole address that the program gave, with the part after #."];
    for await (const update of response.ok ? updates(response) : []) {
      if (update.error) return ["disconnected", update.error];
      heardAt = new Date();
      if (fresh) begin();
      fresh = false;
      show(update);
      clearTimeout(timer); // after drawing, which may itself be slow
      timer = setTimeout(() => silence.abort(), SILENCE_MS);
    }
  } catch (error) {
    console.warn(error);
  } finally {
    clearTimeout(timer);
    silence.abort();
  }
  const time = heardAt.toLocaleTimeString();
  return ["disconnected", `The host has gone. This is how things stood at ${time}, when it last answered.`];
}

// A connection starts with every card, and may be to another host.
function begin() {
  for (const card of cards.values()) card.element.remove();
  cards.clear();
  $("main").hidden = false;
  say("live");
}

// Out of the address bar, and kept for this tab alone so that a reload works.
const tokenKey = `token ${location.pathname}`;
if (location.hash) sessionStorage.setItem(tokenKey, location.hash.slice(1));
history.replaceState(null, "", location.pathname);
addEventListener("hashchange", () => location.reload());
for (const event of ["selectionchange", "click"]) document.addEventListener(event, () => show({}));

for (;;) {
  const [state, notice] = await follow();
  say(state, notice);
  if (state === "refused") break;
  await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
}
$("main").hidden = true;
