import type { Kernels } from "../../native/kernels.js";
import { countClasses } from "../count-classes.js";
import type { DataFile } from "../data-file.js";
import { type LabelSurvey, type Surveyed, surveyLabels } from "./label-survey.js";
import { lazySample, type Sampler } from "./sample.js";

/** What a model is designed from. Choosing settings designs many, so nothing is read twice, or before it is asked for. */
export interface TrainingData {
  files: readonly DataFile[];
  sample: Sampler;
  /** Reads every row. The most common class comes first; the result is undefined if there are over `limit`. */
  countClasses(column: string, limit: number): ReturnType<typeof countClasses>;
  surveyLabels(schema: Surveyed): Promise<LabelSurvey>;
}

export function trainingDataOf(files: readonly DataFile[], kernels: Kernels): TrainingData {
  const counted = new Map<string, ReturnType<typeof countClasses>>();
  const surveys = new Map<string, Promise<LabelSurvey>>();
  return {
    files,
    sample: lazySample(files, kernels),
    countClasses(column, limit) {
      const classes = counted.get(column) ?? countClasses(files, column, limit, kernels);
      counted.set(column, classes);
      return classes;
    },
    surveyLabels(schema) {
      const key = JSON.stringify([schema.labels, schema.weight]);
      const survey = surveys.get(key) ?? surveyLabels(files, schema, kernels);
      surveys.set(key, survey);
      return survey;
    },
  };
}
