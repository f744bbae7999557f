// What the blocks of all models are made of: groups of features, attention over sequences, and layers.
import { mostCommon } from "../../base/arrays.js";
import { fraction, layers, name, whole } from "../../base/setting-types.js";
import { quote, suggest } from "../../base/words.js";
import type { ModelConfig } from "../../models/catalog.js";
import { type PipelineBlock, protoBool } from "./block.js";
import { expandedNames } from "./data.js";
import type { DeclaredFeatures } from "./declared-features.js";

/** What EasyRec's attention has, before its score, unless `seq_dnn` is given. */
const ATTENTION_LAYERS = [128, 64, 32];
const MAP_KEYS = ["key", "hist_seq", "aux_hist_seq"];

export interface GroupBlock {
  block: PipelineBlock;
  /** The features that the layers get. */
  names: string[];
  /** The features that attention compares its sequences with, whether or not the layers get them. */
  candidates: string[];
  /**
   * What a number without boundaries becomes: a dense input, the model's own buckets, `either` of those by whether it
   * has a width, or buckets that the config must ask for.
   */
  numbers: "dense" | "buckets" | "either" | "quantiles";
}

/** How the model reads a sequence by its positions. */
export interface SequenceUse {
  pooling: "attention" | "transformer";
  candidate?: string;
  /** The sequences that are read together, this one among them. */
  peers: string[];
  maxLength?: number;
}

interface Dnn {
  block: PipelineBlock;
  units: number[];
  dropouts: number[];
  isNormalized: boolean;
}

const byName = (blocks: PipelineBlock[]): Map<string, PipelineBlock> =>
  new Map(blocks.map((block) => [block.value("group_name", name) ?? "", block]));

export class ModelReader {
  readonly groups: GroupBlock[] = [];
  /** By feature. */
  readonly sequences = new Map<string, SequenceUse>();
  readonly #dnns: Dnn[] = [];
  readonly #blocks: Record<"feature_groups" | "seq_att_groups", Map<string, PipelineBlock>>;
  #attentionLayers: number[] | undefined;

  /** `own` is the block of the model's class, within `config`. */
  constructor(
    readonly config: PipelineBlock,
    readonly own: PipelineBlock,
    private readonly declared: DeclaredFeatures,
  ) {
    const [feature_groups, seq_att_groups] = ["feature_groups", "seq_att_groups"].map((key) =>
      byName(config.blocks(key)),
    );
    this.#blocks = { feature_groups, seq_att_groups };
  }

  group(title: string, numbers: GroupBlock["numbers"]): GroupBlock {
    const block = this.#block("feature_groups", title);
    const known = this.groups.find((group) => group.block === block);
    if (known) return known;
    block.accept("wide_deep", title === "wide" ? "WIDE" : "DEEP", "the group's name decides");
    const group = { block, names: this.#features(block, "feature_names"), candidates: [], numbers };
    for (const attention of block.blocks("sequence_features")) {
      const maps = attention.blocks("seq_att_map");
      const named = maps.flatMap((map) => MAP_KEYS.flatMap((key) => expandedNames(map, key)));
      const unknown = named.find((title) => !this.declared.has(title));
      if (unknown !== undefined) {
        attention.drop(`it names ${quote(unknown)}, which is no feature`);
        continue;
      }
      attention.value("group_name", name);
      const keepsKeys = attention.value("need_key_feature", protoBool) ?? true;
      this.#attend(group, attention, maps, { pooling: "attention" }, keepsKeys);
      this.attentionLayers(attention.block("seq_dnn"));
    }
    this.groups.push(group);
    return group;
  }

  /** One of `seq_att_groups`. With `keepsKeys`, the layers get the candidates beside the sequences' summaries. */
  sequenceGroup(title: string, use: Omit<SequenceUse, "peers">, keepsKeys: boolean): GroupBlock {
    const block = this.#block("seq_att_groups", title);
    const group: GroupBlock = { block, names: [], candidates: [], numbers: "either" };
    this.#attend(group, block, block.blocks("seq_att_map"), use, keepsKeys);
    this.groups.push(group);
    return group;
  }

  /** recloom's attention has the same layers for every sequence. The last of EasyRec's is the score. */
  attentionLayers(block: PipelineBlock): void {
    const { units, dropouts, isNormalized } = this.#read(block);
    const own = units.length > 1 ? units.slice(0, -1) : ATTENTION_LAYERS;
    this.#attentionLayers ??= own;
    if (units.length === 1 || String(own) !== String(this.#attentionLayers))
      block.remark("hidden_units", `attention has the hidden layers ${this.#attentionLayers.join(", ")}`);
    if (isNormalized) block.remark("use_bn", "attention's layers have no batch normalisation");
    if (dropouts.some(Boolean)) block.leave("dropout_ratio", "attention's layers have no dropout");
  }

  /** Layers with ReLU. With `endsLinear`, the last has neither that nor a norm. */
  dnn(parent: PipelineBlock, key: string, endsLinear = false): number[] {
    const dnn = this.#read(parent.block(key));
    this.#dnns.push(endsLinear ? { ...dnn, units: dnn.units.slice(0, -1) } : dnn);
    return dnn.units;
  }

  /** recloom gives all these the same layers, so the first one's are used. */
  commonLayers(places: [parent: PipelineBlock, key: string][]): number[] {
    const shapes = places.map(([parent, key]) => this.dnn(parent, key));
    for (const [at, [parent, key]] of places.entries())
      if (String(shapes[at]) !== String(shapes[0]))
        parent.remark(`${key}.hidden_units`, "all have the layers of the first");
    return shapes[0];
  }

  /** Call it last. It gives the keys that hold for all layers, each with its most common value. */
  finish(isRecommender: boolean): ModelConfig {
    for (const [title, block] of Object.values(this.#blocks).flatMap((blocks) => [...blocks]))
      if (!this.groups.some((group) => group.block === block))
        block.drop(`the model does not read the group ${quote(title)}`);
    const dnns = this.#dnns.filter(({ units }) => units.length > 0);
    const shares = ({ units, dropouts }: Dnn): number[] => units.map((_, at) => dropouts[at] ?? 0);
    const dropout = mostCommon(dnns.flatMap(shares));
    const isNormalized = !isRecommender && mostCommon(dnns.flatMap((dnn) => dnn.units.map(() => dnn.isNormalized)));
    for (const dnn of dnns) {
      if (shares(dnn).some((share) => share !== dropout))
        dnn.block.remark("dropout_ratio", `every layer has ${dropout}`);
      if (dnn.isNormalized !== isNormalized)
        dnn.block.remark("use_bn", `${isNormalized ? "every" : "no"} layer has batch normalisation`);
    }
    // A recommender attends to no sequence.
    const sequence_hidden = isRecommender ? undefined : this.#attentionLayers;
    return { dropout, batch_norm: isNormalized || undefined, sequence_hidden };
  }

  #block(key: "feature_groups" | "seq_att_groups", title: string): PipelineBlock {
    const block = this.#blocks[key].get(title);
    return block ?? this.config.refuse(key, `has none named ${quote(title)}, which the model reads; add it`);
  }

  #features(block: PipelineBlock, key: string): string[] {
    const names = expandedNames(block, key);
    const unknown = names.find((title) => !this.declared.has(title));
    if (unknown === undefined) return names;
    return block.refuse(
      key,
      `has ${quote(unknown)}, which is no feature; ${suggest(unknown, [...this.declared.keys()])}`,
    );
  }

  #read(block: PipelineBlock): Dnn {
    const written = block.values("hidden_units", whole(0, 16_384));
    // One layer of no units is how EasyRec spells none.
    const units = String(written) === "0" ? [] : written;
    if (!layers.safeParse(units).success) block.refuse("hidden_units", "must be up to 32 widths above 0; correct it");
    for (const relu of ["relu", "tf.nn.relu"]) block.accept("activation", relu, "layers use ReLU");
    const isNormalized = block.value("use_bn", protoBool) ?? true;
    return { block, units, dropouts: block.values("dropout_ratio", fraction), isNormalized };
  }

  #attend(
    group: GroupBlock,
    block: PipelineBlock,
    maps: PipelineBlock[],
    use: Omit<SequenceUse, "peers">,
    keepsKeys: boolean,
  ): void {
    // A candidate is found in any group, and mapped to the positions' width where that differs.
    for (const key of ["allow_key_search", "allow_key_transform"]) block.value(key, protoBool);
    const peers: string[] = [];
    for (const map of maps) {
      const [keys, lists, others] = MAP_KEYS.map((key) => this.#features(map, key));
      if (keys.length > lists.length) map.leave("key", "a sequence is compared with one key");
      map.leave("aux_hist_seq", "it is attended to with the others, and so has a part in their weights");
      for (const [at, title] of [...lists, ...others].entries()) {
        if (this.sequences.has(title) || group.names.includes(title))
          map.remark("hist_seq", `${quote(title)} is summarised only once`);
        if (!this.sequences.has(title)) this.sequences.set(title, { ...use, candidate: keys[at], peers });
        peers.push(title);
      }
      group.names.push(...lists, ...others, ...(keepsKeys ? keys : []));
      group.candidates.push(...keys);
    }
  }
}
