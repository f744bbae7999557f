// The tables of a multi-class label. Class names are the user's text, and are escaped like any other value.
import { sum } from "../../base/arrays.js";
import type { Curves } from "../../metrics/curves/curves.js";
import { formatMetric } from "../../metrics/figures.js";
import { type Content, type Html, html } from "./html.js";
import { card, folded, formatCount, NONE, percent, type Run, table, titleFor } from "./parts.js";

const CLASSES_SHOWN = 12;
/** The strongest shade of a cell, which leaves its text readable. */
const MAX_SHADE = 0.6;

/** A long name is cut short, and shown whole under the pointer. */
const className = (name: string): Html => html`<span class="class" title="${name}">${name}</span>`;

export function confusionCard({ confusion }: Curves, run: Run, runs: readonly Run[]): Content {
  if (!confusion) return false;
  const names = confusion.rows.map((_, at) =>
    at < confusion.classes.length ? className(confusion.classes[at]) : html`<em>others</em>`,
  );
  const rows = confusion.rows.map((counts, observed) => {
    const total = sum(counts);
    const cells = counts.map((count) => {
      if (total === 0) return NONE;
      const shade = `color-mix(in srgb, ${run.color} ${percent((MAX_SHADE * count) / total)}, transparent)`;
      const title = `${formatCount(count)} of ${formatCount(total)}`;
      return html`<span class="share" title="${title}" style="background:${shade}">${Math.round((100 * count) / total)}</span>`;
    });
    return [names[observed], ...cells];
  });
  return card(
    titleFor("Confusion", run, runs),
    "Each line is an observed class: the percentage of its rows for which each class was the likeliest.",
    table(["", ...names], rows, "confusion"),
  );
}

export function classesCard({ classes }: Curves, run: Run, runs: readonly Run[]): Content {
  if (!classes) return false;
  const rows = classes.commonest.map(({ name, rows, precision, recall, logloss }) => [
    className(name),
    formatCount(rows),
    precision === null ? NONE : percent(precision),
    percent(recall),
    formatMetric("logloss", logloss),
  ]);
  const leftOut = classes.others > 0 && ` The rarest ${formatCount(classes.others)} are left out.`;
  return card(
    titleFor("Each class", run, runs),
    ["Precision is how often predicting the class is right; recall is how many of its rows are found.", leftOut],
    folded(rows, CLASSES_SHOWN, (some) => table(["Class", "Rows", "Precision", "Recall", "Log loss"], some)),
  );
}
