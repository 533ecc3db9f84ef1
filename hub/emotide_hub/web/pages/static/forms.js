// Posts forms without leaving the page, so that a refusal appears beside what was typed and loses none of it.
"use strict";

function complain(form, reason) {
  const alert = document.createElement("p");
  alert.setAttribute("role", "alert");
  alert.textContent = `${reason[0].toUpperCase()}${reason.slice(1)}.`;
  form.append(alert);
  alert.scrollIntoView({ block: "nearest" });
}

async function post(form) {
  // A browser will not send a file that was corrected after it was chosen.
  const chooser = form.querySelector("[type=file]");
  if (chooser && !(await chooser.files[0].stream().getReader().read().catch(() => null))) {
    chooser.value = "";
    return complain(form, "the file has changed or moved: choose it again");
  }
  const body = new FormData(form);
  body.set("utc_offset", -new Date().getTimezoneOffset());
  body.set("zone", Intl.DateTimeFormat().resolvedOptions().timeZone);
  const response = await fetch(form.action, { method: "POST", body, headers: { "X-Emotide-Form": "1" } });
  const kind = response.headers.get("content-type");
  if (kind.startsWith("text/html") && response.ok) {
    // A page that holds a secret, which is shown this once.
    const main = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
    document.querySelector("main").replaceWith(main);
    main.focus();
  } else if (!kind.includes("json")) {
    complain(form, `the hub failed with status ${response.status}`);
  } else if (response.ok) {
    const next = new URL((await response.json()).next, location);
    form.reset();
    if (next.href === location.href) location.reload();
    else location.assign(next);
  } else {
    complain(form, (await response.json()).detail);
  }
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  if (form.inert || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  form.querySelector("[role=alert]")?.remove();
  form.inert = true;
  await post(form).catch(() => complain(form, "the hub is out of reach"));
  form.inert = false;
  if (form.querySelector("[role=alert]")) event.submitter?.focus();
});

document.addEventListener("click", (event) => {
  if (event.target.id === "print") print();
});
