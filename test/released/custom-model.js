// A model written for version 0.1.0, with every op and input of that version. It must go on working as it is.
// program.ts imports it, so it is type-checked too.

/** @type {import("recloom").ModelDefinition} */
export const everyOp = {
  wide: true,
  build(ops, { dense, embeddings, names, dims, wide, labelCount }, settings) {
    const dim = settings.embedding_dim;
    const all = ops.concat(dense, embeddings);
    const first = ops.slice(embeddings, 0, dims[0]);
    const last = ops.slice(embeddings, embeddings.width - dim, dim);
    const attended = ops.mix(ops.softmax(ops.linear("attention", all, names.length)), embeddings);
    const gate = ops.sigmoid(ops.linear("gate", all, dim, { bias: false }));
    const gated = ops.multiplyAdd(gate, attended, ops.multiply(first, last));
    const halved = ops.multiply(ops.sum(embeddings, dim), ops.constant(0.5, dim));
    const squeezed = ops.dropout(ops.linear("squeeze", all, 6, { relu: true }), 0.2);
    const joined = ops.concat(gated, halved, ops.dots(embeddings, dim), squeezed, ops.sum(first));
    const hidden = ops.mlp("hidden", joined, settings.hidden);
    return ops.add(ops.linear("logit", hidden, labelCount), ops.sum(wide, labelCount), ops.bias("prior", labelCount));
  },
};
