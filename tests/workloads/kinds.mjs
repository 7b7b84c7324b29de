// Each function spends its time in one kind of code that is not plain JavaScript.
// Usage: kinds.mjs SECONDS_OF_CPU_FOR_EACH [ADDON]
import { createRequire } from "node:module";
import { Worker, isMainThread, workerData } from "node:worker_threads";

const seconds = isMainThread ? process.argv[2] : workerData;

function repeat(work) {
  const end = process.cpuUsage().user + seconds * 1e6;
  while (process.cpuUsage().user < end) work();
}

const text = "ab".repeat(500);
function matches() {
  return /(a|b)+c\d/.test(text);
}

const json = JSON.stringify(Array.from({ length: 5000 }, (_, i) => ({ i, text: "x" + i })));
function parses() {
  return JSON.parse(json);
}

function byRemainder(a, b) {
  return (a % 1009) - (b % 1009);
}

function sorts() {
  return Array.from({ length: 5000 }, (_, i) => i * 7919).sort(byRemainder);
}

const kept = new Array(200000);
function allocates() {
  for (let i = 0; i < kept.length; i++) kept[i] = { i };
}

let serial = 0;
function compiles() {
  return new Function("x", `return ${"x * 3 + ".repeat(2000)} ${serial++}`)(1);
}

// A module with two functions: `outer` calls the second, which has no name and counts down.
const section = (kind, ...bytes) => [kind, bytes.length, ...bytes];
const blob = (...bytes) => [bytes.length, ...bytes];
const name = (word) => blob(...Buffer.from(word));
const wasm = new WebAssembly.Instance(
  new WebAssembly.Module(
    Uint8Array.from([
      ...[0, 97, 115, 109, 1, 0, 0, 0],
      ...section(1, 1, 0x60, 1, 0x7f, 1, 0x7f),
      ...section(3, 2, 0, 0),
      ...section(7, 1, ...name("run"), 0, 0),
      ...section(
        10,
        2,
        ...blob(0, 0x20, 0, 0x10, 1, 0x0b),
        ...blob(0, 3, 0x40, 0x20, 0, 0x41, 1, 0x6b, 0x22, 0, 0x0d, 0, 0x0b, 0x20, 0, 0x0b),
      ),
      ...section(0, ...name("name"), ...section(1, 1, 0, ...name("outer"))),
    ]),
  ),
);
function callsWasm() {
  return wasm.exports.run(1e6);
}

function größe𝒳() {
  let x = 0;
  for (let i = 0; i < 1e5; i++) x = (Math.imul(x, 31) + i) | 0;
  return x;
}

function calledBack() {
  return größe𝒳();
}

function inWorker() {
  repeat(größe𝒳);
}

if (isMainThread) {
  for (const work of [matches, parses, sorts, allocates, compiles, callsWasm]) repeat(work);
  if (process.argv[3]) {
    const addon = createRequire(import.meta.url)(process.argv[3]);
    repeat(function callsAddon() {
      addon(calledBack);
    });
  }
  new Worker(new URL(import.meta.url), { workerData: seconds });
} else {
  inWorker();
}
