// The classes with a tower for each group of features.
import { z } from "zod";
import { name, whole } from "../../../base/setting-types.js";
import { type PipelineBlock, protoBool } from "../block.js";
import { fieldNamed } from "../data.js";
import type { GroupBlock, ModelReader } from "../model-reader.js";
import type { ClassContext, ClassReader, ModelShape } from "./class.js";

const SAMPLERS = [
  "negative_sampler",
  "negative_sampler_v2",
  "hard_negative_sampler",
  "hard_negative_sampler_v2",
  "negative_sampler_in_memory",
];
const temperatureSchema = z.number().min(0.001).max(10);

const inputOf = (tower: PipelineBlock): string =>
  tower.value("input", name) ?? tower.refuse("input", "is missing; name a group");

/** Collects `model.groups` and `model.group_hidden`. */
export class GroupTowers {
  readonly towers = new Map<string, GroupBlock>();
  readonly #layers = new Map<string, number[]>();

  /** `blocks` each have a group's name and its layers. */
  constructor(reader: ModelReader, blocks: PipelineBlock[]) {
    for (const block of blocks)
      this.add(inputOf(block), reader.group(inputOf(block), "either"), reader.dnn(block, "dnn"));
  }

  get layers(): Record<string, number[]> {
    return Object.fromEntries(this.#layers);
  }

  /** Two towers may read one group. */
  add(title: string, group: GroupBlock, layers: number[]): void {
    const key = this.towers.has(title) ? `${title}_${this.towers.size}` : title;
    this.towers.set(key, group);
    this.#layers.set(key, layers);
  }
}

/** A tower over sequences has no layers after its summary. */
export function multiTower(sequenceTowers?: "din_towers" | "bst_towers"): ClassReader {
  return (reader) => {
    const { own } = reader;
    const groups = new GroupTowers(reader, own.blocks("towers"));
    let sequence_heads: number | undefined;
    for (const tower of sequenceTowers ? own.blocks(sequenceTowers) : []) {
      const title = inputOf(tower);
      if (sequenceTowers === "din_towers") {
        groups.add(title, reader.sequenceGroup(title, { pooling: "attention" }, true), []);
        reader.attentionLayers(tower.block("dnn"));
        continue;
      }
      // The candidate takes one of the positions.
      const maxLength = (tower.value("seq_len", whole(2)) ?? 5) - 1;
      groups.add(title, reader.sequenceGroup(title, { pooling: "transformer", maxLength }, false), []);
      const heads = tower.value("multi_head_size", whole(1, 64)) ?? 4;
      sequence_heads ??= heads;
      if (heads !== sequence_heads) tower.remark("multi_head_size", `every transformer has ${sequence_heads} heads`);
      tower.remark("", "recloom's transformer has position embeddings, and gives only the candidate's output");
    }
    if (groups.towers.size === 0) own.refuse("towers", "is missing; add one for each group of features");
    const hidden = reader.dnn(own, "final_dnn");
    return {
      model: { type: "multitower", group_hidden: groups.layers, hidden, sequence_heads },
      towers: groups.towers,
    };
  };
}

/** With a softmax over items, DSSM is a recommender. */
function recommender(
  reader: ModelReader,
  { data, columns, learn }: ClassContext,
  [userTower, itemTower]: PipelineBlock[],
): ModelShape {
  const { config, own } = reader;
  reader.group("user", "either");
  const itemGroup = reader.group("item", "either");
  const [user, item] = [userTower, itemTower].map(
    (tower) => fieldNamed(tower, "id", columns) ?? tower.refuse("id", "is missing; name the column of the tower's ids"),
  );
  const layers = reader.dnn(userTower, "dnn", true);
  itemTower.remark("dnn", "an item's vector is a linear function of its features");
  const samplerKey = SAMPLERS.find((key) => data.has(key));
  const sampler = samplerKey === undefined ? undefined : data.block(samplerKey);
  const negatives = sampler?.value("num_sample", whole(0, 2 ** 18)) ?? 0;
  sampler?.drop(`${negatives} negatives are drawn evenly from the items of the training rows, with no hard ones`);
  const temperature = own.value("temperature", temperatureSchema);
  for (const key of ["simi_func", "scale_simi"]) own.remark(key, "a score is the cosine over model.temperature");
  // recloom never takes an example's own item for a negative.
  own.value("item_id", z.string());
  if (data.has("label_fields")) {
    learn();
    data.remark("label_fields", "only the rows whose label is positive are trained on");
  }
  config.remark("loss_type", "the softmax is corrected for how often each item is drawn, and is the only loss");
  return {
    model: {
      type: "dssm",
      embedding_dim: layers.at(-1),
      hidden: layers.slice(0, -1),
      negatives,
      temperature,
      id_dropout: 0,
    },
    roles: { user, item, itemGroup },
  };
}

export const dssm: ClassReader = (reader, context) => {
  const { config, own } = reader;
  const blocks = ["user_tower", "item_tower"].map((key) => own.block(key));
  if (config.value("loss_type", name) === "SOFTMAX_CROSS_ENTROPY") return recommender(reader, context, blocks);
  const groups = new GroupTowers(reader, []);
  for (const [at, title] of ["user", "item"].entries()) {
    // It only names the column for EasyRec's own exports.
    blocks[at].value("id", z.string());
    groups.add(title, reader.group(title, "either"), reader.dnn(blocks[at], "dnn", true));
  }
  const [userWidth, itemWidth] = Object.values(groups.layers).map((layers) => layers.at(-1));
  if (userWidth !== itemWidth)
    blocks[1].refuse("dnn", "does not end in the width of the user's tower; give both last layers one width");
  const isCosine = (own.value("simi_func", z.enum(["COSINE", "INNER_PRODUCT"])) ?? "COSINE") === "COSINE";
  const temperature = own.value("temperature", temperatureSchema) ?? 1;
  if (own.value("scale_simi", protoBool) === false)
    own.leave("scale_simi", "the similarity's scale and bias are learned");
  return {
    model: {
      type: "twotower",
      group_hidden: groups.layers,
      similarity: isCosine ? "cosine" : "dot",
      temperature: isCosine ? temperature : 1,
    },
    towers: groups.towers,
  };
};
