// Posts forms without leaving the page, so that a refusal appears beside its field and loses nothing typed.

import { forget, restoreAll } from "./drafts.js";
import { SCRIPT, check, sentence } from "./session.js";

const PATIENCE_MS = 60000;

const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const pathOf = (form) => new URL(form.action).pathname;
let made = 0;

function complain(form, { detail, field, key, choices = [] }) {
  const control = field && form.querySelector(`[name="${CSS.escape(field)}"]`);
  const remark = make("div", { className: "remark", id: `remark-${made++}` });
  remark.append(make("p", { role: "alert", className: "typed", textContent: sentence(detail) }));
  for (const value of choices) {
    const choice = make("input", { type: choices.length > 1 ? "radio" : "checkbox", name: key, value });
    choice.dataset.forget = "";
    remark.appendChild(make("label", { className: "tick" })).append(choice, ` ${value}`);
  }
  if (control) {
    remark.dataset.field = field;
    control.setAttribute("aria-invalid", "true");
    control.setAttribute("aria-describedby", remark.id);
    (control.closest("fieldset") ?? control.closest("label") ?? control).after(remark);
  } else form.append(remark);
  form.inert = false;
  (control || form.querySelector("button:last-of-type")).focus({ preventScroll: true });
  remark.scrollIntoView({ block: "nearest" });
}

function clearRemarks(form) {
  // An answered question stays, since its answer must come with every later try.
  for (const remark of form.querySelectorAll(".remark:not(:has(:checked))")) remark.remove();
  for (const control of form.querySelectorAll("[aria-invalid]")) {
    for (const name of ["aria-invalid", "aria-describedby"]) control.removeAttribute(name);
  }
}

async function post(form) {
  // A browser will not send a file that was corrected after it was chosen.
  const chooser = form.querySelector("[type=file]");
  if (chooser && !(await chooser.files[0].stream().getReader().read().catch(() => null))) {
    chooser.value = "";
    return complain(form, { field: chooser.name, detail: "the file has changed or moved: choose it again" });
  }
  if (!(await check())) return complain(form, { detail: "nothing was done, because the hub is out of reach or busy: try again" });
  const body = new FormData(form);
  body.set("utc_offset", -new Date().getTimezoneOffset());
  body.set("zone", Intl.DateTimeFormat().resolvedOptions().timeZone);
  const response = await fetch(form.action, { method: "POST", body, headers: SCRIPT, signal: AbortSignal.timeout(PATIENCE_MS) });
  if (!response.ok) return complain(form, await response.json());
  forget(form);
  if (response.headers.get("content-type").startsWith("text/html")) {
    // A page with no address: a secret, which is shown this once, or a preview.
    const main = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
    document.querySelector("main").replaceWith(main);
    restoreAll();
    document.dispatchEvent(new Event("hub:updated"));
    return main.querySelector(".secret, [data-result]").scrollIntoView({ block: "center" });
  }
  // The form stays inert until the next page comes.
  const next = new URL((await response.json()).next, location);
  if (next.pathname === "/sign-in") sessionStorage.clear();
  if (form.dataset.done) sessionStorage.setItem("done", pathOf(form));
  if (next.pathname + next.search === location.pathname + location.search) location.reload();
  else location.assign(next);
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  if (form.inert || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  clearRemarks(form);
  form.inert = true;
  post(form).catch(() => complain(form, { detail: "the hub gave no answer: refresh the page to see whether this was done" }));
});

document.addEventListener("click", (event) => {
  // The second tap of two may land on whatever the first has brought under the finger.
  if (event.detail > 1 && event.target.closest("form[method=post] button")) event.preventDefault();
  if (event.target.id === "print") print();
});

document.addEventListener("input", ({ target }) => target.form?.querySelector("[role=status]")?.remove());

restoreAll();
const saved = [...document.forms].find((form) => form.dataset.done && pathOf(form) === sessionStorage.getItem("done"));
sessionStorage.removeItem("done");
saved?.appendChild(make("p", { role: "status", className: "remark", textContent: saved.dataset.done })).scrollIntoView({ block: "nearest" });
