/** What a frame that is too full for a projector is split into. */

import type { LinkData, SumData } from "../data/schema";
import type { Shown } from "./passages";

/** A sum of contributions, or one operand's chain rule, or one stage in the working of that. */
export interface Part {
  of: SumData | LinkData;
  stage?: number;
}

export interface Split {
  parts: Part[];
  chosen: number;
}

export function partsOf(frame: Shown): Part[] {
  if (frame.kind !== "backward" || frame.passage) return [];
  return [...frame.sums.filter((sum) => sum.parts), ...frame.links].map((of) => ({ of }));
}

/** One for each step from the incoming gradient to the product, and one for the product. */
export function stagesOf({ of }: Part): Part[] {
  const steps = ("tensor" in of && of.rule?.before?.length) || 0;
  return steps ? Array.from({ length: steps + 1 }, (_, stage) => ({ of, stage })) : [{ of }];
}
