// Defines a model from recloom's ops, and trains, exports and serves it. Compile it with tsc, then run it with node.
import { mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { exportModel, type ModelDefinition, serve, synth, train } from "recloom";

/** Each feature's embedding is scaled by an attention weight, and their sum feeds a small network. */
const attention: ModelDefinition = {
  wide: true,
  build(ops, { dense, embeddings, dims, wide, outputWidth }) {
    const all = ops.concat(dense, embeddings);
    const weights = ops.softmax(ops.linear("attention", all, dims.length));
    const hidden = ops.mlp("hidden", ops.concat(dense, ops.mix(weights, embeddings)), [32]);
    return ops.add(ops.linear("logit", hidden, outputWidth), ops.sum(wide, outputWidth));
  },
};

const folder = await mkdtemp(join(tmpdir(), "recloom-example-"));
const [clicks, out, exportDir] = ["clicks.csv", "run", "export"].map((name) => join(folder, name));
await synth(clicks, { rows: 30_000 });

const config = { data: { train: clicks, label: "click" }, train: { epochs: 1, holdout: 0.1 } };
const result = await train(config, { out, model: attention });
console.log(`AUC on held-out rows: ${result.eval?.auc?.toFixed(3)}`);

await exportModel({ modelDir: out, exportDir });
const server = await serve(exportDir, { port: 0 });
const instance = { user: "u1", item: "i3", site: "s1", device: "phone", tags: ["t1"], price: 9.5, views: 4 };
const response = await fetch(`${server.url}/v1/models/default:predict`, {
  method: "POST",
  body: JSON.stringify({ instances: [instance] }),
});
console.log(await response.text());
await server.close();
if (!response.ok) process.exitCode = 1;
