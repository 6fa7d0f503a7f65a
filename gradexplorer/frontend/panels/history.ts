/** The whole run: the loss curve over a layer-by-step heat map of gradient norms. */

import type { HistoryData, LossData, RankData } from "../data/schema";
import { button, el, fill, svg } from "../dom";
import { count, dot, HEALTH_WORDS, short, TROUBLE_COLOURS } from "../format";
import { labelElement, labelsOf } from "./labels";

type Kept = RankData["steps"][number];
type Cell = HistoryData["norms"][number][number];
type Trouble = keyof typeof COLOURS;

/** Light to dark green, so that the colours of trouble keep their meaning. */
const LOWEST = [232, 245, 196];
const HIGHEST = [0, 78, 56];
const COLOURS = { ...TROUBLE_COLOURS, idle: "#8a94a630" };
const TROUBLE_WORDS = { ...HEALTH_WORDS, idle: "not trained" };
const SHORTEST_LABELLED_ROW = 0.95; // em
const MAP_HEIGHT = 8; // em

function trouble(norm: Cell): Trouble | null {
  if (typeof norm !== "number") return norm === "-inf" ? "inf" : norm;
  return norm === 0 ? "zero" : null;
}

function range(numbers: number[]): [number, number] {
  return [
    numbers.reduce((a, b) => Math.min(a, b), Infinity),
    numbers.reduce((a, b) => Math.max(a, b), -Infinity),
  ];
}

const isNumber = (figure: Cell | null): figure is number => typeof figure === "number";

export function history(data: HistoryData, kept: Kept[], open: (key: string) => void): HTMLElement {
  const columns = data.periods.length;
  const columnOf = (step: number) => data.periods.findIndex(([, last]) => step <= last);
  const [low, high] = range(data.norms.flat().filter((n): n is number => isNumber(n) && n > 0));
  const rowHeight = Math.min(1.5, MAP_HEIGHT / data.names.length);
  const map = heatMap(data, low, high);
  map.style.height = `${rowHeight * data.names.length}em`;

  const hint = "Gradient norm by layer and step. Click to open the nearest kept step.";
  const readout = el("span", "gx-history-readout", hint);
  const [figureAxis, figureCurve] = chosenFigure(data.curves);
  const plot = el("div", "gx-plot", ...data.losses.map(lossCurve), figureCurve, map);
  const columnAt = ({ clientX }: MouseEvent) => {
    const { left, width } = plot.getBoundingClientRect();
    return Math.max(0, Math.min(columns - 1, Math.floor(((clientX - left) / width) * columns)));
  };
  plot.addEventListener("mousemove", (event) => {
    const { top, height } = map.getBoundingClientRect();
    const row = Math.floor(((event.clientY - top) / height) * data.names.length);
    readout.textContent = describe(data, row, columnAt(event));
  });
  plot.addEventListener("mouseleave", () => {
    readout.textContent = hint;
  });
  plot.addEventListener("click", (event) => {
    const step = data.opens[columnAt(event)];
    if (step) open(step);
  });
  const leftOf = (step: number) => {
    const column = columnOf(step);
    return `${(100 * ((column < 0 ? columns - 1 : column) + 0.5)) / columns}%`;
  };
  for (const { key, index } of kept) {
    const marker = el("div", "gx-kept");
    marker.dataset.step = key;
    marker.style.left = leftOf(index);
    plot.append(marker);
  }
  for (const { step, index, headline } of data.spikes) {
    const flag = button("spike", headline, () => open(step), "gx-spike");
    flag.addEventListener("click", (event) => event.stopPropagation());
    flag.style.left = leftOf(index);
    flag.classList.toggle("gx-leftward", 2 * columnOf(index) > columns);
    plot.append(flag);
  }

  const buttons = kept.map(({ key, index, name }) => {
    const step = button(count(index), `Open ${name}`, () => open(key));
    step.dataset.step = key;
    return step;
  });
  const ends = [data.periods[0]?.[0], data.periods.at(-1)?.[1]].map((n) => `step ${count(n ?? 0)}`);
  return el(
    "div",
    data.losses.length > 1 || figureCurve ? "gx-history gx-several-losses" : "gx-history",
    el(
      "div",
      "",
      ...data.losses.map((loss) => lossAxis(loss)),
      figureAxis,
      rowLabels(data.names, rowHeight),
    ),
    el("div", "", plot, el("div", "gx-ends", el("span", "", ends[0]), el("span", "", ends[1]))),
    readout,
    el("div", "gx-history-key", key(data, low, high), el("span", "", "Kept in full", ...buttons)),
  );
}

/** The figures of learning take turns in one row, so that the history stays short. */
function chosenFigure(curves: LossData[]): [axis?: HTMLElement, curve?: HTMLElement] {
  if (curves.length === 0) return [];
  const [axis, plot] = [el("div"), el("div")];
  const choice = el("select", "", ...curves.map((curve) => el("option", "", titleOf(curve))));
  choice.setAttribute("aria-label", "Figure to plot");
  const show = () => {
    const curve = curves[choice.selectedIndex];
    if (!curve) return;
    fill(axis, lossAxis(curve, curves.length > 1 ? choice : undefined));
    fill(plot, lossCurve(curve));
  };
  choice.addEventListener("change", () => {
    show();
    choice.focus();
  });
  show();
  return [axis, plot];
}

function heatMap(data: HistoryData, low: number, high: number): HTMLCanvasElement {
  const canvas = el("canvas", "gx-heat-map");
  canvas.width = data.periods.length;
  canvas.height = data.names.length;
  const context = canvas.getContext("2d");
  if (!context) return canvas;
  const span = Math.log(high) - Math.log(low);
  data.norms.forEach((row, y) => {
    row.forEach((norm, x) => {
      const kind = trouble(norm);
      const share = isNumber(norm) && span > 0 ? (Math.log(norm) - Math.log(low)) / span : 0.5;
      context.fillStyle = kind ? COLOURS[kind] : shade(share);
      context.fillRect(x, y, 1, 1);
    });
  });
  return canvas;
}

function shade(share: number): string {
  return `rgb(${LOWEST.map((from, i) => Math.round(from + share * ((HIGHEST[i] ?? 0) - from)))})`;
}

function lossCurve({ values: loss }: LossData): SVGSVGElement {
  const [low, high] = range(loss.filter(isNumber));
  // A loss that blows up would flatten the rest of a linear curve.
  const scaled = isLogarithmic(low, high) ? Math.log : (number: number) => number;
  const span = scaled(high) - scaled(low);
  const y = (number: number) => (span > 0 ? 95 - (90 * (scaled(number) - scaled(low))) / span : 50);
  const path = loss.map((number, x) => {
    if (!isNumber(number)) return "";
    // A loss that was not computed in some column carries on. One that was NaN breaks off.
    const before = loss.findLast((other, at) => at < x && other !== null) ?? null;
    return `${isNumber(before) ? "L" : "M"}${x + 0.5},${y(number)}h0`;
  });
  const broken = loss.map(
    (number, x) =>
      typeof number === "string" &&
      svg("rect", { x, width: 1, height: 100, "data-health": number === "nan" ? "nan" : "inf" }),
  );
  const box = { viewBox: `0 0 ${loss.length} 100`, preserveAspectRatio: "none", class: "gx-loss" };
  return svg("svg", box, ...broken, svg("path", { d: path.join("") }));
}

function isLogarithmic(low: number, high: number): boolean {
  return low > 0 && high / low > 50;
}

function titleOf({ name, values }: LossData): string {
  return isLogarithmic(...range(values.filter(isNumber))) ? `${name} (log)` : name;
}

function lossAxis(curve: LossData, title: HTMLElement = el("b", "", titleOf(curve))): HTMLElement {
  const [low, high] = range(curve.values.filter(isNumber));
  const end = (number: number) => el("span", "", Number.isFinite(number) && short(number, 3));
  title.title = curve.name;
  return el("div", "gx-loss-axis", end(high), title, end(low));
}

function rowLabels(names: string[], rowHeight: number): HTMLElement {
  const every = Math.ceil(SHORTEST_LABELLED_ROW / rowHeight);
  const labels = labelsOf(names).flatMap((text, row) => {
    if (row % every) return [];
    const label = el("div", "", labelElement(text));
    label.style.height = `${rowHeight * Math.min(every, names.length - row)}em`;
    label.title = names[row] ?? "";
    return label;
  });
  return el("div", every > 1 ? "gx-row-labels gx-sparse" : "gx-row-labels", ...labels);
}

function key(data: HistoryData, low: number, high: number): HTMLElement {
  const ramp = el("span", "gx-ramp");
  ramp.style.background = `linear-gradient(to right, ${shade(0)}, ${shade(1)})`;
  const troubles = [...new Set(data.norms.flat().map(trouble))].filter((kind) => kind !== null);
  const swatches = troubles.flatMap((kind) => {
    const swatch = dot(kind === "idle" ? "ok" : kind);
    swatch.title = "";
    swatch.style.background = COLOURS[kind];
    return [swatch, TROUBLE_WORDS[kind]];
  });
  const scale = low <= high ? ["Norm ", short(low, 2), ramp, short(high, 2)] : [];
  const unscaled = data.scales.some((factor) => factor !== null) && " Without the loss scale.";
  return el("span", "", ...scale, ...swatches, unscaled);
}

function cellText(norm: Cell): string {
  return norm === "none" || norm === "idle" ? TROUBLE_WORDS[norm] : short(norm);
}

function describe(data: HistoryData, row: number, column: number): string {
  const [first, last] = data.periods[column] ?? [0, 0];
  const losses = [...data.losses, ...data.curves].map(({ name, values }) => {
    const loss = values[column] ?? null;
    return loss !== null && `${name} ${short(loss)}`;
  });
  const norm = data.norms[row]?.[column];
  const scale = data.scales[column] ?? null;
  const own = data.optimizerSteps[column] ?? null;
  return [
    first === last ? `step ${count(first)}` : `worst of steps ${count(first)} to ${count(last)}`,
    own !== null && `optimizer step ${count(own)}`,
    ...losses,
    norm !== undefined && `${data.names[row]}: ${cellText(norm)}`,
    scale !== null && `loss scale ${short(scale)}`,
  ]
    .filter(Boolean)
    .join(" · ");
}
