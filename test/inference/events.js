// A small log with users, items, lists and gaps, whose rows the tests count for themselves.
import { range, seeded } from "../native/support.js";

export function events(rows, seed) {
  const { below } = seeded(seed);
  return range(rows).map((row) => {
    const item = below(30);
    return {
      user: `u${below(1 + below(120))}`,
      item: below(10) === 0 ? "" : `i${item}`,
      zip: String(500 + 97 * below(12)).padStart(5, "0"),
      tags: range(below(3)).map(() => `t${below(20)}`),
      price: below(5) === 0 ? "" : below(10_000) / 100,
      when: 1.7e9 + 600 * ((row * 331) % rows),
      click: Number(below(10) < (item % 2 ? 2 : 7)),
    };
  });
}

export function csv(rows) {
  const cell = (value) => (Array.isArray(value) ? value.join("|") : value);
  return `${[Object.keys(rows[0]), ...rows.map((row) => Object.values(row).map(cell))].join("\n")}\n`;
}

export const configFor = (train, more) => ({
  data: { train, user: "user", item: "item" },
  // Items and tags share a table, and yet are counted apart.
  features: { when: { type: "ignore" }, tags: { type: "ids", table: "item" }, price: { transform: "standardize" } },
  model: { type: "dcn", hidden: [4], embedding_dim: 2 },
  train: { epochs: 2, batch_size: 100 },
  ...more,
});

/** The share of the pairs of a positive and a negative that the scores put in order. */
export function aucOf(labels, scores) {
  const [negatives, positives] = [0, 1].map((kind) => scores.filter((_, row) => labels[row] === kind));
  const wins = positives.flatMap((one) => negatives.map((other) => (1 + Math.sign(one - other)) / 2));
  return wins.length > 0 ? wins.reduce((total, win) => total + win) / wins.length : null;
}
