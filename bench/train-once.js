import { rmSync } from "node:fs";
import { mergeConfigs } from "../dist/config/read.js";
import { readConfig, train } from "../dist/index.js";

const { workload, data, config, out } = JSON.parse(process.argv[2]);
const result = await train(mergeConfigs(await readConfig(workload), { data: { train: data } }, config), {
  out,
  overwrite: true,
});
console.log(JSON.stringify({ ...result, peak_bytes: 1024 * process.resourceUsage().maxRSS }));
rmSync(out, { recursive: true });
