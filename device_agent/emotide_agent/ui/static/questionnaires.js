// The study's questionnaires, and the crisis contact after a high score. Stands on page.js, which calls it.
"use strict";

let filling = null; // the one that the wearer has begun, which stays even if its window closes

// On the wearer's wall clock, which is not this browser's if the two are in different zones.
const wallClock = (seconds) =>
  new Date(seconds * 1000).toLocaleString(words.locale, { timeZone: "UTC", weekday: "long", hour: "numeric", minute: "2-digit" });

function paragraphs(texts = [], className = "") {
  return texts.map((text) => make("p", { className: `as-typed ${className}`, dir: "auto" }, _(text)));
}

function questionParts({ text, options, before, help }, number) {
  const choices = options.map((option, value) => make("label", { className: "option" },
    make("input", { type: "radio", name: `question-${number}`, value }),
    make("span", { dir: "auto" }, _(option.text))));
  const legend = make("legend", { className: "as-typed", dir: "auto" }, _(text));
  return [...paragraphs(before, "instruction"), make("fieldset", {}, legend, ...paragraphs(help, "quiet"), ...choices)];
}

function begin(form) {
  filling = form;
  if (form) {
    const { title, questions, after } = form.instrument;
    write("form-title", _(title));
    $("form-questions").replaceChildren(...questions.flatMap(questionParts), ...paragraphs(after));
  }
  showQuestionnaires();
  settle();
  if (form) $("form-title").focus();
}

async function sendForm() {
  const groups = [...$("form-questions").querySelectorAll("fieldset")];
  const choices = groups.map((group) => group.querySelector(":checked")?.value).map((value) => (value ? Number(value) : null));
  const left = choices.filter((choice) => choice === null).length;
  const none = left === choices.length;
  if (none) complain(_("Choose an answer first."));
  if (none || (left && !confirm(ngettext("{n} question has no answer. Send the rest?", "{n} questions have no answer. Send the rest?", left)))) {
    return groups[choices.indexOf(null)].querySelector("input").focus();
  }
  if (!(await act("answer_form", { question: filling.key, version: filling.version, choices }))) return;
  state.agenda.open = state.agenda.open.filter(({ key }) => key !== filling.key);
  show("form-thanks", true);
  begin(null);
  $("form-questions").replaceChildren();
  $("form-thanks").focus();
  setTimeout(() => show("form-thanks", false), 20000);
}

function formRow([key, version, title, details]) {
  const open = () => begin(state.agenda.open.find((form) => form.key === key && form.version === version));
  return make("li", {},
    make("button", { className: "main", dir: "auto", onclick: open }, _("Answer: {title}", { title })),
    make("p", { className: "quiet" }, details));
}

function showQuestionnaires() {
  const { hold, task, agenda: { open, support }, settings } = state;
  if (hold === "consent" || Object.hasOwn(OVER, hold)) filling = null;
  fill("form-list", open.map(({ key, version, instrument, closes }) => [
    key,
    version,
    _(instrument.title),
    ngettext("{n} question. Open until {time}.", "{n} questions. Open until {time}.", instrument.questions.length, { time: wallClock(closes - 60) }),
  ]), formRow);
  show("forms", open.length && !filling && !task);
  show("form", filling);
  $("form-questions").onchange = () => complain("");
  $("send-form").onclick = sendForm;
  $("leave-form").onclick = () => begin(null);
  $("close-support").onclick = () => act("close_support");
  const news = support && $("support").hidden;
  write("support-contact", support ? settings.crisis_contact : "");
  show("support", support);
  if (news) {
    scrollTo(0, 0);
    $("support-title").focus();
  }
}
