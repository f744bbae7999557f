// Each of EasyRec's model classes and types of feature: what it becomes, and that this trains.
import { expect, test } from "vitest";
import { parseNormalizer, rawEdges } from "../../dist/compat/easyrec/normalizer.js";
import { importPipeline } from "../../dist/compat/easyrec/pipeline.js";
import { refusal, saved } from "../data/support.js";
import { scratch } from "../support/run.js";
import { STEPS, trainPipeline } from "./easyrec-rows.js";

const FIELDS = "clk buy user item cate price scores tags brands prices map page".split(" ");
const feature = (inputs, rest) => `features { input_names: ${JSON.stringify(inputs)} embedding_dim: 4 ${rest} }`;
const pipeline = (type, model, data = "") => `train_config { num_steps: 9 }
data_config { label_fields: ["clk", "buy"] ${FIELDS.map((name) => `input_fields { input_name: "${name}" }`).join(" ")} ${data} }
feature_config {
  ${feature("user", "")} ${feature("item", "")} ${feature("tags", "feature_type: TagFeature")}
  ${feature("price", 'feature_type: RawFeature normalizer_fn: "tf.math.log1p" boundaries: [0, 2]')}
  ${feature("price", 'feature_type: RawFeature feature_name: "coarse" boundaries: 100')}
  ${feature("scores", "feature_type: RawFeature raw_input_dim: 3")}
  ${feature("brands", "feature_type: SequenceFeature max_seq_len: 3")}
  ${feature("prices", 'feature_type: SequenceFeature sub_feature_type: RawFeature boundaries: [9, 90] seq_multi_sep: ";"')}
  ${feature(["cate", "map"], 'feature_type: LookupFeature feature_name: "cate" kv_separator: ":"')}
  ${feature(["user", "page"], 'feature_type: ComboFeature feature_name: "page"')}
}
model_config { model_class: "${type}" ${model} }`;

const group = (name, names, rest = "") =>
  `feature_groups { group_name: "${name}" feature_names: ${JSON.stringify(names.split(" "))} ${rest} }`;
const dnn = (key, ...units) => `${key} { hidden_units: [${units}] }`;
const MAPS = 'seq_att_map { key: "item" hist_seq: "brands" } seq_att_map { key: "price" hist_seq: "prices" }';
const EVERY_KIND = "user item tags price coarse scores cate page";
const ALL = group("all", EVERY_KIND);
const SIDES = group("user", "user tags") + group("item", "item price");
const WIDE = group("wide", "user page") + group("deep", EVERY_KIND);
const TOWERS = `towers { input: "user" ${dnn("dnn", 6)} } towers { input: "item" ${dnn("dnn", 5, 4)} } ${dnn("final_dnn", 3)}`;
const tasks = (first = "", second = "") => `task_towers { tower_name: "ctr" ${dnn("dnn", 4)} ${first} }
  task_towers { tower_name: "cvr" label_name: "buy" weight: 0.25 ${dnn("dnn", 3)} ${second} }`;
const level = (width) =>
  `extraction_networks { expert_num_per_task: 2 share_num: 1 ${dnn("task_expert_net", width)} ${dnn("share_expert_net", width)} }`;
const DSSM = `user_tower { id: "user" ${dnn("dnn", 6, 4)} } item_tower { id: "item" ${dnn("dnn", 5, 4)} }`;
const SUMMED = { clk: { weight: 2 }, buy: { weight: 0.5 } };

const CASES = {
  FM: [
    pipeline("FM", `${WIDE} fm {}`),
    {
      model: { type: "fm", wide_features: ["user", "page_2"] },
      features: {
        price: { type: "number", buckets: [0, expect.closeTo(Math.expm1(2), 5)] },
        coarse: { column: "price", buckets: [100], table: "coarse" },
        scores: { type: "vector", width: 3 },
        map: { type: "lookup", key: "cate" },
        page_2: { type: "cross", columns: ["user", "page"] },
        page: { type: "id", dim: 1 },
        brands: { type: "ignore" },
      },
    },
  ],
  "DeepFM of several classes": [
    pipeline("DeepFM", `${WIDE} num_class: 3 deepfm { ${dnn("dnn", 4)} }`),
    { model: { type: "deepfm", batch_norm: true }, labels: { clk: { type: "multiclass" } } },
  ],
  AutoInt: [
    pipeline("AutoInt", `${ALL} autoint { multi_head_num: 2 multi_head_size: 3 }`),
    { model: { type: "autoint", heads: 2, head_dim: 3, attention_layers: 1 } },
  ],
  "MultiTower, as a regression": [
    pipeline("MultiTower", `${SIDES} loss_type: L2_LOSS label_name: "buy" multi_tower { ${TOWERS} }`),
    {
      data: { label: ["buy"] },
      labels: { buy: { type: "regression" } },
      model: {
        type: "multitower",
        groups: { user: ["user", "tags"], item: ["item", "price"] },
        group_hidden: { user: [6], item: [5, 4] },
        hidden: [3],
      },
    },
  ],
  MultiTowerDIN: [
    pipeline(
      "MultiTowerDIN",
      `${SIDES} seq_att_groups { group_name: "din" ${MAPS} }
      multi_tower { ${TOWERS} din_towers { input: "din" ${dnn("dnn", 7, 1)} } }`,
    ),
    {
      model: {
        groups: { din: ["brands", "item", "prices", "price"] },
        group_hidden: { din: [] },
        sequence_hidden: [7],
      },
      features: {
        brands: { type: "sequence", pooling: "attention", candidate: "item", max_length: 3, table: "brands" },
        prices: { type: "sequence", buckets: [9, 90], inner_separator: ";", candidate: "price" },
      },
    },
  ],
  MultiTowerBST: [
    pipeline(
      "MultiTowerBST",
      `${SIDES} seq_att_groups { group_name: "bst" ${MAPS} }
      multi_tower { ${TOWERS} bst_towers { input: "bst" seq_len: 6 multi_head_size: 2 } }`,
    ),
    {
      model: { groups: { bst: ["brands", "prices"] }, sequence_heads: 2 },
      features: { brands: { pooling: "transformer", max_length: 5 } },
    },
  ],
  DSSM: [
    pipeline("DSSM", `${SIDES} dssm { ${DSSM} simi_func: INNER_PRODUCT temperature: 0.5 }`),
    { model: { type: "twotower", group_hidden: { user: [6, 4], item: [5, 4] }, similarity: "dot", temperature: 1 } },
  ],
  "DSSM with a softmax": [
    pipeline(
      "DSSM",
      `${SIDES} dssm { ${DSSM} } loss_type: SOFTMAX_CROSS_ENTROPY`,
      "negative_sampler { num_sample: 5 }",
    ),
    {
      data: { user: "user", item: "item" },
      model: { type: "dssm", embedding_dim: 4, hidden: [6], negatives: 5, item_features: ["price"] },
    },
  ],
  "SimpleMultiTask with attention to a key outside its group": [
    pipeline(
      "SimpleMultiTask",
      `${group("all", "user", `sequence_features { need_key_feature: false ${MAPS} }`)} simple_multi_task { ${tasks()} }`,
    ),
    {
      labels: SUMMED,
      model: {
        type: "multitask",
        shared_hidden: [],
        hidden: [4],
        label_hidden: { buy: [3] },
        deep_features: ["user", "brands", "prices"],
        sequence_hidden: [128, 64, 32],
      },
    },
  ],
  MMoE: [
    pipeline("MMoE", `${ALL} mmoe { num_expert: 2 ${dnn("expert_dnn", 5)} ${tasks("", "loss_type: L2_LOSS")} }`),
    { labels: { clk: { weight: 2 }, buy: { weight: 0.5, type: "regression" } }, model: { type: "mmoe" } },
  ],
  PLE: [
    pipeline("PLE", `${ALL} ple { ${level(6)} ${level(5)} ${tasks()} }`),
    { labels: SUMMED, model: { type: "ple", levels: 2, level_hidden: [[6], [5]], experts: 1, task_experts: 2 } },
  ],
  ESMM: [
    pipeline(
      "ESMM",
      `${SIDES} esmm { groups { input: "user" ${dnn("dnn", 6)} } groups { input: "item" ${dnn("dnn", 5)} }
      ctr_tower { label_name: "clk" ${dnn("dnn", 4)} } cvr_tower { label_name: "buy" ${dnn("dnn", 4)} } }`,
    ),
    {
      labels: { buy: { after: "clk", without_earlier: "negative", weight: 2 } },
      model: { type: "multitask", group_hidden: { user: [6], item: [5] }, hidden: [4] },
    },
  ],
  DBMTL: [
    pipeline(
      "DBMTL",
      `${ALL} dbmtl { ${dnn("bottom_dnn", 8)} ${dnn("expert_dnn", 5)} num_expert: 2
      ${tasks(dnn("relation_dnn", 2), `relation_tower_names: "ctr" ${dnn("relation_dnn", 2)}`)} }`,
    ),
    {
      labels: SUMMED,
      model: {
        type: "dbmtl",
        shared_hidden: [8],
        experts: 2,
        relations: { clk: [], buy: ["clk"] },
        relation_hidden: [2],
      },
    },
  ],
};

test.each(Object.entries(CASES))("%s is carried over, and trains", async (_, [text, expected]) => {
  const { config, notCarriedOver } = importPipeline(text, "p.config");
  expect(config).toMatchObject(expected);
  expect(notCarriedOver.filter((line) => line.includes("no such setting"))).toEqual([]);
  const result = await trainPipeline(saved(text, "p.config"), scratch().folder);
  expect(result.steps).toBe(STEPS);
});

function edited(name, from, to) {
  const [text] = CASES[name];
  expect(text).toContain(from);
  return importPipeline(text.replace(from, to), "p.config");
}

test.each([
  ["FM", "tf.math.log1p", "my.own_fn", "the buckets are quantiles"],
  ["FM", 'kv_separator: ":"', 'kv_separator: "#"', '"cate" is left out, as a value must follow'],
  ["FM", '["user","page"]', '["price","page"]', "a number is crossed by its bucket"],
  ["FM", "ComboFeature", "ExprFeature", "recloom has no ExprFeature"],
  ["FM", "fm {}", "fm {} variational_dropout {}", "variational_dropout (line 13): it selects features"],
  ["FM", "fm {}", "fm {} losses { loss_type: PAIR_WISE_LOSS } losses { loss_type: CLASSIFICATION }", "one loss"],
  ["MMoE", "[5]", "[5] use_bn: false", "expert_dnn.use_bn (line 13): every layer has batch normalisation"],
  ["MMoE", "[5]", '[5] activation: "dice"', "layers use ReLU"],
  ["MMoE", "weight: 0.25", "weight: 0", "the label's weight is 1e-9"],
  ["MMoE", "mmoe {", "backbone {} mmoe {", "backbone (line 13): its blocks are left out"],
  ["MMoE", "mmoe {", "num_class: 3 mmoe {", "num_class (line 13): each tower has its own"],
  ["MMoE", "num_expert: 2", "num_expert: 3", "mmoe (line 13): experts train as other layers do"],
  ["MultiTowerDIN", 'key: "price"', 'key: "scores"', 'not compared with its key "scores"'],
  ["FM", "train_config", 'fg_json_path: "fg.json" train_config', "fg_json_path (line 1): the fields and features"],
  ["PLE", "share_num: 1", "share_num: 3", "share_num (line 13): every level has 3"],
  ["ESMM", '"buy" dnn', '"buy" loss_type: L2_LOSS dnn', "learned on its own"],
])("in %s, with %j as %j, the difference is listed", (name, from, to, note) => {
  expect(edited(name, from, to).notCarriedOver).toContainEqual(expect.stringContaining(note));
});

test.each([
  ["DBMTL", 'names: "ctr"', 'names: "cvr"', 'has "cvr", which is no earlier tower'],
  ["DBMTL", '"DBMTL"', '"MultiTaskModel" backbone {}', "backbone is a network of blocks"],
  ["DSSM", "[5,4]", "[5,3]", "item_tower.dnn does not end in the width"],
  ["MMoE", 'label_name: "buy"', 'label_name: "clk"', "which another tower learns"],
  ["MultiTowerDIN", 'input: "din"', 'input: "dim"', 'seq_att_groups has none named "dim"'],
  ["MultiTowerDIN", 'hist_seq: "brands"', 'hist_seq: "brand"', 'did you mean "brands"?'],
])("in %s, %j as %j is refused", async (name, from, to, message) => {
  expect(await refusal(() => edited(name, from, to))).toContain(message);
});

test.each([
  ["brands", "max_seq_len: 3", 'separator: "||"', "one ASCII character"],
  ["brands", "max_seq_len: 3", 'seq_multi_sep: "::"', "seq_multi_sep"],
  ["brands", 'names: "brands"', 'names: "absent" feature_name: "brands"', '"absent"'],
  ["scores", "raw_input_dim: 3", "raw_input_dim: 8193", "raw_input_dim"],
  ["scores", "raw_input_dim: 3", 'raw_input_dim: 3 separator: ", "', "one ASCII character"],
  ["cate", '["cate","map"]', '["map"]', "a key and a map"],
  ["page", '["user","page"]', '["user","clk"]', '"clk" is a label'],
])("%s, with %j as %j, is left out and refuses nothing, as in the first release", (name, from, to, reason) => {
  const groups = group("wide", "user") + group("deep", `${EVERY_KIND} brands`);
  const text = pipeline("DeepFM", `${groups} deepfm { ${dnn("dnn", 4)} }`).replace(from, to);
  const { config, notCarriedOver } = importPipeline(text, "p.config");
  const leftOut = notCarriedOver.filter((note) => note.includes("is left out, as"));
  expect(leftOut).toEqual([expect.stringContaining(`"${name}" is left out`)]);
  expect(leftOut[0]).toContain(reason);
  expect(config.features[name]).toEqual({ type: "ignore" });
});

test("attention to a sequence that is no feature is left out and refuses nothing, as in the first release", () => {
  const attention = 'sequence_features { seq_att_map { key: "item" hist_seq: "absent" } }';
  const groups = group("wide", "user") + group("deep", "user item", attention);
  const { notCarriedOver } = importPipeline(pipeline("DeepFM", `${groups} deepfm { ${dnn("dnn", 4)} }`), "p.config");
  expect(notCarriedOver.filter((note) => note.includes("sequence_features"))).toEqual([
    expect.stringContaining('"absent", which is no feature'),
  ]);
});

test.each([
  ["FM", CASES.FM[0].replace("embedding_dim: 4", "embedding_dim: 6"), "embedding_dim (line 4): it is 4"],
  [
    "DLRM",
    pipeline("DLRM", `${group("dense", "scores") + group("sparse", "user item")} dlrm { ${dnn("bot_dnn", 7, 5)} }`),
    "the embeddings' width, 4",
  ],
  [
    "BST",
    pipeline(
      "MultiTowerBST",
      `${SIDES} seq_att_groups { group_name: "s" ${MAPS} } multi_tower { ${TOWERS} bst_towers { input: "s" multi_head_size: 3 } }`,
    ),
    "multi_head_size (line 13): it is 2",
  ],
])("widths that do not fit %s are changed and listed, so that it trains", async (_, text, note) => {
  expect(importPipeline(text, "p.config").notCarriedOver).toContainEqual(expect.stringContaining(note));
  expect((await trainPipeline(saved(text, "p.config"), scratch().folder)).steps).toBe(STEPS);
});

test("the widths of features that only the wide part has change no other", () => {
  const groups = group("wide", "tags cate page") + group("deep", "user item");
  const text = pipeline("DeepFM", `${groups} deepfm { ${dnn("dnn", 4)} }`).replace(
    /(input_names: "(?:user|item)" embedding_dim:) 4/g,
    "$1 16",
  );
  const { model, features } = importPipeline(text, "p.config").config;
  expect(["user", "item"].map((name) => features[name].dim ?? model.embedding_dim)).toEqual([16, 16]);
});

test("a recommender whose item is a TagFeature, as in EasyRec's generated configs, reads it as an id", () => {
  const text = pipeline("DSSM", `${SIDES} loss_type: SOFTMAX_CROSS_ENTROPY dssm { ${DSSM} }`);
  const { config } = importPipeline(
    text.replace('names: "item"', 'names: "item" feature_type: TagFeature'),
    "p.config",
  );
  expect(config.features).toMatchObject({ item: { type: "id" }, tags: { type: "ids" } });
});

test("DLRM loads although its only dense feature is left out", () => {
  const groups = group("dense", "scores") + group("sparse", "user item");
  const text = pipeline("DLRM", `${groups} dlrm { ${dnn("bot_dnn", 4)} ${dnn("top_dnn", 4)} }`);
  const { config } = importPipeline(text.replace("raw_input_dim: 3", "raw_input_dim: 9000"), "p.config");
  expect(config.features).toMatchObject({ scores: { type: "ignore" }, user: { type: "id" } });
});

test("features that are only in fg_json_path are refused, and load once EasyRec has written them out", async () => {
  expect(await refusal(() => importPipeline('fg_json_path: "fg.json"', "p.config"))).toContain("convert_rtp_fg");
  const written = edited("FM", "train_config", 'fg_json_path: "!fg.json" train_config');
  expect(written).toEqual(importPipeline(CASES.FM[0], "p.config"));
});

test("without use_bn, the norm that MultiTower still has of its inputs is listed", () => {
  const [text] = CASES["MultiTower, as a regression"];
  const notesOf = (own) => importPipeline(own, "p.config").notCarriedOver.join("\n");
  expect(notesOf(text)).not.toContain("inputs are not normalised");
  expect(notesOf(text.replaceAll("hidden_units", "use_bn: false hidden_units"))).toContain("inputs are not normalised");
});

test.each([
  ["tf.log1p", (x) => Math.log1p(x)],
  ["lambda v: tf.math.log(tf.maximum(v, -2.) + 3)", (x) => Math.log(Math.max(x, -2) + 3)],
  ["lambda x: 1 + tf.sqrt(tf.nn.relu(x)) * 2 / (5 - 1e0)", (x) => 1 + Math.sqrt(Math.max(x, 0)) / 2],
])("under %s, each value has the bucket of its normalized value", (text, normalize) => {
  const values = Array.from({ length: 200 }, (_, at) => at / 4);
  // Edges at the values themselves, as quantiles are, where rounding decides.
  const edges = [3, 5, 17, 40].map((value) => Math.fround(parseNormalizer(text)(value)));
  const raw = rawEdges(parseNormalizer(text), edges).map(Math.fround);
  expect(values.map((value) => raw.filter((edge) => edge <= value).length)).toEqual(
    values.map((value) => edges.filter((edge) => edge <= normalize(value) + 1e-6).length),
  );
});

test("a normalizer that is unknown, or that falls, gives no edges", () => {
  for (const text of ["os.system", "lambda x: x ** 2", "lambda x: tf.log(x, 2)", "lambda x: (x", "constructor"])
    expect(parseNormalizer(text), text).toBeUndefined();
  expect(rawEdges(parseNormalizer("lambda x: x * x"), [1])).toBeUndefined();
});
