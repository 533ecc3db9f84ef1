// What a phone shows beside the wearer's page: its microphone, the background check, and ways round a failed one.
const DIARY = 120000; // milliseconds
const UNHEARD = {
  "not allowed": N_("The browser does not allow the microphone. Allow it in this site’s settings, then try again."),
  suspended: N_("The browser wants a tap before it listens."),
  interrupted: N_("A call or another app has the microphone. Listening goes on by itself afterwards."),
};
const CHECK = {
  waiting: N_("Now lock your phone and talk for 20 seconds. Then unlock it and come back here."),
  short: N_("That was under 20 seconds. Please lock your phone again, and talk a little longer."),
  unknown: N_("Some phones stop listening when they are locked. This finds out whether yours does."),
  passed: N_("Yes: this phone listens while it is locked. Just leave this tab open."),
};

export const $ = (id) => document.getElementById(id);
export const show = (id, shown) => { $(id).hidden = !shown; };
export const write = (id, text) => { if ($(id).textContent !== text) $(id).textContent = text; };
let diaryEnds = 0;
let awake = null;
let checked = false; // in this load

async function keepAwake() {
  const wanted = $("dim").open || diaryEnds > 0;
  if (wanted && !document.hidden && (!awake || awake.released)) awake = await navigator.wakeLock?.request("screen").catch(() => null);
  if (!wanted) awake?.release();
}

function showDiary(offered) {
  const [left, today] = [diaryEnds - Date.now(), new Date().toDateString()];
  if (diaryEnds && left <= 0) [diaryEnds, localStorage.diary] = [0, today];
  if (!offered) diaryEnds = 0;
  const done = localStorage.diary === today;
  const invitation = _("This phone listens only while this page is on the screen. Once a day, tell it how the day has been.");
  write("diary-text", diaryEnds ? _("Talk about your day, in your own words. It ends by itself.") : done ? _("Done for today. Thank you.") : invitation);
  show("diary", offered);
  show("start-diary", !diaryEnds && !done);
}

export function render({ hold, fault, task, question, setup, phone }, { persistent }) {
  const free = !hold && !task && !setup.offered;
  const broken = fault && fault !== "starting";
  show("unheard", broken);
  write("unheard-text", _(UNHEARD[fault] ?? N_("It keeps trying by itself. The study sees this time as a gap.")));
  checked ||= Boolean(phone.check);
  show("check", free && !broken && (phone.check || phone.background === null || (checked && phone.background)));
  write("check-text", _(CHECK[phone.check ?? (phone.background ? "passed" : "unknown")]));
  show("start-check", !phone.check && phone.background === null);
  show("check-again", !phone.check && phone.background !== null);
  showDiary(free && !phone.check && phone.background === false);
  if (hold || broken || question) $("dim").close();
  show("keeping", !hold && !task);
  show("allow-notices", globalThis.Notification?.permission === "default");
  const unsafe = _("The browser has not promised to keep this app’s data. If space runs low it may delete it, and you would need a new invite.");
  const full = _("The phone has no room to store more: please free some space.");
  write("storage-text", `${_("Leave this tab open, and come back to it if your phone restarts.")} ${phone.full ? full : persistent ? "" : unsafe}`.trim());
  keepAwake();
}

// A notification says nothing of feelings, as a locked screen shows it to anyone.
export async function announce(question) {
  const registration = await navigator.serviceWorker.ready;
  for (const old of await registration.getNotifications?.() ?? []) old.close();
  if (!question) return;
  $("dim").close();
  if (globalThis.Notification?.permission === "granted") return registration.showNotification("emotide", { body: _("There is a question for you.") });
  const context = new AudioContext();
  const [tone, gain] = [new OscillatorNode(context, { frequency: 660 }), new GainNode(context, { gain: 0.2 })];
  gain.gain.setTargetAtTime(0, 0.1, 0.15);
  tone.connect(gain).connect(context.destination);
  tone.start();
  setTimeout(() => context.close(), 1500);
}

document.querySelector("main").append($("keeping")); // last, for a screen reader too
$("start-diary").onclick = () => { diaryEnds = Date.now() + DIARY; };
$("stay-awake").onclick = () => { $("dim").showModal(); keepAwake(); };
$("wake").onclick = () => $("dim").close();
document.addEventListener("visibilitychange", () => { diaryEnds = 0; });
