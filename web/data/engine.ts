/**
 * The engine: Scorch's own C code, as WebAssembly. It selects, sums and judges, and the page only
 * draws what it answers. The questions are listed in src/engine/engine.c.
 */
import { section } from "./sections";

interface Exports {
  memory: WebAssembly.Memory;
  _initialize(): void;
  malloc(size: number): number;
  session_new(): number;
  session_ask(session: number, ...question: number[]): number;
}

/** As `struct reply` in src/engine/wasm.c. */
const [NUMBERS, ERROR] = [0, 2];
const OUT_OF_MEMORY = "the profile needs more memory than a page has; a filter makes it smaller";

const [encoder, decoder] = [new TextEncoder(), new TextDecoder()];

let engine: Exports;
let session: number;

export async function startEngine(): Promise<void> {
  // It calls the system only to say that it has run out of memory.
  const refuse = (): never => {
    throw new Error(OUT_OF_MEMORY);
  };
  const wasi_snapshot_preview1 = new Proxy({}, { get: () => refuse });
  const { instance } = await WebAssembly.instantiate(await section("engine"), {
    wasi_snapshot_preview1,
  });
  engine = instance.exports as unknown as Exports;
  engine._initialize();
  session = engine.session_new();
}

function copyIn({ buffer, byteOffset, byteLength }: ArrayBufferView): number {
  const address = engine.malloc(byteLength || 1) >>> 0;
  if (!address) throw new Error(OUT_OF_MEMORY);
  new Uint8Array(engine.memory.buffer).set(new Uint8Array(buffer, byteOffset, byteLength), address);
  return address;
}

function call(name: string, numbers: number[], given: Uint8Array | string): Float64Array | string {
  const bytes = typeof given === "string" ? encoder.encode(given) : given;
  const reply = engine.session_ask(
    session,
    copyIn(encoder.encode(`${name}\0`)),
    copyIn(bytes),
    bytes.length,
    copyIn(Float64Array.from(numbers)),
    numbers.length,
  );
  const { buffer } = engine.memory;
  const [kind, data, length] = new Uint32Array(buffer, reply >>> 0, 3);
  if (kind === NUMBERS) return new Float64Array(buffer, data, length).slice();
  const text = decoder.decode(new Uint8Array(buffer, data, length));
  if (kind === ERROR) throw new Error(text);
  return text;
}

export function askNumbers(
  name: string,
  numbers: number[] = [],
  bytes: Uint8Array | string = "",
): Float64Array {
  return call(name, numbers, bytes) as Float64Array;
}

/** For an answer that is rows of `width` numbers each. */
export function askRows<Row>(
  name: string,
  numbers: number[],
  width: number,
  row: (numbers: Float64Array, at: number) => Row,
): Row[] {
  const answer = askNumbers(name, numbers);
  return Array.from({ length: answer.length / width }, (_, i) => row(answer, i * width));
}

/** Addresses come as texts, since a number here has only 53 bits. */
export function askJson<T>(
  name: string,
  numbers: number[] = [],
  bytes: Uint8Array | string = "",
): T {
  const text = call(name, numbers, bytes) as string;
  return JSON.parse(text.replace(/("(?:address|target)": )(\d+)/g, '$1"$2"')) as T;
}

export function list(items: number[]): number[] {
  return [items.length, ...items];
}
