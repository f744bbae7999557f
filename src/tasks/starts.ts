// From a survey of the labels, to the rates that binary labels start at, and a warning of labels that teach nothing.
import { option } from "../base/option-names.js";
import { count, quote } from "../base/words.js";
import type { LabelSurvey } from "../data/infer/label-survey.js";
import type { Label } from "../data/label.js";
import type { TaskSpec } from "./tasks.js";

/**
 * The value of `model.base_rates`. Without it, a run spends its first steps on a low rate, and the features' weights
 * take up what the bias should. Other tasks fit their own start.
 */
export function baseRatesOf(tasks: readonly TaskSpec[], labels: readonly Label[], survey: LabelSurvey): number[] {
  const rateOf = (at: number): number => {
    const { rows, mean, rarerRows, isSorted } = survey.labels[at];
    // A stream's first rows then say nothing of the later ones, so the label starts at even odds.
    if (survey.of === "start" && (isSorted || rarerRows === 0)) {
      const earlier = labels.findIndex(({ name }) => name === labels[at].after);
      return (earlier < 0 ? 1 : rateOf(earlier)) / 2;
    }
    // Half a positive and half a negative are added, so that no rate is 0 or 1.
    return Number(((mean * rows + 0.5) / (rows + 1)).toPrecision(7));
  };
  return tasks.flatMap(({ kind }, at) => (kind === "binary" ? rateOf(at) : []));
}

/** A rule has a warning of its own, which shows its column's values. */
export function constantLabelWarnings(
  tasks: readonly TaskSpec[],
  labels: readonly Label[],
  survey: LabelSurvey,
): string[] {
  return survey.labels.flatMap(({ rows, mean, rarerRows }, at) => {
    if (rarerRows > 0 || labels[at].rule || (rows === 0 && !labels[at].optional)) return [];
    const isEvent = tasks[at].kind === "binary" && Number.isInteger(mean);
    const finding = `${quote(labels[at].name)} ${isEvent ? `is ${mean === 0 ? "never" : "always"} positive` : "has only one value"}`;
    const check = `check ${option("data.label")}${isEvent ? " and data.positive" : ""}`;
    if (survey.of === "start")
      return `Warning: ${finding} in the stream's first ${count(rows, "row")}; if it is sorted by its label, shuffle it or save it to a file, and otherwise ${check}.`;
    const where = survey.of === "all" ? "the training rows" : `${count(rows, "row")} from all over the data`;
    return `Warning: ${finding} in ${where}, so there is nothing to learn; ${check}.`;
  });
}
