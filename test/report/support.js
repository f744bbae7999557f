import { readFileSync } from "node:fs";
import { join } from "node:path";
import { randomWord } from "../../dist/native/hash.js";

export const uniform = (stream, counter) => randomWord(stream, counter) / 2 ** 32;

/** Clicks that depend on the first column most, on `price` less, and on `noise` not at all. */
export function clicksCsv(rows, { seed = 1, names = ["shop", "price", "noise", "click"] } = {}) {
  const lines = Array.from({ length: rows }, (_, row) => {
    const [shop, price, noise, coin] = [0, 1, 2, 3].map((part) => uniform(seed, 4 * row + part));
    const logit = (Math.floor(10 * shop) % 2 ? 2 : -2) + 3 * (price - 0.5);
    return `s${Math.floor(10 * shop)},${price.toFixed(3)},n${Math.floor(5 * noise)},${Number(coin < 1 / (1 + Math.exp(-logit)))}`;
  });
  return `${[names.map((name) => `"${name.replaceAll('"', '""')}"`).join(), ...lines].join("\n")}\n`;
}

export function configFor(file, train = {}, names = undefined) {
  return {
    data: {
      train: file("train.csv", clicksCsv(4000, { names })),
      eval: file("test.csv", clicksCsv(3000, { seed: 2, names })),
      label: names?.at(-1) ?? "click",
    },
    model: { type: "dcnv2", hidden: [16], embedding_dim: 4 },
    optimizer: { dense: { lr: 0.02 } },
    train: { batch_size: 20, epochs: 1, eval_every: 50, ...train },
  };
}

export const historyOf = (run) =>
  readFileSync(join(run, "metrics.jsonl"), "utf8")
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));

export const summaryOf = (run) => JSON.parse(readFileSync(join(run, "summary.json"), "utf8"));

export const GENRES = ['<img src=x onerror="alert(1)">', "007", "__proto__"];

/** The columns `shop`, `price` and `noise`, and of the labels for every task those that are named. `noise` tells nothing. */
export function tasksCsv(rows, labels, seed = 1) {
  const lines = Array.from({ length: rows }, (_, row) => {
    const [shopDraw, price, noise, coin, otherCoin] = [0, 1, 2, 3, 4].map((part) => uniform(seed, 5 * row + part));
    const shop = Math.floor(6 * shopDraw);
    const click = Number(coin < (shop % 2 ? 0.8 : 0.2));
    const all = {
      click,
      sale: click * Number(otherCoin < price),
      spent: Math.round(1e5 * shop + 4e4 * price + 2e4 * coin),
      visits: Math.floor((shop + price) * 2 * otherCoin),
      genre: `"${GENRES[coin < 0.8 ? shop % 3 : 0].replaceAll('"', '""')}"`,
    };
    return [`s${shop}`, price.toFixed(3), `n${Math.floor(5 * noise)}`, ...labels.map((label) => all[label])];
  });
  return `${[["shop", "price", "noise", ...labels], ...lines].join("\n")}\n`;
}
