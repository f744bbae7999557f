// A section for each label: how good its predictions are, and which columns they depend on.
import { formatAmount } from "../../metrics/figures.js";
import { classesCard, confusionCard } from "./class-tables.js";
import { CURVE_CHARTS } from "./curve-charts.js";
import { type Content, html } from "./html.js";
import { bars, card, formatCount, grid, type Run, section, titleFor } from "./parts.js";

function importanceCard(run: Run, runs: readonly Run[], label: string): Content {
  const title = titleFor("Which features matter", run, runs);
  const found = run.summary?.importance.find((one) => one.label === label);
  if (!found)
    return card(title, "Not measured: with this model, it would have taken long beside the run itself.", false);
  const all = found.columns.map(({ name, source, increase, error }) => ({
    name: source === undefined || name.startsWith(`${source}.`) ? name : `${name} (${source})`,
    value: increase,
    // A value that rounds to 0 has no minus sign.
    text: Math.abs(increase) < 10 ? increase.toFixed(4).replace(/^-(?=[0.]*$)/, "") : formatAmount(increase),
    isFaint: increase <= 2 * error,
  }));
  const note = `The rise in ${found.loss ?? "log loss"} when a column is shuffled, on ${formatCount(found.rows)} rows. Faint ones are within two standard errors of 0.`;
  return card(title, note, bars(all, run.color));
}

export function labelSections(runs: readonly Run[]): Content {
  const all = runs.flatMap((run) => (run.summary?.curves ?? []).map((curves) => ({ run, curves })));
  return [...new Set(all.map(({ curves }) => curves.label))].map((label) => {
    const own = all.filter(({ curves }) => curves.label === label);
    const tasks = [...new Set(own.flatMap(({ curves }) => curves.task ?? []))];
    return section(`Predicting ${label}`, [
      tasks.length > 0 && html`<p class="task">Task: ${tasks.join("; ")}.</p>`,
      grid(
        3,
        CURVE_CHARTS.map((draw) => draw(own)),
      ),
      ...[confusionCard, classesCard].map((draw) =>
        grid(
          2,
          own.map(({ run, curves }) => draw(curves, run, runs)),
        ),
      ),
      grid(
        2,
        own.map(({ run }) => importanceCard(run, runs, label)),
      ),
    ]);
  });
}
