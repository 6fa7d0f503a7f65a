/** The flow view: a row for each layer from input to loss, with its sizes as bars on log scales. */

import type { Figure, FlowData, LayerData } from "../data/schema";
import { button, type Child, el, fill, moved } from "../dom";
import { bytes, count, HEALTH_WORDS, short } from "../format";
import { type Label, labelElement, labelsOf } from "./labels";

interface Measure {
  title: string;
  meaning: string;
  bar(layer: LayerData): Figure | null;
  isBytes?: true;
  tick?(layer: LayerData): Figure | null;
}

/** The powers of ten at the two ends. */
type Axis = [low: number, high: number];

const MEASURES: Measure[] = [
  {
    title: "gradient",
    meaning:
      "The norm of its weights' gradient, or of one run's part in it. " +
      "The tick is that of the gradient at its output.",
    bar: (layer) => layer.gradient,
    tick: (layer) => layer.arriving,
  },
  {
    title: "activation",
    meaning: "The root mean square of its output.",
    bar: (layer) => layer.activation,
  },
  {
    title: "update",
    meaning: "The size of the optimizer's change to its weights, over the size of those.",
    bar: (layer) => layer.update,
  },
];
const MEMORY: Measure = {
  title: "memory",
  meaning: "What it, and what follows it up to the next layer, holds until backward.",
  bar: (layer) => layer.saved || null,
  isBytes: true,
};
/** So that the small differences of a healthy model do not look like a collapse. */
const FEWEST_DECADES = 4;
const MOST_LABELS = 16;

const isSize = (figure: Figure | null | undefined): figure is number =>
  typeof figure === "number" && figure > 0;

export class Flow {
  readonly element = el("div", "gx-flow");
  readonly toggle = button("Flow", "", () => {
    this.chosenByUser = true;
    this.setOpen(Boolean(this.element.hidden));
    this.onToggle();
  });
  private readonly list = el("div", "gx-flow-rows");
  private readonly readout = el("p", "gx-flow-readout");
  private data: FlowData = { layers: [], count: 0 };
  private measures: Measure[] = [];
  private corner = "";
  private hasMemory = false;
  private current = -1;
  private chosenByUser = false;

  constructor(
    private readonly choose: (layer: LayerData) => void,
    private readonly onToggle: () => void,
  ) {
    const { list } = this;
    this.toggle.classList.add("gx-flow-toggle");
    this.toggle.title = "Sizes by layer, from input to loss";
    this.setOpen(false);
    list.tabIndex = 0;
    list.setAttribute("role", "group");
    list.setAttribute("aria-label", "Sizes by layer. Arrow keys move between layers.");
    list.addEventListener("mouseleave", () => this.describe(this.current));
    list.addEventListener("keydown", (event) => {
      const { layers } = this.data;
      const layer = layers[moved(event.key, this.current, layers.length) ?? -1];
      if (!layer) return;
      event.preventDefault();
      this.choose(layer);
    });
  }

  show(data: FlowData, corner: string): void {
    const { layers } = data;
    [this.data, this.corner] = [data, corner];
    this.toggle.hidden = layers.length < 2;
    if (this.toggle.hidden) this.setOpen(false);
    // It takes the last column's place, since a fourth would leave no room for any.
    const offered = this.hasMemory ? [...MEASURES.slice(0, -1), MEMORY] : MEASURES;
    this.measures = offered.filter(
      ({ bar }, index) => index === 0 || layers.some((layer) => bar(layer) !== null),
    );
    const columns = this.measures.map((measure) => ({ measure, axis: axisOf(measure, layers) }));
    const labels = rowLabels(layers);
    const rows = layers.map((layer, index) => {
      const label = labelElement(labels[index] ?? ["", ""]);
      const cells = columns.map(({ measure, axis }) => cell(layer, measure, axis));
      const row = el("div", "gx-flow-row", label, ...cells);
      row.dataset.health = layer.health;
      row.dataset.name = layer.name;
      row.addEventListener("click", () => this.choose(layer));
      row.addEventListener("mouseenter", () => this.describe(index));
      return row;
    });
    fill(this.list, ...rows);
    const titles = columns.map(({ measure, axis }) => title(measure, axis));
    const head = el("div", "gx-flow-head", el("span", "", corner), ...titles);
    fill(this.element, head, this.list, this.readout);
  }

  showMemory(isOn: boolean): void {
    if (isOn === this.hasMemory) return;
    const chosen = [...this.list.children].map((row) => row.matches(".gx-selected"));
    this.hasMemory = isOn;
    this.show(this.data, this.corner);
    chosen.forEach((is, row) => {
      this.list.children[row]?.classList.toggle("gx-selected", is);
    });
    this.describe(this.current);
  }

  /** Opens or closes it, unless the user has decided. */
  suggest(open: boolean): void {
    if (!this.chosenByUser) this.setOpen(open && !this.toggle.hidden);
  }

  /** Marks the layers in the selection. If there is none, the one that last ran before it. */
  select(isInside: (layer: LayerData) => boolean, ranBefore: (layer: LayerData) => boolean): void {
    const { layers } = this.data;
    const inside = layers.map(isInside);
    this.current = inside.includes(true) ? inside.indexOf(true) : layers.findLastIndex(ranBefore);
    [...this.list.children].forEach((row, index) => {
      row.classList.toggle("gx-selected", inside[index] || index === this.current);
    });
    this.describe(this.current);
  }

  private setOpen(open: boolean): void {
    this.element.hidden = !open;
    this.toggle.setAttribute("aria-pressed", String(open));
  }

  private describe(index: number): void {
    const { layers, count: total } = this.data;
    const layer = layers[index];
    const figures = this.measures.map(({ title, bar, tick, isBytes }) => {
      const [figure, ticked] = [bar, tick].map((of) => (layer && of?.(layer)) ?? null);
      const beside = isSize(ticked) ? ` (tick: ${short(ticked, 2)} at its output)` : "";
      if (isBytes && isSize(figure)) return `${title}\u00a0${bytes(figure)}`;
      return figure != null && `${title}\u00a0${short(figure, 2)}${beside}`;
    });
    const sampled = total > layers.length && `${count(layers.length)} of ${count(total)} layers`;
    const facts = [...figures, sampled].filter(Boolean).join("\u00a0· ");
    fill(this.readout, el("b", "", layer?.name, runOf(layer)), el("span", "", facts));
  }
}

function axisOf({ bar, tick }: Measure, layers: LayerData[]): Axis {
  const decades = layers.flatMap((layer) =>
    [bar(layer), tick?.(layer)].filter(isSize).map(Math.log10),
  );
  const high = decades.length ? Math.ceil(Math.max(...decades)) : 0;
  return [Math.min(Math.floor(Math.min(...decades) - 0.3), high - FEWEST_DECADES), high];
}

function title({ title: text, meaning, isBytes }: Measure, axis: Axis): HTMLElement {
  const ends = axis.map((power) =>
    el(
      "span",
      "",
      isBytes ? bytes(10 ** power) : Math.abs(power) < 3 ? short(10 ** power) : `1e${power}`,
    ),
  );
  const element = el("div", "", el("b", "", text), el("div", "gx-ends", ...ends));
  element.title = `${meaning} The scale is logarithmic.`;
  return element;
}

function cell(layer: LayerData, { bar, tick }: Measure, [low, high]: Axis): HTMLElement {
  const mark = (className: string, figure: Figure | null | undefined): Child => {
    if (!isSize(figure)) return null;
    const element = el("i", className);
    element.style.width = `${(100 * (Math.log10(figure) - low)) / (high - low)}%`;
    return element;
  };
  const figure = bar(layer);
  const element = el(
    "div",
    "gx-flow-cell",
    mark("gx-bar", figure),
    typeof figure !== "string" && mark("gx-tick", tick?.(layer)),
  );
  // Only a gradient has a health of its own.
  const broken = figure === "nan" ? "nan" : typeof figure === "string" ? "inf" : undefined;
  const health = tick ? layer.health : broken;
  if (health) element.dataset.health = health;
  if (health && !isSize(figure)) {
    element.append(el("em", "", health === "untracked" ? "frozen" : HEALTH_WORDS[health]));
  }
  return element;
}

/** Where the rows are too thin for a name each, they are labelled by block, such as "h.3". */
function rowLabels(layers: LayerData[]): Label[] {
  const every = Math.ceil(layers.length / MOST_LABELS);
  let previous = { text: "", row: -Infinity };
  return labelsOf(layers.map(({ name }) => name)).map(([block, rest], row) => {
    const turn = runOf(layers[row]);
    const label: Label = every > 1 && block ? [block + turn, ""] : [block, rest + turn];
    if (every > 1 && (row - previous.row < every || label.join() === previous.text))
      return ["", ""];
    previous = { text: label.join(), row };
    return label;
  });
}

function runOf(layer: LayerData | undefined): string {
  return layer && layer.run !== null ? `\u00a0#${count(layer.run)}` : "";
}
