// Keeps the tool picker's count of the tools that ask first.

import { all } from "./dom.js";

/** Each tool's [data-asks] lists the choices of the "confirm" control under which it asks. */
function count() {
  for (const counter of all(document, "[data-asking]", HTMLElement)) {
    const form = counter.closest("form");
    const control = form?.elements.namedItem("confirm");
    if (!form || !(control instanceof HTMLSelectElement)) continue;
    counter.textContent = String(form.querySelectorAll(`[data-asks~="${control.value || "unset"}"]:checked`).length);
  }
}

export function countAskingTools() {
  for (const type of ["input", "click"]) document.addEventListener(type, count);
  count();
}
