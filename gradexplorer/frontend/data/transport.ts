import type {
  DetailsData,
  OpenedData,
  PictureData,
  ReachData,
  Refolding,
  StepData,
  TensorRequest,
  WhatIfData,
  WhatIfRequest,
} from "./schema";

/** Where the explorer gets more: the kernel, or the rest of the HTML file. */
export interface Transport {
  step(key: string): Promise<StepData>;
  picture(change: Refolding, teaching: boolean): Promise<PictureData>;
  /** The data of one box that is missing from its step's. */
  box(id: string): Promise<DetailsData>;
  reach(step: string): Promise<ReachData>;
  tensor(request: TensorRequest): Promise<OpenedData>;
  whatIf?(request: WhatIfRequest): Promise<WhatIfData>;
  /** What a file cannot supply, so that the page offers no way to it. A kernel lacks nothing. */
  lacks?: { box(id: string): boolean; picture(change: Refolding, teaching: boolean): boolean };
}
