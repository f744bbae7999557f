import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { exportModel, serve, train } from "../../dist/index.js";
import { xxh64 } from "../../dist/native/xxh64.js";
import { read, saved } from "../data/support.js";
import { natives, reference } from "../native/support.js";
import { probabilities, scratch } from "../support/run.js";
import { table } from "../train/support.js";

const hashOf = (...ids) => xxh64(new Uint8Array(BigUint64Array.from(ids).buffer));
const combinations = (lists) =>
  lists.reduce((all, list) => all.flatMap((some) => list.map((id) => [...some, id])), [[]]);

test("every kernel hashes a row's first 1,024 combinations", () => {
  const list = fc.array(fc.bigInt(0n, 2n ** 64n - 1n), { maxLength: 7, size: "max" });
  const rowsOf = (parts) =>
    fc.array(fc.array(list, { minLength: parts, maxLength: parts }), { minLength: 1, maxLength: 3 });
  const long = [[Array.from({ length: 40 }, (_, id) => BigInt(id)), Array.from({ length: 30 }, (_, id) => BigInt(id))]];
  const property = fc.property(fc.integer({ min: 1, max: 5 }).chain(rowsOf), (rows) => {
    const lookup = rows[0].length;
    const crossed = rows.map((lists) =>
      combinations(lists)
        .slice(0, 1024)
        .map((ids) => hashOf(...ids)),
    );
    const given = rows[0].flatMap((_, part) => rows.map((lists) => lists[part]));
    const expectedOffsets = [0];
    for (const bag of [...given, ...crossed]) expectedOffsets.push(expectedOffsets.at(-1) + bag.length);
    for (const kernels of [reference, ...natives.slice(0, 1)]) {
      const offsets = Int32Array.from(expectedOffsets).fill(0, given.length + 1);
      const wide = new BigUint64Array(expectedOffsets.at(-1));
      wide.set(given.flat());
      const args = { rows: rows.length, parts: Int32Array.from(rows[0].keys()), lookup, offsets };
      const ids = new Int32Array(wide.buffer);
      expect(kernels.crossIds({ ...args, ids: ids.slice(0, 2 * given.flat().length) })).toBe(wide.length);
      kernels.crossIds({ ...args, ids });
      expect([[...offsets], [...wide]]).toEqual([expectedOffsets, [...given, ...crossed].flat()]);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 25, examples: [[long]] });
});

const FILE = "label,user_id,tags,price\n1,5,7|8,0.5\n0,6,,2.5\n";

test("a cross takes ids, lists, numbers and other crosses", async () => {
  const features = {
    liked: { columns: ["User_ID", "tags"] },
    deep: { type: "cross", columns: ["liked", "price"] },
  };
  const [first, second] = (await read(saved(FILE), { features })).rows;
  expect(first.liked).toEqual([hashOf(5n, 7n), hashOf(5n, 8n)]);
  expect(first.deep).toEqual(first.liked.map((id) => hashOf(id, 0n)));
  expect([second.liked, second.deep]).toEqual([[], []]);
});

test.each([
  [{ x: { columns: ["user_id", "tgas"] } }, /features.x.columns names "tgas".*did you mean "tags"/],
  [{ x: { columns: ["user_id", "label"] } }, /names "label", which is no feature/],
  [{ x: { type: "cross" } }, /features.x.columns is missing/],
  [{ x: { type: "id", columns: ["user_id", "tags"] } }, /its type must be "cross"/],
  [{ x: { columns: ["user_id", "tags"], buckets: 4 } }, /x.buckets does not apply/],
  [{ price: { columns: ["user_id", "tags"] } }, /has the name of a column/],
])("the features %j are refused", async (features, message) => {
  await expect(read(saved(FILE), { features })).rejects.toThrow(message);
});

test("a cross lets a linear model learn an exclusive or, and the run, its export and the server agree", async () => {
  const { file } = scratch();
  const row = (_, at) => `${(at % 2) ^ ((at >> 1) % 2)},a${at % 2},b${(at >> 1) % 2}`;
  const [data, out, exported] = [file("rows.csv", table("label,a,b", 400, row)), file("run"), file("export")];
  const config = {
    data: { train: data, eval: data },
    features: { both: { columns: ["a", "b"] } },
    model: { type: "lr" },
    train: { epochs: 3, batch_size: 32 },
  };
  expect((await train(config, { out, threads: 1 })).eval.auc).toBe(1);
  await exportModel({ modelDir: out, exportDir: exported });
  const server = await serve(exported, { port: 0 });
  onTestFinished(() => server.close());
  const instances = [
    { a: "a0", b: "b1" },
    { a: "a1", b: "b1" },
  ];
  const response = await fetch(`${server.url}/v1/models/default:predict`, {
    method: "POST",
    body: JSON.stringify({ instances }),
  });
  const { predictions } = await response.json();
  for (const model of [out, exported])
    expect(await probabilities(model, instances)).toEqual(predictions.map((score) => expect.closeTo(score, 6)));
});
