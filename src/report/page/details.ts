// The lists at the end of a report: tables, time and config.
import { sum } from "../../base/arrays.js";
import { formatBytes } from "../../base/words.js";
import { type Content, type Html, html } from "./html.js";
import { tablesOverTime } from "./over-time.js";
import {
  bars,
  card,
  folded,
  formatCount,
  grid,
  NONE,
  percent,
  type Run,
  runName,
  section,
  table,
  titleFor,
} from "./parts.js";

const TABLES_SHOWN = 8;
const KEYS_SHOWN = 10;

function tableList(run: Run, runs: readonly Run[]): Content {
  const head = ["Table", "Embeddings", "Width", "Waiting", "Evicted", "Capped", "Hit rate", "Memory", "Disk"];
  const rows = (run.summary?.tables ?? [])
    .toSorted((a, b) => b.rows - a.rows)
    .map((one) => [
      one.name,
      ...[one.rows, one.width, one.waiting, one.evicted, one.capped].map(formatCount),
      one.hit_rate === null ? NONE : percent(one.hit_rate),
      ...[one.memory_bytes, one.disk_bytes].map(formatBytes),
    ]);
  const list = folded(rows, TABLES_SHOWN, (some) => table(head, some));
  return (
    rows.length > 0 &&
    card(titleFor("Each table", run, runs), "Waiting ids are counted, but have no embedding yet.", list)
  );
}

export function tablesSection(runs: readonly Run[]): Content {
  if (runs.every(({ summary }) => summary?.tables.length === 0)) return false;
  return section("Embedding tables", [tablesOverTime(runs), runs.map((run) => tableList(run, runs))]);
}

function timeCard(title: Content, note: string, seconds: Record<string, number>, color: string): Content {
  const total = sum(Object.values(seconds));
  const parts = Object.entries(seconds)
    .filter(([, value]) => value > 0)
    .sort((a, b) => b[1] - a[1])
    .map(([name, value]) => ({
      name,
      value,
      text: `${value.toFixed(value < 10 ? 2 : 0)} s · ${percent(value / total)}`,
    }));
  return total > 0 && card(title, note, bars(parts, color));
}

export function timeSection(runs: readonly Run[]): Content {
  const cards = runs.flatMap((run) => [
    timeCard(
      titleFor("By stage", run, runs),
      "Since the run last started or resumed.",
      run.summary?.stages ?? {},
      run.color,
    ),
    timeCard(
      titleFor("By op", run, runs),
      "Inside the network, as the run was profiled.",
      run.summary?.ops ?? {},
      run.color,
    ),
  ]);
  return cards.some(Boolean) && section("Where the time went", grid(2, cards));
}

/** The keys of one run, a card for each section of its config. */
function sections({ config }: Run): Html {
  const sectionOf = (key: string): string => /^(optimizer\.)?[^.]+/.exec(key)?.[0] ?? key;
  const cards = [...new Set([...config.keys()].map(sectionOf))].map((name) => {
    const rows = [...config].flatMap(([key, value]) =>
      sectionOf(key) === name ? [[key.slice(name.length + 1), value]] : [],
    );
    return card(
      `[${name}]`,
      false,
      folded(rows, KEYS_SHOWN, (some) => table([], some, "settings")),
    );
  });
  return html`<div class="columns">${cards}</div>`;
}

function differences(runs: readonly Run[]): Html {
  const isFeature = (key: string): number => Number(key.startsWith("features."));
  const keys = [...new Set(runs.flatMap((run) => [...run.config.keys()]))]
    .sort()
    .sort((a, b) => isFeature(a) - isFeature(b));
  const differs = (key: string): boolean => new Set(runs.map((run) => run.config.get(key))).size > 1;
  const rows = keys.filter(differs).map((key) => [key, ...runs.map((run) => run.config.get(key) ?? NONE)]);
  const config = new Map([...runs[0].config].filter(([key]) => !differs(key)));
  const list =
    rows.length > 0 && folded(rows, 3 * KEYS_SHOWN, (some) => table(["Key", ...runs.map(runName)], some, "settings"));
  return html`${card("What differs", !list && "Nothing.", list)}<details><summary>What is the same</summary>${sections({ ...runs[0], config })}</details>`;
}

export function configSection(runs: readonly Run[]): Content {
  return (
    runs.some((run) => run.config.size > 0) &&
    section("Config", runs.length > 1 ? differences(runs) : sections(runs[0]))
  );
}
