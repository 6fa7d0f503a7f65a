import assert from "node:assert/strict";
import { test } from "node:test";
import { LoadedStep } from "../data/step";
import { litFrom } from "../questions/paths";
import { pullOf } from "../questions/reach";

// A weight (0) feeds 1. That is cut from 2 inside a group, which takes another weight (3).
const REACH = { feeds: [[], [0], [3], [], [2]], homes: [0, 1, 1, 0, 0], paths: [[], ["g"]] };

test("a cut inside a folded group keeps what lies behind it dark", () => {
  const { nodes, edges } = litFrom(REACH, "s0n4", []);
  assert.deepEqual([...nodes].sort(), ["g", "s0n3", "s0n4"]);
  assert.ok(edges.has("s0n3 g") && !edges.has("s0n0 g"));
});

test("an open group shows which of its boxes are lit", () => {
  assert.deepEqual([...litFrom(REACH, "r1s7n4", ["g"]).nodes].sort(), [
    "r1s7n2",
    "r1s7n3",
    "r1s7n4",
  ]);
});

test("a deep graph needs no deep stack", () => {
  const feeds = Array.from({ length: 50_000 }, (_, box) => (box ? [box - 1] : []));
  const chain = { feeds, homes: feeds.map(() => 0), paths: [[]] };
  assert.equal(litFrom(chain, "s0n49999", []).nodes.size, 50_000);
});

test("only a clear cosine is called a pull", () => {
  assert.deepEqual([-0.8, -0.02, 0.5].map(pullOf), ["against", "across", "with"]);
});

test("a box is held by its outermost folded group", () => {
  const picture = { boxes: [], sites: {}, open: ["outer"], groups: {} };
  const boxes = [{ id: "s0n1", groups: ["outer", "inner", "innermost"] }, { id: "s0n2" }];
  const step = new LoadedStep({ boxes, sites: {}, picture });
  assert.equal(step.holder("s0n1"), "inner");
  assert.equal(step.holder("s0n2"), null);
  assert.deepEqual(step.around("s0n1", "inner"), ["outer"]);
});
