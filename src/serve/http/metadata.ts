// A model's status and signature, in TensorFlow Serving's JSON.
import { SIGNATURE } from "../../native/scan/request.js";
import type { ServedModel } from "../predictor.js";

export function statusOf({ version }: ServedModel): object {
  return { model_version_status: [{ version, state: "AVAILABLE", status: { error_code: "OK", error_message: "" } }] };
}

function tensor(name: string, dtype: string, rank: number): [string, object] {
  const dim = Array.from({ length: rank }, () => ({ size: "-1", name: "" }));
  return [name, { dtype, tensor_shape: { dim, unknown_rank: false }, name }];
}

export function metadataOf(name: string, { version, columns, labels }: ServedModel): object {
  const inputs = columns.map(({ name, type }) =>
    tensor(name, type === "number" ? "DT_FLOAT" : "DT_STRING", type === "ids" ? 2 : 1),
  );
  const signature = {
    inputs: Object.fromEntries(inputs),
    outputs: Object.fromEntries(labels.map((label) => tensor(label, "DT_FLOAT", 1))),
    method_name: "tensorflow/serving/predict",
  };
  return {
    model_spec: { name, signature_name: "", version },
    metadata: { signature_def: { signature_def: { [SIGNATURE]: signature } } },
  };
}
