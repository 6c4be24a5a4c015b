// Keeps a page's [data-live] regions current. The event stream only says that something changed;
// the page is then fetched again, so the server alone knows how anything looks.

import { update } from "./controls.js";
import { all, tenantHeader } from "./dom.js";
import { localizeTimes } from "./times.js";

const pauseMs = 700; // between fetches, however many changes arrive
const redialMs = 2000;
const focusable = "a, button, summary, input, [tabindex]";

/** Each region's markup as the server last wrote it, by id. @type {Map<string, string>} */
const written = new Map();
let wanted = false;
let running = false;

/**
 * Replaces a region, keeping what is unfolded or ticked and where the focus is.
 * @param {HTMLElement} region
 * @param {HTMLElement} fresh
 */
function swap(region, fresh) {
  const open = new Set(all(region, "details[id][open]", HTMLElement).map(({ id }) => id));
  const focused = all(region, focusable, HTMLElement).findIndex((e) => e === document.activeElement);
  const ticked = new Set(all(region, "[data-item] :checked", HTMLInputElement).map(({ value }) => value));
  written.set(fresh.id, fresh.outerHTML);
  for (const box of all(fresh, "[data-item] [type=checkbox]", HTMLInputElement)) box.checked ||= ticked.has(box.value);
  region.replaceWith(fresh);
  for (const details of all(fresh, "details[id]", HTMLDetailsElement)) details.open ||= open.has(details.id);
  all(fresh, focusable, HTMLElement)[focused]?.focus({ preventScroll: true });
}

async function fetchAndSwap() {
  const response = await fetch(location.href, { headers: { "Console-Live": "true", ...tenantHeader } });
  // Signed out or removed; deleted; in another tenant by now.
  if (response.redirected || response.status === 404 || response.status === 409) return location.reload();
  if (!response.ok) return;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const region of all(document, "[data-live]", HTMLElement)) {
    const fresh = page.getElementById(region.id);
    if (!fresh || fresh.outerHTML === written.get(region.id)) continue;
    if (region.querySelector("[aria-busy]")) wanted = true; // once its button has its answer
    else swap(region, fresh);
  }
  localizeTimes();
  update();
}

/** Brings the live regions up to date soon. */
export async function refresh() {
  wanted = written.size > 0;
  if (running) return;
  running = true;
  while (wanted) {
    wanted = false;
    await fetchAndSwap().catch(() => {}); // the stream fails too, and reports it
    await new Promise((resolve) => setTimeout(resolve, pauseMs));
  }
  running = false;
}

/** Refreshes when a time that was ahead has passed, since no event tells that a token has expired. */
function refreshAsTimesPass() {
  let looked = Date.now();
  setInterval(() => {
    const now = Date.now();
    const times = all(document, "[data-live] time", HTMLTimeElement).map(({ dateTime }) => Date.parse(dateTime));
    if (times.some((time) => looked < time && time <= now)) refresh();
    looked = now;
  }, 1000);
}

export function watch() {
  for (const region of all(document, "[data-live]", HTMLElement)) written.set(region.id, region.outerHTML);
  const topic = document.body.dataset.watch;
  if (!topic) return;
  refreshAsTimesPass();

  /** @type {EventSource | undefined} */
  let source;
  // A hidden tab hangs up, because browsers allow a host only six connections.
  const dial = () => {
    source?.close();
    if (document.hidden) return;
    source = new EventSource(`/events/${topic}`);
    source.onmessage = () => {
      document.body.dataset.stream = "open";
      refresh();
    };
    source.onerror = () => {
      source?.close();
      refresh(); // at once, in case the stream ended because the user lost access
      setTimeout(() => {
        document.body.dataset.stream = "lost";
        refresh();
        dial();
      }, redialMs);
    };
  };
  document.addEventListener("visibilitychange", dial);
  dial();
}
