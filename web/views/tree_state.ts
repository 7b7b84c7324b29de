/** The selected frame of a tree, which the URL holds as `fn` and the `path` to it. */
import { heaviestPath, isFunction } from "../data/trees";
import type { App } from "../shell/app";

export function pathIn(app: App, key: string): number[] {
  return app.state.numbers(key, app.profile.functions.length);
}

/** A function that was selected elsewhere has no path yet, and gets its heaviest. */
export function selectedPath(app: App, upwards: boolean): number[] {
  const { fn } = app;
  const path = pathIn(app, "path");
  if (fn === undefined || path[path.length - 1] === fn) return path;
  return upwards ? [fn] : heaviestPath(fn);
}

export function selectPath(app: App, path: number[]): void {
  const fn = path[path.length - 1];
  app.state.adjust({ fn: path.length && isFunction(fn) ? fn : "", path: path.join(".") });
}
