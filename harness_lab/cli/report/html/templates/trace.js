// Draws a trace, by steps or by turns.
"use strict";

function inputs(call) {
  return call.inputs.map((number, at) => [call.names[at] && make("h4", call.names[at]), value(number)]);
}

const hasDiff = (call) => call.diff?.length > 0;
const isMarked = (call) => call.marks.length > 0 || call.problem !== "";

function marks(call) {
  return [
    call.marks.map((mark) => make("span.mark", mark)),
    call.problem && make("span.mark", "failed"),
    hasDiff(call) && make("span.mark.quiet", "differs from the clean run"),
    call.comparison && make("span.mark.quiet", call.comparison),
  ];
}

function findings(call) {
  return [
    call.problem && make("p.problem", call.problem),
    diff("Output: - clean run, + this trial", call.diff),
    call.removed?.length > 0 &&
      titled(`The trimmer removed or changed ${count(call.removed.length, "message")}`, call.removed.map(item)),
  ];
}

function sides(call, inputTitle, outputTitle) {
  return make(
    "div.sides",
    call.inputs.length > 0 && titled(inputTitle, inputs(call)),
    "output" in call && titled(outputTitle, value(call.output)),
  );
}

/** A marked call leads with the side that shows what is wrong. */
function suspectSides(call, inputTitle, outputTitle) {
  if (!("output" in call) || !call.inputs.length) return sides(call, inputTitle, outputTitle);
  const [given, returned] = [() => inputs(call), () => value(call.output)];
  if (!hasFlag(call.output) && call.inputs.some(hasFlag)) {
    return [titled(inputTitle, given()), aside(outputTitle, returned)];
  }
  return [titled(outputTitle, returned()), aside(inputTitle, given)];
}

function row(calls, details) {
  const element = make("li", details);
  element.classList.toggle("changed", calls.some(hasDiff));
  element.classList.toggle("marked", calls.some(isMarked));
  return element;
}

/** A persistent fault marks many calls, so only the first and the blamed one start open. */
function startsOpen(calls) {
  const named = calls.filter((call) => call.marks.some((mark) => mark !== "said no"));
  const blamed = calls.filter((call) => call.marks.includes("blamed"));
  return new Set([named[0] ?? calls.find(isMarked), ...blamed]);
}

/** Folds the rows before the first marked one, so that the trace opens there. */
function fromFirstMark(rows, noun) {
  const first = rows.findIndex((element) => element.matches(".marked:has(> [open])"));
  if (first < 4) return rows;
  const earlier = rows.slice(0, first - 1);
  const unfold = make("li", button(`Show ${count(earlier.length, `earlier ${noun}`)}`, () => unfold.replaceWith(...earlier)));
  return [unfold, ...rows.slice(first - 1)];
}

function stepView(calls) {
  const open = startsOpen(calls);
  return calls.map((call) => {
    const name = [make("b", call.step), call.nth && make("span.quiet", call.nth)];
    const summary = [make("span.layer", call.layer), name, marks(call)];
    const content = () => [findings(call), (isMarked(call) ? suspectSides : sides)(call, "Input", "Output")];
    const element = row([call], folded(summary, open.has(call), content));
    element.style.setProperty("--depth", call.depth);
    return element;
  });
}

function inTurn(call, at, calls) {
  const titles = {
    model: ["The model saw", "It answered"],
    tool: [`Arguments of ${call.step}`, "Result"],
  }[call.layer];
  if (isMarked(call)) {
    const names = Array.isArray(titles) ? titles : ["Input", "Output"];
    return [make("p.line", make("b", call.step), marks(call)), findings(call), suspectSides(call, ...names)];
  }
  // Of a graph's node and the model or tool that it calls, the inner one has the real values.
  const wraps = calls[at + 1]?.depth > call.depth && calls[at + 1].layer === call.layer;
  return [findings(call), Array.isArray(titles) && !wraps && sides(call, ...titles)];
}

function turnContent(calls) {
  const parts = calls.map(inTurn);
  const first = calls.findIndex(isMarked);
  const before = parts.slice(0, Math.max(first, 0));
  if (!before.flat(Infinity).some(Boolean)) return parts;
  return [aside("Earlier in this turn", () => before), parts.slice(first)];
}

function gist(modelCall) {
  const reply = modelCall?.output;
  const text = reply === undefined ? "" : textOf(pool[reply].messages?.[0] ?? reply);
  return text.length > 60 ? `${text.slice(0, 60)}…` : text;
}

function turnView(calls) {
  const open = startsOpen(calls);
  const turns = Map.groupBy(calls, (call) => call.turn);
  return [...turns].map(([turn, ofTurn], position) => {
    const tools = ofTurn.filter((call) => call.layer === "tool").map((call) => call.step);
    const labels = new Set(ofTurn.flatMap((call) => call.marks));
    const summary = [
      make("b", `Turn ${turn}`),
      " ",
      make("span.quiet", tools.join(", ") || gist(ofTurn.find((call) => call.layer === "model"))),
      ofTurn.some((call) => call.removed?.length) && make("span.mark.quiet", "trimmed"),
      [...labels].map((label) => make("span.mark", label)),
    ];
    const isOpen = ofTurn.some((call) => open.has(call)) || (!position && !calls.some(isMarked));
    return row(ofTurn, folded(summary, isOpen, () => turnContent(ofTurn)));
  });
}

function traceSection(trace) {
  const calls = trace.calls.map((number) => pool[number]);
  const list = make("ol.steps");
  const views = { Steps: stepView };
  if (calls.some((call) => call.layer === "model")) views.Turns = turnView;
  const tabs = Object.keys(views).map((name) => button(name, () => choose(name)));
  function choose(name) {
    for (const tab of tabs) tab.setAttribute("aria-pressed", tab.textContent === name);
    list.replaceChildren(...fromFirstMark(views[name](calls), name === "Turns" ? "turn" : "call"));
  }
  choose(calls.filter((call) => call.layer === "model").length > 1 ? "Turns" : "Steps");
  const shown = `Calls ${trace.skipped + 1} to ${trace.skipped + calls.length} of ${trace.total}.`;
  return [
    make("div.line", make("h3", "Trace"), tabs.length > 1 && tabs),
    calls.length < trace.total && make("p.quiet", `${shown} The others are left out.`),
    list,
    trace.notMade > 0 && make("p.quiet", `Never made: ${count(trace.notMade, "call")} of the clean run.`),
  ];
}
