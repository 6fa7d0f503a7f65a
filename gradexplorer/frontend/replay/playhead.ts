/** Where a replay stands, and so what the student may see. It knows nothing of the page. */

import type { BoxData, Frame, ReplayData } from "../data/schema";
import type { Concealed } from "../host";
import { passageOf, type Shown, type Stop, stopsOf } from "./passages";

/** Past this many, a range of modules is passed in one step too. */
const MOST_STOPS = 100;

export class Playhead {
  /** Among the stops. */
  position = 0;
  /** In predict mode, the boxes and contributions that have been revealed. Otherwise null. */
  revealed: Set<string> | null = null;
  private readonly frames: Frame[];
  private stops: Stop[] = [];
  /** The groups that are not passed in one step, though they may be folded. */
  private readonly entered: Set<string>;
  private readonly valueAt = new Map<string, number>();
  private readonly gradientAt = new Map<string, number>();
  private readonly untracked: Set<string>;

  constructor(
    private readonly data: Pick<ReplayData, "frames" | "units">,
    boxes: Pick<BoxData, "id" | "health">[],
    private readonly foldedAround: (box: string) => string[],
  ) {
    this.frames = data.frames;
    this.untracked = new Set(boxes.filter((b) => b.health === "untracked").map((b) => b.id));
    this.frames.forEach((frame, at) => {
      for (const box of frame.values ?? []) this.valueAt.set(box, at);
      for (const box of frame.gradients ?? []) {
        if (!this.gradientAt.has(box)) this.gradientAt.set(box, at);
      }
    });
    this.entered = new Set(Object.keys(data.units).filter((id) => data.units[id]?.isRange));
    this.regroup();
    if (this.stops.length > MOST_STOPS) this.entered.clear();
    this.regroup();
  }

  get last(): number {
    return this.stops.length - 1;
  }

  get frame(): Shown {
    const { first, last, unit = "" } = this.stop;
    const named = this.data.units[unit];
    if (!named) return this.frames[first] as Frame;
    return passageOf(this.frames, { first, last, unit }, named, this.unitOf);
  }

  /** The stop at which backward starts, or the last if it never does. */
  get turningPoint(): number {
    const seed = this.frames.findIndex((frame) => frame.kind === "seed");
    return seed < 0 ? this.last : this.positionOf(seed);
  }

  /** After the picture's folding has changed. It stays at the same frame. */
  regroup(): void {
    const frame = this.stops[this.position]?.first ?? 0;
    this.stops = stopsOf(this.frames, this.unitOf);
    this.position = this.positionOf(frame);
  }

  enter(unit: string): void {
    this.entered.add(unit);
    this.regroup();
  }

  /** Passes it in one step again, if it is folded. */
  leave(unit: string): void {
    this.entered.delete(unit);
    this.regroup();
  }

  concealed(box: string): Concealed {
    const reached = this.stop.last;
    const value = (this.valueAt.get(box) ?? 0) > reached;
    if (value || this.untracked.has(box)) return { value, gradient: value };
    if (this.revealed) return { value, gradient: !this.revealed.has(box) };
    // That a box gets no gradient is known only when backward has finished.
    return { value, gradient: (this.gradientAt.get(box) ?? this.frames.length - 1) > reached };
  }

  /** In predict mode, uncovers a box's gradient. False if there was nothing to uncover. */
  reveal(box: string): boolean {
    const { value, gradient } = this.concealed(box);
    if (!this.revealed || value || !gradient) return false;
    this.revealed.add(box);
    return true;
  }

  /** The stop that works out a box's gradient: its sum if it has one, else its chain rule. */
  workingOf(box: string): number | undefined {
    const sum = this.frames.findLastIndex(
      (frame) => "sums" in frame && frame.sums.some((each) => each.box === box && each.parts),
    );
    const frame = sum < 0 ? this.gradientAt.get(box) : sum;
    return frame && this.positionOf(frame);
  }

  /** The scalars that have some of their contributions, with the sum so far. */
  partialSums(): Map<string, string> {
    const sums = new Map<string, string>();
    if (this.revealed) return sums;
    for (const frame of this.frames.slice(0, this.stop.last + 1)) {
      if (frame.kind !== "backward") continue;
      for (const { box, soFar } of frame.links) {
        if (box && soFar && this.concealed(box).gradient) sums.set(box, soFar);
      }
    }
    return sums;
  }

  private get stop(): Stop {
    return this.stops[this.position] as Stop;
  }

  private positionOf(frame: number): number {
    return this.stops.findIndex(({ last }) => last >= frame);
  }

  private readonly unitOf = (box: string): string | undefined =>
    this.foldedAround(box).find((group) => group in this.data.units && !this.entered.has(group));
}
