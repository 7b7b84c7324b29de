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

export interface Matches {
  /** By name. */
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

async function search(names: string[], text: string, signal: AbortSignal): Promise<Matches> {
  const anyCase = text === text.toLowerCase();
  const pattern = patternOf(text, anyCase);
  const tested = pattern && (await testNames(names, pattern, signal));
  const marked = Uint8Array.from(
    names,
    (name, fn) => tested?.[fn] || +(anyCase ? name.toLowerCase() : name).includes(text),
  );
  return { marked, isTooSlow: !!pattern && !tested };
}

const latest = new WeakMap<
  string[],
  { text: string; stopper: AbortController; found: Promise<Matches> }
>();

/** The same answer until the text changes. That cuts the earlier search short, and voids it. */
export function findMatches(names: string[], text: string): Promise<Matches> {
  const last = latest.get(names);
  if (last?.text === text) return last.found;
  last?.stopper.abort();
  const stopper = new AbortController();
  const found = search(names, text, stopper.signal);
  latest.set(names, { text, stopper, found });
  return found;
}
