import { open, stat } from "node:fs/promises";
import { basename } from "node:path";
import type { ChecksummedWriter } from "../artifact/files.js";
import { explainFileError, InputError } from "../base/errors.js";
import { quote } from "../base/words.js";
import type { TableLayout } from "./blocks/layout.js";
import { ASSETS_FOLDER, EXTRA_ASSETS_FOLDER } from "./manifest.js";
import type { ExportOptions } from "./options.js";

const TABLE_NAMES = `${ASSETS_FOLDER}/embed_name_to_ids.txt`;
const ESCAPES: Record<string, string> = { "\t": "\\t", "\n": "\\n", "\r": "\\r", "\\": "\\\\" };

export interface Asset {
  /** Its path inside the export. */
  name: string;
  path: string;
  bytes: number;
}

/** Fails before anything is written, if a file is missing or two would have one name. */
export async function findAssets({ assetFiles = [], assetsExtra = [] }: ExportOptions): Promise<Asset[]> {
  const assets: Asset[] = [];
  const wanted = [
    ...assetFiles.map((path) => [ASSETS_FOLDER, path]),
    ...assetsExtra.map((path) => [EXTRA_ASSETS_FOLDER, path]),
  ];
  for (const [folder, path] of wanted) {
    const name = `${folder}/${basename(path)}`;
    const stats = await stat(path).catch((error: unknown) => {
      throw explainFileError(error, "read the asset", path);
    });
    if (!stats.isFile()) throw new InputError(`the asset ${path} is not a file; list the files one by one`);
    if (/[\\\p{Cc}]/u.test(name))
      throw new InputError(`the asset ${quote(path)} has a backslash or a control character in its name; rename it`);
    if (name === TABLE_NAMES || assets.some((asset) => asset.name === name))
      throw new InputError(`the export already has a file ${name}; rename ${path}`);
    assets.push({ name, path, bytes: stats.size });
  }
  return assets;
}

export async function writeAssets(
  writer: ChecksummedWriter,
  assets: Asset[],
  tables: readonly TableLayout[],
): Promise<void> {
  const lines = tables.map(
    ({ name }, number) => `${name.replace(/[\t\n\r\\]/g, (mark) => ESCAPES[mark])}\t${number}\n`,
  );
  await writer.write(TABLE_NAMES, [Buffer.from(lines.join(""))]);
  for (const { name, path, bytes } of assets) {
    const file = await open(path).catch((error: unknown) => {
      throw explainFileError(error, "read the asset", path);
    });
    try {
      await writer.stream(name, file.createReadStream({ autoClose: false, highWaterMark: 2 ** 20 }), bytes);
    } finally {
      await file.close();
    }
  }
}
