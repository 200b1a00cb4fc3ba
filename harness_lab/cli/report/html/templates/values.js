// Draws values. Data only ever becomes text nodes, never markup.
"use strict";

const pool = JSON.parse(document.getElementById("pool").textContent);
const SHOWN_AT_EACH_END = 160;
const MOST_MARKED_OPEN = 3;

/** `spec` is a tag with classes, as in "p.quiet". Children that are false or empty are skipped. */
function make(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

function button(text, onclick) {
  return Object.assign(make("button.plain", text), { type: "button", onclick });
}

/** The content is drawn on first opening, so a long trace appears at once. */
function folded(summary, open, content) {
  const details = make("details", make("summary", summary));
  const draw = () => details.children.length < 2 && details.append(make("div", content()));
  details.addEventListener("toggle", draw);
  if (open) {
    details.open = true;
    draw();
  }
  return details;
}

const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
const titled = (title, content) => make("div", make("h4", title), content);
const aside = (label, content) => folded(make("span.quiet", label), false, content);

/** `text`, with the part that `other` lacks marked. */
function against(text, other) {
  const [own, others] = [[...text], [...other]];
  const shared = (a, b) => [...a, null].findIndex((sign, at) => sign !== b[at]);
  const start = shared(own, others);
  const stop = own.length - shared(own.slice(start).reverse(), others.slice(start).reverse());
  const part = (from, to) => own.slice(from, to).join("");
  if (start + own.length - stop < 4) return text;
  return [part(0, start), make("mark", part(start, stop)), part(stop)];
}

function diff(title, changes) {
  const lines = (changes ?? []).map(([path, expected, actual]) => [
    make("del", `- ${path}: `, against(expected, actual)),
    make("ins", `+ ${path}: `, against(actual, expected)),
  ]);
  return lines.length > 0 && titled(title, make("div.diff", lines));
}

/** The start and the end of a long text, with a button for what lies between. */
function bothEnds(text) {
  const signs = [...text];
  if (signs.length < 3 * SHOWN_AT_EACH_END) return text;
  const part = (from, to) => signs.slice(from, to).join("");
  const more = button("… more …", () => more.replaceWith(part(SHOWN_AT_EACH_END, -SHOWN_AT_EACH_END)));
  return [part(0, SHOWN_AT_EACH_END), more, part(-SHOWN_AT_EACH_END)];
}

const isFlagged = (number) => "pieces" in pool[number];
const hasFlag = (number) => isFlagged(number) || (pool[number].messages ?? []).some(isFlagged);
const textOf = (number) => pool[number].text ?? pool[number].pieces?.join("") ?? "";

function item(number) {
  const { role, ids, text, pieces } = pool[number];
  // To mark the whole of a text would point at nothing.
  const isPartly = pieces?.some((piece, at) => piece && at % 2 === 0);
  const draw = (piece, at) => (isPartly && at % 2 ? make("mark", bothEnds(piece)) : bothEnds(piece));
  const body = make(pieces ? "pre.flagged" : "pre", (pieces ?? [text]).map(draw));
  const flag = pieces && [" ", make("span.mark", flagWord), " ", ids];
  return role ? make("div.message", make("span", role, flag), body) : body;
}

/** Of a long list of messages, only the marked ones and the newest stand open. */
function value(number) {
  const { messages, skipped, count: total } = pool[number];
  if (!messages) return item(number);
  const flagged = [...messages.keys()].filter((at) => isFlagged(messages[at]));
  const open = flagged.length
    ? flagged.slice(0, MOST_MARKED_OPEN)
    : [...messages.keys()].slice(messages.length > 4 ? -3 : 0);
  const between = (from, to) =>
    to > from &&
    aside(count(to - from, from ? "more message" : "earlier message"), () => messages.slice(from, to).map(item));
  return [
    total > messages.length &&
      make("p.quiet", `Messages ${skipped + 1} to ${skipped + messages.length} of ${total}.`),
    open.map((at, nth) => [between((open[nth - 1] ?? -1) + 1, at), item(messages[at])]),
    between(open.at(-1) + 1, messages.length),
  ];
}
