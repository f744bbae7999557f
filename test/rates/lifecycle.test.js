// Rates from training to serving, and from one day to the next. test/export/every-model.test.js has ONNX and SavedModel.
import { expect, onTestFinished, test } from "vitest";
import { exportModel } from "../../dist/index.js";
import { fit, readJson, resume, scores, stateOf } from "../checkpoint/support.js";
import { callsOn } from "../cluster/support.js";
import { expectClose } from "../native/support.js";
import { post, startServer } from "../serve/support.js";
import { skipRedis, startRedis } from "../support/redis.js";
import { start } from "../support/run.js";
import { expectedTotals, randomLog, savedCounts, workshop } from "./support.js";

const SMALL_WINDOW = { data: { shuffle_rows: 50 } };

test("the run, its export and HTTP give one score", async () => {
  const { file, logFile, configOf } = workshop();
  const log = randomLog(200, 1).map((row) => ({ ...row, row: row.row / 200 }));
  // An embedding is then as wide as the totals that are exported.
  const model = { members: 2, embedding_dim: 1, wide: false };
  await fit(configOf(logFile("log.csv", log), { model, optimizer: { dense: { lr: 0.02 } } }), file("run"));
  const { path } = await exportModel({ modelDir: file("run"), exportDir: file("export") });
  const rows = randomLog(40, 2, 14).map(({ click, ...row }) => ({ ...row, row: 0.5 }));
  const probe = logFile("probe.csv", rows);
  const expected = await scores(file("run"), probe);
  expectClose(await scores(path, probe), expected, 1e-6);
  expectClose((await post(await startServer(file("export")), { instances: rows })).predictions, expected, 1e-6);

  const small = await exportModel({ modelDir: file("run"), exportDir: file("small"), quantize: "int8" });
  const encodings = readJson(small.path, "manifest.json").tables.map((table) => [
    table.name,
    `${table.width} ${table.encoding}`,
  ]);
  expect(Object.fromEntries(encodings)).toMatchObject({ user: "2 int8", by_user: "2 fp32" });
  expectClose(await scores(small.path, probe), expected, 0.02);
});

test.skipIf(skipRedis)(
  "counts, and the members' embeddings, are served from Redis and follow a resumed run",
  { tags: ["slow"] },
  async () => {
    const { file, logFile, configOf } = workshop();
    const server = await startRedis();
    onTestFinished(server.stop);
    const scaled = (log) => log.map((row) => ({ ...row, row: 0.5 }));
    const [monday, tuesday] = [1, 2].map((seed) => logFile(`day-${seed}.csv`, scaled(randomLog(90, seed))));
    const rows = scaled(randomLog(40, 3, 14)).map(({ click, ...row }) => row);
    const probe = logFile("probe.csv", rows);
    const expectServed = async (modelVersion) => {
      const options = { modelDir: file("run"), exportDir: file("export"), modelVersion, redis: { url: server.url } };
      const { predictions } = await post(await startServer((await exportModel(options)).path), { instances: rows });
      expectClose(predictions, await scores(file("run"), probe), 1e-6);
      return predictions;
    };
    await fit(configOf(monday, { model: { members: 2 }, optimizer: { dense: { lr: 0.02 } } }), file("run"));
    const before = await expectServed("1");
    // Only the counts change.
    await resume({ data: { train: tuesday }, optimizer: { dense: { lr: 0 }, sparse: { lr: 0 } } }, file("run"));
    expect(await expectServed("2")).not.toEqual(before);
  },
);

test("a run that is killed, or stopped in its first epoch, ends with the same bits as one that was not", {
  tags: ["slow"],
}, async () => {
  const { file, logFiles, configOf } = workshop();
  const files = logFiles("log", randomLog(200, 1));
  const config = configOf(files, SMALL_WINDOW, { checkpoint: { delta_every_steps: 2, max_to_keep: 0 } });
  await fit(config, file("whole"));
  await fit(config, file("killed"), { stopAt: 3 });
  const child = start(["train", "--out", file("killed"), "--resume", "--threads", "1", "--set", "train.epochs=9999"]);
  child.stderr.on("data", (text) => text.includes("Saved") && child.kill("SIGKILL"));
  expect((await child.done).signal).toBe("SIGKILL");
  await resume(config, file("killed"), { checkpoint: 4 });
  expect(await stateOf(file("killed"))).toEqual(await stateOf(file("whole")));
});

test("counts on disk give the same bits as in memory", async () => {
  const { file, logFile, configOf } = workshop();
  const config = configOf(logFile("log.csv", randomLog(1500, 1, 900)), { train: { epochs: 2 } });
  await fit(config, file("memory"));
  const { tables } = await fit({ ...config, embedding: { cache_mode: "ssd", memory_mb: 0.08 } }, file("disk"));
  expect(tables.find(({ name }) => name === "by_pair").disk_bytes).toBeGreaterThan(0);
  expect(await stateOf(file("disk"))).toEqual(await stateOf(file("memory")));
});

test("1 and 3 ranks agree, and put each row in the same fold even where they divide the files", {
  tags: ["slow"],
}, async (context) => {
  const { file, logFiles, configOf } = workshop();
  const files = logFiles("log", randomLog(200, 1));
  const config = configOf(files, { data: { shuffle_rows: 0 }, embedding: { tables: { by_tag: { replicate: true } } } });
  await fit(config, file("one"));
  await callsOn(context, 3, {
    together: ["train", config, { out: file("together") }],
    divided: ["train", configOf(files, SMALL_WINDOW), { out: file("divided") }],
  });
  expectClose(await scores(file("together"), files), await scores(file("one"), files), 1e-5);
  for (const run of ["together", "divided"])
    expect(await savedCounts(file(run), 16)).toEqual(await savedCounts(file("one"), 16));
});

test("new files and streams add to the counts, further epochs do not, and a warm start counts no file twice", async () => {
  const { file, logFile, configOf } = workshop();
  const [monday, tuesday, wednesday] = [1, 2, 3].map((seed) => randomLog(90, seed));
  const days = [logFile("monday.csv", monday), logFile("tuesday.csv", tuesday)];
  await fit(configOf(days[0]), file("run"));
  await resume({ data: { train: days } }, file("run"));
  await resume({ data: { train: days }, train: { epochs: 4 } }, file("run"));
  await resume({ train: { epochs: 1 } }, file("run"), { rows: wednesday.values() });
  expect(await savedCounts(file("run"))).toEqual(expectedTotals([...monday, ...tuesday, ...wednesday]));

  const { said } = await fit(configOf(days[1], { checkpoint: { warm_start: file("run") } }), file("warm"));
  expect(said).toContain("rates are counted afresh): by_user, by_pair, by_tag.");
  expect(await savedCounts(file("warm"))).toEqual(expectedTotals(tuesday));
  const thursday = randomLog(90, 4);
  await fit(configOf(logFile("thursday.csv", thursday), { checkpoint: { warm_start: file("warm") } }), file("next"));
  expect(await savedCounts(file("next"))).toEqual(expectedTotals([...tuesday, ...thursday]));
});

test("a warm start for another label does not add to its source's counts", async () => {
  const { file, logFile, configOf } = workshop();
  await fit(configOf(logFile("clicks.csv", randomLog(90, 1))), file("run"));
  const log = randomLog(90, 2);
  const sales = logFile(
    "sales.csv",
    log.map(({ click, ...row }) => ({ ...row, sale: click })),
  );
  await fit(configOf(sales, { data: { label: "sale" }, checkpoint: { warm_start: file("run") } }), file("warm"));
  expect(await savedCounts(file("warm"))).toEqual(expectedTotals(log));
});

test("rates can join a resumed run, with or without others, and change no score until they are learned", async () => {
  const { file, logFile, configOf } = workshop();
  const logs = [1, 2, 3].map((seed) => randomLog(90, seed));
  const days = logs.map((log, day) => logFile(`day-${day}.csv`, log));
  const { features: all, ...config } = configOf(days[0]);
  const { by_user, by_pair, by_tag, ...features } = all;
  await fit({ ...config, features }, file("run"));
  const before = await scores(file("run"), days[0]);
  const frozen = { dense: { lr: 0 }, sparse: { lr: 0 } };
  await resume({ data: { train: days[1] }, features: { by_user }, optimizer: frozen }, file("run"));
  expectClose(await scores(file("run"), days[0]), before, 1e-6);

  const optimizer = { dense: { lr: 0.01 } };
  await resume({ data: { train: days[2] }, features: { by_pair, by_tag }, optimizer }, file("run"));
  const { by_user: sinceSecond } = expectedTotals([...logs[1], ...logs[2]]);
  expect(await savedCounts(file("run"))).toEqual({ ...expectedTotals(logs[2]), by_user: sinceSecond });
  const { dense } = await stateOf(file("run"));
  expect(dense["added.5.others_to_embeddings.weight"].some((bits) => bits !== 0)).toBe(true);
  const { path } = await exportModel({ modelDir: file("run"), exportDir: file("export") });
  expectClose(await scores(path, days[0]), await scores(file("run"), days[0]), 1e-6);
});
