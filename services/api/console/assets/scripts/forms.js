// Sends forms without leaving the page. A failed form therefore keeps all that was typed,
// files and secrets included, and the server never has to write a secret back.

import { update } from "./controls.js";
import { all, tenantHeader } from "./dom.js";
import { refresh } from "./live.js";
import { localizeTimes } from "./times.js";

/**
 * Finds the value to enter in a map such as "headers": that of the key in path, as in "headers.X-Key",
 * or else the first that is empty, a renamed row's before any other.
 * @param {HTMLFormElement} form
 * @param {string} path
 */
function pairFor(form, path) {
  for (const pairs of all(form, "[data-pairs]", HTMLElement)) {
    const marker = `.${pairs.dataset.pairs}.`;
    const at = `.${path}.`.indexOf(marker);
    if (at < 0) continue;
    const named = `.${path}`.slice(at + marker.length).toLowerCase();
    const rows = all(pairs, "[data-row]", HTMLElement).map((row) => all(row, "input", HTMLInputElement));
    const empty = rows.filter(([key, value]) => key.value && !value.value);
    const row = named ? rows.find(([key]) => key.value.trim().toLowerCase() === named) : undefined;
    return (row ?? empty.find(([key]) => key.value !== key.defaultValue) ?? empty[0] ?? rows.at(-1))?.[1];
  }
}

/**
 * Finds the control for a field path such as "server.auth.bearer.token", by its longest tail.
 * An index, as in "http_tools.tools[1].path", chooses among the rows that have such a control.
 * @param {HTMLFormElement} form
 * @param {string} path
 */
function controlFor(form, path) {
  const controls = all(form, "[name]:enabled:not([type=hidden])", HTMLElement);
  const row = Number(/\[(\d+)\]/.exec(path)?.[1] ?? 0);
  const parts = path.replace(/\[\d+\]/, "").split(".");
  return parts
    .map((_, start) => parts.slice(start).join("."))
    .flatMap((tail) => controls.filter((control) => control.getAttribute("name") === tail))[row];
}

/**
 * Shows the server's answer beside the field at fault, or else in the form's or the page's output.
 * @param {HTMLFormElement} form
 * @param {string} html
 * @param {string} field
 */
function show(form, html, field) {
  document.getElementById("answer")?.remove();
  const answer = document.createElement("div");
  answer.id = "answer";
  answer.innerHTML = html;
  const control = pairFor(form, field) ?? controlFor(form, field);
  if (control) {
    control.closest("details")?.setAttribute("open", "");
    control.setAttribute("aria-invalid", "true");
    control.setAttribute("aria-errormessage", answer.id);
    (control.closest("label, .pair") ?? control).after(answer);
    control.focus();
  } else {
    (form.querySelector("[data-output]") ?? document.getElementById("output"))?.append(answer);
  }
  localizeTimes();
  answer.scrollIntoView({ block: "nearest" });
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 * @returns {Promise<string | undefined>} where to go next, if the answer is not shown in place
 */
async function send(form, button) {
  const data = new FormData(form, button);
  const fields = () => new URLSearchParams([...data].map(([name, value]) => [name, String(value)]));
  const response = await fetch(button?.getAttribute("formaction") ?? form.getAttribute("action") ?? location.href, {
    method: "POST",
    headers: { "Console-In-Place": "true", ...tenantHeader },
    body: form.enctype === "multipart/form-data" ? data : fields(),
  });
  const next = response.headers.get("Console-Location");
  if (next) return next;
  // Anything unmarked is a proxy's page, not ours to insert.
  if (!response.headers.has("Console-In-Place")) throw new Error(response.statusText);
  show(form, await response.text(), decodeURIComponent(response.headers.get("Console-Field") ?? ""));
  // Sending it again would make a second secret, and take the first off the page.
  if (form.querySelector("#answer [data-secret]")) {
    form.reset();
    update();
  }
  if (response.ok) refresh();
}

/**
 * Drops the second click of a double click, and the repeats of a held Enter. The answer to the first
 * can arrive sooner than they do, and the form is then ready to be sent again.
 */
function ignoreRepeats() {
  const posts = (/** @type {EventTarget | null} */ target) => target instanceof Element && target.closest("form[method=post]") !== null;
  document.addEventListener("click", (event) => {
    const button = event.target instanceof Element ? event.target.closest("button") : null;
    if (event.detail > 1 && button?.type === "submit" && posts(button)) event.preventDefault();
  });
  document.addEventListener("keydown", (event) => {
    const isNewLine = event.target instanceof HTMLTextAreaElement;
    if (event.repeat && event.key === "Enter" && !isNewLine && posts(event.target)) event.preventDefault();
  });
}

export function sendFormsInPlace() {
  ignoreRepeats();
  document.addEventListener("submit", async (event) => {
    const { target: form, submitter: button } = event;
    if (!(form instanceof HTMLFormElement) || form.getAttribute("method") !== "post") return;
    event.preventDefault();
    if (form.querySelector("[aria-busy]")) return;

    const earlier = document.getElementById("answer");
    if (!earlier?.contains(button)) earlier?.remove();
    for (const control of all(document, "[aria-invalid]", HTMLElement)) control.removeAttribute("aria-invalid");
    button?.setAttribute("aria-busy", "true");
    const next = await send(form, button).catch(() => show(form, document.getElementById("unreachable")?.innerHTML ?? "", ""));
    // The button stays busy while the next page loads, or a second tap would send the form again.
    if (next) location.assign(next);
    else button?.removeAttribute("aria-busy");
  });
  addEventListener("pageshow", ({ persisted }) => {
    if (persisted) location.reload();
  });
  // A preview holds the button that confirms it, so it must not outlive the text or file that it is of.
  document.addEventListener("input", ({ target }) => {
    if (target instanceof HTMLTextAreaElement || (target instanceof HTMLInputElement && target.type === "file")) target.form?.querySelector("#answer:has(button[name])")?.remove();
  });
}
