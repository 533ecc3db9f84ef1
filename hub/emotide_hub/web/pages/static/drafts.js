// Keeps what was typed and not yet saved, for this person in this tab, through a reload, Back or a new sign-in.

const NEVER = "[type=hidden], [type=password], [type=file], [data-forget]";

const keyOf = (form) => JSON.stringify([document.body.dataset.viewer, location.pathname, new URL(form.action).pathname]);
const controls = (form) => [...form.elements].filter((control) => control.name && !control.matches(NEVER));
const isTick = (control) => control.type === "checkbox";
const nameOf = (control) => (isTick(control) ? `${control.name}=${control.value}` : control.name);
const valueOf = (control) => (isTick(control) ? control.checked : control.value);

function shownFirst(control) {
  if (control.options) return (control.querySelector("[selected]") ?? control.options[0])?.value;
  return isTick(control) ? control.defaultChecked : control.defaultValue;
}

const edited = (form) => controls(form).filter((control) => valueOf(control) !== shownFirst(control));

export function forget(form) {
  sessionStorage.removeItem(keyOf(form));
}

function keep(form) {
  const typed = edited(form).map((control) => [nameOf(control), valueOf(control)]);
  if (!typed.length) return forget(form);
  sessionStorage.setItem(keyOf(form), JSON.stringify({ typed, was: form.elements.was?.value }));
}

function restore(form) {
  const draft = JSON.parse(sessionStorage.getItem(keyOf(form)));
  if (!draft) return;
  const typed = new Map(draft.typed);
  for (const control of controls(form)) {
    if (typed.has(nameOf(control))) control[isTick(control) ? "checked" : "value"] = typed.get(nameOf(control));
  }
  if (!edited(form).length) return forget(form);
  // A field that has a draft is still an edit of what the page showed then.
  const fresh = form.elements.was?.value;
  if (fresh) {
    const then = Object.entries(JSON.parse(draft.was)).filter(([name]) => typed.has(name));
    form.elements.was.value = JSON.stringify({ ...JSON.parse(fresh), ...Object.fromEntries(then) });
  }
  const notice = document.getElementById("draft").content.firstElementChild.cloneNode(true);
  notice.querySelector("button").onclick = () => {
    forget(form);
    form.reset();
    if (fresh) form.elements.was.value = fresh;
    notice.remove();
  };
  form.prepend(notice);
}

export function restoreAll() {
  for (const form of document.querySelectorAll("form[method=post]")) restore(form);
}

document.addEventListener("input", ({ target }) => target.form?.method === "post" && keep(target.form));
