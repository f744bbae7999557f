// Expands one day, and prints the time and memory that it took.
import { multihot } from "../../dist/index.js";

const { input, output, rows, sizes, distribution } = JSON.parse(process.argv[2]);
const [began, cpuBegan] = [performance.now(), process.cpuUsage()];
const { days } = await multihot(input, output, { numEmbeddingsPerFeature: rows, multiHotSizes: sizes, distribution });
const { user, system } = process.cpuUsage(cpuBegan);
const [seconds, peak_bytes] = [(performance.now() - began) / 1000, 1024 * process.resourceUsage().maxRSS];
console.log(JSON.stringify({ path: days[0].path, seconds, cpu_seconds: (user + system) / 1e6, peak_bytes }));
