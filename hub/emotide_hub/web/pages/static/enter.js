// For the two pages that are open to strangers.
"use strict";

const form = document.querySelector("main form");

// A link's secret follows its #, which a browser sends to no server, so that no proxy can log it.
function enter() {
  if (!location.hash) return;
  form.elements.link.value = location.hash;
  history.replaceState(null, "", location.pathname);
  form.submit();
}

// All tabs share one sign-in, so they leave together and return together, each to its own place.
function followOtherTabs() {
  const tabs = new BroadcastChannel("sign-in");
  tabs.postMessage("out");
  tabs.onmessage = ({ data }) => data === "in" && location.replace(`/sign-in?${new URLSearchParams({ next: form.elements.next.value })}`);
}

if (form.elements.link) {
  enter();
  addEventListener("hashchange", enter);
} else followOtherTabs();

// A second tap would drop the answer to the first, and count as another attempt.
form.addEventListener("submit", () => {
  form.inert = true;
  setTimeout(() => (form.inert = false), 3000);
});
