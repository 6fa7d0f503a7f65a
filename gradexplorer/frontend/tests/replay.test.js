import assert from "node:assert/strict";
import { test } from "node:test";
import { summarised } from "../replay/grid";
import { Playhead } from "../replay/playhead";
import { written } from "../replay/sums";
import { notchFor, parsed, turned } from "../whatif/field";

const zeros = (count) => Array.from({ length: count }, () => ["0", "1"]);

test("a long sum keeps what weighs the most, and NaN before all", () => {
  const terms = [...zeros(20), ["2", "1"], ["0", "Inf"], ["-3", "1"]];
  assert.equal(written(terms), "0 × Inf + (-3) × 1 + 2 × 1 + 20 zeros");
  assert.equal(written(zeros(20)), "0 × 1 + … (20 terms, all 0)");
  const many = written(Array.from({ length: 40 }, (_, at) => [String(at + 1), "2"]));
  assert.match(many, /^40 × 2 \+ 39 × 2 \+ .* \+ \d+ smaller$/);
});

test("a long sum says nothing of the size of hidden terms", () => {
  assert.match(written(Array.from({ length: 40 }, () => ["?", "2"])), / more$/);
});

test("a grid's summary counts its bad elements, or gives its norm", () => {
  const of = (cells) => summarised({ shape: [3], cells }).summary;
  assert.deepEqual(["3 0 -4", "0 0 0", "NaN -Inf Inf"].map(of), [
    "norm 5",
    "all 0",
    "1 NaN, 2 Inf",
  ]);
});

// x feeds a and then b, both in the module m, which has the weight w. The range r holds m.
function playhead(open) {
  const sum = (box) => ({ box, caption: box, total: 0 });
  const link = (box, part) => ({ box, name: box, caption: box, tensor: 1, part });
  const operand = (box) => ({ role: "input", name: box, box, tensor: 0 });
  const forward = (box, ...inputs) => ({
    kind: "forward",
    box,
    values: [box],
    inputs: inputs.map(operand),
    outputs: [operand(box)],
  });
  const backward = (box, gradients, ...links) => ({
    kind: "backward",
    box,
    nodes: [box],
    gradients,
    sums: [sum(box)],
    links,
  });
  const frames = [
    { kind: "start" },
    forward("a", "x", "w"),
    forward("b", "a", "x"),
    { kind: "seed", box: "b", gradients: ["b"], sums: [sum("b")] },
    backward("b", ["a"], link("a"), link("x", 1)),
    backward("a", ["w", "x"], link("w"), link("x", 2)),
    { kind: "leaf", box: "w", op: "net.w", sums: [sum("w")] },
    { kind: "leaf", box: "x", op: "x", sums: [{ ...sum("x"), total: 7, partCount: 2 }] },
    { kind: "end" },
  ];
  const units = {
    r: { label: "r", detail: "", isRange: true },
    m: { label: "net", detail: "Net", isRange: false },
  };
  const folded = (box) => (box === "x" ? [] : ["r", "m"].filter((group) => !open.includes(group)));
  return new Playhead({ frames, units }, [], folded);
}

test("a folded module is passed in one step each way, with what crosses its border", () => {
  const head = playhead([]);
  assert.deepEqual([head.last, head.turningPoint], [5, 2]);
  head.position = 1;
  assert.deepEqual([head.frame.op, head.frame.inputs.map(({ box }) => box)], ["net", ["x"]]);
  assert.deepEqual(head.concealed("b"), { value: false, gradient: true });
  head.position = 3;
  assert.deepEqual(
    head.frame.links.map(({ box, tensor }) => [box, tensor]),
    [["x", 7]],
  );
  assert.deepEqual(
    head.frame.passage.weights.map(({ name }) => name),
    ["w"],
  );
  assert.equal(head.concealed("w").gradient, false);
});

test("opening a module keeps the place, and hides what is then still to come", () => {
  const open = [];
  const head = playhead(open);
  head.position = 3;
  open.push("r", "m");
  head.regroup();
  assert.deepEqual([head.position, head.last, head.concealed("w").gradient], [4, 8, true]);
});

test("a dragged number lands on a notch, so that it can be 0", () => {
  assert.deepEqual([[2, -0.75], [0], [0.02, "nan"]].map(notchFor), [0.1, 0.1, 0.001]);
  assert.deepEqual(
    [turned(0.33, -3, 0.1), turned(0.1, 2, 0.1), turned(Number.NaN, 1, 1)],
    [0, 0.3, 1],
  );
});

test("only a finite number is taken from a field", () => {
  assert.deepEqual([" 1e-3", "−2", "0,5"].map(parsed), [0.001, -2, 0.5]);
  assert.ok(["", "a", "Infinity", "1,000.5"].every((text) => parsed(text) === undefined));
});
