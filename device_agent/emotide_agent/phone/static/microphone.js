// The microphone, open only while the agent wants it. It names its faults, and comes back from them.
const RATE = 16000; // the browser converts to it from whatever the microphone gives
const BUFFER = 0.256; // seconds; with the default, waking the audio threads costs more than the model does
// Milliseconds.
const RETRY = 3000;
const STALLED = 10000; // without sound, from a microphone that names no fault
const PROCESSING = { echoCancellation: "echo cancellation", noiseSuppression: "noise suppression", autoGainControl: "gain control" };
const FAULTS = { NotAllowedError: "not allowed", NotFoundError: "unplugged", NotReadableError: "in use elsewhere" };
const RAW = Object.fromEntries(Object.keys(PROCESSING).map((name) => [name, false]));

// Throws in a browser that cannot convert a stream's rate. No microphone is opened.
export function checkResampling() {
  const [other, own] = [new AudioContext(), new AudioContext({ sampleRate: RATE })];
  try {
    own.createMediaStreamSource(other.createMediaStreamDestination().stream);
  } finally {
    other.close();
    own.close();
  }
}

export class Microphone {
  #wanted = false;
  #opening = false;
  #refused = false;
  #open = null;
  #agent;

  // `agent` has listen(port), fault(name) and processing(names).
  constructor(agent) {
    this.#agent = agent;
    setInterval(() => this.#refused || this.revive(), RETRY);
    navigator.permissions?.query({ name: "microphone" }).then((status) => {
      this.permission = status; // or it is collected, with its listener
      status.onchange = () => status.state === "granted" && this.revive();
    }, () => {});
  }

  want(wanted) {
    this.#wanted = wanted;
    wanted ? this.revive() : this.#close();
  }

  // No sound has reached the agent for so long. A hidden tab keeps what it has: it may not be given another.
  silent(lasted) {
    if (document.hidden || !(Math.min(lasted, performance.now() - this.#open?.flowing) > STALLED)) return;
    this.#close();
    this.revive();
  }

  // A refusal is tried again only on a tap or a change of permission, so that nobody is nagged.
  async revive() {
    if (!this.#wanted || this.#opening) return;
    if (this.#open?.track.readyState === "ended") this.#close();
    if (this.#open) return this.#open.context.state === "running" || this.#open.context.resume().catch(() => {});
    this.#opening = true;
    try {
      await this.#start();
      this.#refused = false;
    } catch (error) {
      this.#close();
      this.#refused = error.name === "NotAllowedError";
      this.#agent.fault(FAULTS[error.name] ?? "failed");
    }
    this.#opening = false;
    if (!this.#wanted) this.#close();
  }

  async #start() {
    const stream = await navigator.mediaDevices.getUserMedia({ audio: { ...RAW, channelCount: 1 } });
    const [track] = stream.getAudioTracks();
    this.#open = { track };
    const context = (this.#open.context = new AudioContext({ sampleRate: RATE, latencyHint: BUFFER }));
    this.#agent.processing(Object.keys(PROCESSING).filter((name) => track.getSettings()[name]).map((name) => PROCESSING[name]));
    await context.audioWorklet.addModule("worklet.js");
    if (!this.#wanted) return;
    const source = context.createMediaStreamSource(stream);
    const blocks = new AudioWorkletNode(context, "blocks", { channelCount: 1, channelCountMode: "explicit" });
    const { port1, port2 } = new MessageChannel();
    blocks.port.postMessage(port1, [port1]);
    this.#agent.listen(port2);
    blocks.connect(context.destination); // it gives silence, but some browsers run only what leads there
    const watch = () => {
      if (this.#open?.track !== track) return;
      const fault = (track.readyState === "ended" && "taken away") || (track.muted && "interrupted")
        || (context.state !== "running" && "suspended");
      fault ? source.disconnect() : source.connect(blocks);
      this.#open.flowing = fault ? undefined : performance.now(); // since when sound should have come
      this.#agent.fault(fault || "starting");
    };
    track.onended = track.onmute = track.onunmute = context.onstatechange = watch;
    watch();
    if (!performance.getEntriesByName("listening").length) performance.mark("listening");
  }

  #close() {
    const open = this.#open;
    this.#open = null;
    open?.track.stop();
    open?.context?.close();
  }
}
