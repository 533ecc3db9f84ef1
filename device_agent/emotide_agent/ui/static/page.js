// The agent holds all the state. This shows it, and passes on what the wearer taps.
"use strict";

const COLOURS = { anger: "#d55e00", happiness: "#009e73", sadness: "#0072b2", neutral: "#8a94a0", "": "#d9dde3" };
const SPARE_COLOURS = ["#cc79a7", "#e69f00", "#56b4e9", "#5b3a8c"];
const OVER = {
  erased: N_("The study has erased your data from it."),
  withdrawn: N_("You have withdrawn. Please give the device back to the study team."),
  stopped: N_("The study team has stopped it."),
  ended: N_("Your part in the study has ended. Thank you."),
};
const GAPS = { paused: N_("paused {time}"), microphone: N_("microphone fault {time}"), waiting: N_("not set up {time}"), off: N_("off {time}") };
const FAULTS = {
  starting: N_("Starting…"),
  muted: N_("Microphone muted"),
  unplugged: N_("Microphone unplugged"),
  absent: N_("Microphone absent"),
  stalled: N_("Microphone stalled"),
  interrupted: N_("Microphone interrupted"),
  suspended: N_("Microphone suspended"),
  "not allowed": N_("Microphone not allowed"),
  "in use elsewhere": N_("Microphone in use elsewhere"),
  "taken away": N_("Microphone taken away"),
  "stopped in the background": N_("Microphone stopped in the background"),
};

const SETTLE = 700; // milliseconds, longer than a double tap

const $ = (id) => document.getElementById(id);
const show = (id, shown) => { $(id).hidden = !shown; };
const write = (id, text) => { if ($(id).textContent !== words.dialable(text)) $(id).textContent = words.dialable(text); };
const called = (label) => new Map(Object.entries(state.settings.class_names)).get(label) ?? label;
let state = null;
let timelineAt = 0;
let heardAt = null;
let asks = 0; // for the state, of which only the latest is shown
let scrolledTo = null; // the question or the recording
let notice = null;
let errorTimer;
let holds = 0;

class Ended extends Error {}

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// Rebuilds a list only when it changes, so that a tap or the keyboard's focus is never lost.
function fill(id, items, build) {
  const key = JSON.stringify([words.version, items]);
  if ($(id).dataset.key !== key) $(id).replaceChildren(...items.map(build));
  $(id).dataset.key = key;
}

function span(seconds) {
  if (seconds < 60) return ngettext("{n} s", "{n} s", Math.max(0, Math.round(seconds)));
  if (seconds < 2 * 3600) return ngettext("{n} min", "{n} min", Math.round(seconds / 60));
  if (seconds < 2 * 86400) return ngettext("{n} h", "{n} h", Math.round(seconds / 3600));
  return ngettext("{n} day", "{n} days", Math.round(seconds / 86400));
}

async function call(path, request) {
  if (globalThis.hosted) return hosted(path, request); // on a phone, the agent runs in this tab
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(request) };
  const response = await fetch(path, { ...(request ? post : {}), signal: AbortSignal.timeout(15000) });
  const reply = await response.json();
  if (!response.ok) throw new (response.status === 404 ? Ended : Error)(reply.error);
  return reply;
}

// No control takes a tap until `work` is done and the wearer has had time to see what has changed.
async function settle(work) {
  holds += 1;
  document.body.classList.add("settling");
  await work;
  setTimeout(() => document.body.classList.toggle("settling", --holds > 0), SETTLE);
}

const layout = () => [...document.querySelectorAll("button")].map((b) => [b.offsetTop, b.textContent, b.disabled]).join();

function complain(text) {
  write("error", text);
  show("error", text);
  clearTimeout(errorTimer);
  errorTimer = setTimeout(() => show("error", false), 15000);
}

function act(action, details = {}) {
  complain("");
  const reply = call("act", { action, ...details }).catch((error) => {
    complain(error.name === "Error" ? _("Not done: {reason}.", { reason: error.message }) : _("The device did not answer, so that may not have been done."));
  });
  settle(reply.then(refresh));
  return reply;
}

function statusText() {
  if (state.hold === "paused") return state.paused_until === null ? _("Paused") : _("Paused for {time}", { time: span(state.paused_until - state.monotonic) });
  if (state.hold) return _("Not listening");
  if (state.fault) return _(FAULTS[state.fault] ?? N_("Microphone fault"));
  return state.task ? _("Learning your voice") : _("Listening");
}

function showFeelings() {
  const { question } = state;
  $("feelings").classList.toggle("urgent", Boolean(question));
  write("question", question ? _("How did you feel when you spoke?") : _("How do you feel now?"));
  write("question-hint", question ? _("About {time} ago.", { time: span(state.monotonic - state.spoken_at) }) : _("Tell the device whenever you like."));
  const answer = (label) => act("answer", { label, question: state.question });
  fill("classes", state.classes.map((label) => [label, called(label)]), ([label, text]) =>
    make("button", { onclick: () => answer(label) }, text));
  $("skip").disabled = $("not-me").disabled = !question;
  const answers = state.answers.map(({ record, label, replaced, time }) => [
    record,
    replaced ? _("{answer} (changed from {earlier})", { answer: called(label), earlier: called(replaced) }) : called(label),
    state.now - time < 60 ? _("just now") : _("{time} ago", { time: span(state.now - time) }),
  ]);
  fill("answers", answers, ([record, answer, when]) => make("li", {},
    make("span", {}, _("{answer}, {when}", { answer, when })),
    make("button", { onclick: () => confirm(_("Delete your answer: {answer}?", { answer })) && act("undo", { record }) }, _("Undo"))));
}

// A notification says nothing of feelings, as a locked screen shows it to anyone.
function notify(body) {
  try {
    notice = new Notification("emotide", { body, tag: "question" });
    notice.onclick = () => window.focus();
  } catch {
    complain(_("This browser cannot show notifications from the device. Keep this page in view."));
  }
}

function announce(before) {
  const { question, task, call: calling } = state;
  document.title = calling ? `${_("A question")} · emotide` : "emotide";
  if (calling !== before) {
    notice?.close();
    if (calling) navigator.vibrate?.(200);
    const allowed = !globalThis.hosted && globalThis.Notification?.permission === "granted"; // a host has its own
    if (calling && allowed && (document.hidden || !document.hasFocus())) notify(_("There is a question for you."));
  }
  const pressing = question ?? task?.end;
  if (pressing && pressing !== scrolledTo && !document.hidden && !filling && !state.agenda.support) {
    scrolledTo = pressing;
    $(question ? "feelings" : "voice").scrollIntoView({ block: "nearest" });
  }
}

function showWithdrawal() {
  const { withdrawal, hold } = state;
  const [waiting, sent] = withdrawal?.erase ? [
    _("Waiting to send your withdrawal and your request for erasure. Keep this device on and connected until it says “Sent”."),
    _("Sent: the study has received your withdrawal and your request for erasure."),
  ] : [
    _("Waiting to send your withdrawal. Keep this device on and connected until it says “Sent”."),
    _("Sent: the study has received your withdrawal."),
  ];
  write("withdrawal", !withdrawal ? "" : withdrawal.sent ? sent : waiting);
  show("ask-erasure", withdrawal && !withdrawal.erase);
  show("leaving", hold !== "erased" && !withdrawal);
}

function showCohort(taking) {
  const { contributing } = state;
  show("cohort", contributing || (taking && state.settings.cohort));
  write("cohort-state", contributing ? _("You share your averages. Thank you.") : _("This is optional, and off."));
  show("contribute", !contributing);
  show("stop-contributing", contributing);
  show("shared-cohort", contributing);
}

function showVoice() {
  const { task, setup, hold } = state;
  const { last, todo } = setup;
  const [next] = todo;
  const name = (label) => (label === null ? _("calm talk") : called(label));
  const urgent = Boolean(task) || setup.offered || hold === "voice";
  let step = _("Done. The device knows your voice, and how each feeling sounds in it.");
  if (todo.length) step = next === null ? _("Next: calm talk, alone, for two minutes.") : _("Next: {task}, alone, for 20 seconds.", { task: name(next) });
  if (task) step = _("Recording {task}. {time} left.", { task: name(task.label), time: span(task.end - state.monotonic) });
  write("voice-step", step);
  write("voice-cue", _((task ?? setup).cue));
  const told = task?.speech ? task : last;
  let verdict = told?.enough ? _("That is enough.") : _("That is too little: please try again.");
  if (task) verdict = task.enough ? _("Good. More still helps.") : _("Keep going.");
  write("voice-heard", told ? `${_("Heard {time} of speech.", { time: span(told.speech) })} ${verdict}` : "");
  write("voice-todo", !task && todo.length > 1 ? _("After that: {tasks}.", { tasks: words.list(todo.slice(1).map(name)) }) : "");
  $("voice").classList.toggle("urgent", urgent);
  $("start-voice").className = urgent ? "main" : "plain";
  $("level").value = task?.level ?? -100;
  show("voice-again", setup.again && !task);
  show("voice-lost", setup.lost);
  show("voice-why", todo.length && !task && !last);
  show("voice-cue", urgent);
  show("task", task);
  show("tasks", !task);
  show("start-voice", todo.length);
  show("start-low", next === null && !setup.seconds || hold === "voice");
  show("calm-only", next === null && setup.seconds && hold !== "voice");
  show("put-off", setup.offered && hold !== "voice");
  show("more-voice", setup.seconds);
  fill("voice-classes", [null, ...state.classes].map((label) => [label, name(label)]), ([label, text]) =>
    make("button", { onclick: () => act("start_voice", { label }) }, text));
}

function swatch(label, grow) {
  const own = state.classes.filter((name) => !Object.hasOwn(COLOURS, name));
  const element = make("i");
  element.style.background = own.includes(label) ? SPARE_COLOURS[own.indexOf(label) % 4] : COLOURS[label];
  element.style.flex = `${grow} 0 0`;
  return element;
}

function hourRow({ hour, speech, coverage }, index, all) {
  const labels = [...state.classes, ""].filter((label) => Object.hasOwn(speech, label));
  const seconds = labels.reduce((sum, label) => sum + speech[label] / 1000, 0);
  const notes = Object.keys(GAPS).filter((gap) => coverage[gap] >= 60).map((gap) => _(GAPS[gap], { time: span(coverage[gap]) }));
  if (seconds) notes.unshift(_("{time} of speech", { time: span(seconds) }));
  else if (index === all.length - 1) notes.unshift(_("nothing yet"));
  else if (coverage.listening) notes.unshift(_("no speech heard"));
  const shares = labels.map((label) => `${called(label) || _("not judged")} ${Math.round(speech[label] / 10 / seconds)}%`);
  const bar = make("div", { className: "bar", role: "img", ariaLabel: words.list(shares), hidden: !seconds },
    ...labels.map((label) => swatch(label, speech[label])));
  bar.style.width = `${Math.min(100, seconds / 3)}%`; // so that a sentence or two does not look like a mood
  const time = make("span", {}, `${String(hour).padStart(2, "0")}:00`);
  return make("li", {}, time, make("div", {}, bar, make("span", { className: "quiet" }, notes.join(" · "))));
}

async function showTimeline() {
  if ($("today").hidden || Date.now() - timelineAt < 60000) return;
  timelineAt = Date.now();
  fill("legend", [...state.classes, ""], (label) => make("li", {}, swatch(label, 0), called(label) || _("not judged")));
  fill("hours", await call("today"), hourRow);
}

function render() {
  const { hold } = state;
  const over = Object.hasOwn(OVER, hold);
  const taking = !over && hold !== "consent";
  write("status", statusText());
  $("status").className = hold || state.fault ? "" : "listening";
  show("consent", hold === "consent");
  show("consent-changed", state.consented);
  write("consent-text", state.settings.consent_text);
  show("measures", taking && state.measures_notice && !state.task);
  write("measures-notice", _(state.measures_notice ?? ""));
  show("over", over);
  write("over-text", state.phone && hold === "withdrawn" ? _("You have withdrawn. Thank you.") : _(OVER[hold]));
  show("feelings", taking && hold !== "voice" && !state.task && (state.question || !(state.setup.offered && state.setup.last)));
  show("voice", taking && hold !== "paused");
  show("pausing", taking && hold !== "voice");
  show("pauses", hold !== "paused");
  show("resume", hold === "paused");
  show("today", taking && hold !== "voice" && !state.task && !state.settings.hide_timeline);
  show("pair", location.protocol === "http:");
  show("unpair", state.paired);
  show("unserved", state.unserved);
  if (!state.paired || state.unserved) $("code").removeAttribute("src");
  show("pairing", $("code").src);
  show("notify", taking && !globalThis.hosted && globalThis.Notification?.permission === "default");
  write("crisis", state.settings.crisis_contact);
  const ends = state.ends_ms ? _("Your part ends on {date}.", { date: new Date(state.ends_ms).toLocaleString(words.locale) }) : "";
  write("facts", `${_("Records waiting to be sent: {count}.", { count: state.unsent })} ${ends}`.trim());
  showQuestionnaires();
  showFeelings();
  showVoice();
  showWithdrawal();
  showCohort(taking);
}

async function refresh() {
  const [ask, before] = [++asks, layout()];
  try {
    const fresh = await call("state");
    if (fresh.catalogue !== words.version) {
      words.use(await call("catalogue"));
      timelineAt = 0;
    }
    if (ask !== asks) return;
    const asked = state?.call;
    [state, heardAt] = [fresh, new Date()];
    showLink(null);
    render();
    announce(asked);
    if (layout() !== before) settle();
    await showTimeline();
  } catch (error) {
    if (ask === asks) showLink(error);
  }
}

// A link that has ended stays so, even once nothing answers it any more.
function showLink(error) {
  const { classList } = document.body;
  if (error && classList.contains("ended")) return;
  const ended = error instanceof Ended;
  classList.toggle("ended", ended);
  classList.toggle("stale", Boolean(error));
  show("lost", error);
  if (!error) return;
  const sentences = [_("The device cannot be reached.")];
  if (location.protocol === "https:" && !globalThis.hosted) sentences.push(_("It may be off, on another network, or no longer paired."));
  const time = heardAt?.toLocaleString(words.locale, { weekday: "short", hour: "2-digit", minute: "2-digit" });
  if (time) sentences.push(_("Last updated {time}.", { time }));
  write("lost", ended ? _("Sorry: {reason}.", { reason: error.message }) : sentences.join(" "));
  write("status", ended ? _("Not connected") : _("Device out of reach"));
  $("status").className = "";
  timelineAt = 0;
}

async function watch() {
  if (!(state && document.hidden && globalThis.hosted)) await refresh();
  setTimeout(watch, document.hidden ? 5000 : state?.task ? 500 : 2000);
}

// Night is the wearer's: a phone knows that they have travelled, and a Pi does not.
function tellZone() {
  call("act", { action: "zone", zone: Intl.DateTimeFormat().resolvedOptions().timeZone }).catch(() => {});
}

$("agree").onclick = () => act("consent", { version: state.consent_version });
$("acknowledge-measures").onclick = () => act("acknowledge_measures");
$("skip").onclick = () => act("skip", { question: state.question });
$("not-me").onclick = () => confirm(_("Delete what was heard, as someone else’s speech?")) && act("not_me", { question: state.question });
$("start-voice").onclick = () => act("start_voice", { label: state.setup.todo[0] });
$("start-low").onclick = () => act("start_voice", { low: true });
$("put-off").onclick = () => act("put_off_voice");
$("finish-voice").onclick = () => act("finish_voice");
$("cancel-voice").onclick = () => act("cancel_voice");
$("clear-voice").onclick = () => confirm(_("Forget your voice, and set it up again?")) && act("clear_voice");
$("contribute").onclick = () => {
  // Translations come from the hub, so the device's own words are shown too.
  const question = N_("Send the study averages of your voice, which could identify you?");
  if (confirm(_(question) === question ? question : `${_(question)}\n\n${question}`)) act("contribute");
};
$("stop-contributing").onclick = () => act("stop_contributing");
$("pause-hour").onclick = () => act("pause", { seconds: 3600 });
$("pause-open").onclick = () => act("pause");
$("resume").onclick = () => act("resume");
$("withdraw").onclick = () => confirm(_("Withdraw from the study for good?")) && act("withdraw", { erase: $("erase").checked });
$("ask-erasure").onclick = () => confirm(_("Ask the study to erase all that it has received?")) && act("withdraw", { erase: true });
$("notify").onclick = async () => { if (await Notification.requestPermission() === "granted") notify(_("Questions will show like this.")); };
$("unpair").onclick = async () => {
  if (!confirm(_("End the phone’s pairing?"))) return;
  if (await act("unpair") && location.protocol === "https:") showLink(new Ended(_("this phone’s pairing has ended")));
};
$("pair").onclick = async () => {
  const pairing = await act("pair");
  if (!pairing) return;
  $("code").src = pairing.code;
  write("fingerprint", pairing.fingerprint);
};
// The style sheet stops fingers, and this the keyboard.
document.addEventListener("click", (event) => { if (holds && event.target.closest("button")) event.stopPropagation(); }, true);
document.addEventListener("visibilitychange", () => { if (!document.hidden) { tellZone(); refresh(); } });
tellZone();
watch();
