// Draws the detail panel. Data only ever becomes text nodes, never markup.
"use strict";

const entries = JSON.parse(document.getElementById("entries").textContent);
const pool = JSON.parse(document.getElementById("pool").textContent);
const panel = document.getElementById("detail");
let openedBy = null;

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

// The panel

function siblings(number) {
  const { group } = entries[number];
  const select = make("select");
  entries.forEach((entry, at) => {
    if (group !== undefined && entry.group === group) {
      select.add(new Option(`${entry.label} (${entry.verdict})`, at, false, at === number));
    }
  });
  select.onchange = () => {
    show(Number(select.value), true);
    panel.querySelector("select").focus();
  };
  return select.length > 1 && make("label.line.quiet", `${select.length} examples in this cell`, select);
}

function commandLine(command) {
  const text = make("pre", command);
  const copy = button("Copy", () => {
    getSelection().selectAllChildren(text);
    navigator.clipboard?.writeText(command).then(
      () => (copy.textContent = "Copied"),
      () => (copy.textContent = "Selected"),
    );
  });
  return titled("Reproduce", make("div.command", text, copy));
}

function show(number, remember) {
  const entry = entries[number];
  const back = openedBy && button("↑ Back", () => openedBy.focus());
  back?.classList.add("last");
  const facts = entry.facts?.map(([name, text]) => make("div", make("dt", name), make("dd", text)));
  const content = make(
    "div",
    make("div.line", make("h2", entry.title), make(`span.badge.${entry.tone}`, entry.verdict), back),
    entry.context && make("p.quiet", entry.context),
    siblings(number),
    facts && make("dl.facts", facts),
    entry.warning && make("p.banner", entry.warning),
    entry.notes?.map((note) => make("p", note)),
    diff("The code: - as written, + this trial", entry.code_diff),
    diff(entry.diff_title, entry.diff),
    entry.command && commandLine(entry.command),
    "trace" in entry
      ? traceSection(pool[entry.trace])
      : make("p.note", `The trace is left out: ${entry.no_trace}.`),
  );
  panel.replaceChildren(...content.children);
  panel.hidden = false;
  for (const each of document.querySelectorAll("[data-entry]")) {
    if (each.dataset.entry === String(number)) each.setAttribute("aria-current", "true");
    else each.removeAttribute("aria-current");
  }
  if (remember) history.replaceState(null, "", `#show-${number}`);
}

function reveal() {
  panel.focus({ preventScroll: true });
  panel.scrollIntoView();
}

function moveInHeatMap(event) {
  const [down, right] =
    { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key] ?? [];
  const cell = event.target.closest(".heat td");
  if (!cell || down === undefined) return;
  event.preventDefault();
  const { rows } = cell.closest("table");
  let [y, x] = [cell.parentElement.rowIndex, cell.cellIndex];
  for (let next; (next = rows[(y += down)]?.cells[(x += right)]); ) {
    const target = next.querySelector("button:enabled");
    if (target) return target.focus();
  }
}

document.addEventListener("click", (event) => {
  const chosen = event.target.closest("[data-entry]");
  if (!chosen) return;
  openedBy = chosen;
  show(Number(chosen.dataset.entry), true);
  reveal();
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") openedBy?.focus();
  moveInHeatMap(event);
});
document.getElementById("theme").onclick = () => {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
};

const linked = Number(/^#show-(\d+)$/.exec(location.hash)?.[1]);
const first = document.querySelector("[data-entry]");
if (entries[linked]) {
  show(linked, false);
  reveal();
} else if (first) {
  show(Number(first.dataset.entry), false);
}
