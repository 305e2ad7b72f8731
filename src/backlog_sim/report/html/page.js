"use strict";

const LANE_PX = 130;

function element(tag, className, text) {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

// Gives the function that moves a timeline: by a word of its buttons, or to a row's number.
function player(root) {
  const { items, steps } = JSON.parse(root.dataset.states);
  const rows = [...root.querySelectorAll("tbody tr")];
  const lanes = root.querySelector(".lanes");
  const failure = Math.max(0, rows.findIndex((row) => row.classList.contains("failing")));
  let at = failure;

  function drawState() {
    const before = new Set(steps[at - 1]);
    for (const list of root.querySelectorAll("[data-section]")) list.replaceChildren();
    for (const id of steps[at]) {
      const [section, name, status, tone, detail] = items[id];
      const item = element("li", before.has(id) ? "" : "changed", "");
      item.append(element("b", "", name), element("span", `badge ${tone}`, status), element("small", "", detail));
      root.querySelector(`[data-section=${section}]`).append(item);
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
    const shown = [...rows.keys()].filter((index) => all || !rows[index].classList.contains("routine"));
    const [back, next] = [shown.findLast((index) => index < at), shown.find((index) => index > at)];
    const stay = shown.includes(at) ? at : next;
    const wanted = { first: shown[0], back: back ?? at, next: next ?? at, failure, stay }[where] ?? where;
    at = Math.max(0, Math.min(rows.length - 1, wanted));
    rows.forEach((row, index) => {
      row.classList.toggle("later", index > at);
      row.ariaCurrent = index === at ? "step" : null;
    });
    root.querySelector("output").textContent = `Step ${shown.indexOf(at) + 1} of ${shown.length}`;
    drawState();
    reveal();
  }

  new ResizeObserver(() => {
    lanes.classList.toggle("stacked", lanes.offsetWidth < LANE_PX * root.querySelectorAll("thead th").length);
    reveal();
  }).observe(root.querySelector(".controls"));
  root.addEventListener("click", ({ target }) => {
    const row = rows.indexOf(target.closest("tr"));
    if (target.dataset.go || row >= 0) go(target.dataset.go ?? row);
  });
  root.addEventListener("change", () => go("stay"));
  return go;
}

const players = new Map();
let active = null;
for (const root of document.querySelectorAll(".player")) {
  const go = player(root);
  const card = root.closest("details");
  const take = () => {
    if (!card.open) return;
    active = root;
    go("stay");
  };
  players.set(root, go);
  card.addEventListener("toggle", take);
  root.addEventListener("focusin", () => (active = root));
  take();
}

// Left and right work anywhere. The keys that scroll a page are taken only inside a timeline.
document.addEventListener("keydown", (event) => {
  const inside = active?.contains(event.target) && { ArrowUp: "back", ArrowDown: "next", Home: "first", End: "failure" };
  const where = { ArrowLeft: "back", ArrowRight: "next", ...inside }[event.key];
  if (!where || !active?.closest("details").open || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  players.get(active)(where);
});

function openTarget() {
  const target = document.getElementById(location.hash.slice(1));
  if (target instanceof HTMLDetailsElement) target.open = true;
}
addEventListener("hashchange", openTarget);
openTarget();
