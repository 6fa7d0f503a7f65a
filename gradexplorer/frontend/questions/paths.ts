/** The ways that a gradient takes from one box, in the picture as it is folded. */

import type { ReachData } from "../data/schema";
import { orderOf, stepOf } from "../data/step";

export interface Lit {
  nodes: Set<string>;
  edges: Set<string>;
}

export const edgeKey = (from: string, to: string) => `${from} ${to}`;

/** It walks the boxes and not the picture, since a folded group may hide a cut. */
export function litFrom(
  { feeds, homes, paths }: Pick<ReachData, "feeds" | "homes" | "paths">,
  start: string,
  open: string[],
): Lit {
  const folded = paths.map((groups) => groups.find((group) => !open.includes(group)));
  const holder = (box: number) => folded[homes[box] ?? -1] ?? `${stepOf(start)}n${box}`;
  const reached = new Set([orderOf(start)]);
  const edges = new Set<string>();
  for (const box of reached) {
    for (const source of feeds[box] ?? []) {
      reached.add(source);
      edges.add(edgeKey(holder(source), holder(box)));
    }
  }
  return { nodes: new Set([...reached].map(holder)), edges };
}
