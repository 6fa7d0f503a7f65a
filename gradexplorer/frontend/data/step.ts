/** One step as the page knows it: its data, and the picture that it was last shown in. */

import type {
  BoxData,
  DetailsData,
  Health,
  PictureData,
  Refolding,
  SiteData,
  StepData,
} from "./schema";

export class LoadedStep {
  readonly boxes = new Map<string, BoxData>();
  private readonly sites: Record<string, SiteData> = {};
  picture: PictureData;

  constructor(readonly data: StepData) {
    this.picture = data.picture;
    this.learn(data);
    this.learn(data.picture);
  }

  /** A variant has groups of its own, so its search finds a group by the group's output. */
  varied(changes: Partial<StepData>): LoadedStep {
    const data = { ...this.data, ...changes };
    const known = new Set(data.boxes.map(({ id }) => id));
    const matches = data.matches.flatMap(({ group: _, ...match }) =>
      known.has(match.box) ? match : [],
    );
    return new LoadedStep({ ...data, matches });
  }

  learn({ boxes, sites }: DetailsData): void {
    for (const box of boxes) this.boxes.set(box.id, box);
    Object.assign(this.sites, sites);
  }

  site(index: number | undefined): SiteData | undefined {
    return index === undefined ? undefined : this.sites[index];
  }

  /** The node that stands for a box: its own, or its outermost folded group. */
  holder(box: string | null | undefined): string | null {
    if (!box || !this.boxes.get(box)?.groups) return null;
    return this.foldedAround(box)[0] ?? box;
  }

  foldedAround(box: string): string[] {
    return this.around(box).filter((group) => !this.picture.open.includes(group));
  }

  /** The box that a node speaks for: itself, or a group's output. */
  representative(node: string): string {
    return this.picture.groups[node]?.output ?? node;
  }

  /** The groups around a box, or around one of those groups, outermost first. */
  around(box: string, group?: string): string[] {
    const groups = this.boxes.get(box)?.groups ?? [];
    return group ? groups.slice(0, groups.indexOf(group)) : groups;
  }

  /** The healths of all that a node stands for. */
  healths(node: string): Health[] {
    const own = this.boxes.get(node)?.health;
    return this.picture.groups[node]?.healths ?? (own ? [own] : []);
  }

  change(action: Refolding["action"], target: string): Refolding {
    return { step: this.data.key, open: this.picture.open, action, target };
  }
}

/** A box's id ends in its place in the running order. */
export function orderOf(box: string): number {
  return Number(box.slice(box.lastIndexOf("n") + 1));
}

/** A box's id starts with the key of its step. */
export function stepOf(box: string): string {
  return box.slice(0, box.lastIndexOf("n"));
}
