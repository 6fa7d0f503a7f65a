/** The picture: its nodes and edges by id, and what clicks and keys on it mean. */

import { button, el, fill, svg } from "../dom";
import { Overview } from "./overview";
import { type Rect, Viewport } from "./viewport";

export interface StageActions {
  /** Moves the selection to a node or a folded group. */
  pick(node: string): void;
  /** Follows a pick that was a click or Enter, and no arrow key. */
  press(): void;
  open(group: string): void;
  close(group: string): void;
  closeAroundSelection(): void;
  search(): void;
}

const KEYS =
  "Drag to pan. Ctrl and the wheel zoom. Arrow keys move between nodes, Enter unfolds, " +
  "Backspace folds, + and − zoom, 0 fits, / searches.";
const HALO = 9.5;
const PIN_ROOM = 28; // the pin's height, and the canvas's faded edge

export class Stage {
  readonly element = el("div", "gx-stage");
  private readonly overview: Overview = new Overview((x, y) => this.viewport.jump(x, y));
  private readonly canvas = el("div", "gx-canvas");
  readonly viewport: Viewport = new Viewport(this.canvas, (inSight) => {
    const { clientWidth, clientHeight, classList } = this.element;
    classList.toggle("gx-crowded", !this.viewport.readableIn(clientWidth, clientHeight));
    this.overview.frame(inSight);
  });
  readonly zoom = el(
    "div",
    "gx-zoom",
    button("−", "Zoom out", () => this.viewport.zoom(1 / 1.3)),
    button("+", "Zoom in (or Ctrl and the wheel)", () => this.viewport.zoom(1.3)),
    button("Fit", "Fit the whole graph", () => this.viewport.fit()),
  );
  nodes = new Map<string, SVGGElement>();
  edges: SVGGElement[] = [];
  /** A weight with many uses is drawn again at each. */
  stubs = new Map<string, SVGGElement>();
  private frames = new Map<string, SVGRectElement>();

  constructor(private readonly actions: StageActions) {
    const { element } = this;
    element.tabIndex = 0;
    element.setAttribute("role", "application");
    element.setAttribute("aria-label", `Autograd graph. ${KEYS}`);
    fill(element, this.canvas, this.overview.element);
    element.addEventListener("click", (event) => this.onClick(event.target as Element));
    element.addEventListener("keydown", (event) => this.onKey(event));
  }

  /** Without a picture, the stage says why. */
  draw(source: string, problem: string): void {
    // As XML, not HTML: the painter escapes for XML.
    const parsed = source && new DOMParser().parseFromString(source, "image/svg+xml");
    const picture = parsed ? document.importNode(parsed.documentElement as Element, true) : null;
    fill(this.canvas, picture ?? el("p", "gx-empty", problem));
    this.nodes = this.byId(".gx-node");
    this.stubs = this.byId(".gx-stub");
    this.frames = this.byId(".gx-frame");
    this.edges = [...this.canvas.querySelectorAll<SVGGElement>(".gx-edge")];
    const cards = [...this.nodes].flatMap(([id, { dataset }]) => {
      const rect = this.rect(id);
      return rect ? [{ rect, health: dataset.health ?? "" }] : [];
    });
    this.overview.draw(picture as SVGSVGElement | null, cards);
    this.viewport.hold(picture as SVGSVGElement | null);
  }

  /** The place of a node or an open group. Read from attributes, so it works while detached. */
  rect(id: string): Rect | null {
    const cards = this.nodes.get(id)?.querySelectorAll<SVGRectElement>(".gx-card") ?? [];
    const shape = [...cards].at(-1) ?? this.frames.get(id);
    if (!shape) return null;
    const rect = {
      x: shape.x.baseVal.value,
      y: shape.y.baseVal.value,
      width: shape.width.baseVal.value,
      height: shape.height.baseVal.value,
    };
    for (let group = shape.parentNode; group instanceof SVGGElement; group = group.parentNode) {
      const { e, f } = group.transform.baseVal.getItem(0).matrix;
      rect.x += e;
      rect.y += f;
    }
    return rect;
  }

  /** Pans to a node if it is out of sight. */
  show(id: string | null): void {
    const rect = this.rect(id ?? "");
    if (rect) this.viewport.show(rect);
  }

  /** Centres on a node, along with as much of the finding's path as fits. */
  focus(id: string | null): void {
    const target = this.rect(id ?? "");
    const touching = this.edges.filter((edge) => ends(edge).includes(id ?? ""));
    const onPath = this.nodes.get(id ?? "")?.matches(".gx-on-path, .gx-culprit");
    const distance = ({ x, y }: Rect) => Math.hypot(x - (target?.x ?? 0), y - (target?.y ?? 0));
    const rects = (ids: string[]) => ids.flatMap((other) => this.rect(other) ?? []);
    const path = [...this.nodes].filter(([, node]) => onPath && node.matches(".gx-on-path"));
    const neighbours = [
      ...rects(touching.filter((edge) => edge.matches(".gx-on-path, .gx-cut")).flatMap(ends)),
      ...rects(path.map(([other]) => other)).sort((a, b) => distance(a) - distance(b)),
    ];
    this.viewport.focus(target, neighbours, rects([...this.nodes.keys()]));
  }

  /** Gives the class to exactly these nodes. */
  mark(className: string, marked: (id: string) => boolean): void {
    for (const [id, node] of this.nodes) node.classList.toggle(className, marked(id));
  }

  /** And to the stubs of exactly these boxes. */
  markStubs(className: string, marked: (box: string) => boolean): void {
    for (const [id, stub] of this.stubs) stub.classList.toggle(className, marked(this.real(id)));
  }

  /** What a stub stands for. Any other node stands for itself. */
  real(id: string): string {
    return this.stubs.get(id)?.dataset.of ?? id;
  }

  /** Outlines an open group. */
  markFrame(id: string | null): void {
    for (const [other, frame] of this.frames) frame.classList.toggle("gx-chosen", other === id);
  }

  /** Takes the signs off the groups that cannot be opened or folded. */
  markFixed(isFixed: (id: string, open: boolean) => boolean): void {
    for (const each of this.canvas.querySelectorAll<SVGGElement>(".gx-group, .gx-frame-title")) {
      const fixed = isFixed(each.dataset.id ?? "", !each.matches(".gx-group"));
      each.classList.toggle("gx-fixed", fixed);
    }
  }

  /** Rings the node that a finding blames, and pins these words on it. */
  blame(id: string | null, words: string): void {
    this.mark("gx-culprit", (node) => node === id);
    for (const old of this.canvas.querySelectorAll(".gx-pin, .gx-halo")) old.remove();
    const width = words.length * 7 + 14;
    const rect = this.rect(id ?? "");
    this.overview.blame(rect);
    if (!rect) return;
    this.viewport.extend(rect.y + rect.height + PIN_ROOM);
    // Below and to the right, clear of the labels on edges and frames.
    const transform = `translate(${rect.width - width + 12} ${rect.height - 2})`;
    this.nodes.get(id ?? "")?.append(
      // The culprit's own ring is taken, so this one shows that it is selected.
      svg("rect", {
        class: "gx-halo",
        x: -HALO,
        y: -HALO,
        width: rect.width + 2 * HALO,
        height: rect.height + 2 * HALO,
        rx: 14,
      }),
      svg(
        "g",
        { class: "gx-pin", transform },
        svg("rect", { width, height: 18, rx: 9 }),
        svg("text", { x: width / 2, y: 13 }, words),
      ),
    );
  }

  markEdges(className: string, marked: (from: string, to: string) => boolean): void {
    for (const edge of this.edges) edge.classList.toggle(className, marked(...ends(edge)));
  }

  private byId<Found extends SVGElement>(selector: string): Map<string, Found> {
    const found = [...this.canvas.querySelectorAll<Found>(selector)];
    return new Map(found.map((element) => [element.dataset.id ?? "", element]));
  }

  private onClick(target: Element): void {
    const hit = target.closest<SVGGElement>(".gx-node, .gx-stub, .gx-frame-title");
    const id = hit?.dataset.of ?? hit?.dataset.id;
    if (!hit || !id) return;
    if (hit.matches(".gx-frame-title")) {
      if (!hit.matches(".gx-fixed")) this.actions.close(id);
      return;
    }
    this.actions.pick(id);
    this.actions.press();
    if (hit.matches(".gx-group:not(.gx-fixed)")) this.actions.open(id);
    else this.show(id);
  }

  private onKey(event: KeyboardEvent): void {
    if (event.target !== this.element || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.shiftKey && event.key === "Enter") return; // it runs the notebook's cell
    const current = this.canvas.querySelector<SVGGElement>(".gx-node.gx-selected");
    const id = current?.dataset.id;
    const commands: Record<string, () => void> = {
      ArrowUp: () => this.move(id, 0, -1),
      ArrowDown: () => this.move(id, 0, 1),
      ArrowLeft: () => this.move(id, -1, 0),
      ArrowRight: () => this.move(id, 1, 0),
      Enter: () => current && this.onClick(current),
      Backspace: () => this.actions.closeAroundSelection(),
      "+": () => this.viewport.zoom(1.3),
      "=": () => this.viewport.zoom(1.3),
      "-": () => this.viewport.zoom(1 / 1.3),
      "0": () => this.viewport.fit(),
      "/": () => this.actions.search(),
    };
    const command = commands[event.key];
    if (!command) return;
    event.preventDefault();
    event.stopPropagation();
    command();
  }

  /** Up and down follow edges where there are any. Otherwise, the nearest node that way. */
  private move(from: string | undefined, dx: number, dy: number): void {
    const centre = (id: string) => {
      const { x, y, width, height } = this.rect(id) ?? { x: 0, y: 0, width: 0, height: 0 };
      return [x + width / 2, y + height / 2] as const;
    };
    const [x, y] = from ? centre(from) : [0, 0];
    const cost = (id: string) => {
      const [otherX, otherY] = centre(id);
      const ahead = (otherX - x) * dx + (otherY - y) * dy;
      const aside = Math.abs((otherX - x) * dy + (otherY - y) * dx);
      return from && ahead <= 1 ? Infinity : ahead + 3 * aside;
    };
    const joined = this.edges
      .map(ends)
      .flatMap(([a, b]) => (dy > 0 && a === from ? [b] : dy < 0 && b === from ? [a] : []));
    for (const candidates of [joined, [...this.nodes.keys()]]) {
      const reachable = candidates.filter((id) => this.nodes.has(id) && cost(id) < Infinity);
      const [next] = reachable.sort((a, b) => cost(a) - cost(b));
      if (next) {
        this.actions.pick(next);
        this.show(next);
        return;
      }
    }
  }
}

export function ends(edge: SVGGElement): [string, string] {
  return [edge.dataset.from ?? "", edge.dataset.to ?? ""];
}
