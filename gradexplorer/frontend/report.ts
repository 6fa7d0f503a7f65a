/** The explorer in an HTML file, where every picture was drawn ahead. */

import type { ArchiveData, DetailsData, PictureData, Refolding, StepData } from "./data/schema";
import type { Transport } from "./data/transport";
import { el } from "./dom";
import { Explorer } from "./explorer";

export async function openReport(base64: string): Promise<void> {
  try {
    const archive = await unpack(base64);
    const explorer = new Explorer(archive.page, transportOf(archive), archive.omitted);
    document.body.append(explorer.root);
  } catch (error) {
    document.body.append(el("p", "", `This report is damaged and cannot be shown. ${error}`));
  }
  document.querySelector("#gx-loading")?.remove();
}

async function unpack(base64: string): Promise<ArchiveData> {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return (await new Response(stream).json()) as ArchiveData;
}

function transportOf(archive: ArchiveData): Transport {
  const step = (key: string): StepData | undefined =>
    archive.page.first?.key === key ? archive.page.first : archive.steps[key];
  const pictures = (key: string) =>
    [step(key)?.picture, ...(archive.pictures[key] ?? [])].flatMap((picture) => picture ?? []);
  const holders = new Map<string, DetailsData>();
  for (const key of [archive.page.first?.key ?? "", ...Object.keys(archive.steps)]) {
    for (const part of [step(key), archive.details[key], ...pictures(key)]) {
      for (const box of part?.boxes ?? []) if (part) holders.set(box.id, part);
    }
  }
  const forTeaching = (key: string) =>
    [
      step(key)?.teaching?.picture ?? [],
      key === archive.page.first?.key ? archive.teaching : [],
    ].flat();
  const serving = (change: Refolding, teaching: boolean) =>
    (teaching ? forTeaching : pictures)(change.step).filter((each) => serves(each, change));
  return {
    step: async (key) => present(step(key)),
    picture: async (change, teaching) => present(nearest(serving(change, teaching), change.open)),
    box: async (id) => present(holders.get(id)),
    reach: async (key) => present(archive.reaches[key]),
    tensor: async ({ id, output, side }) => ({
      axes: archive.axes[`${id} ${output} ${side}`] ?? [],
      problem: "A saved report holds no tensors. Open them in the notebook that recorded the run.",
    }),
    lacks: {
      box: (id) => !holders.has(id),
      picture: (change, teaching) => serving(change, teaching).length === 0,
    },
  };
}

function present<Part>(part: Part | undefined): Part {
  if (part === undefined) throw new Error("That was left out of this report to keep it small.");
  return part;
}

function serves({ open, groups }: PictureData, { action, target }: Refolding): boolean {
  return target in groups && open.includes(target) === (action === "open");
}

/** The picture that changes the least. */
function nearest(pictures: PictureData[], opened: string[]): PictureData | undefined {
  const before = new Set(opened);
  const changes = ({ open }: PictureData) =>
    before.size + open.length - 2 * open.filter((group) => before.has(group)).length;
  return pictures.toSorted((a, b) => changes(a) - changes(b))[0];
}
