/** In a long replay, the frames of one folded module are passed in one step. */

import type {
  BackwardFrame,
  ForwardFrame,
  Frame,
  LinkData,
  SumData,
  UnitData,
} from "../data/schema";

const MOST_OPERANDS = 4;
const MOST_WEIGHTS = 12;

/** The frames from `first` to `last`. Several are a passage through the group `unit`. */
export interface Stop {
  first: number;
  last: number;
  unit?: string;
}

interface Weight extends SumData {
  name: string;
}

export interface Passage {
  unit: string;
  facts: string;
  /** Named from within the group. */
  weights: Weight[];
  moreWeights: number;
}

/** A frame, or one that stands for a passage. */
export type Shown = Frame & { passage?: Passage };

export type UnitOf = (box: string) => string | undefined;

export function stopsOf(frames: Frame[], unitOf: UnitOf): Stop[] {
  const stops: Stop[] = [];
  let previous = "";
  frames.forEach(({ kind, box }, at) => {
    const phase = kind === "leaf" ? "backward" : kind;
    const unit = box && (phase === "forward" || phase === "backward") ? unitOf(box) : undefined;
    const [key, stop] = [unit ? `${phase} ${unit}` : "", stops.at(-1)];
    if (key && key === previous && stop) Object.assign(stop, { last: at, unit });
    else stops.push({ first: at, last: at });
    previous = key;
  });
  return stops;
}

export function passageOf(
  frames: Frame[],
  stop: Required<Stop>,
  unit: UnitData,
  unitOf: UnitOf,
): Shown {
  const own = frames.slice(stop.first, stop.last + 1);
  const isOutside = ({ box }: { box: string | null }) => !box || unitOf(box) !== stop.unit;
  const forward = own.filter((frame) => frame.kind === "forward");
  const backward = own.filter((frame) => frame.kind === "backward");
  const within = (name: string) => name.replace(`${unit.label}.`, "");
  const leaves = own.filter((frame) => frame.kind === "leaf");
  const weights = leaves.map(({ op, sums }) => ({ ...sums[0], name: within(op) }));
  const count = forward.length + backward.length;
  const passage: Passage = {
    unit: stop.unit,
    facts: [unit.detail, `${count} operation${count === 1 ? "" : "s"}`].filter(Boolean).join(" · "),
    weights: weights.slice(0, MOST_WEIGHTS),
    moreWeights: Math.max(0, weights.length - MOST_WEIGHTS),
  };
  const sites = new Set([...forward, ...backward].map((frame) => frame.site));
  const site = sites.size === 1 ? [...sites][0] : null;
  const shared = { op: unit.label, box: own[0]?.box, site, saved: [], passage };
  return forward.length > 0
    ? { ...shared, ...inward(forward, isOutside) }
    : { ...shared, ...outward(backward, frames.slice(stop.last + 1), isOutside) };
}

type IsOutside = (operand: { box: string | null }) => boolean;

function inward(frames: ForwardFrame[], isOutside: IsOutside) {
  const operands = frames
    .flatMap((frame) => frame.inputs)
    .filter((each) => each.box && isOutside(each));
  return {
    kind: "forward" as const,
    values: frames.flatMap((frame) => frame.values ?? []),
    inputs: [...new Map(operands.map((each) => [each.box, each])).values()].slice(0, MOST_OPERANDS),
    outputs: frames.at(-1)?.outputs ?? [],
    settings: [],
    cut: frames.find((frame) => frame.cut)?.cut ?? null,
  };
}

function outward(frames: BackwardFrame[], later: Frame[], isOutside: IsOutside) {
  const sent = frames.flatMap((frame) => frame.links).filter(isOutside);
  const totals = later.flatMap((frame) => ("sums" in frame ? frame.sums : []));
  // Where every contribution comes from this passage, their total says more than they do.
  const links = sent.flatMap(({ rule: _, soFar: __, part, ...link }): LinkData[] => {
    const sum = totals.find(({ box }) => box === link.box);
    const isWhole = sum?.partCount === sent.filter(({ box }) => box === link.box).length;
    if (!isWhole) return [{ ...link, part }];
    return part === 1 ? [{ ...link, tensor: sum.total }] : [];
  });
  return {
    kind: "backward" as const,
    nodes: frames.flatMap((frame) => frame.nodes),
    sums: frames[0]?.sums.map(({ box, caption, total }) => ({ box, caption, total })) ?? [],
    links: links.slice(0, MOST_OPERANDS),
    linkCount: links.length,
  };
}
