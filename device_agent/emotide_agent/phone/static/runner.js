// Calls a worker of graphs.js and waits for it, because the SDK's calls are synchronous and ONNX Runtime's are not.
const ROOM = 8 << 20; // bytes, for the outputs of one call
const PATIENCE = 60; // seconds

// `memory`: the bytes to which the runtime's heap may grow.
export async function startRunner(memory = 1 << 30) {
  const worker = new Worker("graphs.js", { type: "module" });
  const shared = new SharedArrayBuffer(ROOM);
  const size = new Int32Array(shared, 0, 1);
  let hung = false;
  await new Promise((resolve, reject) => {
    worker.onmessage = resolve;
    worker.onerror = reject;
    setTimeout(reject, 1000 * PATIENCE);
    worker.postMessage({ shared, memory });
  }).catch(() => {
    worker.terminate();
    throw new Error("the model's runtime did not start");
  });
  return {
    ask(request, data) {
      Atomics.store(size, 0, 0);
      worker.postMessage({ request, data }, [data.buffer]);
      // Second by second, so that a frozen tab uses up one of them and not all.
      for (let waited = 0; !hung && !Atomics.load(size, 0); waited += 1) {
        hung = waited === PATIENCE;
        Atomics.wait(size, 0, 0, 1000);
      }
      if (hung) throw new Error(`it did not finish in ${PATIENCE} s`);
      return new Uint8Array(shared, 4, Atomics.load(size, 0)).slice();
    },
    release: (session) => worker.postMessage({ release: session }),
    close: () => worker.terminate(),
  };
}
