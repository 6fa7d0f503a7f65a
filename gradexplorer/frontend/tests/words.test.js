import assert from "node:assert/strict";
import { test } from "node:test";
import { moved } from "../dom";
import { bytes, percent, short } from "../format";
import { labelsOf } from "../panels/labels";

test("sizes change their unit before they need a fourth digit", () => {
  const sizes = [0, 4, 999, 1000, 999_499, 999_600, 103e6, 2.5e9];
  const told = ["0 B", "4 B", "999 B", "1 kB", "999 kB", "1 MB", "103 MB", "2.5 GB"];
  assert.deepEqual(sizes.map(bytes), told);
});

test("only none is 0% and only all is 100%", () => {
  assert.deepEqual([0, 1e-6, 0.5, 0.99999, 1].map(percent), [
    "0%",
    "<0.1%",
    "50%",
    ">99.9%",
    "100%",
  ]);
});

test("numbers are short", () => {
  const told = [0.123456, 12345, 1e-7, "nan", "-inf"].map((figure) => short(figure));
  assert.deepEqual(told, ["0.1235", "1.235e4", "1e-7", "NaN", "-Inf"]);
});

test("labels drop what all layers share, and keep the block", () => {
  const labels = labelsOf(["model.h.0.attn", "model.h.1.attn", "model.head"]);
  assert.deepEqual(labels, [
    ["h.0", ".attn"],
    ["h.1", ".attn"],
    ["", "head"],
  ]);
});

test("keys move within a list", () => {
  const places = ["ArrowUp", "ArrowDown", "End", "x"].map((key) => moved(key, 0, 3));
  assert.deepEqual(places, [0, 1, 2, undefined]);
});
