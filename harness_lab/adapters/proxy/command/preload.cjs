// Loaded into each Node process of a command, since Node ignores the proxy variables.
// It sends what `fetch` and `node:http` ask for to the proxy, and says in a header where it was bound.
// A call that the proxy could not make in the same way is left alone.
"use strict";
const fs = require("node:fs");
const http = require("node:http");
const https = require("node:https");
const net = require("node:net");
const path = require("node:path");
const { fileURLToPath } = require("node:url");

const HEADER = "harness-lab-origin";
const OWN_TLS = ["ca", "cert", "pfx", "checkServerIdentity", "secureContext"];
const LOOPBACK = /^(localhost|127\.[\d.]+|0\.0\.0\.0|\[::1?\])$/;
const { port, notes } = JSON.parse(process.env.HARNESS_LAB_PROXY ?? "{}");

function goesToTheProxy(origin) {
  const url = new URL(origin);
  if (LOOPBACK.test(url.hostname)) {
    if (url.port === String(port)) return false;
    if (url.port && fs.existsSync(path.join(notes, `port-${url.port}`))) return false;
  }
  return url.protocol === "http:" || process.env.NODE_TLS_REJECT_UNAUTHORIZED !== "0";
}

function note(name, text) {
  try {
    fs.writeFileSync(path.join(notes, name), text);
  } catch {
    // The process has outlived its command, or may not write.
  }
}

function framesOf(error) {
  const found = String(error?.stack).matchAll(/^ +at (?:async )?(?:(.*?) \()?(.*):(\d+):\d+\)?$/gm);
  return [...found].reverse().map(([, name, place, line]) => {
    const file = place.startsWith("file:") ? fileURLToPath(place) : place;
    const own = path.isAbsolute(file) && !file.includes("node_modules");
    return { at: `${file.replace(process.cwd() + path.sep, "")}:${line}`, in: name ?? "", own };
  });
}

function noteCrash(error) {
  if (process.listenerCount("uncaughtException")) return;
  const [raised, text] = [String(error?.name ?? "Error"), String(error?.message ?? error)];
  note("crash", JSON.stringify({ raised, text, frames: framesOf(error), began: Date.now() / 1000 }));
}

function noteOwnPorts() {
  const emit = net.Server.prototype.emit;
  net.Server.prototype.emit = function (event, ...rest) {
    const own = event === "listening" && this.address()?.port;
    if (own) note(`port-${own}`, "");
    return emit.call(this, event, ...rest);
  };
}

function withHeader(headers, origin) {
  if (Array.isArray(headers)) return [...headers, HEADER, origin];
  const named = headers?.[Symbol.iterator] ? Object.fromEntries(headers) : headers;
  return { ...named, [HEADER]: origin };
}

function redirectFetch() {
  // Node makes its dispatcher when a class of `fetch` is first used.
  if (globalThis.Headers) new Headers();
  const symbols = Object.getOwnPropertySymbols(globalThis);
  for (const symbol of symbols.filter((s) => s.description?.startsWith("undici.globalDispatcher."))) {
    const dispatcher = globalThis[symbol];
    const dispatch = dispatcher.dispatch;
    dispatcher.dispatch = function (options, handler) {
      const origin = new URL(options.origin).origin;
      if (!options.upgrade && options.method !== "CONNECT" && goesToTheProxy(origin)) {
        const headers = withHeader(options.headers, origin);
        options = { ...options, origin: `http://127.0.0.1:${port}`, headers };
      }
      return dispatch.call(this, options, handler);
    };
  }
}

function isPlain(agent, request, options) {
  const stock = request.protocol === "https:" ? https.Agent.prototype : http.Agent.prototype;
  const all = { ...options, ...agent.options };
  return (
    agent.createConnection === stock.createConnection &&
    !(request.headersSent || request.method === "CONNECT" || request.hasHeader("upgrade")) &&
    !(all.socketPath || all.lookup || all.rejectUnauthorized === false) &&
    !OWN_TLS.some((name) => all[name])
  );
}

function redirectAgents() {
  const { addRequest } = http.Agent.prototype;
  const toTheProxy = new http.Agent();
  http.Agent.prototype.addRequest = function (request, options, ...rest) {
    if (typeof options === "object" && isPlain(this, request, options)) {
      const host = net.isIPv6(options.host) ? `[${options.host}]` : options.host;
      const origin = `${request.protocol}//${host}:${options.port}`;
      if (goesToTheProxy(origin)) {
        request.setHeader(HEADER, new URL(origin).origin);
        return addRequest.call(toTheProxy, request, { host: "127.0.0.1", port });
      }
    }
    return addRequest.call(this, request, options, ...rest);
  };
}

if (port) {
  process.on("uncaughtExceptionMonitor", noteCrash);
  noteOwnPorts();
  redirectFetch();
  redirectAgents();
}
