// Tables in a bucket: the same files as in an export's folder, under a manifest of their own.
import { InputError, RunError } from "../../base/errors.js";
import type { Kernels } from "../../native/kernels.js";
import { openStorage, pathIn } from "../../storage/open.js";
import { bucketEndpoint } from "../../storage/s3-client.js";
import type { Storage } from "../../storage/storage.js";
import { ListedDraft } from "../listed-draft.js";
import { MANIFEST_FILE, ROWS_FORMAT, readRowsManifest, seal, TABLE_FILE } from "../manifest.js";
import { DEFAULT_EXPIRE_HOURS, type OssOptions } from "../options.js";
import type { Source } from "../source.js";
import type { RemoteRows, StoredRows } from "./remote-rows.js";

const DEFAULT_TIMEOUT_SECONDS = 10;
const DAY_MS = 86_400_000;

export class BucketRows implements RemoteRows {
  readonly flag = "--oss";
  readonly location: string;
  readonly place: RemoteRows["place"];
  #opening: Promise<Storage> | undefined;

  constructor(
    private readonly options: OssOptions,
    model: string,
    version: string,
    private readonly kernels: Kernels,
  ) {
    this.location = `${options.path.replace(/\/+$/, "")}/${model}/${version}`;
    const endpoint = options.endpoint ? bucketEndpoint(options.endpoint).origin : undefined;
    this.place = { store: "bucket", url: this.location, endpoint };
  }

  #storage(): Promise<Storage> {
    const { timeoutSeconds = DEFAULT_TIMEOUT_SECONDS } = this.options;
    this.#opening ??= openStorage(this.location, { ...this.options, timeoutSeconds });
    return this.#opening;
  }

  async find(): Promise<StoredRows | undefined> {
    const storage = await this.#storage();
    // The lifecycle rule would delete whatever else is there.
    const stray = (await storage.list("")).find((name) => name !== MANIFEST_FILE && !TABLE_FILE.test(name));
    if (stray !== undefined)
      throw new InputError(`${pathIn(storage, stray)} is no part of a model's rows; choose another --oss_path`);
    return readRowsManifest(storage, this.kernels);
  }

  async write(source: Source): Promise<Date | undefined> {
    const [storage, { kernels }] = [await this.#storage(), this];
    const earlier = await this.find();
    // The same rows give the same bytes, so those who read them meanwhile are not disturbed.
    const isRewrite = earlier?.origin === source.origin;
    if (earlier && !isRewrite) await storage.remove("", [MANIFEST_FILE]);
    const expires = await this.#setExpiry(source);
    const draft = await storage.draft("");
    try {
      const listed = new ListedDraft(draft, kernels);
      await listed.writeTables(source);
      const { origin, tables, checkpoint } = source;
      const manifest = { format: ROWS_FORMAT, origin, step: checkpoint.manifest.step, tables, files: listed.files };
      await draft.publish(MANIFEST_FILE, seal(manifest, kernels));
      return expires;
    } catch (error) {
      if (!isRewrite) await draft.discard();
      throw error;
    }
  }

  async #setExpiry({ call }: Source): Promise<Date | undefined> {
    const days = Math.ceil((this.options.expireHours ?? DEFAULT_EXPIRE_HOURS) / 24);
    try {
      await (await this.#storage()).expireAfter?.(days);
      return days > 0 ? new Date(Date.now() + days * DAY_MS) : undefined;
    } catch (error) {
      if (!(error instanceof InputError || error instanceof RunError)) throw error;
      if (days > 0)
        call.log?.(
          `The rows will not expire: ${error.message}. Add a lifecycle rule for ${this.location}/, or give --oss_expire 0.`,
        );
      return undefined;
    }
  }
}
