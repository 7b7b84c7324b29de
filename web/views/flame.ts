/** The flame graph of the selection, from the roots or, inverted, from the leaves. */
import { TRUNCATED } from "../data/profile";
import { moduleRows, type Selection } from "../data/selection";
import {
  bottomUp,
  type CallNode,
  follow,
  heaviestPath,
  holdMatch,
  isFunction,
  matchesBelow,
  pathOf,
  ROOT,
  topDown,
} from "../data/trees";
import type { App } from "../shell/app";
import type { Changes } from "../shell/state";
import { type Child, fill, h } from "../ui/dom";
import { FlameGraph } from "../ui/flame";
import { shareText } from "../ui/format";
import { nameWithin } from "../ui/names";
import { amountText, fullName, moduleCell, nameOf, placeOf } from "./function_cell";
import { pathIn, selectedPath, selectPath } from "./tree_state";
import type { Pane, View } from "./view";

const WIDE_FRAME = 0.01;
const LEGEND_LENGTH = 8;
const LEGEND_FRAMES = 1000;

function describe(app: App, node: CallNode, inverted: boolean): Child {
  const { fn } = node;
  const facts = isFunction(fn)
    ? [app.profile.functions[fn].module, placeOf(app, fn), node.inlined && "inlined"]
    : [fn === TRUNCATED && "The outer callers of these stacks are not known"];
  return [
    h("b", "", fullName(app, fn)),
    h("div", "dim", facts.filter(Boolean).join(" · ")),
    h("div", "", inverted ? "" : "Total ", amountText(app, node.total)),
    !inverted && node.self.samples > 0 && h("div", "", "Self ", amountText(app, node.self)),
  ];
}

function fillOf(app: App, { fn }: CallNode): string {
  if (fn === TRUNCATED) return "--warning-soft";
  return fn === ROOT ? "--line" : app.fillOf(app.profile.functions[fn].module);
}

/** Modules that run no code of their own still colour the frames of callers. */
function callingModules(selection: Selection, root: CallNode): string[] {
  const { functions } = selection.profile;
  const wide = [root];
  for (let i = 0; i < wide.length && i < LEGEND_FRAMES; i++)
    for (const child of wide[i].children()) {
      if (selection.share(child.total) < WIDE_FRAME) break;
      wide.push(child);
    }
  const modules = new Set(wide.slice(1).map(({ fn }) => functions[fn].module));
  for (const module of ["", ...moduleRows(selection).map((row) => row.module)])
    modules.delete(module);
  return [...modules];
}

function legend(app: App, root: CallNode): Child {
  const { selection } = app;
  const running = moduleRows(selection)
    .slice(0, LEGEND_LENGTH)
    .map((row) =>
      h(
        "a",
        {
          href: app.state.href({ module: row.module }),
          title: `Keep the samples that ran in ${row.module}`,
        },
        moduleCell(app, row.module),
        shareText(selection.share(row)),
      ),
    );
  if (running.length === LEGEND_LENGTH) return running;
  const calling = callingModules(selection, root).slice(0, LEGEND_LENGTH - running.length);
  return [running, calling.map((module) => h("span", "", moduleCell(app, module)))];
}

export function flamePane(app: App): Pane {
  const { state } = app;
  const graph = new FlameGraph<CallNode>("Flame graph");
  const toolbar = h("div", "toolbar");
  const isInverted = (): boolean => state.get("inverted") === "yes";
  const invert = (): void => state.go({ inverted: isInverted() ? "" : "yes", zoom: "", path: "" });

  function frames(): { root: CallNode; zoom: CallNode } {
    const root = (isInverted() ? bottomUp : topDown)(app.selection);
    return { root, zoom: follow(root, pathIn(app, "zoom")) };
  }

  const matchesIn = (top: CallNode): Map<number, CallNode> =>
    matchesBelow(app.selection, app.matches!, top);

  function hasInZoom(): ((fn: number) => boolean) | undefined {
    const { root, zoom } = frames();
    const near = zoom !== root && app.matches && matchesIn(zoom);
    return near ? (fn) => near.has(fn) : undefined;
  }

  function toMatch(fn: number, closer: boolean): Changes {
    const { root, zoom } = frames();
    const near = zoom !== root ? matchesIn(zoom).get(fn) : undefined;
    const node = near ?? (isInverted() ? matchesIn(root).get(fn) : follow(root, heaviestPath(fn)));
    if (!node) return { fn, path: "", zoom: "" };
    const top = near ? zoom : root;
    const isNarrow = !graph.canLabel(node.total.weight / top.total.weight);
    const [path, shown] = [node, closer && isNarrow ? node : top].map((at) => pathOf(at).join("."));
    return { fn, path, zoom: shown };
  }

  function update(): void {
    const { selection, matches } = app;
    const inverted = isInverted();
    const { root, zoom } = frames();
    const path = selectedPath(app, inverted);
    const selected = follow(root, path);
    const zoomText = `${shareText(selection.share(zoom.total))} in ${nameWithin(nameOf(app, zoom.fn), 260)}`;
    fill(
      toolbar,
      h(
        "button",
        { "aria-pressed": String(inverted), title: "Start from the leaves (v)", onclick: invert },
        "Inverted",
      ),
      zoom === root
        ? h("span", "dim clip", "Double-click a frame to zoom")
        : h(
            "a",
            { class: "chip", href: state.href({ zoom: "" }), title: "Zoom out (Escape)" },
            h("span", "clip", `Zoom: ${zoomText}`),
          ),
      h("div", "legend", legend(app, root)),
    );
    graph.show({
      root,
      zoom,
      selected: selected.fn === path[path.length - 1] ? selected : undefined,
      children: (node) => node.children(),
      parent: (node) => node.parent,
      weight: (node) => node.total.weight,
      name: (node) => nameOf(app, node.fn),
      fill: (node) => fillOf(app, node),
      italic: (node) => node.inlined,
      describe: (node) => describe(app, node, inverted),
      matches: matches && ((node) => matches[node.fn] === 1),
      holdMatch: matches && ((nodes) => holdMatch(selection, matches, nodes)),
      onSelect: (node) => selectPath(app, pathOf(node)),
      onZoom: (node) => state.go({ zoom: pathOf(node).join(".") }),
    });
  }

  return {
    element: h("div", "column", toolbar, graph.element),
    update,
    hasInZoom,
    toMatch,
    focus: () => graph.element.focus(),
    keys: [...graph.keys, { keys: ["v"], does: "Invert the flame graph", run: invert }],
  };
}

export const flameView: View = {
  id: "flame",
  title: "Flame graph",
  inspector: true,
  needsSamples: true,
  create: flamePane,
};
