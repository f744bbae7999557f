// The module that the reader thread runs.
import { serveReadJobs } from "../data/loader/reader-thread.js";
import { Encoder } from "./encoder.js";
import type { Schema } from "./schema.js";

serveReadJobs((schema: Schema, kernels) => new Encoder(schema, kernels));
