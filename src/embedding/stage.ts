import type { PooledMatrix } from "./pooling.js";

export type Pooled = PooledMatrix[];
