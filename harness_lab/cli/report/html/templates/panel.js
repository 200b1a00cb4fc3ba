// Draws one trial or case.
"use strict";

const entries = JSON.parse(document.getElementById("entries").textContent);
const panel = document.getElementById("detail");
// A sweep shows its trials over the page, and a diagnosis its cases in it.
const dialog = panel?.closest("dialog");
const flagWord = dialog ? "differs" : "at fault";

const addressOf = (entry) => `#${new URLSearchParams(entry.link)}`.replaceAll("%3A", ":");

function linkTo(entry, text) {
  return Object.assign(make("a", text), { href: addressOf(entry) });
}

function siblings(entry) {
  const select = make("select");
  const group = entries.filter((other) => "group" in entry && other.group === entry.group);
  for (const other of group.sort((a, b) => a.label.localeCompare(b.label))) {
    const text = `${other.label}: ${other.verdict}${"trace" in other ? "" : " (no trace)"}`;
    select.add(new Option(text, addressOf(other), false, other === entry));
  }
  select.onchange = () => (location.hash = select.value);
  return select.length > 1 && make("label.line.quiet", "Faults in this step", select);
}

function inOtherModes(entry) {
  const apartFromMode = (other) => JSON.stringify({ ...other.link, mode: "" });
  const own = apartFromMode(entry);
  const links = entries
    .filter((other) => "mode" in other.link && other !== entry && apartFromMode(other) === own)
    .map((other) => linkTo(other, `${other.link.mode}: ${other.verdict}${"trace" in other ? ", with trace" : ""}`));
  return links.length > 0 && make("p.line.quiet", "In other modes", links);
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

function contentOf(entry) {
  const facts = entry.facts?.map(([name, text]) => make("div", make("dt", name), make("dd", text)));
  return [
    entry.context && make("p.quiet", entry.context),
    siblings(entry),
    facts && make("dl.facts", facts),
    entry.warning && make("p.banner", entry.warning),
    entry.notes?.map((note) => make("p", note)),
    entry.remedy && make("p.remedy", entry.remedy),
    diff("The code: - as written, + this trial", entry.code_diff),
    diff(entry.diff_title, entry.diff),
    "trace" in entry
      ? traceSection(pool[entry.trace])
      : make("p.note", `The trace is left out: ${entry.no_trace}.`),
    entry.command && commandLine(entry.command),
    inOtherModes(entry),
  ];
}

/** `caveat` says why `entry` is not the one that the address names, or is missing. */
function draw(entry, caveat) {
  const badge = entry && make(`span.badge.${entry.tone}`, entry.verdict);
  const head = make(
    "div.head",
    make("div.line", make("h2", entry?.title ?? "Not on this page"), badge),
    dialog && button("✕ Close", () => dialog.close()),
  );
  const content = make("div", head, caveat && make("p.banner", caveat), entry && contentOf(entry));
  panel.replaceChildren(...content.children);
  panel.hidden = false;
  for (const link of document.querySelectorAll("[data-entry]")) {
    link.ariaCurrent = entries[link.dataset.entry] === entry ? "true" : null;
  }
}
