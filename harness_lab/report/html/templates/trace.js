// Draws a trace, by steps or by turns. It uses the helpers and the pool of page.js.
"use strict";

// Values

function diff(title, changes) {
  const lines = (changes ?? []).map(([path, expected, actual]) => [
    make("del", `- ${path}: ${expected}`),
    make("ins", `+ ${path}: ${actual}`),
  ]);
  return lines.length > 0 && titled(title, make("div.diff", lines));
}

function item(number) {
  const { role, text } = pool[number];
  return role ? make("div.message", make("span", role), make("pre", text)) : make("pre", text);
}

/** Of a long list of messages, only the `newest` stand open. */
function value(number, newest = 3) {
  const { messages, count: total } = pool[number];
  if (!messages) return item(number);
  if (total <= newest + 1) return messages.map(item);
  const earlier = () => [
    total > messages.length && make("p.quiet", `The first ${total - messages.length} are left out.`),
    messages.slice(0, -newest).map(item),
  ];
  const label = make("span.quiet", count(total - newest, "earlier message"));
  return [folded(label, false, earlier), messages.slice(-newest).map(item)];
}

function inputs(call) {
  return call.inputs.map((number, at) => [call.names[at] && make("h4", call.names[at]), value(number)]);
}

// Calls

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

function row(calls, details) {
  const element = make("li", details);
  element.classList.toggle("changed", calls.some(hasDiff));
  element.classList.toggle("marked", calls.some(isMarked));
  return element;
}

/** A persistent fault marks many calls, so only the first and the blamed one start open. */
function startsOpen(calls) {
  const blamed = calls.filter((call) => call.marks.includes("blamed"));
  return new Set([calls.find(isMarked), ...blamed]);
}

function stepView(calls) {
  const open = startsOpen(calls);
  return calls.map((call) => {
    const name = make("b", call.index ? `${call.step} #${call.index}` : call.step);
    const summary = [make("span.layer", call.layer), name, marks(call)];
    const crossed = () => sides(call, "Input", "Output");
    const content = () =>
      hasDiff(call) ? folded(make("span.quiet", "Input and output"), false, crossed) : crossed();
    const element = row([call], folded(summary, open.has(call), () => [findings(call), content()]));
    element.style.setProperty("--depth", call.depth);
    return element;
  });
}

function inTurn(call, at, calls) {
  const titles = {
    model: ["The model saw", "It answered"],
    tool: [`Arguments of ${call.step}`, "Result"],
  }[call.layer];
  const heading = isMarked(call) && make("p.line", make("b", call.step), marks(call));
  // Of a graph's node and the model or tool that it calls, the inner one has the real values.
  const wraps = calls[at + 1]?.depth > call.depth && calls[at + 1].layer === call.layer;
  return [heading, findings(call), Array.isArray(titles) && !wraps && sides(call, ...titles)];
}

function gist(modelCall) {
  const reply = pool[modelCall?.output];
  const text = (reply?.messages ? pool[reply.messages[0]] : reply)?.text ?? "";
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
    return row(ofTurn, folded(summary, isOpen, () => ofTurn.map(inTurn)));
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
    list.replaceChildren(...views[name](calls));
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
