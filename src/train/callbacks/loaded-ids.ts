import { dateLoadedIds } from "../../checkpoint/model-state.js";
import type { Model } from "../../models/model.js";
import type { Callback } from "./callback.js";

/** Gives the first batch's time to ids that were loaded without one, so that eviction does not take them all at once. */
export function loadedIdsCallback(model: Model): Callback {
  return {
    beforeStep({ batch }, { state }) {
      if (state.rowsInCall === 0) dateLoadedIds(model, batch);
    },
  };
}
