"use strict";

const LANE_PX = 130, COPIED_MS = 2000;

function element(tag, className, text) {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

// Gives the function that moves a timeline: by a word of its buttons, or to a row's number.
// A move touches only the rows and items that it changes, since there can be a thousand of each.
function player(root) {
  const { items, steps } = JSON.parse(root.dataset.states);
  const rows = [...root.querySelectorAll("tbody tr")];
  const lanes = root.querySelector(".lanes");
  const failure = Math.max(0, rows.findIndex((row) => row.classList.contains("failing")));
  const drawn = new Map();
  let at = rows.length - 1;

  function newItem(id) {
    const [, name, status, tone, detail] = items[id];
    const item = element("li", "", "");
    item.append(element("b", "", name), element("span", `badge ${tone}`, status), element("small", "", detail));
    return item;
  }

  function drawState() {
    const before = new Set(steps[at - 1]), now = new Set(steps[at]);
    for (const [id, item] of drawn) {
      if (now.has(id)) continue;
      item.remove();
      drawn.delete(id);
    }
    for (const list of root.querySelectorAll("[data-section]")) {
      let next = list.firstChild;
      for (const id of now) {
        if (items[id][0] !== list.dataset.section) continue;
        if (!drawn.has(id)) drawn.set(id, newItem(id));
        const item = drawn.get(id);
        item.classList.toggle("changed", !before.has(id));
        if (item === next) next = item.nextSibling;
        else list.insertBefore(item, next);
      }
    }
  }

  // Not scrollIntoView, which would move the page as well.
  function reveal() {
    const view = lanes.getBoundingClientRect();
    const cell = rows[at].querySelector("td > div").getBoundingClientRect();
    const margin = 72;
    lanes.scrollTop += Math.min(0, cell.top - view.top - margin) + Math.max(0, cell.bottom - view.bottom + margin);
  }

  function go(where) {
    const all = root.querySelector("input")?.checked;
    lanes.classList.toggle("all-lines", Boolean(all));
    const shown = [...rows.keys()].filter((index) => all || !rows[index].classList.contains("routine"));
    const [back, next] = [shown.findLast((index) => index < at), shown.find((index) => index > at)];
    const stay = shown.includes(at) ? at : next;
    const wanted = { first: shown[0], back: back ?? at, next: next ?? at, failure, stay }[where] ?? where;
    const from = at;
    at = Math.max(0, Math.min(rows.length - 1, wanted));
    for (let index = Math.min(from, at); index <= Math.max(from, at); index++)
      rows[index].classList.toggle("later", index > at);
    rows[from].ariaCurrent = null;
    rows[at].ariaCurrent = "step";
    root.querySelector("output").textContent = `Step ${shown.indexOf(at) + 1} of ${shown.length}`;
    drawState();
    reveal();
  }

  function fit() {
    lanes.classList.toggle("stacked", lanes.offsetWidth < LANE_PX * root.querySelectorAll("thead th").length);
    reveal();
  }

  new ResizeObserver(fit).observe(root.querySelector(".controls"));
  root.addEventListener("click", ({ target }) => {
    const row = rows.indexOf(target.closest("tr"));
    if (target.dataset.go || row >= 0) go(target.dataset.go ?? row);
  });
  root.addEventListener("change", () => go("stay"));
  go(failure);
  return go;
}

const players = new Map();
let chosen = null; // the timeline of the failure that was last opened, clicked or focused

function pixelsInView(root) {
  const { top, bottom } = root.getBoundingClientRect();
  return root.closest("details").open ? Math.min(bottom, innerHeight) - Math.max(top, 0) : 0;
}

// The keys move the timeline that the reader is looking at: the chosen one, until they scroll away from it.
function steered() {
  const open = [...players.keys()].filter((root) => root.closest("details").open);
  const most = Math.max(0, ...open.map(pixelsInView));
  if (open.includes(chosen) && (!most || pixelsInView(chosen) >= most / 2)) return chosen;
  return open.find((root) => Math.max(0, pixelsInView(root)) === most);
}

function markSteered() {
  const current = steered();
  for (const root of players.keys()) root.classList.toggle("steered", root === current);
}

function choose(card) {
  const root = card?.querySelector(".player");
  if (root && card.open) {
    if (!players.has(root)) players.set(root, player(root)); // not before, as a report can hold many
    chosen = root;
  }
  markSteered();
}

for (const card of document.querySelectorAll(".failure")) {
  for (const event of ["toggle", "pointerdown", "focusin"]) card.addEventListener(event, () => choose(card));
  choose(card);
}
for (const event of ["scroll", "resize"]) addEventListener(event, markSteered);

// Left and right work anywhere. The keys that scroll a page are taken only inside a timeline.
document.addEventListener("keydown", (event) => {
  const root = steered();
  const inside = root?.contains(event.target) && { ArrowUp: "back", ArrowDown: "next", Home: "first", End: "failure" };
  const where = { ArrowLeft: "back", ArrowRight: "next", ...inside }[event.key];
  if (!where || !root || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  players.get(root)(where);
});

for (const button of document.querySelectorAll("[data-copy]")) {
  button.addEventListener("click", async () => {
    const text = button.closest(".copyable").querySelector("pre");
    try {
      await navigator.clipboard.writeText(text.textContent);
      button.textContent = "Copied";
    } catch {
      // A page that came over plain HTTP, as from a CI server, has no clipboard object.
      getSelection().selectAllChildren(text);
      button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), COPIED_MS);
  });
}

function openTarget() {
  const target = document.getElementById(location.hash.slice(1));
  if (!(target instanceof HTMLDetailsElement)) return;
  target.open = true;
  choose(target);
}
addEventListener("hashchange", openTarget);
openTarget();
