// A link's secret follows its #, which a browser sends to no server, so that no proxy can log it.
"use strict";

function enter() {
  if (!location.hash) return;
  const form = document.querySelector("main form");
  form.elements.link.value = location.hash;
  history.replaceState(null, "", location.pathname);
  form.submit();
}

enter();
addEventListener("hashchange", enter);
