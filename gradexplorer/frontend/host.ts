/** What the explorer offers to replay. Boxes are named by their ids. */

import type {
  ElementsData,
  PictureData,
  Refolding,
  StepData,
  WhatIfData,
  WhatIfRequest,
} from "./data/schema";

/** Which of a box's figures are hidden. */
export interface Concealed {
  value: boolean;
  gradient: boolean;
}

/** A further part of the details panel. */
export type Section = (box: string, elements?: ElementsData) => HTMLElement | null;

/** The step as Teach shows it, with no finding marked. */
export interface Variant {
  data: Partial<StepData>;
  /** Given if its numbers are not the recording's, so that no recorded picture will do. */
  refold?(change: Refolding): Promise<PictureData>;
}

/** "press" follows a selection that was made by a click or by Enter. */
export type HostEvent = "step" | "picture" | "select" | "press" | "dispose";

export interface Host {
  readonly root: HTMLElement;
  readonly slots: {
    readonly toolbar: HTMLElement;
    readonly below: HTMLElement;
    readonly aside: HTMLElement;
  };
  /** Null until the first step has loaded, and for a run that recorded nothing. */
  step(): StepData | null;
  /** The same, as it is without a variant. */
  recorded(): StepData | null;
  /** Absent where there is no kernel. Null if the kernel failed, which the explorer says. */
  readonly whatIf?: (request: WhatIfRequest) => Promise<WhatIfData | null>;
  /** The folded groups around a box, outermost first. */
  foldedAround(box: string): string[];
  /** The box's node, or the folded group that holds it. */
  element(box: string): SVGGElement | null;
  edges(from: string, to: string): SVGGElement[];
  selected(): string | null;
  select(box: string | null): void;
  /** Pans to the box if it is out of sight. */
  show(box: string): void;
  /** Fits the picture, or centres this box or the selection in one that is too large. */
  fit(box?: string | null): void;
  refold(action: Refolding["action"], group: string): Promise<boolean>;
  /** Shows a variant of the step, or with null the step itself. */
  wear(variant: Variant | null): void;
  /** The source lines of a site of the current step, with its expression marked. */
  source(site: number): HTMLElement;
  on(event: HostEvent, listener: () => void): void;
  addDetails(section: Section): void;
  conceal(rule: ((box: string) => Concealed) | null): void;
}
