/** What a frame that is too full for a projector is split into. */

import type { ForwardFrame, LinkData, SumData } from "../data/schema";
import type { Shown } from "./passages";

/**
 * A sum of contributions, one operand's chain rule, or one stage in the working of that.
 * A forward frame has two stages: all that goes in, then its first input and the result.
 */
export interface Part {
  of: SumData | LinkData | ForwardFrame;
  stage?: number;
}

export interface Split {
  parts: Part[];
  chosen: number;
}

export function partsOf(frame: Shown): Part[] {
  if (frame.kind === "forward" && frame.inputs.length > 1)
    return [0, 1].map((stage) => ({ of: frame, stage }));
  if (frame.kind !== "backward" || frame.passage) return [];
  return [...frame.sums.filter((sum) => sum.parts), ...frame.links].map((of) => ({ of }));
}

/** One for each step from the incoming gradient to the product, and one for the product. */
export function stagesOf(part: Part): Part[] {
  const { of } = part;
  const steps = ("tensor" in of && of.rule?.before?.length) || 0;
  return steps ? Array.from({ length: steps + 1 }, (_, stage) => ({ of, stage })) : [part];
}

export function titleOf({ of, stage }: Part): string {
  if ("inputs" in of) return stage ? "Result" : "Inputs";
  if ("total" in of) return "Contributions";
  return `To ${of.name}${stage === undefined ? "" : `, step ${stage + 1}`}`;
}
