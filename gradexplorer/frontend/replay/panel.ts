/** The panel beside the picture. In Present, a frame that is too full shows a part at a time. */

import type { TensorData } from "../data/schema";
import { el, fill } from "../dom";
import { type Fit, firstThatFits, IN_A_NOTEBOOK, IN_LARGE_TYPE, ON_A_PROJECTOR } from "./fitting";
import { frameView, type Scene } from "./frame";
import { type Part, partsOf, type Split, stagesOf } from "./parts";
import type { Shown } from "./passages";

const USUAL_NUMBER = "-0.1234";

export class FramePanel {
  readonly element = el("section", "gx-chain");
  /** The part that is shown. */
  part = 0;
  /** None unless the frame had to be split. */
  parts: Part[] = [];

  constructor() {
    this.element.setAttribute("aria-live", "polite");
  }

  say(text: string): void {
    this.parts = [];
    fill(this.element, el("p", "", text));
  }

  show(frame: Shown, scene: Scene, presenting: boolean): void {
    const { element } = this;
    element.dataset.kind = frame.kind;
    const best = (fits: Fit[], shown: Scene, split: Split | null) =>
      firstThatFits(element, fits, (fit) => {
        element.classList.toggle("gx-tight", fit.crowded);
        element.classList.toggle("gx-narrow", fit.narrow);
        element.style.setProperty("--gx-scale", String(fit.scale));
        fill(element, ...frameView(frame, shown, fit, split));
      });
    const measured = scene.predicting && frame.kind !== "forward" ? withStandIns(scene) : scene;
    const isLarge = (split: Split | null) => best(IN_LARGE_TYPE, measured, split) !== undefined;

    const parts = presenting && !isLarge(null) ? partsOf(frame) : [];
    this.parts = parts.flatMap((part, chosen) =>
      isLarge({ parts, chosen }) ? part : stagesOf(part),
    );
    this.part = Math.max(0, Math.min(this.part, this.parts.length - 1));
    const split = this.parts.length > 1 ? { parts: this.parts, chosen: this.part } : null;
    const fits = presenting ? ON_A_PROJECTOR : IN_A_NOTEBOOK;
    const chosen = best(fits, measured, split);
    // A "?" or a number that has been revealed can be wider than its stand-in.
    if (measured !== scene) best(fits.slice(chosen ? fits.indexOf(chosen) : -1), scene, split);
  }
}

/** Leaves room for every answer, without a look at any. */
function withStandIns(scene: Scene): Scene {
  const standIn = ({ shape, cells }: TensorData): TensorData =>
    cells === undefined
      ? { shape, summary: `norm ${USUAL_NUMBER}` }
      : { shape, cells: cells.replace(/\S+/g, USUAL_NUMBER) };
  const tensor = (id: number) => {
    const real = scene.tensor(id);
    return real && standIn(real);
  };
  return { ...scene, tensor, covered: () => false };
}
