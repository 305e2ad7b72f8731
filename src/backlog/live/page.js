// The viewer (L7). What the server sends only ever reaches the page through textContent.
const LINES_KEPT = 400, LINE_CHARS = 4000, RESULTS_KEPT = 20, RETRY_MS = 1000;
const $ = (selector, within = document) => within.querySelector(selector);

// Characters that would act instead of showing: controls, and those that reorder text.
const visible = (text) =>
  text.replace(/[\0-\x08\x0b-\x1f]/g, (c) => String.fromCharCode(0x2400 + c.charCodeAt(0)))
    .replace(/[\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g,
      (c) => `<U+${c.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}>`);

const shortened = (line) =>
  line.length > LINE_CHARS ? "…" + line.slice(-LINE_CHARS).replace(/^[\udc00-\udfff]/, "") : line;

class Tail {
  lines = [""]; // the last one is still open
  cut = null;

  constructor(element) {
    this.element = element;
  }

  add(text, line) {
    if (!text) return;
    this.cut ??= line; // lines that went by before this viewer came
    const lines = (this.lines.pop() + text).split(/\r?\n/);
    this.lines = this.lines.concat(lines.map(shortened));
    const over = this.lines.length - (this.lines.at(-1) ? 0 : 1) - LINES_KEPT;
    if (over > 0) this.cut += this.lines.splice(0, over).length;
    this.stale = true;
  }

  draw() {
    if (!this.stale) return;
    this.stale = this.element.hidden = false;
    const pre = $("pre", this.element);
    const following = pre.scrollHeight - pre.scrollTop - pre.clientHeight < 8;
    pre.textContent = visible(this.lines.join("\n"));
    if (following) pre.scrollTop = pre.scrollHeight;
    const count = `${this.cut.toLocaleString("en")} earlier line${this.cut === 1 ? "" : "s"} cut`;
    $(".cut", this.element).textContent = this.cut ? count : "";
  }
}

class Card {
  constructor(handle, what, badge, tone, where) {
    this.element = $("#card").content.firstElementChild.cloneNode(true);
    this.element.className = tone;
    for (const [name, text] of Object.entries({ handle, what, badge, where }))
      $(`.${name}`, this.element).textContent = visible(text ?? "");
    this.tails = { out: new Tail($(".out", this.element)), err: new Tail($(".err", this.element)) };
  }

  add(texts) {
    for (const [stream, text, line] of texts) this.tails[stream].add(text, line);
  }

  draw() {
    for (const tail of Object.values(this.tails)) tail.draw();
  }
}

// A command's preview lasts while it is in the table, which it leaves as its result is made.
function show({ members, frames }, cards) {
  const listed = new Set(members.map((member) => member.handle));
  for (const [handle, card] of cards) {
    if (listed.has(handle)) continue;
    card.element.remove();
    cards.delete(handle);
  }
  for (const { handle, what, kind, scope } of members) {
    if (cards.has(handle)) continue;
    cards.set(handle, new Card(handle, what, kind === "run" ? "delegated run" : kind, kind, `scope: ${scope}`));
    $("#members").append(cards.get(handle).element);
  }
  for (const frame of frames) if (!frame.ending) cards.get(frame.member)?.add(frame.texts);
  for (const card of cards.values()) card.draw();
  for (const result of frames.filter((frame) => frame.ending).slice(-RESULTS_KEPT)) {
    const { member, what, ending, ok, run } = result;
    const card = new Card(member, what, ending, ok ? "ok" : "bad", `owner: ${run}`);
    $("#results").prepend(card.element);
    $("#results").children[RESULTS_KEPT]?.remove();
    card.add(result.texts);
    card.draw();
  }
}

function say(state, notice = "") {
  $("#state").textContent = $("#state").className = state;
  $("#notice").textContent = notice;
  $("#notice").hidden = !notice;
}

async function follow(response) {
  const cards = new Map();
  $("#members").replaceChildren(); // each connection starts with all that the server has kept
  $("#results").replaceChildren();
  $("main").hidden = false;
  say("live");
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let open = "", read; !(read = await reader.read()).done; ) {
    const lines = read.value.split("\n");
    lines[0] = open + lines[0];
    open = lines.pop();
    for (const update of lines.map((line) => JSON.parse(line))) {
      if (update.error) return update.error;
      show(update, cards);
    }
  }
}

// Out of the address bar, and kept for this tab alone so that a reload works.
const key = `token ${location.pathname}`;
if (location.hash) sessionStorage.setItem(key, location.hash.slice(1));
history.replaceState(null, "", location.pathname);
addEventListener("hashchange", () => location.reload());

for (;;) {
  let problem;
  try {
    const response = await fetch("events", { headers: { Authorization: `Bearer ${sessionStorage.getItem(key)}` } });
    if (response.status === 401) {
      $("main").hidden = true;
      say("refused", "This page needs its token. Open the whole address that the program gave, with the part after #.");
      break;
    }
    if (response.ok) problem = await follow(response);
  } catch (error) {
    console.warn(error);
  }
  say("disconnected", problem);
  await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
}
