// Small behaviours that markup asks for with data attributes.

import { all, onClick } from "./dom.js";

/** In a [data-list], hides each [data-item] that lacks a word typed in its [data-filter]. */
function filterLists() {
  for (const list of all(document, "[data-list]", HTMLElement)) {
    const typed = all(list, "[data-filter]", HTMLInputElement)[0]?.value ?? "";
    const words = typed.toLowerCase().split(/\s+/).filter(Boolean);
    const items = all(list, "[data-item]", HTMLElement);
    for (const item of items) {
      const text = item.textContent?.toLowerCase() ?? "";
      item.hidden = !words.every((word) => text.includes(word));
    }
    for (const note of all(list, "[data-no-match]", HTMLElement)) {
      note.hidden = words.length === 0 || items.some((item) => !item.hidden);
    }
    for (const count of all(list, "[data-ticked]", HTMLElement)) {
      count.textContent = String(list.querySelectorAll("[data-item] :checked").length);
    }
  }
}

/** Shows a fieldset[data-when="name=value"] only while the control of that name has that value. */
function showChosenFields() {
  for (const fields of all(document, "[data-when]", HTMLFieldSetElement)) {
    const [name, value] = (fields.dataset.when ?? "").split("=");
    const control = fields.form?.elements.namedItem(name);
    fields.hidden = fields.disabled = !(control && "value" in control && control.value === value);
  }
}

/** Disables the forms that the registry would refuse a viewer. */
function disableForViewer() {
  const controls = "[data-read-only] form[method=post]:not([action='/sign-out']) :is(button, input, select, textarea):not([data-filter])";
  for (const control of all(document, controls, HTMLElement)) control.setAttribute("disabled", "");
}

/** Makes the page agree with what its controls hold. */
export function update() {
  filterLists();
  showChosenFields();
  disableForViewer();
}

/** @param {HTMLElement} button ticks or clears the items that the filter leaves showing */
function tickShown(button) {
  const list = button.closest("[data-list]") ?? document;
  for (const box of all(list, "[data-item]:not([hidden]) [type=checkbox]:enabled", HTMLInputElement)) {
    box.checked = button.dataset.tick === "all";
  }
  update();
}

/** @param {HTMLElement} button follows the <template> of a row */
function addRow(button) {
  const template = button.previousElementSibling;
  if (!(template instanceof HTMLTemplateElement)) return;
  template.before(template.content.cloneNode(true));
  template.previousElementSibling?.querySelector("input")?.focus();
}

/** @param {HTMLElement} button follows the text to copy */
function copy(button) {
  if (!button.previousElementSibling) return;
  getSelection()?.selectAllChildren(button.previousElementSibling);
  // navigator.clipboard is missing on plain HTTP, which is how a phone reaches a LAN machine.
  if (!document.execCommand("copy")) return;
  button.classList.add("copied");
  setTimeout(() => button.classList.remove("copied"), 2000);
}

export function enhance() {
  onClick("[data-tick]", tickShown);
  onClick("[data-add-row]", addRow);
  onClick("[data-remove-row]", (button) => button.closest("[data-row]")?.remove());
  onClick("[data-copy]", copy);
  document.addEventListener("input", update);
  document.addEventListener("change", ({ target }) => {
    if (target instanceof HTMLSelectElement && target.form?.matches("[data-auto-submit]")) target.form.requestSubmit();
  });
  document.addEventListener("keydown", (event) => {
    // Enter in a filter must not send the form around it.
    if (event.key === "Enter" && event.target instanceof Element && event.target.matches("[data-filter]")) {
      event.preventDefault();
    }
  });
  update();
}
