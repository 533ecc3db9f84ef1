// The wearer's language. Text in the HTML is translated where it stands, and scripts mark theirs with `_`.
"use strict";

const N_ = (text) => text; // marks text that is passed to `_` later
const _ = (text, values) => words.fill(words.messages.get(text)?.[0], text ?? "", values);

function ngettext(one, many, n, values) {
  const form = words.plurals[n < 200 ? n : 100 + n % 100];
  return words.fill(words.messages.get(one)?.[form], n === 1 ? one : many, { n, ...values });
}

const words = {
  written: [], // each text node and label of the HTML, with its English

  // `catalogue` is emotide.language.Catalogue, as JSON.
  use(catalogue = ["en", false, [], {}, ""]) {
    const [language, rightToLeft, plurals, messages, version] = catalogue;
    if (globalThis.hosted) localStorage.catalogue = JSON.stringify(catalogue); // for the app's next start
    Object.assign(this, { rightToLeft, plurals, version, messages: new Map(Object.entries(messages)) });
    this.locale = version ? language : []; // with no translation, dates and numbers are the browser's
    Object.assign(document.documentElement, { lang: language, dir: rightToLeft ? "rtl" : "ltr" });
    for (const [node, text] of this.written) node.nodeValue = text.replace(text.trim(), (english) => _(english));
  },

  // In a right-to-left page, values and untranslated text are isolated, or their punctuation would stray.
  fill(translated, english, values = {}) {
    const apart = (text) => (this.rightToLeft && text ? `\u2068${text}\u2069` : text);
    const shown = (value) => (typeof value === "number" ? value.toLocaleString(this.locale, { useGrouping: false }) : apart(value));
    return (translated ?? apart(english)).replace(/\{(\w+)\}/g, (all, name) => (Object.hasOwn(values, name) ? shown(values[name]) : all));
  },

  // Among right-to-left words, the groups of a telephone number would be shown in reverse order.
  dialable(text) {
    if (!/[\u0590-\u08ff]/.test(text) && !this.rightToLeft) return text;
    return text.replace(/[+(]*\p{Nd}+(?:[ \u00a0().-]{1,2}\p{Nd}+)+/gu, "\u202d$&\u202c");
  },

  list(items) {
    return new Intl.ListFormat(document.documentElement.lang, { type: this.version ? "conjunction" : "unit", style: this.version ? "narrow" : "short" }).format(items);
  },
};

for (const element of document.body.querySelectorAll(":not([translate=no])")) {
  const labels = ["aria-label", "alt", "title", "placeholder"].map((name) => element.getAttributeNode(name));
  for (const node of [...element.childNodes, ...labels]) {
    if (node?.nodeValue?.trim() && node.nodeType !== Node.COMMENT_NODE) words.written.push([node, node.nodeValue]);
  }
}
words.use();
