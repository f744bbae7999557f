// Widths that the imported model could not be built with. Each is changed and listed, so that a file that loads also trains.
import { mostCommon } from "../../base/arrays.js";
import type { FeatureConfig } from "../../features/settings.js";
import type { DeclaredFeatures } from "./declared-features.js";
import type { FeaturePart } from "./features.js";
import type { ModelPart } from "./model.js";

/** They multiply the features' embeddings with each other. */
const ONE_WIDTH_MODELS = ["dlrm", "deepfm", "fm", "autoint"];

/** Features of the wide part alone are not multiplied, so their widths have no say. */
function equalizeEmbeddings({ groups, wide }: ModelPart, used: FeaturePart, declared: DeclaredFeatures): void {
  const multiplied = groups
    .flatMap((group) => (group === wide ? [] : group.names))
    .flatMap((title) => {
      const feature = used.features.get(used.keys.get(title) ?? "");
      return feature ? [{ title, feature, width: feature.dim ?? used.dim }] : [];
    });
  const common = mostCommon(multiplied.flatMap(({ width }) => width ?? []));
  for (const { title, feature, width } of multiplied) {
    if (width === common) continue;
    feature.dim = common === used.dim ? undefined : common;
    declared.get(title)?.block.remark("embedding_dim", `it is ${common}, as the model needs one width for all`);
  }
}

/** DLRM multiplies the last of these layers with the embeddings. */
function fitBottom({ model, own }: ModelPart, used: FeaturePart): void {
  const { bottom = [] } = model;
  used.dim ??= bottom.at(-1);
  if (used.dim === undefined || used.dim === bottom.at(-1)) return;
  model.bottom = [...bottom.slice(0, -1), used.dim];
  own.remark("bot_dnn.hidden_units", `the last layer has the embeddings' width, ${used.dim}`);
}

/** EasyRec's last head takes the columns that are left over. recloom's heads are all alike. */
function fitHeads({ model, own }: ModelPart, used: FeaturePart, asked: number): void {
  const widthOf = ({ dim }: FeatureConfig): number => dim ?? used.dim ?? 1;
  const widths = [...used.features.values()].filter(({ pooling }) => pooling === "transformer").map(widthOf);
  let heads = asked;
  while (widths.some((width) => width % heads !== 0)) heads--;
  model.sequence_heads = heads;
  if (heads !== asked)
    own.remark("bst_towers.multi_head_size", `it is ${heads}, as it must divide each sequence's width`);
}

export function fitWidths(part: ModelPart, used: FeaturePart, declared: DeclaredFeatures): void {
  const { type = "", sequence_heads } = part.model;
  if (ONE_WIDTH_MODELS.includes(type)) equalizeEmbeddings(part, used, declared);
  if (type === "dlrm") fitBottom(part, used);
  if (sequence_heads) fitHeads(part, used, sequence_heads);
}
