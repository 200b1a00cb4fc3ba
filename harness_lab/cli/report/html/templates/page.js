// The address, the filter and the other controls. The address alone decides what is shown.
"use strict";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];

// The address

function hasNames(entry, wanted, names) {
  return names.every((name) => String(entry.link[name] ?? null) === String(wanted.get(name)));
}

/** The entry that the address names. Another sweep may hold another trial of the same fault. */
function lookUp() {
  const wanted = new URLSearchParams(location.hash.slice(1));
  const exact = entries.find((each) => hasNames(each, wanted, [...wanted.keys(), ...Object.keys(each.link)]));
  if (exact) return [exact];
  const numbered = wanted.size === 1 && entries.find((each) => each.case === wanted.get("case"));
  if (numbered) return [numbered];
  const alike = entries.filter((each) => dialog && hasNames(each, wanted, ["step", "fault", "mode", "mutant"]));
  const near = alike.find((each) => "call" in each.link === wanted.has("call"));
  if (near) return [near, "This page does not hold the trial that the link names. This is another trial of the same fault."];
  return [null, `This page holds nothing for the link ${location.hash}`];
}

function follow() {
  const name = location.hash.slice(1);
  if (!name || document.getElementById(name)) {
    if (dialog) dialog.close();
    else if (!name || panel.hidden) draw(entries[0]);
    return;
  }
  const wasChoosing = document.activeElement.matches("select");
  draw(...lookUp());
  if (dialog && !dialog.open) dialog.showModal();
  ((wasChoosing && panel.querySelector("select")) || panel).focus({ preventScroll: true });
  panel.scrollIntoView();
  if (!dialog) showFault();
}

/** Scrolls no further than it must. */
function showFault() {
  const marked = panel.querySelector(".marked:has(> [open])");
  const bad = marked?.querySelector(".flagged mark") ?? marked?.querySelector(".flagged");
  (bad ?? marked?.querySelector("summary"))?.scrollIntoView({ block: "nearest" });
}

function startFollowing() {
  for (const link of all("[data-entry]")) link.href = addressOf(entries[link.dataset.entry]);
  addEventListener("hashchange", follow);
  dialog?.addEventListener("click", (event) => event.target === dialog && dialog.close());
  dialog?.addEventListener("close", () => {
    const name = location.hash.slice(1);
    const namesTrial = name && !document.getElementById(name);
    if (namesTrial && !dialog.open) history.pushState(null, "", location.href.split("#")[0]);
  });
  follow();
  if (!dialog && !location.hash) showFault();
}

// The controls

function applyFilter(text) {
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  document.body.classList.toggle("filtering", words.length > 0);
  for (const row of all("[data-words]")) {
    const own = `${row.dataset.words} ${row.textContent}`.toLowerCase();
    row.hidden = !words.every((word) => own.includes(word));
  }
}

function showMode(tab) {
  const section = tab.closest("section");
  for (const each of all("[data-shows]", section)) each.ariaPressed = each === tab;
  for (const each of all("[data-mode]", section)) each.hidden = each.dataset.mode !== tab.dataset.shows;
}

function unfoldRows(toggle) {
  toggle.ariaPressed = toggle.closest("section").querySelector(".folds").classList.toggle("unfolded");
}

function moveInHeatMap(event) {
  const [down, right] =
    { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key] ?? [];
  const cell = event.target.closest(".heat td.square");
  if (!cell || down === undefined) return;
  event.preventDefault();
  const { rows } = cell.closest("table");
  let [y, x] = [cell.parentElement.rowIndex, cell.cellIndex];
  for (let next; (next = rows[(y += down)]?.cells[(x += right)]); ) {
    const target = !next.parentElement.hidden && next.querySelector("a[href]");
    if (target) return target.focus();
  }
}

document.addEventListener("keydown", moveInHeatMap);
const filter = document.getElementById("filter");
if (filter) {
  filter.addEventListener("input", () => applyFilter(filter.value));
  // Going back fills the box again, just after these events and with none of its own.
  for (const name of ["pageshow", "popstate"]) {
    addEventListener(name, () => setTimeout(() => applyFilter(filter.value)));
  }
}
for (const tab of all("[data-shows]")) tab.onclick = () => showMode(tab);
for (const toggle of all("[data-unfolds]")) toggle.onclick = () => unfoldRows(toggle);
document.getElementById("theme").onclick = () => {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
  try {
    localStorage.setItem("harness-lab-theme", root.dataset.theme);
  } catch {
    // A sandboxed page has no storage.
  }
};

if (panel) startFollowing();
