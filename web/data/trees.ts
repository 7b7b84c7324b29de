/** Call trees of a selection. A node asks for its children when it first needs them. */
import { askNumbers, askRows } from "./engine";
import { TRUNCATED } from "./profile";
import { type Amount, amountAt, oncePerSelection, type Selection } from "./selection";

/** The `fn` of the root of a whole profile. */
export const ROOT = -1;

export class CallNode {
  readonly id: number;
  readonly fn: number;
  /** Upwards, the part of the total that is in the tree's first function itself. */
  readonly self: Amount;
  readonly total: Amount;
  /** In every sample. */
  readonly inlined: boolean;
  private found?: CallNode[];

  private constructor(
    private readonly selection: Selection,
    numbers: Float64Array,
    at: number,
    readonly parent?: CallNode,
  ) {
    this.id = numbers[at];
    this.fn = numbers[at + 1];
    this.self = amountAt(numbers, at + 2);
    this.total = amountAt(numbers, at + 4);
    this.inlined = !!numbers[at + 6];
  }

  static ask(selection: Selection, name: string, about: number, parent?: CallNode): CallNode[] {
    if (!selection.isLatest) return [];
    return askRows(name, [about], 7, (numbers, at) => new CallNode(selection, numbers, at, parent));
  }

  /** Heaviest first. */
  children(): CallNode[] {
    return (this.found ??= CallNode.ask(this.selection, "children", this.id, this));
  }
}

/** From the roots of the stacks down, and from their leaves up. */
export const topDown = oncePerSelection((selection) => CallNode.ask(selection, "root", 0)[0]);
export const bottomUp = oncePerSelection((selection) => CallNode.ask(selection, "root", 1)[0]);

const knownCalls = oncePerSelection(() => new Map<number, CallNode[]>());

/** The roots of a function's callers and of its callees. Under recursion the outermost call counts. */
export function callsOf(selection: Selection, fn: number): CallNode[] {
  const known = knownCalls(selection);
  if (!known.has(fn)) known.set(fn, CallNode.ask(selection, "calls", fn));
  return known.get(fn)!;
}

/** The functions from the root down to the heaviest call of `fn`; none if it has no samples. */
export function heaviestPath(fn: number): number[] {
  return isFunction(fn) ? [...askNumbers("heaviest-path", [fn])] : [fn];
}

/** Likewise always into the heaviest callee, for as long as that is hot. */
export function hotPath(): number[] {
  return [...askNumbers("hot-path")];
}

/** Whether any of the nodes has a marked function at or beyond it. */
export function holdMatch(selection: Selection, marked: Uint8Array, nodes: CallNode[]): boolean {
  if (!selection.isLatest) return false;
  selection.search(marked);
  const ids = nodes.map(({ id }) => id);
  return !!askNumbers("holds-match", ids)[0];
}

/** So many nodes are looked at, which keeps a search for nearly everything quick. */
const MOST_VISITS = 5000;

/** By marked function, its heaviest node at or beyond `top`. */
export function matchesBelow(
  selection: Selection,
  marked: Uint8Array,
  top: CallNode,
): Map<number, CallNode> {
  const found = new Map<number, CallNode>();
  const open = [top];
  for (let visits = 0, node; visits < MOST_VISITS && (node = open.pop()); visits++) {
    const known = found.get(node.fn)?.total.weight ?? -1;
    if (marked[node.fn] && node.total.weight > known) found.set(node.fn, node);
    for (const child of [...node.children()].reverse())
      if (holdMatch(selection, marked, [child])) open.push(child);
  }
  return found;
}

/** The functions from below the root down to `node`. */
export function pathOf(node: { fn: number; parent?: typeof node }): number[] {
  const path = [];
  for (let at = node; at.parent; at = at.parent) path.push(at.fn);
  return path.reverse();
}

/** The node at the end of `path`, or as far along it as the tree goes. */
export function follow<Node extends { fn: number; children(): Node[] }>(
  root: Node,
  path: number[],
): Node {
  let node = root;
  for (const fn of path) {
    const child = node.children().find((child) => child.fn === fn);
    if (!child) break;
    node = child;
  }
  return node;
}

export function isFunction(fn: number): boolean {
  return fn !== ROOT && fn !== TRUNCATED;
}
