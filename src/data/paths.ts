// The names of data files.

export const STANDARD_INPUT = "-";

/** day_2 before day_10, whatever the locale. */
export function sortNaturally(paths: string[]): string[] {
  const key = (path: string): string => `${path.replace(/\d+/g, (digits) => digits.padStart(24, "0"))}\0${path}`;
  return paths
    .map((path) => [key(path), path])
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([, path]) => path);
}

/**
 * Hidden files are not data either; they are skipped without a notice, as a shell's `*` does. A partition's name may
 * start with an underscore, and Hadoop marks a bucket's folder with a file that ends in `_$folder$`.
 */
export const NOT_DATA =
  /(^|\/)_(?![^/]*=[^/]*\/)|(^|\/)(readme|license)[^/]*$|\.(crc|md|toml|[\da-f]{8}\.tmp)$|_\$folder\$$/i;
