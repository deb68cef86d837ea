// Keeps a page that is marked data-live current by fetching it again, and says when it is not.
"use strict";

const [content, button, warning] = ["content", "live", "stale"].map((id) => document.getElementById(id));
const WHY_STALE = {
  Paused: "Updates are paused.",
  Held: "What you have selected or are typing in has changed. Click elsewhere to update it.",
  Offline: "The namenode does not answer.",
};
const SLOW_MS = 2500, GIVE_UP_MS = 60000;
let isLive = "live" in content.dataset, isPaused = false, wake = () => {};
let version = content.dataset.version, currentAt = new Date();

function show(state) {
  if (isPaused) state = "Paused";
  button.textContent = state;
  button.className = document.body.dataset.state = state.toLowerCase();
  button.hidden = !isLive;
  warning.hidden = !isLive || state === "Live";
  const time = currentAt.toLocaleTimeString([], { hour12: false });
  const text = warning.hidden ? "" : `Out of date: this page is as it was at ${time}. ${WHY_STALE[state]}`;
  if (warning.textContent !== text) warning.textContent = text;
}

function isInUse(node) {
  const selection = getSelection();
  return node.contains(document.querySelector("input:focus")) ||
    (!selection.isCollapsed && selection.containsNode(node, true));
}

// Changes only what differs, so that the reader keeps their place. Returns whether all was changed.
function patch(node, fresh, mustWait) {
  if (node.isEqualNode(fresh)) return true;
  const isAlike = node instanceof Element && node.nodeName === fresh.nodeName && node.id === fresh.id;
  const [children, freshChildren] = [[...node.childNodes], [...fresh.childNodes]];
  const isPaired = isAlike && children.length === freshChildren.length;
  if (!isPaired && mustWait(node)) return false;
  if (!isAlike) {
    node.replaceWith(fresh);
    return true;
  }
  for (const name of node.getAttributeNames()) if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of fresh.attributes) node.setAttribute(name, value);
  if (isPaired) return children.map((child, at) => patch(child, freshChildren[at], mustWait)).every(Boolean);
  node.replaceChildren(...freshChildren);
  return true;
}

async function update() {
  const response = await fetch(location.pathname + location.search, {
    headers: { "X-Live-Update": version ?? "1" },
    signal: AbortSignal.timeout(GIVE_UP_MS),
  });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const fresh = page.getElementById("content"), { live, version: freshVersion } = fresh.dataset;
  for (const kept of fresh.querySelectorAll("[data-kept]")) {
    kept.replaceWith(document.getElementById(kept.id).cloneNode(true));
  }
  for (const { id } of content.querySelectorAll("details[open]")) {
    page.getElementById(id)?.setAttribute("open", "");
  }

  const focusable = () => [...content.querySelectorAll("a, button, input, summary, [tabindex]")];
  const focused = document.activeElement, place = focusable().indexOf(focused);
  document.title = page.title;
  patch(document.getElementById("user"), page.getElementById("user"), () => false);
  // A page that is refused goes at once, even from under a selection.
  const isComplete = patch(content, fresh, response.ok ? isInUse : () => false);
  if (!focused.isConnected) focusable()[place]?.focus({ preventScroll: true });
  if (!isComplete) return "Held";
  [isLive, version, currentAt] = [live !== undefined, freshVersion, new Date()];
  return "Live";
}

async function keepCurrent() {
  for (let tookMs = 0; isLive; ) {
    // A page that is costly to make is asked for less often.
    const waitMs = Math.min(5000, Math.max(1000, 5 * tookMs));
    await new Promise((resolve) => setTimeout((wake = resolve), waitMs));
    if (isPaused || document.hidden) continue;
    const started = performance.now();
    const watchdog = setTimeout(show, SLOW_MS, "Offline"); // a frozen namenode refuses nothing
    show(await update().catch(() => "Offline"));
    clearTimeout(watchdog);
    tookMs = performance.now() - started;
  }
}

// Hadoop's explorer.html keeps its path after a #, which the redirect here has left as it was.
if (location.pathname === "/files" && location.hash.startsWith("#/")) {
  location.replace(`/files?${new URLSearchParams({ path: decodeURIComponent(location.hash.slice(1)) })}`);
}
button.addEventListener("click", () => ((isPaused = !isPaused) ? show("Paused") : wake()));
document.addEventListener("visibilitychange", () => wake());
show("Live");
keepCurrent();
