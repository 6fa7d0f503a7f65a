/** The pictures of a tensor: a heat map with a cursor, or its images. */

import type { ImagesData, PlaneData } from "../data/schema";
import { button, type Child, el } from "../dom";
import { count, dot, HEALTH_WORDS, short, TROUBLE_COLOURS } from "../format";
import { colourOf, largestOf, markTrouble, SIGN_COLOURS } from "./colours";
import { type Cell, decoded, indexOf } from "./plane";

const KEYS = "Arrow keys move, Enter or + zooms in, − zooms out.";
const MOST_RINGS = 8;
const DENSE = 600; // cells, among which a single one is easily missed
const STEPS: Record<string, Cell> = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
};

function canvasOf(pixels: Uint8ClampedArray<ArrayBuffer>, width: number): HTMLCanvasElement {
  const canvas = el("canvas");
  [canvas.width, canvas.height] = [width, pixels.length / 4 / width];
  canvas.getContext("2d")?.putImageData(new ImageData(pixels, width), 0, 0);
  return canvas;
}

function spoken(cell: number): string {
  if (Number.isNaN(cell)) return "NaN";
  if (!Number.isFinite(cell)) return cell > 0 ? "Inf" : "-Inf";
  return Number.isSafeInteger(cell) ? String(cell) : short(cell, 6);
}

export class HeatMap {
  readonly element = el("div", "gx-map");
  readonly key: HTMLElement;
  cursor: Cell;
  private readonly cells: Float64Array;
  private readonly marker = el("i", "gx-map-cursor");

  constructor(
    private readonly plane: PlaneData,
    isDifference: boolean,
    private readonly say: (text: string) => void,
    zoom: (way: 1 | -1) => void,
  ) {
    const { element } = this;
    const { width, height } = plane;
    const cells = new Float64Array(decoded(plane.cells).buffer);
    const largest = largestOf(cells);
    const pixels = Uint8ClampedArray.from(
      [...cells].flatMap((c) => colourOf(c, largest, isDifference)),
    );
    const broken = [...cells.keys()].filter((at) => !Number.isFinite(cells[at]));
    const ringed = cells.length > DENSE && broken.length <= MOST_RINGS ? broken : [];
    const start = broken[0] ?? cells.findIndex((cell) => Math.abs(cell) === largest);
    this.cells = cells;
    this.cursor = [Math.floor(start / width), start % width];
    this.key = key(cells, largest, isDifference);
    const rings = ringed.map((at) => {
      const ring = el("i", "gx-map-ring");
      ring.dataset.health = Number.isNaN(cells[at]) ? "nan" : "inf";
      ring.style.left = `${(100 * ((at % width) + 0.5)) / width}%`;
      ring.style.top = `${(100 * (Math.floor(at / width) + 0.5)) / height}%`;
      return ring;
    });
    element.append(canvasOf(pixels, width), ...rings, this.marker);
    element.style.setProperty("--gx-rows", String(height));
    element.style.setProperty("--gx-columns", String(width));
    element.tabIndex = 0;
    element.dataset.control = "map";
    element.setAttribute("role", "application");
    element.setAttribute("aria-label", `Heat map. ${KEYS}`);
    const follow = ({ clientX, clientY }: MouseEvent) => {
      const box = element.getBoundingClientRect();
      const [y, x] = [(clientY - box.top) / box.height, (clientX - box.left) / box.width];
      this.point([Math.floor(y * height), Math.floor(x * width)]);
    };
    element.addEventListener("mousemove", follow);
    element.addEventListener("click", (event) => {
      follow(event);
      zoom(1);
    });
    element.addEventListener("keydown", (event) => {
      if (event.ctrlKey || event.metaKey || (event.shiftKey && event.key === "Enter")) return;
      const [step, [row, column]] = [STEPS[event.key], this.cursor];
      if (step) this.point([row + step[0], column + step[1]]);
      else if (["Enter", "+", "=", "-"].includes(event.key)) zoom(event.key === "-" ? -1 : 1);
      else return;
      event.preventDefault();
    });
  }

  point(to = this.cursor): void {
    const { width, height, block } = this.plane;
    const row = Math.max(0, Math.min(height - 1, to[0]));
    const column = Math.max(0, Math.min(width - 1, to[1]));
    this.cursor = [row, column];
    this.marker.style.inset = `${(100 * row) / height}% auto auto ${(100 * column) / width}%`;
    const joint = block[0] * block[1] > 1 ? " at worst" : " =";
    const number = spoken(this.cells[row * width + column] ?? 0);
    this.say(`${indexOf(this.plane, this.cursor)}${joint} ${number}`);
  }
}

function key(cells: Float64Array, largest: number, isDifference: boolean): HTMLElement {
  const isSigned = cells.some((cell) => cell < 0 && Number.isFinite(cell));
  const ramp = el("span", "gx-ramp");
  const stops = [isSigned && SIGN_COLOURS.negative, "transparent", SIGN_COLOURS.positive];
  ramp.style.background = `linear-gradient(to right, ${stops.filter(Boolean)})`;
  const scale = largest ? [short(isSigned ? -largest : 0, 2), ramp, short(largest, 2)] : [];
  const present = {
    zero: !isDifference && cells.includes(0),
    nan: cells.some(Number.isNaN),
    inf: cells.includes(Infinity) || cells.includes(-Infinity),
  };
  const swatches = (["zero", "nan", "inf"] as const).flatMap((health): Child[] => {
    const swatch = dot(health);
    swatch.style.background = TROUBLE_COLOURS[health];
    return present[health] ? [swatch, HEALTH_WORDS[health]] : [];
  });
  return el("span", "gx-map-key", ...scale, ...swatches);
}

export function gallery(images: ImagesData, open: (image: number) => void): HTMLElement {
  const pixels = decoded(images.pixels);
  const length = 4 * images.width * images.height;
  markTrouble(pixels);
  const tiles = Array.from({ length: images.count }, (_, place) => {
    const number = images.first + place;
    const canvas = canvasOf(pixels.slice(place * length, (place + 1) * length), images.width);
    const content = [canvas, el("span", "", count(number))];
    const tile = button(content, `Open image ${count(number)}`, () => open(number), "gx-image");
    tile.dataset.control = "map";
    return tile;
  });
  return el("div", "gx-gallery", ...tiles);
}
