"""A made-up right-to-left translation with no Latin letters, in which any English stands out."""

import io
import re
import string

from babel.messages.pofile import read_po, write_po

from emotide_hub.translation import uploads

_LETTERS = str.maketrans(string.ascii_letters, "ابتثجحخدذرزسشصضطظعغفقكلمنه" * 2)
# Gathers in `seen` every text and label that a page has from now on, hidden ones too.
WATCH = """() => {
  window.seen = new Set();
  const look = () => {
    seen.add(document.title);
    for (const element of document.body.querySelectorAll("*")) {
      for (const node of element.childNodes) if (node.nodeType === Node.TEXT_NODE) seen.add(node.data);
      for (const name of ["aria-label", "alt", "title", "placeholder"]) seen.add(element.getAttribute(name));
    }
  };
  new MutationObserver(look).observe(document, { subtree: true, childList: true, attributes: true });
  look();
}"""


def pseudo(text):
    return re.sub(
        r"\{\w+\}|[^{]+", lambda part: part[0].translate({} if part[0][0] == "{" else _LETTERS), text
    )


def english_in(text):
    return set(re.findall("[A-Za-z]{2,}", text)) - {"emotide"}


def filled(template, changes={}):  # noqa: B006
    """Each plural form ends in its own number of stars."""
    catalog = read_po(io.BytesIO(template))
    for message in list(catalog)[1:]:
        if message.pluralizable:
            key, forms = message.id[0], range(catalog.num_plurals)
            message.string = changes.get(key, tuple(pseudo(key) + "*" * form for form in forms))
        else:
            message.string = changes.get(message.id, pseudo(message.id))
    file = io.BytesIO()
    write_po(file, catalog, width=None)
    return file.getvalue()


def translate(hub, study, changes={}):  # noqa: B006
    with hub.read() as connection:
        template = uploads.template(connection, study, "ar")
    return uploads.upload(hub, study, filled(template, changes))
