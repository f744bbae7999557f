// model_config: the model's layers, its labels, and the groups of features that it reads.
import { amount, name } from "../../base/setting-types.js";
import { listOf, quote } from "../../base/words.js";
import type { LabelSettings } from "../../tasks/tasks.js";
import type { PipelineBlock } from "./block.js";
import type { ClassContext, ClassReader, ModelShape } from "./classes/class.js";
import { dbmtl, esmm, mmoe, ple, simpleMultiTask } from "./classes/multi-task.js";
import { autoint, dcn, dlrm, fm, wideAnd } from "./classes/one-label.js";
import { dssm, multiTower } from "./classes/towers.js";
import type { InputFields } from "./data.js";
import type { DeclaredFeatures } from "./declared-features.js";
import { ModelReader } from "./model-reader.js";
import { readLabels, readTask, readTowerTasks } from "./tasks.js";

export interface ModelPart extends ModelShape, Pick<ModelReader, "own" | "groups" | "sequences"> {
  /** By column, in the order of the model's outputs. */
  tasks: Map<string, LabelSettings>;
  denseDecay: number;
}

/** Each class's block, and its reader. */
const CLASSES = new Map<string, [string, ClassReader]>([
  ["DLRM", ["dlrm", dlrm]],
  ["DeepFM", ["deepfm", wideAnd("deepfm")]],
  ["DCN", ["dcn", dcn]],
  ["WideAndDeep", ["wide_and_deep", wideAnd("widedeep")]],
  ["FM", ["fm", fm]],
  ["AutoInt", ["autoint", autoint]],
  ["MultiTower", ["multi_tower", multiTower()]],
  ["MultiTowerDIN", ["multi_tower", multiTower("din_towers")]],
  ["MultiTowerBST", ["multi_tower", multiTower("bst_towers")]],
  ["DSSM", ["dssm", dssm]],
  ["MMoE", ["mmoe", mmoe]],
  ["PLE", ["ple", ple]],
  ["ESMM", ["esmm", esmm]],
  ["DBMTL", ["dbmtl", dbmtl]],
  ["SimpleMultiTask", ["simple_multi_task", simpleMultiTask]],
]);

/** In two places, EasyRec's code does not go by `use_bn`. */
function remarkOnNorms(own: PipelineBlock, { type, batch_norm, dropout, expert_hidden }: ModelShape["model"]): void {
  if (type === "multitower" && !batch_norm)
    own.remark("", "the towers' inputs are not normalised, which EasyRec's are whatever use_bn says");
  // Only MMoE and DBMTL have `expert_hidden`. Neither tells its experts when it is training.
  if (expert_hidden && (batch_norm || dropout))
    own.remark(
      "",
      "experts train as other layers do, where EasyRec's have no dropout, and norms with fixed statistics",
    );
}

export function readModel(
  config: PipelineBlock,
  data: PipelineBlock,
  columns: InputFields,
  declared: DeclaredFeatures,
): ModelPart {
  const title = config.value("model_class", name);
  const known = CLASSES.get(title ?? "");
  if (!known) {
    if (config.has("backbone"))
      config.refuse("backbone", "is a network of blocks, which recloom does not read; write it as a model of your own");
    const remedy = `choose from ${listOf([...CLASSES.keys()], CLASSES.size)}`;
    config.refuse("model_class", `is ${title ? `${quote(title)}, which recloom does not read` : "missing"}; ${remedy}`);
  }
  const [key, read] = known;
  if (!config.has(key)) config.refuse(key, `is missing; add the block, which ${title} needs`);
  config.value("model_name", name);
  config.leave("backbone", "its blocks are left out, and the class's layers take the groups as they are");
  config.accept("loss_weight_strategy", "Fixed", "the labels' weights are fixed");
  const reader = new ModelReader(config, config.block(key), declared);
  const tasks = new Map<string, LabelSettings>();
  const learn: ClassContext["learn"] = (towers) => {
    const labels = readLabels(data, towers ?? [config], columns);
    if (towers) for (const key of ["loss_type", "num_class", "losses"]) config.leave(key, "each tower has its own");
    const own = towers ? readTowerTasks(towers) : [readTask(config)];
    for (const [at, label] of labels.entries()) tasks.set(label, own[at]);
    return [...tasks];
  };
  const shape = read(reader, { data, columns, learn });
  if (tasks.size === 0 && !shape.roles) learn();
  const { own, groups, sequences } = reader;
  const defaultDecay = title === "DLRM" ? 1e-5 : 1e-4;
  // EasyRec's rankers start at even odds.
  const model = { ...shape.model, ...reader.finish(Boolean(shape.roles)), base_rates: shape.roles ? undefined : [] };
  remarkOnNorms(own, model);
  return {
    ...shape,
    model,
    own,
    tasks,
    groups,
    sequences,
    denseDecay: own.value("dense_regularization", amount) ?? own.value("l2_regularization", amount) ?? defaultDecay,
  };
}
