// From the link to a running agent, behind the same wearer's page that a computer's agent serves.
import { Microphone, checkResampling } from "./microphone.js";
import { $, announce, render, show, write } from "./screens.js";

const unspent = (text) => `${text} ${_("Your invite has not been used.")}`;
const NEEDS = [
  () => crossOriginIsolated && SharedArrayBuffer,
  () => navigator.serviceWorker && navigator.locks && navigator.mediaDevices.getUserMedia,
  () => indexedDB && localStorage && AudioWorkletNode && WebAssembly,
  () => checkResampling() ?? true,
];
const facts = { persistent: true, processing: [] };
const waiting = new Map();
let worker, microphone, question;
let asked = 0;

class Refusal extends Error {}

function say(title, text, button) {
  show("starting", true);
  write("starting-title", title);
  write("starting-text", text);
  write("status", _("Not listening"));
  write("go-on", button ?? "");
  show("go-on", button);
  return new Promise((resolve) => { $("go-on").onclick = resolve; });
}

function ask(method, ...values) {
  worker.postMessage({ id: ++asked, method, values }, values.filter((value) => value instanceof MessagePort));
  return new Promise((resolve, reject) => waiting.set(asked, { resolve, reject }));
}

// What the agent's worker says, by kind.
const NEWS = {
  reply({ id, error, value }) {
    const { resolve, reject } = waiting.get(id);
    waiting.delete(id);
    error ? reject(new Error(error)) : resolve(value);
  },
  wish(wish) {
    microphone.want(wish.capture);
    if (question !== wish.question) announce((question = wish.question));
  },
  silence: ({ lasted }) => microphone.silent(lasted),
  crash: ({ error }) => fail(new Error(error)),
};

async function fail(error) {
  console.error(error);
  microphone?.want(false);
  worker?.terminate();
  if (error instanceof Refusal) return say(_("This cannot start"), error.message);
  if (microphone) setTimeout(() => location.reload(), 60000);
  const cause = error.message.trim().split("\n").pop();
  await say(_("Something went wrong"), _("Nothing that was saved is lost. ({cause})", { cause }), _("Try again"));
  location.reload();
}

function checkBrowser() {
  if (!isSecureContext) throw new Refusal(unspent(_("A phone needs a link that starts with https. Please ask the study team.")));
  try {
    if (NEEDS.every((need) => need())) return;
  } catch (error) {
    console.error(error);
  }
  throw new Refusal(unspent(_("This browser cannot run emotide. Open the link in a recent Chrome, Safari or Firefox, and not in a private tab.")));
}

// Held until the tab goes. A second tab waits here, and takes over then.
function becomeTheOnlyTab() {
  const notice = setTimeout(() => say(_("It is open in another tab"), _("Use that one, or close it to go on here.")), 500);
  return new Promise((resolve) => navigator.locks.request("agent", () => {
    resolve(clearTimeout(notice));
    return new Promise(() => {});
  }));
}

async function download() {
  const registering = navigator.serviceWorker.register("offline.js");
  if ((await navigator.serviceWorker.getRegistration())?.active) return registering.catch(() => {}); // it may be offline
  say(_("Getting ready"), _("Downloading the app, which happens only once. It is about 25 MB."));
  show("download", true);
  new BroadcastChannel("download").onmessage = ({ data }) => { $("download").value = data; };
  const { installing, waiting, active } = await registering;
  const service = installing ?? waiting ?? active;
  while (service.state !== "activated") {
    if (service.state === "redundant") throw new Error(_("the download was cut off"));
    await new Promise((resolve) => { service.onstatechange = resolve; });
  }
  show("download", false);
}

async function join(code) {
  let title = _("Welcome");
  let text = _("Use the browser that you will keep open on this phone. Next you will read what the study asks. Nothing is heard until you agree.");
  for (;;) {
    await say(title, text, _("Continue"));
    say(_("Joining the study"), _("This takes a few seconds."));
    const problem = await ask("enrol", code);
    if (!problem) return;
    [title, text] = [_("That did not work"), _("You have not joined: {reason}.", { reason: _(problem) })];
  }
}

async function learn(news = {}) {
  const battery = await navigator.getBattery?.().catch(() => null);
  Object.assign(facts, news, { persistent: await navigator.storage?.persisted?.() ?? false, battery: battery && Math.round(100 * battery.level) });
  await ask("learn", facts);
}

const persist = () => Promise.resolve(navigator.storage?.persist?.()).then(() => learn());

function watchSight() {
  // A phone discards hidden tabs as it likes, which says nothing against a model on probation.
  localStorage.left = document.hidden || "";
  ask("see", document.hidden, Date.now());
  if (!document.hidden) microphone.revive();
}

// Until the agent runs and can be asked: the language of the last visit, or the one that the invite's link names.
async function chooseLanguage() {
  const named = new URLSearchParams(location.search).get("language");
  try {
    if (localStorage.catalogue) words.use(JSON.parse(localStorage.catalogue));
    const offered = named && await fetch(`languages/${encodeURIComponent(named)}`, { credentials: "omit" });
    if (offered?.ok) words.use(await offered.json());
  } catch (error) {
    console.error(error); // English is better than no start
  }
}

async function start() {
  const code = location.hash.slice(1);
  await chooseLanguage();
  checkBrowser();
  await becomeTheOnlyTab();
  await download();
  say(_("Getting ready"), _("This takes a few seconds."));
  worker = new Worker("agent.js", { type: "module" });
  worker.onmessage = ({ data }) => NEWS[data.kind](data);
  worker.onerror = (event) => fail(new Error(event.message ?? _("the agent did not load")));
  const enrolled = await ask("load");
  // A browser that evicts a site's storage leaves its cookies.
  const evicted = !enrolled && document.cookie.split("; ").includes("emotide_joined=1");
  if (!enrolled && !code) {
    const lost = _("The browser has deleted this app’s data, so it has stopped listening. Please ask the study team for a new invite.");
    throw new Refusal(evicted ? lost : _("Open the link in your invite, or scan its QR code."));
  }
  const objection = code && await ask("objection", code);
  const sorry = objection && _("Sorry: {reason}.", { reason: _(objection) });
  if (objection && !enrolled) throw new Refusal(unspent(sorry));
  if (objection) await say(_("That link was not used"), sorry, _("Continue"));
  if (!enrolled) await join(code);
  history.replaceState(null, "", location.pathname);

  microphone = new Microphone({
    listen: (port) => ask("listen", port),
    fault: (name) => ask("fault", name),
    processing: (processing) => learn({ processing }),
  });
  await ask("run", Boolean(localStorage.left), evicted);
  watchSight();
  document.addEventListener("visibilitychange", watchSight);
  addEventListener("pagehide", () => { localStorage.left = true; });
  learn().then(persist);
  setInterval(learn, 60000);
  $("revive").onclick = () => microphone.revive();
  $("allow-notices").onclick = () => Notification.requestPermission().then(persist); // which Chrome then grants
  $("start-check").onclick = $("check-again").onclick = () => hosted("check").then(() => hosted("state"));
  document.head.append(Object.assign(document.createElement("script"), { src: "page.js", onload: () => show("starting", false) }));
}

// page.js asks this in place of a server.
let marked;
globalThis.hosted = async (path, request) => {
  const reply = JSON.parse(await ask("call", path, JSON.stringify(request ?? null)));
  if (reply.error) throw new Error(reply.error);
  if (path !== "state") return reply;
  render(reply, facts);
  const joined = reply.hold !== "erased";
  if (marked !== joined) document.cookie = `emotide_joined=1; SameSite=Strict; Max-Age=${(marked = joined) ? 400 * 86400 : 0}`;
  return reply;
};

addEventListener("hashchange", () => location.reload());
start().catch(fail);
