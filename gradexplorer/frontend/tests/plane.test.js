import assert from "node:assert/strict";
import { test } from "node:test";
import { describe } from "../tensor/axes";
import { colourOf, largestOf, markTrouble } from "../tensor/colours";
import { indexOf, planeOfImage, roleOf, withRole, zoomed } from "../tensor/plane";

const SHAPE = [4, 100, 50257];

function planeOf(slicing) {
  const [top, bottom, left, right] = slicing.window;
  const block = [Math.ceil((bottom - top) / 76), Math.ceil((right - left) / 160)];
  return { slicing, block };
}

const LOGITS = planeOf({ rows: 1, columns: 2, at: [3, 0, 0], window: [0, 100, 0, 50257] });

test("a cell is named as Python would index it, and the last block is cut short", () => {
  assert.equal(indexOf(LOGITS, [0, 0]), "[3, 0:2, 0:315]");
  assert.equal(indexOf(LOGITS, [49, 159]), "[3, 98:100, 50085:50257]");
});

test("zooming in on any element ends at that element alone, and out again at the whole", () => {
  for (const [row, column] of [
    [0, 0],
    [99, 50256],
    [37, 31337],
    [1, 314],
    [98, 315],
  ]) {
    let plane = LOGITS;
    const cell = ({ slicing: { window }, block }) => [
      Math.floor((row - window[0]) / block[0]),
      Math.floor((column - window[2]) / block[1]),
    ];
    for (let turn = 0; turn < 4; turn++) plane = planeOf(zoomed(plane, SHAPE, cell(plane), 1));
    assert.equal(indexOf(plane, cell(plane)), `[3, ${row}, ${column}]`);
    for (let turn = 0; turn < 5; turn++) plane = planeOf(zoomed(plane, SHAPE, [0, 0], -1));
    assert.deepEqual(plane.slicing.window, LOGITS.slicing.window);
  }
});

test("any choice of roles leaves one axis for the columns, and another or none for the rows", () => {
  for (const axis of [0, 1, 2]) {
    for (const role of ["rows", "columns", "at"]) {
      const next = withRole(LOGITS.slicing, axis, role);
      assert.equal(roleOf(next, axis), role);
      assert.notEqual(next.rows, next.columns);
      assert.equal(typeof next.columns, "number");
    }
  }
  const line = { rows: null, columns: 0, at: [0], window: [0, 1, 0, 9] };
  assert.equal(withRole(line, 0, "at").columns, 0);
});

test("an image opens on its own two sides, wherever its colours are", () => {
  const sides = ({ rows, columns, at }) => [rows, columns, at];
  assert.deepEqual(sides(planeOfImage([8, 3, 32, 32], 1, 5)), [2, 3, [5, 0, 0, 0]]);
  assert.deepEqual(sides(planeOfImage([8, 32, 32, 3], 3, 5)), [1, 2, [5, 0, 0, 0]]);
  assert.deepEqual(sides(planeOfImage([3, 32, 32], 0, 0)), [1, 2, [0, 0, 0]]);
});

test("NaN, Inf, zero and both signs have colours of their own, and NaN sets no scale", () => {
  const cells = [Number.NaN, Infinity, 0, -2, 2];
  assert.equal(largestOf(cells), 2);
  assert.equal(new Set(cells.map((cell) => `${colourOf(cell, 2, false).slice(0, 3)}`)).size, 5);
  assert.ok(colourOf(1e-30, 2, true)[3] > 50);
  assert.equal(colourOf(0, 2, true)[3], 0);
  const pixels = Uint8ClampedArray.of(9, 9, 9, 255, 9, 9, 9, 1);
  markTrouble(pixels);
  assert.deepEqual([...pixels], [9, 9, 9, 255, ...colourOf(Number.NaN, 1, false)]);
});

test("an axis is read out by its bins", () => {
  const axis = { size: 5, width: 2, norms: [3, 0, 1], zeros: [0, 1, 0], broken: [0, 0, 0.5] };
  assert.equal(describe(axis, 1, 3), "dim 1, 2 to 3: norms up to 0, 100% zero");
  assert.equal(describe(axis, 1, 5), "dim 1, index 4: norm 1, 50% NaN or Inf");
});
