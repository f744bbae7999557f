import { addonIfWanted } from "./addon.js";

/**
 * Makes glibc map every large buffer of this process separately, so that freeing one returns its memory. By default it
 * moves buffers of up to 32 MiB into heaps that seldom shrink. Without the addon, this does nothing.
 */
export function mapLargeBlocks(): void {
  addonIfWanted()?.mapLargeBlocks();
}
