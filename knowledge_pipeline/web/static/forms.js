// Help with forms: completion, lists that grow, and similar notes. Every form also works without this script.
const { base, here, maxFormBytes } = document.body.dataset;
let sending = false;

// Runs `work` once typing pauses, and drops an answer that later typing has overtaken.
function afterPause(milliseconds, work) {
  let timer, running;
  return (subject) => {
    clearTimeout(timer);
    running?.abort();
    const { signal } = (running = new AbortController());
    // Without the help, the form is still good to send.
    timer = setTimeout(() => work(subject, signal).catch(() => {}), milliseconds);
  };
}

const names = Object.assign(document.createElement("datalist"), { id: "subject-names" });
document.body.append(names);
document.querySelectorAll("[data-complete]").forEach((field) => field.setAttribute("list", names.id));
const complete = afterPause(120, async (field, signal) => {
  const answer = await fetch(`${base}/subjects?${new URLSearchParams({ typed: field.value })}`, { signal });
  names.replaceChildren(...(await answer.json()).map((name) => new Option("", name)));
});

const showSimilar = afterPause(400, async (form, signal) => {
  const answer = await fetch(`${base}/similar`, { method: "POST", body: encoded(form), signal, redirect: "error" });
  if (answer.ok) form.querySelector("[data-similar]").innerHTML = await answer.text();
});

function encoded(form) {
  return new URLSearchParams(new FormData(form));
}

function grow(field) {
  const last = field.closest("[data-grows]")?.lastElementChild;
  if (!field.value || !last?.contains(field)) return;
  const blank = last.cloneNode(true);
  for (const copy of [blank, ...blank.querySelectorAll("input, select, textarea")]) copy.value = "";
  last.after(blank);
}

document.addEventListener("input", ({ target }) => {
  grow(target);
  if (target.matches("[data-complete]")) complete(target);
  if (["text", "subjects", "terms"].includes(target.name) && target.form.querySelector("[data-similar]")) {
    showSimilar(target.form);
  }
});

document.addEventListener("click", ({ target }) => {
  if (target.matches(".reactions summary")) setTimeout(() => target.parentElement.querySelector("input").focus());
});

document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (sending) return event.preventDefault();
  // The server would not read so much, so could not give it back.
  if (encoded(event.target).toString().length > maxFormBytes) {
    event.preventDefault();
    const [longest] = [...event.target.elements].sort((a, b) => (b.value ?? "").length - (a.value ?? "").length);
    longest.setCustomValidity(`A form has at most ${Number(maxFormBytes).toLocaleString("en")} bytes. Shorten this.`);
    longest.reportValidity();
    longest.addEventListener("input", () => longest.setCustomValidity(""), { once: true });
  } else {
    sending = true;
  }
});
window.addEventListener("pageshow", () => (sending = false));

if (here) history.replaceState(null, "", here); // a refused form is shown at its page's address, not at its action's
