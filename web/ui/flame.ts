/** A flame graph of any tree, root at the top. Its owner keeps the zoom and the selection. */
import "./flame.css";
import { font, onResize, paint, prepare, textured } from "./canvas";
import { type Child, fill, h } from "./dom";
import { type Box, FlameLayout, type FlameTree } from "./flame_layout";
import { plural } from "./format";
import { type Key, pressKey } from "./keys";
import { fitName } from "./names";
import { hideTooltip, showTooltip } from "./tooltip";

const ROW = 19;
const PADDING = 4;
const NARROWEST_LABEL = 26;
const NARROWEST_NOTE = 140;

export interface Flame<Node> extends FlameTree<Node> {
  name(node: Node): string;
  /** What `paint` takes. "--text" must be legible on it. */
  fill(node: Node): string;
  /** Stands before the name and outlasts it, to say in words what the colour says: "+12%". */
  mark?(node: Node): string;
  italic?(node: Node): boolean;
  /** During a search. Matches are bold and underlined, and the others fade. */
  matches?(node: Node): boolean;
  /** During a search: whether nodes that are too narrow to draw have a match at or below them. */
  holdMatch?(nodes: Node[]): boolean;
  /** For the tooltip, and for screen readers. */
  describe(node: Node): Child;
  zoom?: Node;
  selected?: Node;
  /** Both should lead to another `show`. */
  onSelect(node: Node): void;
  onZoom(node: Node): void;
}

export class FlameGraph<Node> {
  readonly element: HTMLElement;
  /** Give them to the pane, for the help. */
  readonly keys: Key[] = [
    { keys: ["ArrowUp"], does: "Select the frame above", run: () => this.climb() },
    { keys: ["ArrowDown"], does: "Select the first frame below", run: () => this.descend() },
    {
      keys: ["ArrowLeft", "ArrowRight"],
      does: "Select the frame beside",
      run: (key) => this.sidestep(key === "ArrowLeft" ? -1 : 1),
    },
    {
      keys: ["Enter"],
      does: "Zoom to the selection",
      run: () => this.flame.onZoom(this.flame.selected ?? this.zoom),
    },
    {
      keys: ["Backspace"],
      does: "Zoom out by one frame",
      run: () => this.flame.onZoom(this.flame.parent(this.zoom) ?? this.zoom),
    },
    { keys: ["Escape"], does: "Zoom out fully", run: () => this.flame.onZoom(this.flame.root) },
  ];
  private readonly canvas = h("canvas");
  private readonly extent = h("div", "", this.canvas);
  private readonly spoken = h("div", { class: "spoken", "aria-live": "polite" });
  private flame!: Flame<Node>;
  private layout?: FlameLayout<Node>;
  private clicked?: Node;

  constructor(label: string) {
    this.element = h(
      "div",
      {
        class: "flame",
        tabindex: 0,
        role: "application",
        "aria-label": label,
        onkeydown: (event) => pressKey(this.keys, event),
        onscroll: () => this.draw(),
        onmousemove: (event) => this.hover(event),
        onmouseleave: hideTooltip,
        onclick: (event) => this.click(event),
        ondblclick: () => this.clicked && this.flame.onZoom(this.clicked),
      },
      this.extent,
      this.spoken,
    );
    onResize(this.element, () => this.draw());
  }

  /** The element must be in the page. */
  show(flame: Flame<Node>): void {
    const before = this.flame as Flame<Node> | undefined;
    const zoomed = before?.zoom !== flame.zoom;
    const moved = before?.selected !== flame.selected;
    this.flame = flame;
    if (zoomed || before?.root !== flame.root) this.layout = undefined;
    const layout = this.laidOut();
    if (zoomed) this.scrollTo(layout.zoomRow - 3);
    if (moved && flame.selected) this.reveal(layout.rowOf(flame.selected));
    if (moved) fill(this.spoken, flame.selected && flame.describe(flame.selected));
    this.draw();
  }

  /** Whether a frame with this part of the zoom's weight has room for its name. */
  canLabel(share: number): boolean {
    return share * this.element.clientWidth >= NARROWEST_LABEL;
  }

  private get zoom(): Node {
    return this.flame.zoom ?? this.flame.root;
  }

  private get cursor(): Node {
    const { selected } = this.flame;
    return selected && this.laidOut().boxOf(selected) ? selected : this.zoom;
  }

  private laidOut(): FlameLayout<Node> {
    const width = this.element.clientWidth;
    if (this.layout?.width !== width) this.layout = new FlameLayout(this.flame, this.zoom, width);
    return this.layout;
  }

  /** Lays out what is in sight when `top` is the first row. */
  private extend(top: number): void {
    const layout = this.laidOut();
    const end = Math.ceil(top + this.element.clientHeight / ROW) + 1;
    if (layout.rows.length <= end) layout.reach(end);
    this.extent.style.height = `${(layout.rows.length + 1) * ROW}px`;
  }

  private scrollTo(row: number): void {
    this.extend(row);
    this.element.scrollTop = row * ROW;
  }

  private reveal(row: number): void {
    const [top, count] = [this.element.scrollTop / ROW, this.element.clientHeight / ROW];
    if (row < top) this.scrollTo(row);
    else if (row + 1 > top + count) this.scrollTo(row + Math.min(6, count / 2) - count);
  }

  private climb(): void {
    this.flame.onSelect(this.flame.parent(this.cursor) ?? this.cursor);
  }

  /** Zooms in where the child would be too narrow to see. */
  private descend(): void {
    const { cursor } = this;
    const child = this.flame.children(cursor).find((node) => this.flame.weight(node) > 0);
    if (!child) return;
    if (!this.laidOut().boxOf(child)) this.flame.onZoom(cursor === this.zoom ? child : cursor);
    this.flame.onSelect(child);
  }

  private sidestep(step: number): void {
    const { cursor } = this;
    const layout = this.laidOut();
    const boxes = layout.rows[layout.rowOf(cursor)].filter(({ narrow }) => !narrow);
    const beside = boxes[boxes.findIndex(({ node }) => node === cursor) + step];
    if (beside) this.flame.onSelect(beside.node);
  }

  private boxUnder(event: MouseEvent): Box<Node> | undefined {
    const { left, top } = this.extent.getBoundingClientRect();
    return this.layout?.boxAt(Math.floor((event.clientY - top) / ROW), event.clientX - left);
  }

  /** Selecting can scroll, so the second click of a double one may be over another frame. */
  private click(event: MouseEvent): void {
    hideTooltip();
    if (event.detail > 1) return;
    const box = this.boxUnder(event);
    this.clicked = box && (box.narrow?.[0] ?? box.node);
    if (this.clicked) this.flame.onSelect(this.clicked);
  }

  private hover(event: MouseEvent): void {
    const box = this.boxUnder(event);
    this.canvas.style.cursor = box ? "pointer" : "";
    if (!box) hideTooltip();
    else if (!box.narrow) showTooltip(event, this.flame.describe(box.node));
    else showTooltip(event, `${plural(box.narrow.length, "frame")} too narrow to draw; zoom in`);
  }

  private draw(): void {
    if (!this.flame) return;
    const { scrollTop, clientHeight } = this.element;
    this.extend(scrollTop / ROW);
    const layout = this.laidOut();
    const height = Math.min(clientHeight, (layout.rows.length + 1) * ROW);
    const context = prepare(this.canvas, layout.width, height);
    const painter = new Painter(context, this.flame);
    const end = Math.min(layout.rows.length, (scrollTop + height) / ROW);
    for (let row = Math.max(0, Math.floor(scrollTop / ROW)); row < end; row++)
      for (const box of layout.rows[row])
        painter.box(box, Math.round(row * ROW - scrollTop), row < layout.zoomRow);
  }
}

class Painter<Node> {
  private readonly narrow = textured("--page", "--line-strong", "rising");
  private readonly fonts = ["", "italic", "bold", "italic bold"].map((style) => font(11.5, style));
  private readonly fills = new Map<string, string>();
  private readonly toSelected = new Set<Node>();
  private style = -1;

  constructor(
    private readonly context: CanvasRenderingContext2D,
    private readonly flame: Flame<Node>,
  ) {
    for (let node = flame.selected; node; node = flame.parent(node)) this.toSelected.add(node);
  }

  box(box: Box<Node>, top: number, isCaller: boolean): void {
    const { context, flame } = this;
    const { node, narrow } = box;
    const left = Math.round(box.left);
    const width = Math.max(1, Math.round(box.left + box.width) - left - 1);
    const matched = narrow ? flame.holdMatch?.(narrow) : flame.matches?.(node);
    context.globalAlpha = !matched && (isCaller || flame.matches) ? 0.4 : 1;
    context.fillStyle = narrow ? this.narrow : this.color(matched ? "--match" : flame.fill(node));
    context.fillRect(left, top, width, ROW - 1);
    context.globalAlpha = 1;
    if (matched) {
      context.fillStyle = this.color("--warning");
      context.fillRect(left, top + ROW - 3, width, 2);
    }
    if (!narrow && width >= NARROWEST_LABEL) this.label(node, left, top, width, !!matched);
    else if (narrow && width >= NARROWEST_NOTE) this.note(narrow.length, left, top);
    if (narrow ? narrow.some((node) => this.toSelected.has(node)) : node === flame.selected) {
      context.strokeStyle = this.color("--text");
      context.lineWidth = 2;
      context.strokeRect(left + 1, top + 1, Math.max(1, width - 2), ROW - 3);
    }
  }

  private color(fill: string): string {
    if (!this.fills.has(fill)) this.fills.set(fill, paint(fill));
    return this.fills.get(fill)!;
  }

  private note(count: number, left: number, top: number): void {
    const { context } = this;
    const text = plural(count, "narrow frame");
    context.font = this.fonts[(this.style = 0)];
    context.fillStyle = this.color("--page");
    context.fillRect(left + PADDING, top + 2, context.measureText(text).width + 4, ROW - 5);
    context.fillStyle = this.color("--dim");
    context.fillText(text, left + PADDING + 2, top + ROW / 2);
  }

  private label(node: Node, left: number, top: number, width: number, bold: boolean): void {
    const { context, flame } = this;
    const style = 2 * +bold + +!!flame.italic?.(node);
    if (style !== this.style) context.font = this.fonts[(this.style = style)];
    const room = width - 2 * PADDING;
    const mark = flame.mark?.(node) ? `${flame.mark(node)} ` : "";
    const measure = (text: string): number => context.measureText(text).width;
    const fits = (text: string): boolean => text.length * 4 < room && measure(mark + text) <= room;
    let text = (mark + fitName(flame.name(node), fits)).slice(0, room / 2);
    for (let used = measure(text); used > room && text.length > 2; used = measure(text))
      text = `${text.slice(0, Math.max(1, Math.min(text.length - 2, (text.length * room) / used)))}…`;
    context.fillStyle = this.color("--text");
    context.fillText(text, left + PADDING, top + ROW / 2);
  }
}
