/** The selected function below a view: its figures, its callers and what it calls. */
import { type CallNode, callsOf, isFunction } from "../data/trees";
import { type Child, fill, h } from "../ui/dom";
import { printable, shareText } from "../ui/format";
import type { Key } from "../ui/keys";
import { nameWithin } from "../ui/names";
import { Table } from "../ui/table";
import { showToast } from "../ui/toast";
import { nameColumn, shareColumn, weightColumn } from "../views/call_columns";
import { amountText, fullName, moduleCell, nameOf, placeOf } from "../views/function_cell";
import { type App, NO_FILTERS } from "./app";
import type { Changes } from "./state";

/** Pixels that a key adds to the height. */
const STEP = 66;

interface Action extends Key {
  title: string;
}

export class Inspector {
  readonly element: HTMLElement;
  readonly keys: Key[];
  private readonly actions: Action[];
  private readonly bar = h("div", "toolbar");
  private readonly sides: HTMLElement;
  private readonly absence = h("p", "empty");
  private readonly callers = this.table("Callers", "These samples show no caller");
  private readonly callees = this.table("Callees", "It calls nothing in these samples");
  private shown?: number;

  constructor(private readonly app: App) {
    this.sides = h("div", "sides", this.callers.element, this.callees.element, this.absence);
    const grip = h("div", { class: "grip", onpointerdown: (event) => this.resize(event) });
    this.element = h("aside", { id: "inspector", class: "column" }, grip, this.bar, this.sides);
    this.actions = this.makeActions();
    const fold = { keys: ["c"], does: "Show or hide callers and callees", run: () => this.fold() };
    const size = {
      keys: ["{", "}"],
      does: "Less or more room for callers and callees",
      run: (key: string) => this.setHeight(this.sides.offsetHeight + (key === "}" ? STEP : -STEP)),
    };
    this.keys = [...this.actions, fold, size];
  }

  /** While it is in sight, the hottest match, or the hottest of all, stands in for a selection. */
  private get fn(): number | undefined {
    const { fn, matches, selection } = this.app;
    if (fn !== undefined || this.element.hidden) return fn;
    return selection.hottest(matches);
  }

  private get isFolded(): boolean {
    return this.app.state.get("callers") === "no";
  }

  update(): void {
    const { app, fn } = this;
    if (fn === undefined) return;
    const isOther = this.shown !== fn;
    const [callers, callees] = callsOf(app.selection, (this.shown = fn));
    fill(this.bar, this.heading(callers));
    this.sides.hidden = this.isFolded;
    const isAbsent = !callers.total.samples;
    this.callers.element.hidden = this.callees.element.hidden = isAbsent;
    this.absence.hidden = !isAbsent;
    if (isAbsent) return fill(this.absence, this.whyAbsent());
    if (this.isFolded) return;
    for (const [table, root, title] of [
      [this.callers, callers, "Called from"],
      [this.callees, callees, "Calls"],
    ] as const) {
      const columns = [
        shareColumn(app, "total"),
        weightColumn(app, "total"),
        nameColumn(app, title),
      ];
      if (isOther) table.element.scrollTop = 0;
      table.show({
        columns,
        rows: root.children(),
        selected: isOther ? [] : undefined,
      });
    }
  }

  /** With a link to undo each choice that may be what hides it. */
  private whyAbsent(): Child {
    const { selection, state } = this.app;
    const { filter, filtered, event } = selection;
    const undo = (text: string, changes: Changes): Child => [
      " ",
      h("a", { href: state.href(changes) }, text),
    ];
    if (!filtered && !filter.own && filter.inlines)
      return `It is in no sample of ${printable(event.name)}.`;
    return [
      "The filters leave it out.",
      filtered && undo("Remove them.", NO_FILTERS),
      filter.own && undo("Show all code.", { own: "no" }),
      !filter.inlines && undo("Show inlined functions.", { inlined: "" }),
    ];
  }

  private heading({ fn, self, total, inlined }: CallNode): Child {
    const { app } = this;
    const { module, file } = app.profile.functions[fn];
    const share = (title: string, amount: CallNode["self"]): Child =>
      h(
        "span",
        { class: "number", title: amountText(app, amount) },
        h("span", "dim", title),
        shareText(app.selection.share(amount)),
      );
    const name = nameWithin(nameOf(app, fn), this.element.clientWidth - 780);
    return [
      app.fn === undefined && h("span", "dim", app.matches?.[fn] ? "Hottest match" : "Hottest"),
      h("b", { class: "clip name", title: fullName(app, fn) }, name),
      inlined && total.samples > 0 && h("span", "tag", "inlined"),
      h("span", "where dim", moduleCell(app, module), h("span", { title: file }, placeOf(app, fn))),
      share("Self ", self),
      share("Total ", total),
      this.actions.map((action) =>
        h(
          "button",
          { title: `${action.does} (${action.keys[0]})`, onclick: () => action.run("") },
          action.title,
        ),
      ),
      h(
        "button",
        {
          class: "quiet",
          title: "Show or hide callers and callees (c)",
          "aria-expanded": String(!this.isFolded),
          onclick: () => this.fold(),
        },
        this.isFolded ? "Callers" : "Hide",
      ),
    ];
  }

  private makeActions(): Action[] {
    const { app } = this;
    const { state } = app;
    const action = (
      title: string,
      key: string,
      does: string,
      act: (fn: number) => void,
    ): Action => ({
      title,
      keys: [key],
      does,
      run: () => this.fn !== undefined && act(this.fn),
    });
    const ignored = (fn: number): string =>
      [...new Set([...app.selection.filter.ignore, fn])].join(".");
    return [
      ...app.views.flatMap(({ id, title, functionKey: key }) =>
        key
          ? [action(title, key, `Open it under ${title}`, (fn) => state.go({ view: id, fn }))]
          : [],
      ),
      action("Focus", "f", "Keep only the stacks that have it", (fn) => state.go({ focus: fn })),
      action("Ignore", "x", "Leave out the stacks that have it", (fn) =>
        state.go({ ignore: ignored(fn), fn: "", path: "" }),
      ),
      action("Copy", "y", "Copy its full name", (fn) => {
        const { name } = app.profile.functions[fn];
        // A page may be denied the clipboard.
        Promise.resolve()
          .then(() => navigator.clipboard.writeText(name))
          .then(() => showToast(`Copied ${nameWithin(name, 400)}`))
          .catch(() => prompt("Copy the name", name));
      }),
    ];
  }

  private table(label: string, empty: string): Table<CallNode> {
    return new Table<CallNode>({
      label,
      empty,
      key: ({ fn }) => fn,
      children: (node) => node.children(),
      onOpen: ({ fn }) => isFunction(fn) && this.app.state.go({ fn, path: "" }),
    });
  }

  private fold(): void {
    this.app.state.adjust({ callers: this.isFolded ? "" : "no" });
  }

  private setHeight(pixels: number): void {
    if (this.sides.offsetHeight) this.sides.style.height = `${Math.max(0, pixels)}px`;
  }

  private resize(press: PointerEvent): void {
    press.preventDefault();
    const grip = press.target as HTMLElement;
    const bottom = press.y + this.sides.offsetHeight;
    grip.setPointerCapture(press.pointerId);
    grip.onpointermove = ({ y }) => this.setHeight(bottom - y);
    grip.onlostpointercapture = () => (grip.onpointermove = null);
  }
}
