// The worker in which Python runs. It hands emotide_agent.phone what the browser has, and passes messages on.
import sodium from "./sodium.mjs";
import mqtt from "./mqtt.mjs";
import { startPython } from "./python.js";
import { startRunner } from "./runner.js";
import * as storage from "./storage.js";

const age = (stamp) => Math.max(0, Date.now() - stamp) / 1000;
let start, tab, address, zone, compile, skipped;
let [slept, heard, ticked] = [0, 0, 0];
let lead = Date.now() - performance.now();

// performance.now() stops while a phone sleeps, which shows as a jump of the wall clock against it.
function clock() {
  const [now, elapsed] = [new Date(), performance.now()];
  if (now - elapsed - lead > 1000) slept += now - elapsed - lead;
  lead = now - elapsed;
  const offset = -now.getTimezoneOffset();
  if (zone?.offset !== offset) zone = { offset, name: Intl.DateTimeFormat().resolvedOptions().timeZone };
  return [(elapsed + slept) / 1000, now / 1000, offset, zone.name];
}

function connect(username, password, topic, received, changed) {
  // Whoever knows a client's id can push it off the broker, so the id is a secret.
  const clientId = sodium.to_hex(sodium.randombytes_buf(11));
  const options = { username, password, clientId, keepalive: 120, resubscribe: false, queueQoSZero: false };
  const client = mqtt.connect(address, { ...options, reconnectPeriod: 250, reconnectOnConnackError: true });
  let refusal = "";
  client.on("connect", () => client.subscribe(topic, (error) => {
    [refusal, client.options.reconnectPeriod] = ["", 250];
    error ? client.stream.end() : changed(true, "");
  }));
  client.on("reconnect", () => { client.options.reconnectPeriod = Math.min(2 * client.options.reconnectPeriod, 20000); });
  client.on("error", (error) => { refusal = [4, 5].includes(error.code) ? "the broker refuses the login" : ""; });
  client.on("close", () => changed(false, refusal));
  client.on("message", (_, payload) => received(new Uint8Array(payload))); // Pyodide does not know a Buffer
  return { publish: (to, payload) => { client.publish(to, payload); }, close: () => { client.end(true); } };
}

async function load() {
  const config = await (await fetch("config.json")).json();
  const [{ python, ...rest }, runner] = await Promise.all([startPython(config.version), startRunner(), sodium.ready]);
  ({ compile } = rest);
  address = new URL(config.broker, import.meta.url).href.replace(/^http/, "ws");
  python.pyimport("emotide_agent.phone.standins").install(runner);
  const tell = (capture, question) => postMessage({ kind: "wish", capture, question });
  start = python.pyimport("emotide_agent.phone.start").Start({ sodium, storage, clock, connect, startRunner, tell });
  await start.load();
  return start.enrolled;
}

// An error that the core lets out ends the agent, as it does on a computer.
const fatal = (work) => (...values) => {
  try {
    work(...values);
  } catch (error) {
    postMessage({ kind: "crash", error: String(error) });
    close();
  }
};

// Sound ticks by itself. After long work, blocks that have queued up come first, so that they are not taken for lost.
function tick() {
  const now = performance.now();
  if (now - heard > 1500 && (now - ticked < 1500 || skipped)) {
    tab.tick();
    postMessage({ kind: "silence", lasted: now - heard });
    skipped = false;
  } else {
    skipped = now - heard > 1500;
  }
  ticked = performance.now();
}

const methods = {
  load,
  objection: (code) => start.objection(code),
  enrol: (code) => start.enrol(code),
  run(left, evicted) {
    tab = start.run(left, evicted);
    tab.tick();
    setInterval(fatal(tick), 1000);
    compile();
  },
  listen(port) { port.onmessage = fatal(({ data }) => methods.sound(data)); },
  sound({ samples, stamp }) {
    tab.sound(samples, age(stamp));
    heard = performance.now();
  },
  call: (path, body) => tab.call(path, body),
  fault: (name) => tab.fault(name),
  see: (hidden, stamp) => tab.see(hidden, age(stamp)),
  learn: (facts) => tab.learn(JSON.stringify(facts)),
};

onmessage = async ({ data: { id, method, values } }) => {
  try {
    postMessage({ kind: "reply", id, value: await methods[method](...values) });
  } catch (error) {
    postMessage({ kind: "reply", id, error: String(error) });
  }
};
