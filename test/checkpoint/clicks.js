// Synthetic clicks, and a config that turns on everything that a checkpoint has to carry.
import { mergeConfigs } from "../../dist/config/read.js";
import { randomWord } from "../../dist/native/hash.js";

export function randomNumbers(seed) {
  let drawn = 0;
  return () => randomWord(seed, drawn++) / 2 ** 32;
}

/** CSV text. Times rise by a second a row from `firstTime`; `padding` makes rows long, and so blocks many. */
export function clicks(rows, { seed = 1, users = 3000, firstTime = 1_700_000_000, padding = 0 } = {}) {
  const random = randomNumbers(seed);
  const skewed = (size) => Math.floor(size * random() ** 2);
  const lines = Array.from({ length: rows }, (_, row) => {
    const [user, item] = [skewed(users), skewed(40)];
    const tags = Array.from({ length: skewed(4) }, () => `t${skewed(20)}`).join("|");
    const label = Number(random() < (item % 2 ? 0.7 : 0.2));
    return `${label},u${user},${item},${tags},${(100 * random()).toFixed(2)},${18 + skewed(60)},${firstTime + row},${"x".repeat(padding)}\n`;
  });
  return `label,user,item,tags,price,age,time,note\n${lines.join("")}`;
}

export const PLAIN = {
  data: { label: "label", shuffle_rows: 100 },
  features: {
    user: { type: "id" },
    item: { type: "id" },
    tags: { type: "ids", separator: "|" },
    price: { type: "number", transform: "standardize" },
    age: { type: "number", buckets: 4 },
    time: { type: "ignore" },
    note: { type: "ignore" },
  },
  model: { type: "dcnv2", embedding_dim: 4, bottom: [4], hidden: [8], cross_layers: 1, cross_rank: 2 },
  train: { batch_size: 20 },
};

const EVERYTHING = {
  optimizer: { sparse: { name: "lazy_adam", lr: 0.02 } },
  schedule: { warmup_steps: 3, decay_start_step: 10, decay_steps: 1000 },
  embedding: { access_threshold: 2, eviction_steps: 60, evict_every_steps: 4, cache_mode: "ssd", memory_mb: 0.015 },
  checkpoint: { every_steps: 12, delta_every_steps: 3 },
};

/** One epoch, unless a length is given. */
export function plainConfig(train, ...more) {
  const merged = mergeConfigs(PLAIN, { data: { train } }, ...more);
  return merged.train.steps === undefined ? mergeConfigs({ train: { epochs: 1 } }, merged) : merged;
}

export const config = (train, ...more) => plainConfig(train, EVERYTHING, ...more);
