// A worker that runs ONNX graphs. It answers in shared memory, since the one that asks is blocked.
import * as ort from "./ort.mjs";

const ARRAYS = { float32: Float32Array, float64: Float64Array, int32: Int32Array, int64: BigInt64Array, bool: Uint8Array };
const OPTIONS = { enableCpuMemArena: false, enableMemPattern: false, logSeverityLevel: 4 };
ort.env.wasm.numThreads = 1;
ort.env.wasm.wasmPaths = { wasm: new URL("ort.wasm", import.meta.url).href };

const sessions = new Map();
let made = 0;
let shared, limit, exhausted;

// The runtime has no setting for its heap, and would reserve 4 GB, which is more than some phones allow.
const PAGE = 65536;
WebAssembly.Memory = class extends WebAssembly.Memory {
  constructor(wanted) {
    super({ ...wanted, maximum: limit / PAGE });
  }

  grow(pages) {
    exhausted = this.buffer.byteLength + pages * PAGE > limit;
    return super.grow(pages);
  }
};

async function answer({ kind, session, tensors }, data) {
  if (kind === "create") {
    const graph = await ort.InferenceSession.create(data, OPTIONS);
    data.buffer.transfer?.(0); // frees it now, where the collector would wait
    sessions.set(++made, graph);
    return [{ session: made, inputs: graph.inputNames, outputs: graph.outputNames }];
  }
  const feeds = {};
  let at = 0;
  for (const { name, type, shape, size } of tensors) {
    feeds[name] = new ort.Tensor(type, new ARRAYS[type](data.slice(at, (at += size)).buffer), shape);
  }
  const outputs = Object.entries(await sessions.get(session).run(feeds));
  return [
    { tensors: outputs.map(([name, { type, dims, data }]) => ({ name, type, shape: dims, size: data.byteLength })) },
    ...outputs.map(([, { data }]) => new Uint8Array(data.buffer, data.byteOffset, data.byteLength)),
  ];
}

function write([head, ...arrays]) {
  const body = new Uint8Array(shared, 4);
  let size = 0;
  for (const part of [new TextEncoder().encode(`${JSON.stringify(head)}\n`), ...arrays]) {
    body.set(part, size);
    size += part.length;
  }
  Atomics.store(new Int32Array(shared), 0, size);
  Atomics.notify(new Int32Array(shared), 0);
}

const explain = (error) => (exhausted ? `it took over ${limit >> 20} MB of memory` : String(error));

onmessage = ({ data: message }) => {
  if (message.shared) {
    ({ shared, memory: limit } = message);
    // Asking for a graph of no bytes has the runtime compiled and started, while Python starts too.
    ort.InferenceSession.create(new Uint8Array(), OPTIONS).catch(() => postMessage("ready"));
  } else if (message.request) {
    answer(JSON.parse(message.request), message.data).then(write).catch((error) => write([{ error: explain(error) }]));
  } else {
    sessions.get(message.release)?.release();
    sessions.delete(message.release);
  }
};
