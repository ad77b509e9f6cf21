// The queue's keys. A key presses the control whose data-key names it, so every page also works without this script.
const rows = [...document.querySelectorAll("[data-row]")];
const place = `row ${location.pathname}${location.search}`;
let current = null;
let sending = false;

function select(row) {
  current?.classList.remove("current");
  current = row;
  current.classList.add("current");
}

function moveTo(index) {
  select(rows[Math.max(0, Math.min(index, rows.length - 1))]);
  current.focus({ preventScroll: true });
  current.scrollIntoView({ block: "nearest" });
}

function press(key) {
  const controls = [...document.querySelectorAll("[data-key]")].filter((control) => control.dataset.key === key);
  const control = controls.find((found) => [null, current].includes(found.closest("[data-row]")));
  if (!control?.offsetParent) return false;
  if (control.matches("button, [type=checkbox]")) control.click();
  else control.focus();
  return true;
}

document.addEventListener("keydown", (event) => {
  if (!current || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("textarea, select, input:not([type=checkbox])")) {
    if (event.key === "Escape") event.target.blur();
  } else if (event.key === "j" || event.key === "k") {
    moveTo(rows.indexOf(current) + (event.key === "j" ? 1 : -1));
  } else if (!event.repeat && press(event.key)) { // a held key must not decide one note after another
    event.preventDefault();
  }
});

document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (sending) return event.preventDefault();
  sending = true;
  if (current) sessionStorage.setItem(place, rows.indexOf(current));
});
window.addEventListener("pageshow", () => (sending = false));

rows.forEach((row) => row.addEventListener("focusin", () => select(row)));
if (rows.length) {
  // After a decision, the next note has moved up into the place of the decided one.
  const last = sessionStorage.getItem(place);
  sessionStorage.removeItem(place);
  if (last === null) select(rows[0]);
  else moveTo(Number(last));
}
