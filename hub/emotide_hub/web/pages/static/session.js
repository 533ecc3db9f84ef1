// Watches the sign-in and the connection, and says how old the page is.
// A page that updates itself sends "hub:updated" and "hub:failed" to the document.

const POLL_MS = 5000;
const PATIENCE_MS = 8000;
const { viewer, pulse } = document.body.dataset;
const troubles = { hub: "", page: "" };
const tabs = new BroadcastChannel("sign-in");
let updated = new Date();

export const SCRIPT = { "X-Emotide-Form": "1" };
export const sentence = (text) => text[0].toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? "" : ".");

function show() {
  const today = updated.toDateString() === new Date().toDateString();
  const time = today ? updated.toLocaleTimeString() : updated.toLocaleString();
  document.querySelector("#updated time").textContent = time;
  const trouble = troubles.hub || troubles.page;
  const banner = document.getElementById("trouble");
  const text = trouble && `${sentence(trouble)} What you see is from ${time}.`;
  if (banner.textContent !== text) banner.textContent = text; // or a screen reader would repeat it
}

function leave(address) {
  document.body.replaceChildren(); // at once, however long the next page takes
  document.title = "emotide";
  location.replace(address);
}

/** Whether this page can still reach the hub as the same person. If they are signed out, it leaves. */
export async function check() {
  const here = location.pathname + location.search;
  const response = await fetch(pulse, { headers: SCRIPT, signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => null);
  const answer = await response?.json().catch(() => null);
  if (!document.getElementById("trouble")) return false; // it is leaving already
  if (answer && response.status === 401) return leave(`/sign-in?${new URLSearchParams({ next: here })}`);
  if (answer && (response.status === 404 || (response.ok && answer.viewer !== viewer))) return leave(here);
  troubles.hub = answer ? (answer.detail ?? "") : "the hub is out of reach";
  // Signing in again in another tab changes the token.
  if (answer?.csrf) for (const input of document.getElementsByName("csrf")) input.value = answer.csrf;
  show();
  return !troubles.hub;
}

document.addEventListener("hub:updated", () => {
  updated = new Date();
  troubles.page = "";
  show();
});
document.addEventListener("hub:failed", () => {
  troubles.page = "this page could not be updated";
  check();
});
document.addEventListener("visibilitychange", () => document.hidden || check());
for (const event of ["online", "offline"]) addEventListener(event, check);
// Back may bring a page out of the browser's memory, with what it showed before a change or a sign-out.
addEventListener("pageshow", (event) => event.persisted && leave(location.pathname + location.search));
tabs.onmessage = ({ data }) => data === "out" && check();
tabs.postMessage("in");
setInterval(check, POLL_MS);
show();
