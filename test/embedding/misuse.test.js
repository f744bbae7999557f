import { expect, test } from "vitest";
import { idsOf, NOW, openModel, openTable, step, thrownBy } from "./support.js";

const refusal = (text) => ({ name: "InputError", message: expect.stringContaining(text) });

test.each([
  [{}, "dim"],
  [{ dim: 0 }, "dim is 0"],
  [{ dim: 2, max_row: 5 }, 'did you mean "max_rows"'],
  [{ dim: 2, precision: "f16" }, "precision"],
  [{ dim: 2, optimizer: { name: "adagard" } }, 'did you mean "adagrad"'],
  [{ dim: 2, threads: 0 }, "threads"],
])("the options %j are refused", (options, text) => {
  expect(thrownBy(() => openTable(options))).toMatchObject(refusal(text));
});

test("settings for a table that the model lacks are refused", () => {
  expect(thrownBy(() => openModel({ embedding: { tables: { usr: {} } } }))).toMatchObject(refusal('"user"'));
});

test.each([
  ["plain numbers", (table) => table.lookup([1, 2], { time: NOW }), "BigInt64Array"],
  ["32-bit ids", (table) => table.remove(Int32Array.of(1)), "BigInt64Array"],
  ["no time", (table) => table.lookup(idsOf(9)), "{ time }"],
  ["milliseconds", (table) => table.lookup(idsOf(9), { time: 1000 * NOW }), "Unix seconds"],
  ["a short out", (table) => table.lookup(idsOf(9), { time: NOW, out: new Float32Array(1) }), "2 values"],
  ["an out of doubles", (table) => table.read(idsOf(9), { out: new Float64Array(2) }), "Float32Array"],
  ["short gradients", (table) => table.applyGradients(new Float32Array(3)), "4 values"],
  ["plain gradients", (table) => table.applyGradients([1, 1, 1, 1]), "Float32Array"],
  ["a rate of NaN", (table) => table.applyGradients(new Float32Array(4), { rateFactor: Number.NaN }), "rateFactor"],
])("a call with %s is refused, and the step goes on", (_, misuse, text) => {
  const [table, control] = [0, 1].map(() => openTable({ dim: 2, eviction_threshold: 60 }));
  for (const each of [table, control]) each.lookup(idsOf(1, 2), { time: NOW });
  expect(thrownBy(() => misuse(table))).toMatchObject(refusal(text));
  for (const each of [table, control]) each.applyGradients(Float32Array.of(1, 2, 3, 4));
  expect([...table]).toEqual([...control]);
  expect(table.statistics()).toEqual(control.statistics());
});

test("gradients need a lookup of their own, with no removal since", () => {
  const table = openTable({ dim: 1 });
  const removeAfterLookup = () => [table.lookup(idsOf(1)), table.remove(idsOf(1))];
  for (const before of [() => {}, () => step(table, idsOf(1)), removeAfterLookup]) {
    before();
    expect(() => table.applyGradients(Float32Array.of(1))).toThrow("needs a lookup");
  }
});

test("a table may be read while it is iterated, but not changed", () => {
  const table = openTable({ dim: 1 });
  step(table, idsOf(1, 2, 3));
  for (const { id, values } of table) expect(table.read(idsOf(id))).toEqual(values);
  expect(() => {
    for (const { id } of table) table.remove(idsOf(id));
  }).toThrow("changed while it was iterated");
});

test("a closed table refuses everything but close", () => {
  const table = openTable({ dim: 1 });
  table.lookup(idsOf(1));
  table.close();
  table.close();
  for (const method of ["lookup", "read", "remove", "applyGradients", "statistics"])
    expect(thrownBy(() => table[method](idsOf(1)))).toMatchObject(refusal("closed"));
  expect(() => [...table]).toThrow("closed");
});
