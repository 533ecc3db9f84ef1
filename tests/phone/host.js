// Runs a bundle's test vector outside Python, as docs/bundle.md describes it.

import { readFileSync } from "node:fs";
import * as ort from "onnxruntime-web";

ort.env.wasm.numThreads = 1;
ort.env.logLevel = "error";

export const vectors = JSON.parse(readFileSync(new URL("../../docs/bundle-vectors.json", import.meta.url)));
const RATE = 16000, SLOTS = 8, ROW = 576;

const range = (count) => [...Array(count).keys()];
const vector = (values) => new ort.Tensor(Float32Array.from(values), [values.length]);
const matrix = (rows) => new ort.Tensor(Float32Array.from(rows.flatMap((row) => [...row])), [rows.length, rows[0].length]);
const rowsOf = ({ data, dims: [count, width] }) => range(count).map((at) => data.slice(at * width, (at + 1) * width));
const oneHot = (slot) => range(SLOTS).map((each) => Number(each === slot));
const noMemory = () => new ort.Tensor(new Float32Array(128), [1, 1, 128]);

function floats(path) {
  return new Float32Array(Uint8Array.from(readFileSync(path)).buffer);
}

// Equal pieces, the first ones a sample longer where need be.
function split(samples, count) {
  const edge = (at) => at * Math.floor(samples.length / count) + Math.min(at, samples.length % count);
  return range(count).map((at) => samples.slice(edge(at), edge(at + 1)));
}

export class Bundle {
  static async load(folder) {
    const bundle = new Bundle();
    bundle.manifest = JSON.parse(readFileSync(`${folder}/manifest.json`));
    bundle.weights = floats(`${folder}/weights.f32`);
    bundle.signal = floats(`${folder}/test.f32`);
    bundle.population = "population.f32" in bundle.manifest.hashes ? [vector(floats(`${folder}/population.f32`))] : [];
    bundle.graphs = {};
    for (const name of Object.keys(bundle.manifest.hashes).filter((name) => name.endsWith(".onnx"))) {
      bundle.graphs[name.slice(0, -5)] = await ort.InferenceSession.create(readFileSync(`${folder}/${name}`));
    }
    return bundle;
  }

  async run(name, ...inputs) {
    const graph = this.graphs[name];
    const outputs = await graph.run(Object.fromEntries(graph.inputNames.map((input, at) => [input, inputs[at]])));
    return graph.outputNames.map((output) => outputs[output]);
  }

  async testOutputs() {
    const { manifest, signal } = this, found = {};
    const rows = range(Math.floor(signal.length / ROW)).map((at) => signal.slice(at * ROW, (at + 1) * ROW));
    found.speech = (await this.run("speech", matrix(rows), noMemory(), noMemory()))[0].data;
    if (manifest.speaker && manifest.format === 1) {
      const profile = matrix([Array(manifest.speaker.size).fill(manifest.speaker.size ** -0.5)]);
      [found.voice, found.score] = (await this.run("speaker", vector(signal), profile)).map((each) => each.data);
    } else if (manifest.speaker) {
      const spans = range(3).map((at) => [at, at + 1].map((edge) => edge * Math.floor(signal.length / 3)));
      const [prints] = await this.run("voice", vector(signal), matrix(spans)), [first, second, third] = rowsOf(prints);
      const times = matrix(spans.map(([start, end]) => [start / RATE, end / RATE, -2]));
      found.voice = prints.data;
      found.chances = (await this.run("attribution", prints, times, matrix([first, second]), matrix([third])))[0].data;
    }
    if (manifest.measures) found.measures = (await this.run("measures", vector(signal)))[0].data;
    found.features = [];
    for (const half of split(signal, 2)) found.features.push(...(await this.run("features", vector(half)))[0].data);

    const features = matrix(split(manifest.test.expected.features, 2)), labels = [oneHot(0), oneHot(1)];
    if (this.graphs.conditions) found.conditions = (await this.run("conditions", features))[0].data;
    const weights = vector(this.weights), mask = vector(range(SLOTS).map((slot) => slot < manifest.classes.length));
    const [views] = this.graphs.views ? await this.run("views", features) : [features];
    const [context, inputs] = await this.run("prepare", views, matrix(labels), ...this.population);
    const names = ["probabilities", "share_weights", "share_error"];
    (await this.run("classify", views, weights, context, mask)).forEach((each, at) => (found[names[at]] = each.data));
    const sides = [(at) => at % 2, (at) => Math.floor(at / 2) % 2].map((side) => range(manifest.adaptation.pairs).map(side));
    const batch = [rowsOf(inputs), labels].flatMap((each) => sides.map((side) => matrix(side.map((at) => each[at]))));
    const [gradient] = await this.run("step", weights, context, mask, ...batch);
    found.gradient = gradient.data.filter((_, at) => at % Math.ceil(gradient.size / 256) === 0);
    return Object.fromEntries(Object.entries(found).map(([name, values]) => [name, [...values]]));
  }
}
