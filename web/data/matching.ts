/**
 * Which functions a search matches. A regular expression can backtrack for hours on a long name, so
 * it runs in a worker that can be ended.
 */

const PATIENCE_MS = 3000;
/** Says when it begins, since its own start must not count against the pattern. */
const WORKER = `onmessage = ({ data: { names, pattern } }) => {
  postMessage(null);
  postMessage(Uint8Array.from(names, (name) => +pattern.test(name)));
};`;

/** The search for the functions that have no symbols. */
export const UNNAMED = "is:unnamed";

export interface Searchable {
  /** What a pattern is tried on. */
  name: string;
  /** What the page shows. */
  label: string;
  module?: string;
  unnamed?: boolean;
}

export interface Matches {
  /** By function. */
  marked: Uint8Array;
  /** The pattern was given up, and only the text was looked for. */
  isTooSlow: boolean;
}

interface TrustedTypes {
  createPolicy(name: string, rules: object): { createScriptURL(url: string): string };
}

let workerAddress: string | undefined;

/** The page's policy takes a script's address only from a maker, and this one knows just one. */
function trustWorker(): string {
  const address = URL.createObjectURL(new Blob([WORKER], { type: "text/javascript" }));
  const { trustedTypes } = window as { trustedTypes?: TrustedTypes };
  const maker = trustedTypes?.createPolicy("search", { createScriptURL: () => address });
  return maker?.createScriptURL("") ?? address;
}

/** Undefined if it takes too long, or a later search has taken over. */
function testNames(
  names: string[],
  pattern: RegExp,
  signal: AbortSignal,
): Promise<Uint8Array | undefined> {
  const worker = new Worker((workerAddress ??= trustWorker()));
  let timer = 0;
  return new Promise<Uint8Array | undefined>((resolve) => {
    signal.addEventListener("abort", () => resolve(undefined));
    worker.addEventListener("error", () => resolve(undefined));
    worker.onmessage = ({ data }: MessageEvent<Uint8Array | null>) => {
      if (data) resolve(data);
      else timer = setTimeout(resolve, PATIENCE_MS);
    };
    worker.postMessage({ names, pattern });
  }).finally(() => {
    clearTimeout(timer);
    worker.terminate();
  });
}

/** Undefined for a plain text, and for half of a C++ name, which is no regular expression. */
function patternOf(text: string, anyCase: boolean): RegExp | undefined {
  if (!/[^\w :<>,]/.test(text)) return undefined;
  try {
    // A leading ".*" changes no match, and squares the work.
    return new RegExp(text.replace(/^\.\*(?=\w)/, ""), anyCase ? "i" : "");
  } catch {
    return undefined;
  }
}

/** Whether a label has the text in it, where "…" stands for what the page left out of a long name. */
function holds(label: string, pieces: string[]): boolean {
  let at = 0;
  for (const piece of pieces) {
    at = label.indexOf(piece, at);
    if (at < 0) return false;
    at += piece.length;
  }
  return true;
}

/** What the page shows is found as it is shown: only a text that no name has in it is a pattern. */
async function search(among: Searchable[], text: string, signal: AbortSignal): Promise<Matches> {
  const anyCase = text === text.toLowerCase();
  const pieces = text.split("…");
  const plainly = ({ label }: Searchable): boolean =>
    holds(anyCase ? label.toLowerCase() : label, pieces);
  const tests: ((one: Searchable) => boolean | undefined)[] =
    text === UNNAMED ? [({ unnamed }) => unnamed] : [plainly, ({ module }) => module === text];
  for (const test of tests) {
    const marked = Uint8Array.from(among, (one) => +!!test(one));
    if (marked.includes(1)) return { marked, isTooSlow: false };
  }
  const pattern = patternOf(text, anyCase);
  const names = among.map(({ name }) => name);
  const tested = pattern && (await testNames(names, pattern, signal));
  return { marked: tested ?? new Uint8Array(among.length), isTooSlow: !!pattern && !tested };
}

const latest = new WeakMap<
  Searchable[],
  { text: string; stopper: AbortController; found: Promise<Matches> }
>();

/** The same answer until the text changes. That cuts the earlier search short, and voids it. */
export function findMatches(among: Searchable[], text: string): Promise<Matches> {
  const last = latest.get(among);
  if (last?.text === text) return last.found;
  last?.stopper.abort();
  const stopper = new AbortController();
  const found = search(among, text, stopper.signal);
  latest.set(among, { text, stopper, found });
  return found;
}
