// Keeps the parts of a page that are marked data-live current, by fetching the page again.
"use strict";

const button = document.getElementById("live");
const liveParts = () => [...document.querySelectorAll("[data-live]")];
const focusable = (part) => [...part.querySelectorAll("a, button, input, summary, [tabindex]")];
const served = new Map(liveParts().map((part) => [part.id, part.outerHTML]));
let paused = false;

function show(state) {
  button.textContent = state;
  button.className = state.toLowerCase();
  button.hidden = !liveParts().length;
}

// Leaves alone what the reader is typing in or has selected, and keeps their focus and place.
function replace(part, fresh) {
  const selection = getSelection();
  const isInUse = part.querySelector("input:focus") ||
    (!selection.isCollapsed && selection.containsNode(part, true));
  if (isInUse || served.get(part.id) === fresh.outerHTML) return;
  served.set(part.id, fresh.outerHTML);
  const focused = focusable(part).indexOf(document.activeElement);
  const opened = [...part.querySelectorAll("details[open]")].map((details) => details.id);
  part.replaceWith(fresh);
  for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
  focusable(fresh)[focused]?.focus({ preventScroll: true });
}

async function update() {
  const response = await fetch(location.pathname + location.search, {
    headers: { "X-Live-Update": "1" },
  });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  document.title = page.title;
  for (const part of liveParts()) {
    const fresh = page.getElementById(part.id);
    if (!fresh) return location.reload(); // it has become another page, such as "Not found"
    replace(part, fresh);
  }
}

async function keepCurrent() {
  const started = performance.now();
  if (!paused && !document.hidden) {
    const state = await update().then(() => "Live", () => "Offline");
    show(paused ? "Paused" : state);
  }
  // A page that is costly to make is asked for less often.
  const wait = Math.min(15000, Math.max(1000, 5 * (performance.now() - started)));
  if (liveParts().length) setTimeout(keepCurrent, wait);
}

button.addEventListener("click", () => show((paused = !paused) ? "Paused" : "Live"));
show("Live");
if (liveParts().length) setTimeout(keepCurrent, 1000);
