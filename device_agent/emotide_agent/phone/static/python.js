// Starts Pyodide with numpy, msgspec and our own packages.
import { loadPyodide } from "./pyodide.mjs";

const ARCHIVES = ["numpy.whl", "msgspec.whl", "emotide.zip"];
const COMPILED = ["standard.zip", "own.zip"];
const MEMBER = 0x04034b50; // begins each file in a zip

// The archives are not deflated, so a file can stay where it lies. Pyodide's unpacking would copy it three times.
function mount({ FS }, folder, archive) {
  const [view, decoder] = [new DataView(archive), new TextDecoder()];
  for (let at = 0; view.getUint32(at, true) === MEMBER;) {
    const [size, named, extra] = [view.getUint32(at + 18, true), view.getUint16(at + 26, true), view.getUint16(at + 28, true)];
    const path = `${folder}/${decoder.decode(new Uint8Array(archive, at + 30, named))}`;
    at += 30 + named + extra;
    FS.mkdirTree(path.slice(0, path.lastIndexOf("/")));
    FS.writeFile(path, new Uint8Array(archive, at, size), { canOwn: true });
    at += size;
  }
}

// Compiled modules, of this version of the app alone. They are only a short cut, so they may be absent.
async function compiled(version) {
  for (const name of await caches.keys()) if (name.startsWith("bytecode ") && name !== `bytecode ${version}`) await caches.delete(name);
  const cache = await caches.open(`bytecode ${version}`);
  const [standard, own] = await Promise.all(COMPILED.map((name) => cache.match(name)));
  const keep = (archives) => Promise.allSettled(COMPILED.map((name, index) => cache.put(name, new Response(archives[index]))));
  return standard && own ? { stdLibURL: URL.createObjectURL(await standard.blob()), own } : { keep };
}

// `compile`, once all is imported, makes the next start faster.
export async function startPython(version) {
  const { stdLibURL, own, keep } = await compiled(version);
  const [python, ...archives] = await Promise.all([
    loadPyodide({ indexURL: new URL(".", import.meta.url).href, ...(stdLibURL && { stdLibURL }) }),
    ...[...ARCHIVES.map((name) => fetch(name)), ...(own ? [own] : [])].map(async (response) => (await response).arrayBuffer()),
  ]);
  const folder = python.runPython("import site; site.getsitepackages()[0]");
  while (archives.length) mount(python, folder, archives.shift());
  const compile = async () => keep?.((await python.pyimport("emotide_agent.phone.bytecode").archives(folder)).toJs());
  return { python, compile };
}
