import { expect, onTestFinished, test, vi } from "vitest";
import { inspect } from "../../dist/index.js";
import { openStorage, readSmallFile } from "../../dist/storage/open.js";
import { openPredictor } from "../serve/support.js";
import { inBucket, inBucketAndHdfs } from "../support/remote-stores.js";
import { recloom } from "../support/run.js";
import { config } from "./clicks.js";
import { fit, flipBit, listed, RUN_FILES, refusal, resume, scores, stateOf, workspace } from "./support.js";

const SAVES = { checkpoint: { every_steps: 8, delta_every_steps: 4, max_to_keep: 1 } };

inBucketAndHdfs("a run", (server) => {
  test("is saved, resumed, pruned, scored and verified as a local one is", { tags: ["slow"] }, async () => {
    const { data, out } = workspace();
    const url = `${server.url}/runs/a`;
    await fit(config(data, SAVES), out);
    expect((await fit(config(data, SAVES), url, { stopAt: 12 })).checkpoint).toBe(`${url}/model.delta-12`);
    expect(await scores(`${url}/model.delta-12`, data)).toHaveLength(400);
    await expect(fit(config(data), url)).rejects.toMatchObject(refusal(/already holds a run/));
    const { code, stderr } = await recloom(["train", "--out", url, "--resume", "--threads", "1"], { env: server.env });
    expect(code, stderr).toBe(0);
    expect(await stateOf(url)).toEqual(await stateOf(out));
    expect(await scores(url, data)).toEqual(await scores(out, data));
    expect((await inspect(url, { verify: true })).verified_files).toBe(
      (await inspect(out, { verify: true })).verified_files,
    );
    const names = await (await openStorage(url)).list("");
    expect(names.sort()).toEqual([...RUN_FILES, ...listed(out), "model_index.json"].sort());
  });

  test("falls back from an altered object, and clears away a save that has no manifest", async () => {
    const { data, out } = workspace();
    const url = `${server.url}/runs/b`;
    await fit(config(data, SAVES), out);
    await fit(config(data, SAVES), url, { stopAt: 12 });
    const storage = await openStorage(url);
    const name = "model.delta-12/dense.safetensors";
    await storage.write(name, flipBit(await readSmallFile(storage, name)));
    await storage.write("model.ckpt-14/dense.safetensors", Buffer.from("cut off"));
    await expect(inspect(url, { verify: true })).rejects.toMatchObject(
      refusal(new RegExp(`${url}/${name} is altered`)),
    );
    expect((await resume({}, url)).said).toMatch(/falling back[\s\S]*at step 8/);
    expect(await stateOf(url)).toEqual(await stateOf(out));
    expect(await storage.list("")).not.toContain("model.ckpt-14");
  });
});

inBucket("a run", (server) => {
  test("is reached by every command with the keys that the call gives", { tags: ["slow"] }, async () => {
    const { data, file } = workspace(100);
    const url = `${server.url}/runs/keys`;
    await fit(config(data, SAVES), url);
    const wanted = await scores(url, data);
    const { AWS_ACCESS_KEY_ID: accessKey, AWS_SECRET_ACCESS_KEY: secretKey } = server.env;
    // The environment still names the test's server, but with a key that it refuses.
    vi.stubEnv("AWS_SECRET_ACCESS_KEY", "wrong");
    onTestFinished(() => vi.stubEnv("AWS_SECRET_ACCESS_KEY", secretKey));
    await expect(scores(url, data)).rejects.toThrow(/SignatureDoesNotMatch|refus|denie/);

    const access = { oss: { accessKey, secretKey } };
    expect(await scores(url, data, { access })).toEqual(wanted);
    expect(await scores(`${url}/model.ckpt-5`, data, { access })).toEqual(wanted);
    for (const [model, follow] of [[url], [undefined, url]])
      expect((await openPredictor(model, { ...access, follow })).model.step).toBe(5);
    const commands = [
      ["eval", url, data, "--threads", "1"],
      ["inspect", url, "--verify"],
      ["report", url, "--out", file("report.html")],
      ["export", "--model-dir", url, "--export-dir", `${url}-exports`],
    ];
    for (const args of commands) {
      const { code, stderr } = await recloom([...args, "--oss-ak", accessKey, "--oss-sk", secretKey]);
      expect(code, stderr).toBe(0);
    }
    expect(await scores(`${url}-exports`, data, { access })).toEqual(wanted);
  });
});
