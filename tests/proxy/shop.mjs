// An agent on Node's own clients, which serves its customers at once.
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import http from "node:http";

const { OPENAI_BASE_URL, OPENAI_API_KEY, BACKEND_URL } = process.env;
const INSTRUCTIONS = "Count the stock.";

function post(url, value) {
  return new Promise((resolve, reject) => {
    const request = http.request(url, { method: "POST" }, (reply) => reply.resume().on("end", resolve));
    request.on("error", reject).end(JSON.stringify(value));
  });
}

async function stock({ item }) {
  const count = (await (await fetch(new URL(`/stock/${item}`, BACKEND_URL))).json()).count;
  await post(`${BACKEND_URL}/audit`, { item, counted: count });
  fs.appendFileSync("ledger.txt", `${item} counted\n`);
  return String(count);
}

async function ask(messages) {
  const reply = await fetch(`${OPENAI_BASE_URL}/chat/completions`, {
    method: "POST",
    headers: { authorization: `Bearer ${OPENAI_API_KEY}` },
    body: JSON.stringify({ model: "m", messages }),
  });
  return (await reply.json()).choices[0].message;
}

async function serve(item) {
  const question = `How much ${item} is left? My ticket is ${randomUUID()}`;
  const messages = [{ role: "system", content: INSTRUCTIONS }, { role: "user", content: question }];
  messages.push(await ask(messages));
  for (const call of messages.at(-1).tool_calls) {
    const content = await stock(JSON.parse(call.function.arguments));
    messages.push({ role: "tool", tool_call_id: call.id, content });
  }
  const { content } = await ask(messages);
  console.log(item, content.includes(question.slice(-36)) ? "answered" : "got another's ticket");
}

if (!OPENAI_API_KEY) throw new Error("no key");
await Promise.all(["ink", "jam"].map(serve));
