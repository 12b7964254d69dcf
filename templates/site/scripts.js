(() => {
"use strict";
{{ verbatim("scripts/page.js") }}
{{ verbatim("scripts/export.js") }}
// A static page cannot know when it is read, so ages are worked out here.
const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60]];
for (const listing of all(".listing")) {
  const time = listing.querySelector(".state time");
  const age = Math.max(0, (Date.now() - Date.parse(time.dateTime)) / 1000);
  const [unit, seconds] = UNITS.find(([, seconds]) => age >= seconds) ?? [];
  time.title = time.textContent;
  time.textContent = unit ? new Intl.RelativeTimeFormat("en").format(-Math.floor(age / seconds), unit) : "just now";
  if (age > Number(listing.dataset.overdue)) {
    listing.querySelector(".overdue").hidden = false;
    listing.querySelector(".pill").classList.remove("good");
  }
}
{
{{ verbatim("custom.js") }}
}
})();
