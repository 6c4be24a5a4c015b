// Rewrites each <time> for the reader's time zone, in the page's language.

import { all } from "./dom.js";

const language = document.documentElement.lang;
const relative = new Intl.RelativeTimeFormat(language, { numeric: "auto" });
const full = new Intl.DateTimeFormat(language, { dateStyle: "medium", timeStyle: "short" });

/** @type {Record<string, Intl.DateTimeFormat>} */
const formats = {
  full,
  day: new Intl.DateTimeFormat(language, { month: "short", day: "numeric" }),
  weekday: new Intl.DateTimeFormat(language, { weekday: "short", hour: "numeric" }),
  clock: new Intl.DateTimeFormat(language, { timeStyle: "short" }),
};

/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const units = [["year", 31536000], ["month", 2592000], ["day", 86400], ["hour", 3600], ["minute", 60]];

/** @param {Date} date */
function fromNow(date) {
  const seconds = (date.getTime() - Date.now()) / 1000;
  const [unit, size] = units.find(([, size]) => Math.abs(seconds) >= size) ?? ["second", 1];
  return relative.format(Math.trunc(seconds / size), unit);
}

export function localizeTimes() {
  for (const time of all(document, "time", HTMLTimeElement)) {
    const date = new Date(time.dateTime);
    const text = formats[time.dataset.format ?? ""]?.format(date) ?? fromNow(date);
    if (time.textContent === text) continue;
    time.textContent = text;
    time.title = full.format(date);
  }
}

export function keepTimesFresh() {
  // The server sums a chart's days, so it must know where they begin.
  document.cookie = `queqiao_time_zone=${full.resolvedOptions().timeZone}; path=/; max-age=31536000; samesite=lax`;
  localizeTimes();
  setInterval(localizeTimes, 1000);
}
