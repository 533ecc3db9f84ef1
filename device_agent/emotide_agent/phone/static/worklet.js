// Gathers the microphone's samples into blocks of a second, and sends each straight to the agent's worker.
registerProcessor("blocks", class extends AudioWorkletProcessor {
  samples = new Float32Array(sampleRate);
  filled = 0;

  constructor() {
    super();
    this.port.onmessage = ({ data }) => { this.agent = data; };
  }

  process([[input]]) {
    const stamp = Date.now();
    if (stamp - this.last > 1000) this.filled = 0; // what came before a suspension is not joined to this
    this.last = stamp;
    if (input) {
      this.samples.set(input, this.filled);
      this.filled += input.length;
      if (this.filled + input.length > this.samples.length) {
        this.agent?.postMessage({ samples: this.samples.slice(0, this.filled), stamp });
        this.filled = 0;
      }
    }
    return true;
  }
});
