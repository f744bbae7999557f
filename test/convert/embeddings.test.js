import { existsSync, readFileSync } from "node:fs";
import { beforeAll, describe, expect, test } from "vitest";
import { embeddings, exportModel } from "../../dist/index.js";
import { hashText } from "../../dist/native/scan/cells.js";
import { fit, refusal, stateOf } from "../checkpoint/support.js";
import { DIM, ITEMS, listsAt, open, trainShop, USERS } from "../export/shop.js";
import { sharedScratch } from "../export/support.js";
import { expectClose, range } from "../native/support.js";
import { python } from "../support/python.js";
import { recloom } from "../support/run.js";

const file = sharedScratch();

/** By id, the vectors that are written, and what is logged. */
async function written(model, table, options) {
  const [out, said] = [file("out.jsonl"), []];
  const result = await embeddings(model, { table, out, threads: 1, log: (line) => said.push(line), ...options });
  const lines = readFileSync(out, "utf8").trimEnd().split("\n").map(JSON.parse);
  expect(result).toEqual({ path: out, format: "jsonl", rows: lines.length, dim: lines[0].vector.length });
  return { said: said.join("\n"), vectors: new Map(lines.map(({ id, vector }) => [id, vector.map(Math.fround)])) };
}

const BEST_BY_NUMPY = `
import json, sys, numpy, pyarrow.csv, pyarrow.parquet
items, users = pyarrow.parquet.read_table(sys.argv[1]), pyarrow.csv.read_csv(sys.argv[2])
scores = numpy.float32([column.to_numpy() for column in users.columns[1:]]).T @ numpy.float32(items["vector"].to_pylist()).T
print(json.dumps({"type": str(items.schema.field("vector").type.value_type), "header": users.column_names[:3],
  "users": users["id"].to_pylist(), "items": items["id"].to_pylist(), "scores": scores.tolist(),
  "best": (-numpy.sort(-scores)[:, :10]).ravel().tolist()}))
`;

describe("of a recommender", () => {
  let run;
  beforeAll(async () => {
    run = await trainShop(file, "shop");
  });

  test("NumPy's products of the users' and the items' vectors are the search's scores", {
    tags: ["slow"],
  }, async (context) => {
    const judge = python(context);
    const { code, stdout } = await recloom(["embeddings", run, "--table", "item", "--out", file("items.parquet")]);
    expect([code, stdout]).toEqual([0, expect.stringContaining(`${ITEMS} vectors of width ${DIM}`)]);
    await embeddings(run, { table: "user", out: file("users.csv") });
    const judged = JSON.parse(await judge("-c", BEST_BY_NUMPY, file("items.parquet"), file("users.csv")));
    const model = await open(run);
    const { towers, exact } = model.recommender;
    const found = exact.search({ queries: (await listsAt(run)).queries, k: 10 });
    expectClose(judged.best, found.scores, 1e-5);
    const ofFound = [...found.items].map((item, at) => judged.scores[Math.floor(at / 10)][item]);
    expectClose(ofFound, found.scores, 1e-5);
    expect(judged).toMatchObject({
      type: "float",
      header: ["id", "v0", "v1"],
      users: range(USERS).map((user) => towers.interactions.users.spelling(user)),
      items: range(ITEMS).map((item) => towers.interactions.items.spelling(item)),
    });
    await model.close();
  });

  test("an export gives the run's vectors, and its other tables are there too", async () => {
    const { path } = await exportModel({ modelDir: run, exportDir: file("shop-export") });
    for (const table of ["item", "user", "shelf"])
      expect((await written(path, table)).vectors).toEqual((await written(run, table)).vectors);
    expect([...(await written(run, "shelf")).vectors.keys()].sort()).toEqual(range(6).map((at) => `shelf ${at}`));
    await expect(written(run, "iten")).rejects.toMatchObject(refusal(/no table "iten"; did you mean "item"/));
  });
});

describe("of a ranking model", () => {
  const LARGE = "1234567890123456789";
  const rows = range(400).map((row) => {
    const code = row % 20 === 0 ? ["other", LARGE, ""][row % 3] : (row % 7) - 2;
    return `${row % 2},u ${row % 9},${code},${(row % 5) * 1111}ab,${row % 4}|${row % 3},${row}\n`;
  });
  let [run, data, tables] = [];
  beforeAll(async () => {
    [run, data] = [file("ranker"), file("clicks.csv", `label,user,code,hex,tags,age\n${rows.join("")}`)];
    const features = {
      code: { type: "id" },
      hex: { type: "id", encoding: "hex" },
      tags: { type: "ids", separator: "|" },
      age: { type: "number", buckets: 4 },
    };
    const model = { type: "deepfm", embedding_dim: 3, hidden: [4] };
    await fit({ data: { train: data }, features, model, train: { epochs: 1, holdout: 0 } }, run);
    ({ tables } = await stateOf(run));
  });

  const learned = (table, id) => [...new Float32Array(Int32Array.from(tables[table][id].weights).buffer, 0, 3)];

  test("whole numbers stand for themselves, and the rest are counted", async () => {
    const { vectors, said } = await written(run, "code");
    expect(vectors).toEqual(new Map(range(7).map((at) => [String(at - 2), learned("code", at - 2)])));
    expect(said).toMatch(/leaving out 2 of the 9 ids of "code", which the model keeps only as hashes/);
    expect([...(await written(run, "tags")).vectors.keys()].sort()).toEqual(["0", "1", "2", "3"]);
    expect((await written(run, "hex")).vectors.get("001111ab")).toEqual(learned("hex", 0x1111ab));
  });

  test("hashes are refused, until data spells them", async () => {
    await expect(embeddings(run, { table: "user", out: file("none.csv") })).rejects.toMatchObject(
      refusal(/only a hash of 9 of the 9 ids of "user".*such as the training data, with `ids`/),
    );
    expect(existsSync(file("none.csv"))).toBe(false);
    const { vectors, said } = await written(run, "user", { ids: file("some.csv", "user,x\nu 3,1\nu 3,2\nnew,3\n") });
    const id = new Int32Array(2);
    hashText("u 3", id);
    expect(vectors).toEqual(new Map([["u 3", learned("user", new BigInt64Array(id.buffer)[0])]]));
    expect(said).toMatch(/leaving out 8 of the 9/);
    expect([...(await written(run, "code", { ids: data })).vectors.keys()]).toEqual(
      expect.arrayContaining(["other", LARGE, "-2"]),
    );
  });

  test("a quantised export's are close", async () => {
    const { path } = await exportModel({ modelDir: run, exportDir: file("small"), quantize: "fp16" });
    expectClose((await written(path, "code")).vectors.get("3"), learned("code", 3), 1e-3);
  });

  test.each([
    [{ table: "age" }, /a bucket feature, whose keys are not ids/],
    [{ out: "vectors.npy" }, /end vectors.npy in .csv, .tsv, .jsonl or .parquet/],
    [{ table: "tags", ids: true }, /this table has only lists/],
    [{ table: undefined }, /name the table/],
  ])("%o is refused", async (wrong, message) => {
    const options = { table: "code", out: file("none.csv"), ...wrong, ids: wrong.ids && data };
    await expect(embeddings(run, options)).rejects.toMatchObject(refusal(message));
  });
});
